"""`fragdec run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from fragdec.cli._guard import guard, guard_folder, guard_writes, overwrite_option
from fragdec.cli._inputs import allow_pipes_option
from fragdec.cli._options import PLUGIN, worker_options
from fragdec.cli._output import emit
from fragdec.cli._staging import staged
from fragdec.formats.files import followed
from fragdec.runtime.progress import log

if TYPE_CHECKING:
    from fragdec.runtime.workers import Workers

_SPLITS = ("train", "dev", "test")
_STAGES = "letter-to-sound english digits learned general voices cues cue-weights exemplars settings verifier".split()  # noqa: SIM905


@click.command()
@click.argument("recipe")
@click.option("--quick", is_flag=True, help="Take the same path with little data, to see that it works.")
@click.option("--output", "-o", type=Path, default="fragdec-runs", show_default=True, help="The folder to work in.")
@click.option("--mask", "masks", multiple=True, metavar=PLUGIN, help="Add rows for this mask. It may be repeated.")
@click.option("--mask-dir", "mask_dirs", multiple=True, type=Path, metavar="DIR", help="Add rows for these mask files.")
@click.option("--fragments", multiple=True, metavar=PLUGIN, help="Add a row for these fragments.")
@click.option("--prior", "priors", multiple=True, metavar=PLUGIN, help="Add a row for this P(S | Y).")
@click.option("--recogniser", "recognisers", multiple=True, metavar=PLUGIN, help="Add rows for this recogniser.")
@click.option("--only", multiple=True, type=click.Choice(_STAGES), help="Train only this, and use the bundled rest.")
@click.option("--rate", type=click.Choice([8000, 16000]), help="Mix at this rate, in Hz.  [default: the recipe's]")
@click.option(
    "--export", type=Path, metavar="DIR", help="Write the mixtures, speech and noise here, and decode nothing."
)
@click.option("--plot-format", type=click.Choice(["pdf", "svg"]), default="pdf", show_default=True, help="For a paper.")
@click.option("--linear-axis", is_flag=True, help="Plot error rates on a linear axis, however far apart they lie.")
@overwrite_option
@allow_pipes_option
@worker_options
def run(
    recipe: str,
    quick: bool,
    output: Path,
    only: tuple[str, ...],
    rate: int | None,
    export: Path | None,
    plot_format: Literal["pdf", "svg"],
    linear_axis: bool,
    overwrite: bool,
    allow_pipes: bool,
    workers: "Workers",
    **rows: Any,
) -> None:
    """Run an experiment, print its tables, and write its report.

    RECIPE is a built-in name, such as "digits", or a TOML file. A run that was stopped resumes where it left off.
    """
    from fragdec.experiments.dataset import Dataset
    from fragdec.experiments.export import export_mixtures
    from fragdec.experiments.recipe import added_systems, load_recipe
    from fragdec.experiments.runner import REPORT, WORK, run_recipe

    loaded = load_recipe(recipe, quick, added_systems(**rows), rate)
    if export:
        guard_folder(export, must_be_empty=not overwrite)
        earlier = [path for split in _SPLITS for depth in ("*", "*/*") for path in (export / split).glob(depth)]
        files = [path for path in earlier if path.is_file()]
        guard(files, overwrite, others=[Path(recipe), loaded.model_dump()])
        dataset = Dataset(loaded, allow_pipes)
        with staged(export) as stage:
            counts = export_mixtures(dataset, stage, workers)
        for split, count in counts.items():
            click.echo(f"{export / split}: {count} mixtures")
        problems = dataset.problems
    else:
        guard_folder(output)
        guard_writes(lambda path: not path.is_relative_to(followed(output / WORK)), overwrite)
        name = Path(recipe).stem + "-quick" * quick
        tables, folder, problems = run_recipe(
            loaded, name, output, workers, allow_pipes, quick, linear_axis, plot_format, only
        )
        emit(tables.splitlines(), None)
        log.info("The results are in %s", folder)
        log.info("To read the report, open %s", folder / REPORT)
    for problem in problems:
        click.echo(f"Error: {problem}", err=True)
    if problems:
        raise click.exceptions.Exit(1)
