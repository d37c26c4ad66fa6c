"""Writing what `decode` and `align` find: one transcript, or a file of labels for each recording."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fragdec.cli._guard import guard
from fragdec.cli._output import by_talker, emit, name_speakers
from fragdec.errors import FragdecError
from fragdec.formats.files import file_name_for
from fragdec.formats.transcripts.labels import LABEL_SUFFIXES, Label, audacity_lines, textgrid_lines
from fragdec.formats.transcripts.words import LINE_FORMATS, format_lines
from fragdec.result import Result
from fragdec.runtime.progress import log

if TYPE_CHECKING:
    from fragdec.batch import Decoded
    from fragdec.formats.utterance import Utterance

FORMATS = (*LINE_FORMATS, "json", *LABEL_SUFFIXES)

output_option = click.option(
    "--output", "-o", type=Path, help="Write here, and not to standard output. Labels of many recordings need a folder."
)


class ResultWriter:
    """Writes each recording's result. The outputs are checked at once, and results must follow `utterances`."""

    def __init__(self, utterances: Sequence["Utterance"], format: str, output: Path | None, overwrite: bool):
        self.utterances = sorted(utterances, key=lambda one: one.id) if format == "ctm" else utterances  # For sclite.
        self._format, self._output = format, output
        self._label_files = self._places_for_labels() if format in LABEL_SUFFIXES else {}
        guard(self._label_files.values() or [output], overwrite, utterances)

    def write(self, outcomes: Iterable["Decoded | FragdecError"]) -> None:
        """Write the results. A failure is named, costs the others nothing, and makes the exit status 1."""
        failures = []

        def successes() -> Iterator[tuple["Utterance", "Decoded"]]:
            for utterance, outcome in zip(self.utterances, outcomes, strict=True):
                if isinstance(outcome, FragdecError):
                    failures.append(outcome)
                    click.echo(f"Error: {outcome}", err=True)
                else:
                    remark_on(by_talker(utterance.id, outcome))
                    yield utterance, outcome
            if len(failures) == len(self.utterances):
                raise click.exceptions.Exit(1)  # With nothing to write, an earlier output stays.

        if self._format in LABEL_SUFFIXES:
            for utterance, decoded in successes():
                emit(_label_lines(self._format, decoded, utterance.start_s), self._label_files[utterance.id])
        else:
            emit(
                (line for one, decoded in successes() for line in result_lines(self._format, one.id, decoded)),
                self._output,
            )
        if failures:
            raise click.exceptions.Exit(1)

    def _places_for_labels(self) -> dict[str, Path | None]:
        output, suffix = self._output, LABEL_SUFFIXES[self._format]
        if output and (output.is_dir() or not (output.suffix or output.exists())):
            return {one.id: output / (file_name_for(one.id) + suffix) for one in self.utterances}
        if len(self.utterances) > 1:
            raise FragdecError(
                f"a file of labels holds one recording, and there are {len(self.utterances)}:"
                f" give --format {self._format} -o FOLDER, which gets ID{suffix} for each"
            )
        return {one.id: output for one in self.utterances}


def remark_on(talkers: Sequence[tuple[str, Result]]) -> None:
    name_speakers([(id, own.speaker) for id, own in talkers])
    for id in (id for id, own in talkers if not own.fits_grammar):
        log.warning("%s: what was heard does not fit the grammar", id)
    for id, own in talkers:
        if passages := [f'"{textwrap.shorten(one.text, 60)}" at {one.start_s:.2f} s' for one in _unsaid(own)]:
            log.warning("%s: did not hear %s", id, ", ".join(passages))


def _unsaid(result: Result) -> list[Label]:
    """Each run of words that `align` did not hear, as a label of one frame."""
    runs = ((at_s, " ".join(word.text for word in run)) for at_s, run in groupby(result.unsaid, attrgetter("start_s")))
    return [Label(start_s := max(min(at_s, result.duration_s - 0.01), 0), start_s + 0.01, text) for at_s, text in runs]


def _named(id: str, decoded: "Decoded") -> list[tuple[str, Result]]:
    """Each result with its id. The N best are ID-1, ID-2 and so on, as in Kaldi."""
    if isinstance(decoded, Result) and decoded.alternatives:
        return [(f"{id}-{rank}", one) for rank, one in enumerate(decoded.alternatives, 1)]
    return by_talker(id, decoded)


def result_lines(format: str, id: str, decoded: "Decoded", boxes: bool = True) -> list[str]:
    if format == "json":
        talkers: list[tuple[str, Result]] = by_talker(id, decoded)
        return [json.dumps({"id": id, **_fields(result, boxes)}, ensure_ascii=False) for id, result in talkers]
    return [line for id, result in _named(id, decoded) for line in format_lines(format, id, result.words)]


def _fields(result: Result, boxes: bool = True) -> dict[str, Any]:
    fields = {"text": result.text, "confidence": result.confidence, **asdict(result), "numbers": result.numbers}
    fields["unsaid"] = [place for place, word in enumerate(result.words) if word.start_s == word.end_s]
    fields["alternatives"] = list(map(_fields, result.alternatives))
    empty = [key for key in ("alternatives", "phones", "unsaid") if not fields[key]]
    return {key: value for key, value in fields.items() if key not in empty and (boxes or key != "fragments")}


def _label_lines(format: str, decoded: "Decoded", start_s: float) -> Iterator[str]:
    """Times count from the start of the audio file, so that they fit it when an utterance is only a part."""
    results, tiers = _named("", decoded), {}
    for mark, result in results:
        for name, own in (("words", result.words), ("phones", result.phones), ("unsaid", _unsaid(result))):
            if own or name == "words":
                tiers[name + mark] = [Label(start_s + one.start_s, start_s + one.end_s, one.text) for one in own]
    for mark, result in results:
        tiers[f"fragments{mark}"] = [
            Label(
                start_s + one.start_s,
                start_s + one.end_s,
                f"{'speech' if one.speech else 'noise'} {one.low_hz:.0f}-{one.high_hz:.0f} Hz",
            )
            for one in result.fragments
        ]
    end_s = start_s + results[0][1].duration_s
    return textgrid_lines(tiers, start_s, end_s) if format == "textgrid" else audacity_lines(tiers, end_s)
