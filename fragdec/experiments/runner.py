"""Run a recipe: train, plan each experiment's jobs and tune their systems, decode, and write tables and a report."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from matplotlib.figure import Figure

from fragdec.errors import FragdecError
from fragdec.evaluation.combination import combined
from fragdec.evaluation.results import KEYWORD_ERROR, Results, versions
from fragdec.evaluation.scoresheet import Scoresheet
from fragdec.experiments.cache import Cache, digest
from fragdec.experiments.dataset import Dataset
from fragdec.experiments.designs import Experiment, everyday, holdout, noise, room, talkers
from fragdec.experiments.jobs import exhibit, run_jobs
from fragdec.experiments.recipe import Recipe
from fragdec.experiments.recognition import SystemConfig, load_systems
from fragdec.experiments.run import Run
from fragdec.experiments.trained.auxiliary import exemplars_path, settings_path, verifier_path
from fragdec.experiments.trained.networks import general_path, network_path, voices_path
from fragdec.experiments.trained.priors import weights_path
from fragdec.experiments.trained.words import english_path, letter_to_sound_path, model_path
from fragdec.formats.files import write_atomically, write_lines
from fragdec.models.jsgf import read_jsgf
from fragdec.reports.answers import answers
from fragdec.reports.page import Chapter, write_report
from fragdec.reports.plots import save_figure, use_linear_axis, wer_figure
from fragdec.reports.remarks import remarks
from fragdec.reports.tables import counts_csv, snrs_db
from fragdec.runtime.plugin_modules import start_run
from fragdec.runtime.workers import Workers

REPORT = "report.html"
WORK = "work"  # The folder of cached work, which every run in one output folder shares.


class Finished(NamedTuple):
    """What a run gives: its tables, the folder of its results, and its problems."""

    tables: str  # Markdown.
    folder: Path  # Named by all that went into it, so a changed recipe or plug-in never overwrites earlier results.
    problems: list[str]  # A line for each recording or mask that could not be used.


def run_recipe(
    recipe: Recipe,
    name: str,
    folder: Path,
    workers: Workers,
    allow_pipes: bool = False,
    is_quick: bool = False,
    linear_axis: bool = False,
    plot_format: Literal["pdf", "svg"] = "pdf",
    only: Collection[str] = (),
) -> Finished:
    """Run a recipe in `folder`, and resume from any work that is cached there. `only` limits the stages trained."""
    start_run(workers.run_id)
    # A misnamed plug-in or a bad grammar should fail now, and not after the training.
    loaded = load_systems([SystemConfig(system, {}) for system in recipe.every_system])
    for grammar in filter(None, [recipe.grammar, recipe.masker_grammar]):
        read_jsgf(grammar)
    cache = Cache(folder.absolute() / WORK)
    run = Run(Dataset(recipe, allow_pipes, cache), cache, workers, only=only)
    if run.dataset.is_already_noisy and (oracles := [one.system.name for one in loaded if one.needs_sources]):
        raise FragdecError(
            f"{oracles[0]}: is an oracle, and speech that is already noisy has no clean speech to give it"
        )

    trained = {} if recipe.folds else _train(run)
    experiments = list(_plan(run))
    trained |= {file: path for experiment in experiments for file, path in experiment.trained.items()}
    about = {"recipe": recipe.model_dump(mode="json")}
    found = [
        replace(_results(run, one), about=about | {"versions": versions()}, is_quick=is_quick) for one in experiments
    ]

    output = folder / f"{name}-{digest(recipe, [path.name for path in trained.values()], found)[:8]}"
    _write_files(output, trained)
    answered, tables, chapters = [], [], []
    for experiment, results in zip(experiments, found, strict=True):
        sheet, prefix = Scoresheet.of(results), experiment.prefix
        summary = experiment.summarise(sheet)
        results.save(output / f"{prefix}results.json")
        plots = {f"{prefix}wer.png": wer_figure(sheet)} if len(snrs_db(results)) > 1 else {}
        _write_files(output, {f"{prefix}counts.csv": counts_csv(sheet), **plots, **summary.files}, linear_axis)
        answered += [f"{sentence}\n" for sentence in answers(sheet)]
        tables += [table.markdown() for table in summary.tables]
        chapters.append(
            Chapter(sheet, summary.parts, partial(exhibit, experiment.jobs), summary.title, summary.note, prefix=prefix)
        )

    left_out, failures = run.dataset.problems, [failure for results in found for failure in _failures(results)]
    gaps = f"Recordings left out: {len(left_out)}. Failures counted as deletions: {len(failures)}."
    warnings = [gaps] if left_out or failures else []
    thresholds = dict.fromkeys(f"{sentence}\n" for results in found for sentence in remarks(results))
    text = "\n".join([*answered, *thresholds, *tables, *(f"{warning}\n" for warning in warnings)])
    description = [] if is_quick else [recipe.description]  # It tells of the full run.
    _write_files(output, {"results.md": "\n\n".join([f"# {name}", *description, text])})
    chapters = chapters or [Chapter(None, [f"This recipe tests nothing. It trained {', '.join(trained)}."])]
    opening = " ".join([*description, *warnings]).strip()
    write_report(output / REPORT, name, chapters, opening, about, linear_axis=linear_axis, plot_format=plot_format)
    return Finished(text, output, left_out + failures)


def _train(run: Run) -> dict[str, Path]:
    """The files that the recipe asks for, by the names that they get beside its results."""
    paths = [letter_to_sound_path(run), model_path(run), network_path(run), general_path(run), voices_path(run)]
    paths += [weights_path(run), exemplars_path(run), settings_path(run), verifier_path(run)]
    if run.recipe.training.words and run.dataset.speech("train") == "digits":
        paths.append(english_path(run))
    return {path.name.partition("-")[2]: path for path in paths if path.parent == run.cache.folder}


def _plan(run: Run) -> Iterator[Experiment]:
    recipe = run.recipe
    if recipe.classifier:
        yield room.plan(run, recipe.classifier)
    if recipe.testing:
        yield holdout.plan(run, recipe.testing) if recipe.folds else noise.plan(run, recipe.testing)
    if recipe.everyday:
        yield everyday.plan(run, recipe.everyday)
    if table := recipe.two_talkers:
        yield from (talkers.plan(run, table, corpus) for corpus in dict.fromkeys(table.corpora))


def _results(run: Run, experiment: Experiment) -> Results:
    results = run_jobs(run, experiment.jobs, "Decoding")
    rows = {one.name: one for one in results.systems}
    rows |= {
        one.name: combined(one.name, [rows[part] for part in one.combine or ()]) for one in experiment.combinations
    }
    systems = [one._replace(is_baseline=one.name == run.recipe.baseline) for one in rows.values()]
    measure = KEYWORD_ERROR if run.recipe.keywords else experiment.measure
    return replace(
        results, systems=systems, measure=measure, keywords=run.recipe.keywords, word_map=run.recipe.word_map
    )


def _write_files(folder: Path, files: Mapping[str, str | Figure | Path], linear_axis: bool = False) -> None:
    for name, content in files.items():
        if isinstance(content, str):
            write_lines(folder / name, content.splitlines())
        elif isinstance(content, Figure):
            if linear_axis:
                use_linear_axis(content)
            save_figure(content, folder / name)
        else:
            with write_atomically(folder / name) as temporary:
                shutil.copyfile(content, temporary)


def _failures(results: Results) -> list[str]:
    return [
        f"{system.name}: {item.id}: {outcome.failure}"
        for system in results.systems
        for item, outcome in zip(results.items, system.outcomes, strict=True)
        if outcome.failure
    ]
