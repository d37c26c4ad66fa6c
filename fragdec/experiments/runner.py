"""Run a recipe from training to its tables and its report."""

import shutil
from pathlib import Path
from typing import NamedTuple

from fragdec.batch import Workers
from fragdec.experiments.classifier_study import Findings
from fragdec.experiments.classifiers import Classifiers
from fragdec.experiments.folds import FoldStudy
from fragdec.experiments.materials import Materials
from fragdec.experiments.parts import find_parts
from fragdec.experiments.recipe import Recipe
from fragdec.experiments.recognition import Laboratory
from fragdec.experiments.store import Store, digest
from fragdec.experiments.study import Study
from fragdec.experiments.supplies import Supplies
from fragdec.experiments.system_study import SystemStudy
from fragdec.experiments.talker_study import TalkerStudy
from fragdec.formats.files import write_atomically, write_lines
from fragdec.models.jsgf import read_jsgf
from fragdec.plugins import start_run
from fragdec.reports.page import Chapter, write_report

REPORT = "report.html"


class Run(NamedTuple):
    tables: str  # Markdown.
    folder: Path  # Named by all that went into it, so a changed recipe or plug-in never overwrites earlier results.
    problems: list[str]  # A line for each recording or mask that could not be used.


def run_recipe(recipe: Recipe, name: str, folder: Path, workers: Workers, allow_pipes: bool = False) -> Run:
    start_run(workers.run_id)
    # A misnamed plug-in or a bad grammar should fail now, and not after the training.
    for system in [*recipe.systems, *(recipe.classifier.systems if recipe.classifier else [])]:
        find_parts(system.mask, system.mask_dir, system.fragments, system.prior)
    if recipe.grammar:
        read_jsgf(recipe.grammar)
    store, supplies = Store(folder.absolute() / "work"), Supplies(recipe, allow_pipes)
    materials = Materials(supplies, store, workers)
    trained = {} if recipe.folds else _train(materials)
    studies = _studies(materials, Laboratory(store, workers, recipe.front_end))
    output = folder / f"{name}-{digest(recipe, [study.identity for study in studies])[:8]}"
    for file_name, path in trained.items():
        with write_atomically(output / file_name) as temporary:
            shutil.copyfile(path, temporary)
    written = [study.write(output) for study in studies]
    chapters = [own.chapter for own in written]
    failures = [failure for chapter in chapters for failure in _failures(chapter)]
    text, gaps = "\n".join(table.markdown() for own in written for table in own.tables), ""
    if problems := supplies.problems + failures:
        gaps = f"Recordings left out: {len(supplies.problems)}. Failures counted as deletions: {len(failures)}."
        text += f"\n{gaps}\n"
    write_lines(output / "results.md", [f"# {name}", "", recipe.description, "", *text.splitlines()])
    chapters = chapters or [Chapter(None, [f"This recipe tests nothing. It trained {', '.join(trained)}."])]
    write_report(
        output / REPORT,
        name,
        chapters,
        f"{recipe.description} {gaps}".strip(),
        {"recipe": recipe.model_dump(mode="json")},
    )
    return Run(text, output, problems)


def _train(materials: Materials) -> dict[str, Path]:
    """The files that the recipe asks for, by the names that they get beside its results."""
    paths = [materials.model_path, materials.network_path, materials.voices_path]
    paths += [materials.weights_path(), materials.exemplars_path]
    return {path.name.partition("-")[2]: path for path in paths if path.parent == materials.store.folder}


def _studies(materials: Materials, laboratory: Laboratory) -> list[Study]:
    recipe, studies = materials.recipe, list[Study]()
    if recipe.classifier:
        studies.append(Findings(Classifiers(recipe.classifier, materials)))
    if recipe.systems:
        studies.append((FoldStudy if recipe.folds else SystemStudy)(materials, laboratory))
    if recipe.two_talkers:
        studies += [TalkerStudy(materials, corpus) for corpus in dict.fromkeys(recipe.two_talkers.corpora)]
    return studies


def _failures(chapter: Chapter) -> list[str]:
    if not chapter.sheet:
        return []
    return [
        f"{system.name}: {item.id}: {outcome.failure}"
        for system in chapter.sheet.results.systems
        for item, outcome in zip(chapter.sheet.items, system.outcomes, strict=True)
        if outcome.failure
    ]
