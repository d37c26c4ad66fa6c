"""`fragdec decode`."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fragdec.cli._guard import guard, overwrite_option
from fragdec.cli._inputs import input_options
from fragdec.cli._options import decoder_options, worker_options
from fragdec.cli._output import by_talker, emit, name_speakers
from fragdec.errors import FragdecError
from fragdec.progress import log

if TYPE_CHECKING:
    from fragdec.batch import AnyDecoder, Workers
    from fragdec.formats.utterance import Utterance
    from fragdec.result import Result


@click.command()
@click.argument("audio", nargs=-1, required=True, type=Path)
@decoder_options
@click.option("--format", type=click.Choice(["text", "trn", "ctm", "json"]), default="text", show_default=True)
@click.option("--output", "-o", type=Path, help="Write here, and not to standard output.")
@overwrite_option
@worker_options
@input_options
def decode(
    audio: Sequence[Path],
    make_decoder: Callable[[], "AnyDecoder"],
    format: str,
    output: Path | None,
    overwrite: bool,
    workers: "Workers",
    find_utterances: Callable[..., list["Utterance"]],
) -> None:
    """Recognise the words in files, folders, data directories or manifests."""
    from fragdec.batch import decode_all
    from fragdec.cli._transcript_files import is_spare_transcript

    utterances = find_utterances(audio)
    if format == "ctm":
        utterances.sort(key=lambda utterance: utterance.id)  # sclite needs that order.
    ids, models = {utterance.id for utterance in utterances}, click.get_current_context().params["model"]
    guard([output], lambda path: is_spare_transcript(path, ids, models), overwrite, utterances)
    failures = []

    def results() -> Iterator[tuple[str, "Result"]]:
        for utterance, result in zip(utterances, decode_all(make_decoder, utterances, workers), strict=True):
            if isinstance(result, FragdecError):
                failures.append(result)
                click.echo(f"Error: {result}", err=True)
            else:
                talkers: list[tuple[str, Result]] = by_talker(utterance.id, result)
                name_speakers([(id, own.speaker) for id, own in talkers])
                for id in (id for id, own in talkers if not own.fits_grammar):
                    log.warning("%s: what was heard does not fit the grammar", id)
                yield from talkers
        if len(failures) == len(utterances):
            raise click.exceptions.Exit(1)  # With nothing to write, an earlier output stays.

    emit(_lines(format, results()), output)
    if failures:
        raise click.exceptions.Exit(1)


def _lines(format: str, results: Iterator[tuple[str, "Result"]]) -> Iterator[str]:
    from fragdec.formats.words import format_lines

    for id, result in results:
        if format == "json":
            yield json.dumps({"id": id, "text": result.text, **asdict(result)}, ensure_ascii=False)
        else:
            yield from format_lines(format, id, result.words)
