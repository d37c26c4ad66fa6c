"""Run a recipe from training to its tables."""

import shutil
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from fragdec.batch import Workers
from fragdec.evaluation.results import Item, Results, SystemResults
from fragdec.evaluation.word_errors import DIGIT_WORD_MAP
from fragdec.experiments.classifier_study import Findings
from fragdec.experiments.classifiers import Classifiers
from fragdec.experiments.folds import run_folds
from fragdec.experiments.materials import Materials
from fragdec.experiments.parts import find_parts
from fragdec.experiments.recipe import Recipe
from fragdec.experiments.recognition import Laboratory
from fragdec.experiments.store import Store, digest
from fragdec.experiments.supplies import Supplies
from fragdec.experiments.systems import plan_system
from fragdec.formats.files import write_atomically, write_lines
from fragdec.models.jsgf import read_jsgf
from fragdec.models.model import Model
from fragdec.progress import log
from fragdec.reports.plots import save_figure, wer_figure
from fragdec.reports.tables import Table, comparison_table, counts_csv, snrs_db, summary_tables
from fragdec.segregation.plugins import start_run

_LIBRARIES = ("fragdec", "numpy", "scipy", "numba", "librosa", "soxr")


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
    materials, laboratory = Materials(supplies, store, workers), Laboratory(store, workers, recipe.front_end)
    failures: list[str] = []
    if recipe.folds:
        tables, counts = run_folds(recipe, materials, laboratory)
        output = folder / f"{name}-{digest(recipe, counts)[:8]}"
        write_lines(output / "counts.csv", counts.splitlines())
    else:
        trained = [materials.model_path, materials.network_path, materials.weights_path(), materials.exemplars_path]
        findings = Findings(Classifiers(recipe.classifier, materials)) if recipe.classifier else None
        results = _test(recipe, materials, laboratory) if recipe.systems else None
        output = folder / f"{name}-{digest(recipe, results, findings and findings.identity)[:8]}"
        for path in trained:
            if path.parent == store.folder:
                with write_atomically(output / path.name.partition("-")[2]) as temporary:
                    shutil.copyfile(path, temporary)
        tables = findings.write(output) if findings else []
        tables += _write_results(recipe, results, output) if results else []
        failures = _failures(results) if results else []
    problems = supplies.problems + failures
    text = "\n".join(table.markdown() for table in tables)
    if problems:
        text += f"\nRecordings left out: {len(supplies.problems)}. Failures counted as deletions: {len(failures)}.\n"
    write_lines(output / "results.md", [f"# {name}", "", recipe.description, "", *text.splitlines()])
    return Run(text, output, problems)


def _test(recipe: Recipe, materials: Materials, laboratory: Laboratory) -> Results:
    assert recipe.testing
    cells = materials.supplies.conditions(recipe.testing)
    items, probe = laboratory.items(cells), laboratory.probe(cells)
    plans = [plan_system(system, materials, probe) for system in recipe.systems]
    _warn_of_unknown_words(items, Model.load(materials.model_path))
    if any(system.tune for system in recipe.systems):
        plans = laboratory.tune(plans, materials.supplies.conditions(recipe.tuning))
    log.info("Decoding the %s split with %d systems", recipe.testing.split, len(plans))
    outcomes = laboratory.outcomes(plans, cells, "Decoding")
    systems = [
        SystemResults(plan.system.name, plan.is_oracle, plan.settings, own)
        for plan, own in zip(plans, outcomes, strict=True)
    ]
    about = {"recipe": recipe.model_dump(mode="json"), "versions": {name: version(name) for name in _LIBRARIES}}
    return Results(items, systems, about)


def _warn_of_unknown_words(items: list[Item], model: Model) -> None:
    if unknown := {word for item in items for word in item.words} - {*model.topology.words, *DIGIT_WORD_MAP}:
        log.warning("The model lacks %d of the words tested on: %s", len(unknown), " ".join(sorted(unknown)[:20]))


def _failures(results: Results) -> list[str]:
    return [
        f"{system.name}: {item.id}: {outcome.failure}"
        for system in results.systems
        for item, outcome in zip(results.items, system.outcomes, strict=True)
        if outcome.failure
    ]


def _write_results(recipe: Recipe, results: Results, output: Path) -> list[Table]:
    results.save(output / "results.json")
    write_lines(output / "counts.csv", counts_csv(results).splitlines())
    if len(snrs_db(results)) > 1:
        save_figure(wer_figure(results), output / "wer.png")
    tables = summary_tables(results)
    if recipe.comparisons:
        tables.append(
            comparison_table(results, [(pair.system, pair.baseline, pair.noises) for pair in recipe.comparisons])
        )
    return tables
