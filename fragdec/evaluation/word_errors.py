"""Word errors: the substitutions, deletions and insertions that turn a reference into a hypothesis."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from fragdec.errors import FragdecError
from fragdec.formats.fields import without_parentheses
from fragdec.formats.transcripts import Transcript, read_transcripts
from fragdec.formats.word_maps import DIGIT_WORD_MAP, WordMap, map_words

__all__ = ["DIGIT_WORD_MAP", "Score", "WordErrors", "WordMap", "count_errors", "map_words", "score_files"]

_SCLITE_GAP_COST = 3
_SCLITE_SUBSTITUTION_COST = 4


@dataclass(frozen=True)
class WordErrors:
    """Counts against `words` reference words. They add up: `sum(counts, WordErrors())`."""

    words: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    def __add__(self, other: "WordErrors") -> "WordErrors":
        return WordErrors(
            self.words + other.words,
            self.substitutions + other.substitutions,
            self.deletions + other.deletions,
            self.insertions + other.insertions,
        )

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate_percent(self) -> float:
        """The word error rate. With no reference words it is 0, or infinite if anything was inserted."""
        if not self.words:
            return math.inf if self.errors else 0.0
        return 100 * self.errors / self.words


@dataclass(frozen=True)
class Score:
    """One file of hypotheses against every id of the reference. The words of a `missing` id count as deleted."""

    by_id: dict[str, WordErrors]
    missing: tuple[str, ...]

    @property
    def total(self) -> WordErrors:
        return sum(self.by_id.values(), WordErrors())


def count_errors(
    reference: Sequence[str], hypothesis: Sequence[str], word_map: WordMap | None = None, *, sclite_costs: bool = False
) -> WordErrors:
    """Align two lists of words with the fewest errors, or with sclite's costs: 4 a substitution, 3 the others."""
    if isinstance(reference, str) or isinstance(hypothesis, str):
        raise TypeError("count_errors takes lists of words; split the text first")
    reference, hypothesis = map_words(reference, word_map or {}), map_words(hypothesis, word_map or {})
    if sclite_costs:
        return _count_as_sclite(reference, hypothesis)
    # Equally short alignments can differ in their kinds of error. RapidFuzz breaks those ties as jiwer does.
    edits = [edit.tag for edit in Levenshtein.editops(reference, hypothesis)]
    return WordErrors(len(reference), edits.count("replace"), edits.count("delete"), edits.count("insert"))


def score_files(
    reference: str | Path,
    hypotheses: Sequence[str | Path],
    word_map: WordMap | None = None,
    *,
    sclite_costs: bool = False,
) -> list[Score]:
    """Score each file of hypotheses. Any of the files may be in any format that `read_transcripts` reads."""
    references = read_transcripts(reference)
    if not references:
        raise FragdecError(f"{reference}: holds no transcripts")
    scores = []
    for path in hypotheses:
        heard = _match_ids(references, read_transcripts(path), path)
        by_id = {}
        for id, said in references.items():
            pairs = _pair_words(said, heard.get(id, Transcript(())))
            by_id[id] = sum((count_errors(*pair, word_map, sclite_costs=sclite_costs) for pair in pairs), WordErrors())
        scores.append(Score(by_id, tuple(id for id in references if id not in heard)))
    return scores


def _count_as_sclite(reference: Sequence[str], hypothesis: Sequence[str]) -> WordErrors:
    """Written out because the libraries break ties otherwise: sclite prefers a pairing, and then an insertion."""
    # Each cell is (cost, substitutions, deletions, insertions).
    above = [(_SCLITE_GAP_COST * count, 0, 0, count) for count in range(len(hypothesis) + 1)]
    for count, said in enumerate(reference, 1):
        row = [(_SCLITE_GAP_COST * count, 0, count, 0)]
        for heard, diagonal, up in zip(hypothesis, above, above[1:], strict=False):
            left, differ = row[-1], said != heard
            paired = (diagonal[0] + _SCLITE_SUBSTITUTION_COST * differ, diagonal[1] + differ, diagonal[2], diagonal[3])
            inserted = (left[0] + _SCLITE_GAP_COST, left[1], left[2], left[3] + 1)
            deleted = (up[0] + _SCLITE_GAP_COST, up[1], up[2] + 1, up[3])
            row.append(min(paired, inserted, deleted, key=itemgetter(0)))
        above = row
    return WordErrors(len(reference), *above[-1][1:])


def _match_ids(
    references: Mapping[str, Transcript], hypotheses: Mapping[str, Transcript], path: str | Path
) -> dict[str, Transcript]:
    """The hypotheses under the references' ids. Letter case matters only where it tells two references apart."""
    similar: dict[str, list[str]] = {}
    for id in references:
        similar.setdefault(_loosely(id), []).append(id)
    matched: dict[str, Transcript] = {}
    for id, hypothesis in hypotheses.items():
        names = [id, f"{id}-{hypothesis.channel}"] if hypothesis.channel else [id]
        found = [id] if id in references else [match for name in names for match in similar.get(_loosely(name), [])]
        if len(found) != 1:
            raise FragdecError(
                f"{path}: the id {id!r} has no reference, whose ids look like {next(iter(references))!r}"
            )
        if found[0] in matched:
            raise FragdecError(f"{path}: repeats the id {found[0]!r}, as {id!r}")
        matched[found[0]] = hypothesis
    return matched


def _loosely(id: str) -> str:
    return without_parentheses(id).casefold()


def _pair_words(reference: Transcript, hypothesis: Transcript) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """The lists to align. As in sclite, a timed word goes to the first segment that ends after its middle."""
    if reference.segments is None or hypothesis.midpoints_s is None:
        yield reference.words, hypothesis.words
        return
    start = stop = 0
    for number, segment in enumerate(reference.segments, 1):
        end_s = math.inf if number == len(reference.segments) else segment.end_s
        while stop < len(hypothesis.words) and hypothesis.midpoints_s[stop] < end_s:
            stop += 1
        if segment.words is not None:
            yield segment.words, hypothesis.words[start:stop]
        start = stop
