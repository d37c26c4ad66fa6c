"""How the best path's states fare against all the others, and its words against what the digits' network heard."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fragdec.acoustic.densities import Densities, best_log_densities
from fragdec.decoding.explanation import Explanation
from fragdec.frontend.cepstra import cepstral_features
from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import maximum
from fragdec.masks.evidence import WORD_CLASSES
from fragdec.models.topology import SILENCE, Topology
from fragdec.search.graph import PAUSE

_STRIDE = 4  # Neighbouring frames say much the same, and scoring every state is the main cost.
_WORST_SCORE = 40.0
_LEAST_POSTERIOR = 1e-4
_UNUSED, _SHARED = -2, -3


class _WordStates(NamedTuple):
    states: np.ndarray  # Of each word in turn.
    first: np.ndarray  # (words + 1,), where each word's start
    only_word: np.ndarray  # (model states,), the one word that has each, or _UNUSED or _SHARED


def score_measures(explanation: Explanation, words: np.ndarray, phones: Densities | None) -> np.ndarray:
    """Four measures of each frame: whether it was scored, and the path's log likelihood ratios.

    They are to the best state, to silence and to the best other word. With `phones`, two more are the ratios of the
    path and of the best state to the best phone.
    """
    model, repaired_db = explanation.acoustic.model, explanation.repaired_db
    frames = _STRIDE * (words[::_STRIDE] != PAUSE).nonzero()[0]
    features = (cepstral_features(repaired_db) if model.cepstral else repaired_db).take(frames, axis=0)
    scores = np.ascontiguousarray(best_log_densities(explanation.acoustic.whole_frames, features))
    best_phone = best_log_densities(phones, features).max(axis=1) if phones else np.zeros(0, np.float32)
    measures = np.zeros((len(words), 6 if phones else 4), np.float32)
    _compare(scores, best_phone, frames, explanation.states, words, *_word_states(model.topology), measures)
    return measures


@lru_cache(8)
def _word_states(topology: Topology) -> _WordStates:
    chains = [np.unique(np.concatenate(own)) for own in topology.chains.values()]
    states, sizes = np.concatenate(chains), list(map(len, chains))
    only_word = np.full(len(topology.stay), _UNUSED)
    only_word[states] = np.arange(len(chains)).repeat(sizes)
    only_word[np.bincount(states, minlength=len(only_word)) > 1] = _SHARED
    return _WordStates(states, np.cumsum([0, *sizes]), only_word)


@kernel
def _compare(
    scores: np.ndarray,
    best_phone: np.ndarray,
    frames: np.ndarray,
    path: np.ndarray,
    words: np.ndarray,
    word_states: np.ndarray,
    first: np.ndarray,
    only_word: np.ndarray,
    measures: np.ndarray,
) -> None:
    for k, t in enumerate(frames):
        best = own = other = never = np.float32(-np.inf)
        for state in range(len(only_word)):
            is_other = (only_word[state] != words[t]) & (only_word[state] != _UNUSED)
            best, other = maximum(best, scores[k, state]), maximum(other, scores[k, state] if is_other else never)
        for place in range(first[words[t]], first[words[t] + 1]):
            own = max(own, scores[k, word_states[place]])
        score, phone = scores[k, path[t]], best_phone[k] if len(best_phone) else best
        over_others = min(own - other, np.float32(_WORST_SCORE / 4))
        leads = score - best, score - scores[k, SILENCE], over_others, score - phone, best - phone
        measures[t, 0] = 1
        for m in range(1, measures.shape[1]):
            measures[t, m] = min(max(leads[m - 1], -_WORST_SCORE), _WORST_SCORE) / 10


def posterior_measures(explanation: Explanation, words: np.ndarray) -> np.ndarray:
    """Eight measures of each frame, from the word posteriors of the digits' network.

    In a word they are the posteriors of that word, of any digit and of other speech, and their logarithms. In a
    pause, the last two are the posteriors of any digit and of other speech.
    """
    assert explanation.evidence.words is not None
    classes = np.array([WORD_CLASSES.index(word) for word in explanation.acoustic.model.topology.words])
    measures = np.zeros((len(words), 8), np.float32)
    _share(np.exp(explanation.evidence.words, dtype=np.float32, order="C"), classes, words, measures)
    return measures


@kernel
def _share(posteriors: np.ndarray, classes: np.ndarray, words: np.ndarray, measures: np.ndarray) -> None:
    for t in range(len(words)):
        digit = np.float32(0)
        for k in range(2, posteriors.shape[1]):
            digit += posteriors[t, k]
        if words[t] == PAUSE:
            measures[t, 6], measures[t, 7] = digit, posteriors[t, 1]
            continue
        for k, share in enumerate((posteriors[t, classes[words[t]]], digit, posteriors[t, 1])):
            measures[t, k], measures[t, 3 + k] = share, math.log(share + np.float32(_LEAST_POSTERIOR)) / 5
