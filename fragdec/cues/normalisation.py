"""What is taken out of a ratemap before a model sees it: the speech's level, and the channel's response."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fragdec.cues.level import speech_level_db
from fragdec.cues.syllables import syllable_level_db
from fragdec.frontend.decibels import to_db, to_power
from fragdec.frontend.grid import frames_in

_NEARBY = frames_in(0.41)
_LOUD_DB = 12.0  # A loud frame is so close to the loudest nearby, and so far above the floor.
_EMPTY_DB = 25.0  # A cell so far under the typical spectrum says only that the channel passes nothing there.
_PAST, _AHEAD = frames_in(2.5), frames_in(0.3)
_PRIOR_FRAMES = 60.0
_MOST_GAIN_DB = 10.0


@dataclass(frozen=True)
class Normalisation:
    """`typical_db` is the mean spectrum of the training speech's loud frames, each relative to its own power.

    Without it only a slowly changing level is taken out, as in version 1 of the model file.
    """

    typical_db: tuple[float, ...] | None = None

    def __call__(self, speech_power: np.ndarray, power: np.ndarray, floor_db: np.ndarray) -> np.ndarray:
        """The dB to subtract, from an estimate of how much of each cell's `power` is speech.

        It is (frames, channels), or (frames, 1) with no `typical_db`.
        """
        if self.typical_db is None or not len(power):
            return speech_level_db(speech_power, power, floor_db)
        floor = _total(to_power(floor_db))
        response_db = channel_db(speech_power, power, floor, np.array(self.typical_db, np.float32))
        return syllable_level_db(speech_power, _total(power), floor) + response_db

    @classmethod
    def fit(cls, clean: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Normalisation":
        """From the power and the floor of each of some clean recordings."""
        shapes_db = [shape for power, floor_db in clean for shape in _loud_frames(power, _total(to_power(floor_db)))[1]]
        if not shapes_db:
            return cls()
        present = shapes_db > np.median(shapes_db, axis=0) - _EMPTY_DB
        return cls(tuple(np.mean(shapes_db, axis=0, dtype=float, where=present).round(2).tolist()))


LEVEL_ONLY = Normalisation()


def channel_db(speech_power: np.ndarray, power: np.ndarray, floor: np.ndarray, typical_db: np.ndarray) -> np.ndarray:
    """(frames, channels), how far the recent loud frames lie from the typical spectrum. It looks 0.5 s ahead.

    The mean is shrunk towards no difference, so that one word keeps its own spectrum. A cell counts by its share of
    speech. A frame that is mostly empty, as a tone's is, does not count at all.
    """
    frames, shapes_db = _loud_frames(speech_power, floor)
    excess_db = shapes_db - typical_db
    present = excess_db > -_EMPTY_DB
    weights = present * (present.mean(axis=1, keepdims=True) >= 0.5) * speech_power[frames] / (power[frames] + 1e-20)
    sums = np.zeros((2, len(frames) + 1, len(typical_db)))
    np.cumsum([weights * excess_db, weights], axis=1, out=sums[:, 1:])
    first, stop = np.searchsorted(frames, np.arange(len(power)) + np.array([[-_PAST], [_AHEAD]]))
    total_db, count = (sums.take(stop, axis=1) - sums.take(first, axis=1)).astype(np.float32)
    return np.clip(total_db / (count + _PRIOR_FRAMES), -_MOST_GAIN_DB, _MOST_GAIN_DB)


def _loud_frames(speech_power: np.ndarray, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their numbers, and their spectra in dB relative to their own power."""
    speech, margin = _total(speech_power), 10 ** (_LOUD_DB / 10)
    frames = np.flatnonzero(speech > np.maximum(ndimage.maximum_filter1d(speech, _NEARBY) / margin, floor * margin))
    return frames, to_db(speech_power[frames] / speech[frames, None])


def _total(power: np.ndarray) -> np.ndarray:
    return power @ np.ones(power.shape[1], power.dtype)
