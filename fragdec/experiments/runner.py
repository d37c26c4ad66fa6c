"""Run a recipe from training to its tables."""

import shutil
from importlib.metadata import version
from pathlib import Path

from fragdec.batch import Workers
from fragdec.evaluation.results import Results, SystemResults
from fragdec.experiments.folds import run_folds
from fragdec.experiments.materials import Materials
from fragdec.experiments.recipe import Recipe
from fragdec.experiments.recognition import Laboratory
from fragdec.experiments.store import Store, digest
from fragdec.experiments.systems import plan_system
from fragdec.experiments.trials import conditions
from fragdec.formats.files import write_atomically, write_lines
from fragdec.frontend.settings import FrontEnd
from fragdec.progress import log
from fragdec.reports.plots import save_figure, wer_figure
from fragdec.reports.tables import Table, comparison_table, counts_csv, snrs_db, summary_tables
from fragdec.segregation.estimators import find_estimator

_LIBRARIES = ("fragdec", "numpy", "scipy", "numba", "librosa", "soxr")


def run_recipe(recipe: Recipe, name: str, folder: Path, workers: Workers) -> tuple[str, Path]:
    """Returns the tables as Markdown, and the folder of results.

    That folder is named by all that went into it, so a changed recipe or plug-in never overwrites earlier results.
    """
    for system in recipe.systems:
        if system.mask not in ("oracle", "learned"):
            find_estimator(system.mask)  # A misnamed mask should fail now, and not after the training.
    store = Store(folder.absolute() / "work")
    materials, laboratory = (
        Materials(recipe.training, recipe.seed, store, workers),
        Laboratory(store, workers, FrontEnd()),
    )
    if recipe.folds:
        tables, counts = run_folds(recipe, materials, laboratory)
        output = folder / f"{name}-{digest(recipe, counts)[:8]}"
        write_lines(output / "counts.csv", counts.splitlines())
    else:
        trained = [materials.model_path, materials.network_path, materials.weights_path()]
        results = _test(recipe, materials, laboratory) if recipe.systems else None
        output = folder / f"{name}-{digest(recipe, results)[:8]}"
        for path in trained:
            if path.parent == store.folder:
                with write_atomically(output / path.name.partition("-")[2]) as temporary:
                    shutil.copyfile(path, temporary)
        tables = _write_results(recipe, results, output) if results else []
    text = "\n".join(table.markdown() for table in tables)
    write_lines(output / "results.md", [f"# {name}", "", recipe.description, "", *text.splitlines()])
    return text, output


def _test(recipe: Recipe, materials: Materials, laboratory: Laboratory) -> Results:
    assert recipe.testing
    plans = laboratory.tune(
        [plan_system(system, materials) for system in recipe.systems], conditions(recipe.tuning, recipe.seed)
    )
    cells = conditions(recipe.testing, recipe.seed)
    log.info("Decoding the %s split with %d systems", recipe.testing.split, len(plans))
    outcomes = laboratory.outcomes(plans, cells, "Decoding")
    systems = [
        SystemResults(plan.system.name, plan.system.is_oracle, plan.settings, own)
        for plan, own in zip(plans, outcomes, strict=True)
    ]
    about = {"recipe": recipe.model_dump(mode="json"), "versions": {name: version(name) for name in _LIBRARIES}}
    return Results(laboratory.items(cells), systems, about)


def _write_results(recipe: Recipe, results: Results, output: Path) -> list[Table]:
    results.save(output / "results.json")
    write_lines(output / "counts.csv", counts_csv(results).splitlines())
    if snrs_db(results):
        save_figure(wer_figure(results), output / "wer.png")
    tables = summary_tables(results)
    if recipe.comparisons:
        tables.append(
            comparison_table(results, [(pair.system, pair.baseline, pair.noises) for pair in recipe.comparisons])
        )
    return tables
