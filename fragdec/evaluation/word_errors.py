"""Word errors: the substitutions, deletions and insertions that turn a reference into a hypothesis."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

# Each spelling, and the words that it scores as: none, one or several.
WordMap = Mapping[str, tuple[str, ...]]

_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
DIGIT_WORD_MAP: WordMap = {"oh": ("zero",)} | {str(digit): (name,) for digit, name in enumerate(_DIGIT_NAMES)}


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


def map_words(words: Sequence[str], word_map: WordMap) -> tuple[str, ...]:
    return tuple(mapped for word in words for mapped in word_map.get(word, (word,)))


def count_errors(
    reference: Sequence[str], hypothesis: Sequence[str], word_map: WordMap | None = None, *, sclite_costs: bool = False
) -> WordErrors:
    """Align two lists of words with the fewest errors, or with sclite's costs: 4 a substitution, 3 the others."""
    if isinstance(reference, str) or isinstance(hypothesis, str):
        raise TypeError("count_errors takes lists of words; split the text first")
    reference, hypothesis = map_words(reference, word_map or {}), map_words(hypothesis, word_map or {})
    if sclite_costs:
        import kaldialign

        counts = kaldialign.edit_distance(reference, hypothesis, sclite_mode=True)
        return WordErrors(len(reference), counts["sub"], counts["del"], counts["ins"])
    # Equally short alignments can differ in their kinds of error. RapidFuzz breaks those ties as jiwer does.
    edits = [edit.tag for edit in Levenshtein.editops(reference, hypothesis)]
    return WordErrors(len(reference), edits.count("replace"), edits.count("delete"), edits.count("insert"))
