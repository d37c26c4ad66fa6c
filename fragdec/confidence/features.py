"""What the verifier reads: measures of each frame along the best path, averaged over a word and around it."""

import math
from collections.abc import Sequence
from enum import Enum

import numpy as np

from fragdec.acoustic.gaussians import Packed, best_log_densities
from fragdec.confidence.measures import sound_measures, window_means
from fragdec.confidence.phones import Phones, phone_measures
from fragdec.explanation import Explanation
from fragdec.formats.word_maps import DIGITS
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.grid import FrontEnd, frames_in
from fragdec.masks.evidence import WORD_CLASSES
from fragdec.models.topology import SILENCE, Topology
from fragdec.search.graph import PAUSE, Span

_STRIDE = 3  # Neighbouring frames say much the same, and scoring every state is the main cost.
_WORST_SCORE = 40.0
_JUST_BEFORE, _BEFORE, _AFTER = frames_in(0.4), frames_in(1.5), frames_in(0.5)  # A stream can wait no longer.
_LEAST_POSTERIOR = 1e-4
_WINDOWS, _LENGTHS = 5, 3


class Rival(Enum):
    """What stands for all other speech, for a word to be weighed against."""

    NETWORK = "network"  # The head of the digits' mask network.
    GENERAL = "general"  # The head of the general network, beside the phone models.
    PHONES = "phones"  # The phone models, if they can score the model's cepstra.
    NONE = "none"


_RIVALS_MEASURES = {Rival.NETWORK: 8, Rival.GENERAL: 9, Rival.PHONES: 2, Rival.NONE: 0}  # They come last.


def rival_for(explanation: Explanation) -> Rival:
    model = explanation.acoustic.model
    if explanation.evidence.words is not None and DIGITS.issuperset(model.topology.words):
        return Rival.NETWORK
    if not model.cepstral or model.front_end != FrontEnd():
        return Rival.NONE
    return Rival.PHONES if explanation.evidence.phones is None else Rival.GENERAL


def frame_measures(explanation: Explanation, words: np.ndarray, rival: Rival, phones: Phones | None) -> np.ndarray:
    """(frames, measures), from each frame's word number or PAUSE. The first says whether the frame was scored.

    All of them are 0 in silence, so that the ends of a recording look like a pause.
    """
    in_word = words != PAUSE
    scored = _STRIDE * in_word[::_STRIDE].nonzero()[0]
    scores = _scores(explanation, scored, words[scored], phones.packed if phones else None)
    by_frame = np.zeros((len(words), 1 + len(scores)), np.float32)
    by_frame[scored, 0], by_frame[scored, 1:] = 1, np.array(scores).T.clip(-_WORST_SCORE, _WORST_SCORE) / 10
    parts = [by_frame[:, :4], sound_measures(explanation, in_word), by_frame[:, 4:]]
    if rival is Rival.NETWORK:
        parts.append(_posteriors(explanation, words))
    if phones and rival is Rival.GENERAL:
        parts.append(phone_measures(explanation, in_word, phones))
    return np.concatenate(parts, axis=1, dtype=np.float32)


def word_features(measures: np.ndarray, spans: Sequence[Span], topology: Topology) -> np.ndarray:
    """(words, features): the measures' means over each half of a word and around it, and its length."""
    windows, lengths = [], []
    for word, start, stop in spans:
        middle, stay = (start + stop) // 2, topology.stay[topology.states[word]].tolist()
        windows += [(start, middle), (middle, stop)]
        windows += [(start - _JUST_BEFORE, start), (start - _BEFORE, start), (stop, stop + _AFTER)]
        stretch = math.log((stop - start) / sum(1 / (1 - own) for own in stay))
        lengths.append((min(stretch, 0), max(stretch, 0), math.log(min(len(stay), 16))))
    means = window_means(measures, *np.array(windows).T.copy())
    return np.concatenate([means.reshape(len(spans), -1), lengths], axis=1, dtype=np.float32)


def without_the_rival(rival: Rival, feature_count: int) -> np.ndarray:
    """Which of the features are those of Rival.NONE."""
    measures = np.arange((feature_count - _LENGTHS) // _WINDOWS)[::-1] >= _RIVALS_MEASURES[rival]
    return np.concatenate([np.tile(measures, _WINDOWS), np.ones(_LENGTHS, bool)])


def _scores(explanation: Explanation, frames: np.ndarray, words: np.ndarray, phones: Packed | None) -> list[np.ndarray]:
    """The path's log likelihood against the best state's, silence's, the best other word's and the best phone's."""
    model, repaired_db = explanation.acoustic.model, explanation.repaired_db
    features = (cepstral_features(repaired_db) if model.cepstral else repaired_db)[frames]
    scores, rows = best_log_densities(explanation.acoustic.whole_frames, features), np.arange(len(frames))
    path, best = scores[rows, explanation.states[frames]], scores.max(axis=1)
    chains = [np.concatenate(own) for own in model.topology.chains.values()]
    by_word = np.maximum.reduceat(scores[:, np.concatenate(chains)], np.cumsum([0, *map(len, chains[:-1])]), axis=1)
    own, by_word[rows, words] = by_word[rows, words], -np.inf
    found = [path - best, path - scores[:, SILENCE], own - by_word.max(axis=1).clip(min=own - _WORST_SCORE / 4)]
    if phones:
        best_phone = best_log_densities(phones, features).max(axis=1)
        found += [path - best_phone, best - best_phone]
    return found


def _posteriors(explanation: Explanation, words: np.ndarray) -> np.ndarray:
    assert explanation.evidence.words is not None
    posteriors, in_word = np.exp(explanation.evidence.words), words != PAUSE
    classes = np.array([WORD_CLASSES.index(word) for word in explanation.acoustic.model.topology.words])
    own = posteriors[np.arange(len(words)), classes[words]]
    shares = np.array([own, np.einsum("tw->t", posteriors[:, 2:]), posteriors[:, 1]])  # Of any digit, and other speech.
    return np.concatenate([shares * in_word, np.log(shares + _LEAST_POSTERIOR) / 5 * in_word, shares[1:] * ~in_word]).T
