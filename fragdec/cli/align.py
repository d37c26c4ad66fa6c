"""`fragdec align`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fragdec.cli._guard import overwrite_option
from fragdec.cli._inputs import input_options
from fragdec.cli._options import DECODER_OPTIONS, decoder_maker, grouped, worker_options
from fragdec.cli._output import format_for
from fragdec.cli._results import FORMATS, ResultWriter, output_option
from fragdec.errors import FragdecError
from fragdec.formats.text import read_text

if TYPE_CHECKING:
    from fragdec.decoder import Decoder
    from fragdec.formats.utterance import Utterance
    from fragdec.runtime.workers import Workers

_OPTIONS = {key: option for key, option in DECODER_OPTIONS.items() if key not in ("grammar", "min_confidence")}


@click.command()
@click.argument("data", nargs=-1, required=True, type=Path)
@click.option("--text", metavar='"WORD WORD ..."', help="What is said, if DATA is one recording.")
@click.option("--text-file", type=Path, metavar="FILE", help="The same, as a UTF-8 file of running text.")
@grouped("make_decoder", _OPTIONS, decoder_maker)
@click.option("--format", type=click.Choice(FORMATS, False), help="[default: by the output's suffix, or else ctm]")
@output_option
@overwrite_option
@worker_options
@input_options
def align(
    data: Sequence[Path],
    text: str | None,
    text_file: Path | None,
    make_decoder: Callable[[], "Decoder"],
    format: str | None,
    output: Path | None,
    overwrite: bool,
    workers: "Workers",
    find_utterances: Callable[..., list["Utterance"]],
) -> None:
    """Find the times of known words, from a text, or the transcripts of a data directory or a manifest."""
    from fragdec.batch import align_all

    if text is not None and text_file:
        raise FragdecError("give --text or --text-file, and not both")
    utterances, text = find_utterances(data), read_text(text_file) if text_file else text
    if text is not None:
        if not text.strip():
            raise FragdecError(f"{text_file or '--text'}: holds no words to align")
        if len(utterances) > 1:
            raise FragdecError(
                f"--text{'-file' * bool(text_file)} is for one recording, and there are {len(utterances)}"
            )
        utterances = [replace(one, words=tuple(text.split())) for one in utterances]
    if all(one.words is None for one in utterances):
        raise FragdecError(f"{data[0]}: has no transcripts; give a data directory or a manifest with them, or --text")
    format = format or format_for(output, FORMATS, "ctm")
    writer = ResultWriter(utterances, format, output, overwrite)
    writer.write(align_all(make_decoder, writer.utterances, workers))
