"""Speed and memory, beside PocketSphinx and hmmlearn: `python benchmarks/run.py`. docs/speed.md has the method."""

import logging
import os
from importlib import import_module
from pathlib import Path

import click
import command
import interfaces
import kernels
import peers
import scaling
import streaming
from material import load_recordings
from matplotlib.figure import Figure

from fragdec.experiments.bench import machine
from fragdec.formats.files import write_lines
from fragdec.reports.plots import save_figure
from fragdec.reports.tables import Table

PARTS = ("peers", "beam", "exact", "scaling", "kernels", "onnx", "command", "streaming", "interfaces")


@click.command()
@click.option("--audio", type=Path, help="8 kHz recordings.  [default: mixtures of the digits recipe's test strings]")
@click.option("--reference", type=Path, help="Their transcripts.")
@click.option("--every", default=1, help="Use only every so many of the recordings.")
@click.option("--only", type=click.Choice(PARTS), multiple=True)
@click.option("--output", "-o", type=Path, default=Path(__file__).parent / "results")
def main(audio: Path | None, reference: Path | None, every: int, only: tuple[str, ...], output: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fragdec").setLevel(logging.INFO)
    recordings = load_recordings(audio, reference)[::every]

    def drawn(name: str, result: tuple[list[Table], Figure]) -> list[Table]:
        save_figure(result[1], output / f"{name}.png")
        return result[0]

    parts = {
        "peers": lambda: [*peers.against_pocketsphinx(recordings), peers.against_hmmlearn(recordings)],
        "beam": lambda: drawn("beam", peers.narrowing_the_beam(recordings[::3])),
        "exact": lambda: [peers.against_exact(recordings)],
        "scaling": lambda: drawn("scaling", scaling.costs(recordings)),
        "kernels": lambda: [kernels.against_the_peak(), kernels.vector_instructions()],
        "onnx": lambda: [import_module("onnx_runtime").against_onnx_runtime()],  # Only this part needs it.
        "command": lambda: [command.whole_commands(recordings)],
        "streaming": lambda: [streaming.against_whole_files()],
        "interfaces": lambda: [interfaces.every_feature(recordings)],
    }
    about = ", ".join(f"{key} {value}" for key, value in machine().items())
    suffix = f"-{stand_in}" if (stand_in := os.environ.get("NUMBA_CPU_NAME")) else ""
    for name in only or PARTS:
        text = "\n".join(table.markdown() for table in parts[name]())
        click.echo(text)
        write_lines(output / f"{name}{suffix}.md", [f"# {name}", "", about, "", *text.splitlines()])


if __name__ == "__main__":
    main()
