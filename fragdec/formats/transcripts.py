"""Transcripts: Kaldi text, NIST's trn, STM and CTM, HTK's master label files, manifests and data directories."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from fragdec.errors import FragdecError
from fragdec.formats.fields import as_id, index_by_id, parse_seconds, parse_span, split_words
from fragdec.formats.kaldi import parse_kaldi_text
from fragdec.formats.manifests import is_manifest, parse_manifest_words
from fragdec.formats.mlf import MLF_HEADER, parse_mlf
from fragdec.formats.text import Lines, read_text, split_lines

Item = TypeVar("Item")

_SENTENCE_MARKS = ("<s>", "</s>")
_NOT_SCORED = ("ignore_time_segment_in_scoring",)
# Without a telling suffix, most lines must look like this. Times need decimals, as words can be numerals.
_LOOKS = {
    "ctm": re.compile(r"\S+\s+\S+\s+(?=(\S+\s+)?\d*[.,])[\d.,]+\s+[\d.,]+\s+\S+(\s+\S+)?"),
    "stm": re.compile(r"\S+\s+\S+\s+\S+\s+(?=(\S+\s+)?\d*[.,])[\d.,]+\s+[\d.,]+(\s.*)?"),
    "trn": re.compile(r"[^(]*\(.*\)"),
}


class Segment(NamedTuple):
    """A line of STM. `words` is None where nothing is to be scored."""

    start_s: float
    end_s: float
    words: tuple[str, ...] | None
    speaker: str = ""


@dataclass(frozen=True)
class Transcript:
    """The words of one id. CTM adds each word's start and duration, and STM its segments, both in order of time."""

    words: tuple[str, ...]
    timings_s: tuple[tuple[float, float], ...] | None = None
    segments: tuple[Segment, ...] | None = None
    channel: str | None = None
    recording: str | None = None


def read_transcripts(path: str | Path) -> dict[str, Transcript]:
    """The transcript of each id. The suffix gives the format, or else the look of the lines does."""
    path = Path(path, "text") if Path(path).is_dir() else Path(path)
    text = read_text(path)
    if is_manifest(path) or text.lstrip().startswith('{"'):
        return _untimed(parse_manifest_words(text, path))
    lines = [(place, line) for place, line in split_lines(text, path) if not line.startswith(";;")]
    return _PARSERS[_format_of(path, lines)](lines)


def _format_of(path: Path, lines: Lines) -> str:
    if lines and lines[0][1].upper() == MLF_HEADER:
        return "mlf"
    if (suffix := path.suffix.lower()[1:]) in _PARSERS:
        return suffix
    if path.name != "text":
        for format, look in _LOOKS.items():
            if 2 * sum(1 for _, line in lines if look.fullmatch(line)) > len(lines):
                return format
    return "text"


def _untimed(words: Mapping[str, tuple[str, ...]]) -> dict[str, Transcript]:
    return {id: Transcript(said) for id, said in words.items()}


def _nist_words(text: str, place: str) -> tuple[str, ...]:
    if "<alt_begin>" in text.lower() or ("/" in text and "}" in text.partition("{")[2]):
        raise FragdecError(f"{place}: alternative wordings are not read; keep one, or use a word map")
    return tuple(word for word in split_words(text) if word not in _SENTENCE_MARKS)


def _parse_trn(lines: Lines) -> dict[str, Transcript]:
    return index_by_id((place, *_parse_trn_line(line, place)) for place, line in lines)


def _parse_trn_line(line: str, place: str) -> tuple[str, Transcript]:
    depth = 0
    for position in reversed(range(len(line)) if line.endswith(")") else ()):
        depth += (line[position] == ")") - (line[position] == "(")
        if depth == 0:
            if id := as_id(line[position + 1 : -1]):
                return id, Transcript(_nist_words(line[:position], place))
            break
    raise FragdecError(f"{place}: a line of trn must end with its id in parentheses")


def _parse_ctm(lines: Lines) -> dict[str, Transcript]:
    def parse_line(fields: list[str], place: str) -> list[tuple[float, float, str]]:
        if len(fields) < 5:
            raise FragdecError(f"{place}: a line of CTM holds an id, a channel, a start, a duration and a word")
        words = _nist_words(fields[4], place)
        if len(fields) > 5 and not re.fullmatch(r"[-+\d.,e]+|na|nan", fields[5], re.IGNORECASE):
            raise FragdecError(f"{place}: {fields[5]!r} is not a confidence; a line of CTM holds one word")
        start_s = parse_seconds(fields[2], place)
        return [(start_s, parse_seconds(fields[3], place), word) for word in words]

    def join(timed: list[tuple[float, float, str]]) -> Transcript:
        timed.sort(key=lambda item: item[0])
        return Transcript(tuple(word for *_, word in timed), tuple(item[:2] for item in timed))

    return _gather_channels(lines, parse_line, join)


def _parse_stm(lines: Lines) -> dict[str, Transcript]:
    def parse_line(fields: list[str], place: str) -> list[Segment]:
        if len(fields) < 5:
            raise FragdecError(f"{place}: a line of STM holds an id, a channel, a speaker, a start, an end and words")
        has_label = len(fields) > 5 and fields[5].startswith("<") and fields[5].endswith(">")
        words = _nist_words(" ".join(fields[5 + has_label :]), place)
        return [
            Segment(*parse_span(fields[3], fields[4], place), None if words == _NOT_SCORED else words, as_id(fields[2]))
        ]

    def join(segments: list[Segment]) -> Transcript:
        segments.sort(key=lambda segment: segment.start_s)
        return Transcript(tuple(word for segment in segments for word in segment.words or ()), segments=tuple(segments))

    return _gather_channels(lines, parse_line, join)


def _gather_channels(
    lines: Lines, parse_line: Callable[[list[str], str], list[Item]], join: Callable[[list[Item]], Transcript]
) -> dict[str, Transcript]:
    """Join the lines of each recording and channel. The id is RECORDING, or RECORDING-CHANNEL if it has several."""
    items: dict[tuple[str, str], list[Item]] = defaultdict(list)
    first_places: dict[tuple[str, str], str] = {}
    places_of_lines: dict[str, str] = {}
    for place, line in lines:
        fields = line.split()
        parsed = parse_line(fields, place)
        if (earlier := places_of_lines.setdefault(line, place)) != place:
            raise FragdecError(f"{place}: repeats {earlier}")
        key = as_id(fields[0]), fields[1].upper()
        items[key] += parsed
        first_places.setdefault(key, place)
    channel_counts = Counter(recording for recording, _ in items)
    return index_by_id(
        (
            place,
            f"{recording}-{channel}" if channel_counts[recording] > 1 else recording,
            replace(join(items[recording, channel]), channel=channel, recording=recording),
        )
        for (recording, channel), place in first_places.items()
    )


_PARSERS: dict[str, Callable[[Lines], dict[str, Transcript]]] = {
    "text": lambda lines: _untimed(parse_kaldi_text(lines)),
    "mlf": lambda lines: _untimed(parse_mlf(lines)),
    "trn": _parse_trn,
    "ctm": _parse_ctm,
    "stm": _parse_stm,
}
