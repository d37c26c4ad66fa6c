"""What the verifier reads: measures of each frame along the best path, averaged over a word and around it."""

from collections.abc import Sequence
from enum import Enum

import numpy as np

from fragdec.acoustic.gaussians import Packed, best_log_densities
from fragdec.explanation import Explanation
from fragdec.formats.word_maps import DIGITS
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.decibels import to_db, to_power
from fragdec.frontend.grid import FrontEnd, frames_in
from fragdec.masks.evidence import WORD_CLASSES
from fragdec.models.topology import SILENCE, Topology
from fragdec.search.graph import PAUSE, Span

_STRIDE = 3  # Neighbouring frames say much the same, and scoring every state is the main cost.
_WORST_SCORE = 40.0
_LOUD_DB = -12.0
_JUST_BEFORE, _BEFORE, _AFTER = frames_in(0.4), frames_in(1.5), frames_in(0.5)  # A stream can wait no longer.
_LEAST_POSTERIOR = 1e-4
_WINDOWS, _LENGTHS = 5, 3


class Rival(Enum):
    """What stands for all other speech, for a word to be weighed against."""

    NETWORK = "network"  # The head of the digits' mask network.
    PHONES = "phones"  # The phone models, if they can score the model's cepstra.
    NONE = "none"


_RIVALS_MEASURES = {Rival.NETWORK: 8, Rival.PHONES: 2, Rival.NONE: 0}  # They come last.


def rival_for(explanation: Explanation) -> Rival:
    model = explanation.acoustic.model
    if explanation.evidence.words is not None and DIGITS.issuperset(model.topology.words):
        return Rival.NETWORK
    return Rival.PHONES if model.cepstral and model.front_end == FrontEnd() else Rival.NONE


def frame_measures(explanation: Explanation, words: np.ndarray, rival: Rival, phones: Packed | None) -> np.ndarray:
    """(frames, measures), from each frame's word number or PAUSE. The first says whether the frame was scored.

    All of them are 0 in silence, so that the ends of a recording look like a pause.
    """
    scene, in_word = explanation.scene, words != PAUSE
    scored = np.flatnonzero(in_word & (np.arange(len(words)) % _STRIDE == 0))
    scores = _scores(explanation, scored, words[scored], phones if rival is Rival.PHONES else None)
    by_frame = np.zeros((1 + len(scores), len(words)), np.float32)
    by_frame[0, scored], by_frame[1:, scored] = 1, np.clip(scores, -_WORST_SCORE, _WORST_SCORE) / 10

    power = to_power(explanation.repaired_db)
    speech, heard = power.sum(axis=1), to_power(explanation.seen_db).sum(axis=1)
    speech_db, (pitch_hz, strength, _) = to_db(speech), scene.periodicity
    is_loud = speech_db > _LOUD_DB
    voicing, octaves = strength[0] * is_loud, np.log2(pitch_hz[0])
    over_the_floor_db = explanation.level_db.mean(axis=1) - to_db(to_power(scene.floor_db).sum(axis=1))
    change_db = np.diff(explanation.repaired_db, axis=0, prepend=explanation.repaired_db[:1])
    of_words = [
        np.ones(len(words)),
        speech_db / 20,
        speech / heard,
        (power * explanation.evidence.speech).sum(axis=1) / speech,
        np.clip(over_the_floor_db, -10, 30) / 20,
        np.abs(change_db).mean(axis=1),
        np.log(change_db.std(axis=1) + 0.1),  # A note grows and fades, but keeps its timbre.
        voicing * np.maximum(octaves - np.log2(350), 0),
        voicing * (np.abs(np.diff(octaves, prepend=octaves[:1])) < 0.004),  # A note holds its pitch, and a voice not.
        *_durations(explanation.acoustic.model.topology, explanation.states),
    ]
    unexplained = [is_loud & ~in_word, voicing * ~in_word, (to_db(heard) > _LOUD_DB) & ~in_word]
    columns = [
        *by_frame[:4],
        *(values * in_word for values in of_words),
        voicing * in_word,
        *unexplained,
        *by_frame[4:],
    ]
    if rival is Rival.NETWORK:
        columns += _posteriors(explanation, words)
    return np.stack(columns, axis=1, dtype=np.float32)


def word_features(measures: np.ndarray, spans: Sequence[Span], topology: Topology) -> np.ndarray:
    """(words, features): the measures' means over each half of a word and around it, and its length."""
    start, stop = np.array([span[1:] for span in spans]).T
    middle = (start + stop) // 2
    first = np.stack([start, middle, start - _JUST_BEFORE, start - _BEFORE, stop], axis=1)
    last = np.stack([middle, stop, start, start, stop + _AFTER], axis=1)
    windows = zip(first.clip(0).ravel().tolist(), last.ravel().tolist(), strict=True)
    sums = np.array([measures[begin:end].sum(axis=0) for begin, end in windows]).reshape(*first.shape, -1)
    means = sums / np.maximum(last - first, 1)[..., None]
    stays = [topology.stay[topology.states[span.word]] for span in spans]
    usual, states = np.array([((1 / (1 - stay)).sum(), len(stay)) for stay in stays]).T
    stretch = np.log((stop - start) / usual)
    lengths = [np.minimum(stretch, 0), np.maximum(stretch, 0), np.log(np.minimum(states, 16))]
    return np.hstack([means.reshape(len(spans), -1), np.stack(lengths, axis=1)])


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
    chains = list(model.topology.states.values())
    by_word = np.maximum.reduceat(scores[:, np.concatenate(chains)], np.cumsum([0, *map(len, chains[:-1])]), axis=1)
    own, by_word[rows, words] = by_word[rows, words], -np.inf
    found = [path - best, path - scores[:, SILENCE], own - by_word.max(axis=1).clip(min=own - _WORST_SCORE / 4)]
    if phones:
        best_phone = best_log_densities(phones, features).max(axis=1)
        found += [path - best_phone, best - best_phone]
    return found


def _durations(topology: Topology, states: np.ndarray) -> list[np.ndarray]:
    """Whether each frame's state is passed through at once, and how far it outstays its mean."""
    lengths = np.diff(np.flatnonzero(np.diff(states, prepend=-1, append=-1)))
    dwell = lengths.repeat(lengths)
    return [dwell == 1, np.maximum(np.log(dwell * (1 - topology.stay[states])), 0)]


def _posteriors(explanation: Explanation, words: np.ndarray) -> list[np.ndarray]:
    assert explanation.evidence.words is not None
    posteriors, in_word = np.exp(explanation.evidence.words), words != PAUSE
    other, digits = posteriors[:, 1], posteriors[:, 2:].sum(axis=1)
    classes = np.array([WORD_CLASSES.index(word) for word in explanation.acoustic.model.topology.words])
    own = posteriors[np.arange(len(words)), classes[words]]
    logs = (np.log(values + _LEAST_POSTERIOR) / 5 for values in (own, digits, other))
    return [*(values * in_word for values in (own, digits, other, *logs)), digits * ~in_word, other * ~in_word]
