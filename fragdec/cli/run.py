"""`fragdec run`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fragdec.cli._options import worker_options
from fragdec.progress import log

if TYPE_CHECKING:
    from fragdec.batch import Workers


@click.command()
@click.argument("recipe")
@click.option("--quick", is_flag=True, help="Take the same path with little data, to see that it works.")
@click.option("--output", "-o", type=Path, default="fragdec-runs", show_default=True, help="The folder to work in.")
@worker_options
def run(recipe: str, quick: bool, output: Path, workers: "Workers") -> None:
    """Run an experiment, and print its tables.

    RECIPE is a built-in name, such as "digits", or a TOML file. A run that was stopped resumes where it left off.
    """
    from fragdec.experiments.recipe import load_recipe
    from fragdec.experiments.runner import run_recipe

    tables, folder = run_recipe(load_recipe(recipe, quick), Path(recipe).stem + "-quick" * quick, output, workers)
    click.echo(tables, nl=False)
    log.info("The results are in %s", folder)
