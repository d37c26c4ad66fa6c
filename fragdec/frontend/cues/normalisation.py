"""Level and channel normalisation, which are subtracted from a ratemap before a model sees it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fragdec.frontend.cues.level import speech_level_db
from fragdec.frontend.cues.syllables import syllable_level_db
from fragdec.frontend.decibels import lanes_to_db, to_db, to_power, total_power
from fragdec.frontend.grid import frames_in
from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import LANES, clip, load_within, splat, store_within, total, where_negative
from fragdec.kernels.sliding import sliding_max

_NEARBY = frames_in(0.41)
_LOUD_DB = 12.0  # A loud frame is so close to the loudest nearby, and so far above the floor.
_EMPTY_DB = 25.0  # A cell so far under the typical spectrum says only that the channel passes nothing there.
_PAST, _AHEAD = frames_in(2.5), frames_in(0.3)
_PRIOR_FRAMES = 60.0
_MOST_GAIN_DB = 10.0


@dataclass(frozen=True)
class Normalisation:
    """A model's level and channel normalisation.

    `typical_db` is the mean spectrum of the training speech's loud frames, each relative to its own power. Without it
    only a slowly changing level is taken out, as in version 1 of the model file.
    """

    typical_db: tuple[float, ...] | None = None

    def __call__(self, speech_power: np.ndarray, power: np.ndarray, floor_db: np.ndarray) -> np.ndarray:
        """The dB to subtract, from an estimate of how much of each cell's `power` is speech.

        It is (frames, channels), or (frames, 1) with no `typical_db`.
        """
        if self.typical_db is None or not len(power):
            return speech_level_db(speech_power, power, floor_db)
        floor = total_power(to_power(floor_db))
        response_db = channel_db(speech_power, power, floor, np.array(self.typical_db, np.float32))
        return syllable_level_db(speech_power, total_power(power), floor) + response_db

    @classmethod
    def fit(cls, clean: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Normalisation":
        """Measure the typical spectrum, from the power and the noise floor of each of some clean recordings."""
        shapes_db: list[np.ndarray] = []
        for power, floor_db in clean:
            speech = total_power(power)
            frames = _loud_frames(speech, total_power(to_power(floor_db)))
            shapes_db.extend(to_db(power[frames] / speech[frames, None]))
        if not shapes_db:
            return cls()
        present = shapes_db > np.median(shapes_db, axis=0) - _EMPTY_DB
        return cls(tuple(np.mean(shapes_db, axis=0, dtype=float, where=present).round(2).tolist()))


LEVEL_ONLY = Normalisation()


def channel_db(speech_power: np.ndarray, power: np.ndarray, floor: np.ndarray, typical_db: np.ndarray) -> np.ndarray:
    """The channel's response, (frames, channels): how far the recent loud frames lie from the typical spectrum.

    It looks 0.5 s ahead. The mean is shrunk towards no difference, so that one word keeps its own spectrum. A cell
    counts by its share of speech. A frame that is mostly empty, as a tone's is, does not count at all.
    """
    speech_power, power = np.ascontiguousarray(speech_power, np.float32), np.ascontiguousarray(power, np.float32)
    speech = total_power(speech_power)
    frames = _loud_frames(speech, floor)
    terms, response_db = np.zeros((len(power), 2, len(typical_db)), np.float32), np.empty_like(power)
    _weigh_frames(speech_power, power, speech, frames, typical_db, terms)
    _recent_means(terms, response_db)
    return response_db


def _loud_frames(speech: np.ndarray, floor: np.ndarray) -> np.ndarray:
    margin = 10 ** (_LOUD_DB / 10)
    return (speech > np.maximum(sliding_max(speech, _NEARBY) / margin, floor * margin)).nonzero()[0]


@kernel
def _weigh_frames(
    speech_power: np.ndarray,
    power: np.ndarray,
    speech: np.ndarray,
    frames: np.ndarray,
    typical_db: np.ndarray,
    terms: np.ndarray,
) -> None:
    """For each of `frames` that counts, `terms` gets each cell's weighted excess over `typical_db`, and its weight."""
    for t in frames:
        present = splat(0.0)
        for c in range(0, len(typical_db), LANES):
            own = load_within(speech_power, (t, c), 0.0)
            excess_db = lanes_to_db(own / speech[t]) - load_within(typical_db, (c,), 0.0)
            is_present = where_negative(-_EMPTY_DB - excess_db, 1.0, 0.0)
            weight = is_present * own / (load_within(power, (t, c), 1.0) + 1e-20)
            store_within(terms, (t, 0, c), weight * excess_db)
            store_within(terms, (t, 1, c), weight)
            present += is_present
        if 2 * total(present) < len(typical_db):
            for c in range(len(typical_db)):
                terms[t, 0, c] = terms[t, 1, c] = 0


@kernel
def _recent_means(terms: np.ndarray, means_db: np.ndarray) -> None:
    for c in range(0, terms.shape[2], LANES):
        sum_db, weight = splat(0.0), splat(_PRIOR_FRAMES)
        for t in range(1 - _AHEAD, len(terms)):
            for frame, sign in ((t + _AHEAD - 1, 1), (t - _PAST - 1, -1)):
                if 0 <= frame < len(terms):
                    sum_db += sign * load_within(terms, (frame, 0, c), 0.0)
                    weight += sign * load_within(terms, (frame, 1, c), 0.0)
            if t >= 0:
                store_within(means_db, (t, c), clip(sum_db / weight, -_MOST_GAIN_DB, _MOST_GAIN_DB))
