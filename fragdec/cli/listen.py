"""`fragdec listen`."""

import json
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fragdec.cli._inputs import channel_option, raw_options
from fragdec.cli._options import one_talker_options
from fragdec.cli._output import emit
from fragdec.cli._results import remark_on, result_lines

if TYPE_CHECKING:
    from fragdec.decoder import Decoder
    from fragdec.formats.audio.decoding import RawFormat


@click.command()
@click.argument("source", metavar="[-|PIPE|FILE]", required=False, type=Path)
@one_talker_options
@click.option("--pause", type=float, metavar="SECONDS", help="The pause that ends an utterance.  [default: 0.6]")
@click.option("--format", type=click.Choice(["text", "json", "ctm"], False), default="text", show_default=True)
@click.option("--all", "everything", is_flag=True, help="Also print what is no sentence of the grammar.")
@click.option("--partial", "partials", is_flag=True, help="Also print the words so far, before an utterance ends.")
@click.option("--boxes", is_flag=True, help="In JSON, also give the box around each fragment.")
@click.option("--device", metavar="NAME|NUMBER", help="A microphone that `python -m sounddevice` lists.")
@channel_option
@raw_options
def listen(
    source: Path | None,
    make_decoder: Callable[[], "Decoder"],
    pause: float | None,
    format: str,
    everything: bool,
    partials: bool,
    boxes: bool,
    device: str | None,
    channel: int | None,
    raw: "RawFormat | None",
) -> None:
    """Print each utterance as it ends, from the microphone, a pipe or a file. Under a grammar, only its sentences."""
    from fragdec.decoding.streaming.listening import utterances_in
    from fragdec.decoding.streaming.stream import PAUSE_S
    from fragdec.formats.audio.live import Interruption, file_blocks, microphone_blocks
    from fragdec.formats.audio.spools import STANDARD_INPUT
    from fragdec.formats.utterances import file_id

    if source and device:
        raise click.ClickException("give a pipe or --device, and not both")
    if partials and format == "ctm":
        raise click.ClickException("partial results have no times: give --format text or json")
    if raw and not source:
        raise click.ClickException("--raw-rate is for a pipe: to read standard input, give -")
    interruption = Interruption()
    if source:
        source = STANDARD_INPUT if source == Path("-") else source
        id, name, blocks = file_id(source.stem), str(source), file_blocks(source, raw, interruption)
    else:
        id, name, blocks = "microphone", "the microphone", microphone_blocks(device, channel, interruption)
    new_stream = partial(make_decoder().stream, pause_s=PAUSE_S if pause is None else pause)
    with interruption.caught(), closing(blocks):
        for result in utterances_in(blocks, name, channel, new_stream):
            if isinstance(result, str):
                line = json.dumps({"id": id, "partial": result}, ensure_ascii=False)
                emit([f"{result} ..." if format == "text" else line] * partials, None)
            elif result.fits_grammar or everything:
                remark_on([(f"{id} at {result.words[0].start_s:.2f} s", result)])
                emit([result.text] if format == "text" else result_lines(format, id, result, boxes), None)
