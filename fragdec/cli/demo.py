"""`fragdec demo`."""

from pathlib import Path

import click


@click.command()
@click.option("--output", "-o", type=Path, default="fragdec-demo", show_default=True, help="The folder to write in.")
def demo(output: Path) -> None:
    """Decode a few bundled noisy strings, and write a page that shows and plays what the search chose."""
    from fragdec.reports.demo import run_demo

    for line in run_demo(output):
        click.echo(line)
