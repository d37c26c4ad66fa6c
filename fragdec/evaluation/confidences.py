"""Word confidences: the misses and false words at each rejection threshold, and how well they mark right words."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import starmap

import numpy as np

from fragdec.decoding.confidence.phrases import accepted
from fragdec.evaluation.alignment import WordErrors, count_errors
from fragdec.evaluation.results import Item, Outcome
from fragdec.formats.transcripts.word_maps import DIGIT_WORD_MAP, map_words
from fragdec.formats.transcripts.words import Word

Heard = Sequence[tuple[Item, Outcome]]


def missed_percent(heard: Heard, thresholds: Sequence[float]) -> np.ndarray:
    """The percentage of reference words that are deleted or substituted, at each threshold."""
    count = cache(lambda said, words: count_errors(said, words, DIGIT_WORD_MAP))
    totals = (
        sum((count(item.words, _kept(outcome, threshold)) for item, outcome in heard), WordErrors())
        for threshold in thresholds
    )
    return np.array([100 * (total.deletions + total.substitutions) / total.words for total in totals])


def words_a_minute(heard: Heard, thresholds: Sequence[float]) -> np.ndarray:
    """The words accepted in a minute, at each threshold. Where nothing was said, they are all false."""
    minutes = sum(item.duration_s or 0 for item, _ in heard) / 60
    return np.array([sum(len(_kept(outcome, threshold)) for _, outcome in heard) for threshold in thresholds]) / minutes


def labelled_confidences(heard: Heard) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's confidence, and whether it was said. Items without the times of their words are left out."""
    timed = [(item, outcome) for item, outcome in heard if item.times_s is not None]
    confidences = [word.confidence for _, outcome in timed for word in outcome.candidates]
    return np.array(confidences), np.array([said for pair in timed for said in _were_said(*pair)], bool)


def area_under_roc(confidences: np.ndarray, said: np.ndarray) -> float:
    """The area under the ROC curve of the confidences. It is NaN unless some words were said and some not."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(said, confidences)) if said.any() and not said.all() else math.nan


def _kept(outcome: Outcome, threshold: float) -> tuple[str, ...]:
    return tuple(word.text for word in accepted(list(starmap(Word, outcome.candidates)), threshold))


def _were_said(item: Item, outcome: Outcome) -> Iterator[bool]:
    """Whether each candidate's middle lies in the same reference word. By text alone, nearby talk could pass."""
    unclaimed = dict(zip(item.times_s or (), map_words(item.words, DIGIT_WORD_MAP), strict=True))
    for word in outcome.candidates:
        middle_s, (text,) = (word.start_s + word.end_s) / 2, map_words([word.text], DIGIT_WORD_MAP)
        times_s = next((own for own, said in unclaimed.items() if said == text and own[0] <= middle_s < own[1]), None)
        if times_s:
            del unclaimed[times_s]
        yield times_s is not None
