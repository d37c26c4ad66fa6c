"""Accepting and rejecting words by the phrase, so that a doubtful word among sure ones stays."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from fragdec.formats.transcripts.words import Word
from fragdec.models.grammar import Grammar
from fragdec.result import confidence_of, log_odds

# The nats that it costs to accept one of two neighbours and not the other. From `scripts/measure_on_dev.py phrases`.
_CHANGE_COST, _CHANGE_FADE_S = 2.5, 0.5
_PAUSE_BETWEEN_SENTENCES_S = 1.0


def accepted(words: Sequence[Word], threshold: float, grammar: Grammar | None = None) -> tuple[Word, ...]:
    """The words of the phrases whose confidence reaches the threshold. A grammar's sentence stays or goes whole."""
    if not threshold:
        return tuple(words)
    if not (grammar and grammar.accepts(word.text for word in words)):
        return _best_phrases(words, threshold)
    # A grammar may take any number of sentences, and those that stand apart are judged apart.
    kept = tuple(word for own in _sentences(words) if confidence_of(own) >= threshold for word in own)
    if grammar.accepts(word.text for word in kept):
        return kept
    return tuple(words) if confidence_of(words) >= threshold else ()


def _best_phrases(words: Sequence[Word], threshold: float) -> tuple[Word, ...]:
    """Viterbi over two states, to keep and to drop. A change costs less the longer the pause in which it falls."""
    leads = [log_odds(word.confidence) - log_odds(threshold) for word in words]
    costs = [_CHANGE_COST * math.exp((one.end_s - after.start_s) / _CHANGE_FADE_S) for one, after in pairwise(words)]
    for k, cost in enumerate(costs):
        leads[k + 1] += min(max(leads[k], -cost), cost)
    for k, cost in reversed(list(enumerate(costs))):
        leads[k] = leads[k] if abs(leads[k]) > cost else leads[k + 1]
    return tuple(word for word, lead in zip(words, leads, strict=True) if lead >= 0)


def _sentences(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    starts = [k for k in range(1, len(words)) if words[k].start_s - words[k - 1].end_s >= _PAUSE_BETWEEN_SENTENCES_S]
    return (words[start:stop] for start, stop in pairwise([0, *starts, len(words)]))
