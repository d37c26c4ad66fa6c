"""`fragdec bench`."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from fragdec.cli._inputs import input_options
from fragdec.cli._options import DECODER_OPTIONS, decoder_options
from fragdec.cli._output import emit
from fragdec.resources import DEMO

if TYPE_CHECKING:
    from fragdec.batch import AnyDecoder
    from fragdec.formats.utterance import Utterance


@click.command()
@click.argument("audio", nargs=-1, type=Path)
@decoder_options
@click.option("--reference", type=Path, help="Transcripts, if AUDIO has none of its own. They add a column of WER.")
@click.option("--repeats", type=click.IntRange(1), default=5, show_default=True)
@click.option("--format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@input_options
def bench(
    audio: Sequence[Path],
    make_decoder: Callable[..., "AnyDecoder"],
    reference: Path | None,
    repeats: int,
    format: str,
    find_utterances: Callable[..., list["Utterance"]],
) -> None:
    """Time each method on this machine, from samples to words.

    With no AUDIO, it uses the demonstration's synthetic strings. With --method, it times that method alone.
    The row for two talkers comes with the default options; for others, give --sources 2.
    """
    from fragdec.speed.bench import bench_table, measure, with_references

    def given(option: str) -> bool:
        return click.get_current_context().get_parameter_source(option) != ParameterSource.DEFAULT

    options = click.get_current_context().params
    if options["sources"] == 2:
        if reference:
            raise click.ClickException(
                "--reference is for one talker: for two, use `fragdec decode` and `fragdec score`"
            )
        makers = {"two talkers" + ", fixed" * (options["method"] == "fixed"): make_decoder}
    elif given("method"):
        makers = {options["method"]: make_decoder}
    else:
        makers = {"fragments": make_decoder}
        unsearched = partial(make_decoder, fragments=None, prior=None)
        makers |= {method: partial(unsearched, method=method) for method in ("fixed", "none")}
        if not (given("mask") or given("mask_dir")):
            makers |= {
                f"{method}, cues": partial(unsearched, method=method, mask="cues") for method in ("fragments", "fixed")
            }
        if not any(map(given, DECODER_OPTIONS)):
            makers["two talkers"] = partial(make_decoder, sources=2)
    utterances = find_utterances(audio or DEMO)
    if reference:
        utterances = with_references(utterances, reference)
    report = measure(makers, utterances, repeats, score=bool(audio))  # Synthetic voices support no claim of accuracy.
    emit([json.dumps(report, indent=2)] if format == "json" else bench_table(report).markdown().splitlines(), None)
