"""The level of the speech, estimated blind and followed through time."""

import numpy as np
from scipy import ndimage

from fragdec.frontend.decibels import to_db, to_power
from fragdec.frontend.grid import FRAMES_PER_S, frames_in

DEPTH_DB = 45.0
_SYLLABLE = frames_in(0.15)
_NEARBY = frames_in(4.01)
_GLIDE = frames_in(1.01)
_HOLD = frames_in(0.81)
_RELEASE_DB_PER_S = 8.0
_PAUSE = frames_in(8.01)
_UNDER_NEARBY_SPEECH_DB = 20.0
_UNDER_ANY_SOUND_DB = 25.0
_UNDER_THE_FLOOR_DB = 5.0


def syllables_db(power: np.ndarray) -> np.ndarray:
    """(frames,), the power of all channels together, averaged over the length of a syllable."""
    return to_db(ndimage.uniform_filter1d(power.sum(axis=1, dtype=float), _SYLLABLE))


def reference_db(power: np.ndarray) -> np.ndarray:
    """(frames, 1), the loudest sound nearby. Masks work relative to it, so the recording's gain does not matter."""
    loudest_db = ndimage.maximum_filter1d(syllables_db(power), _NEARBY)
    return ndimage.uniform_filter1d(loudest_db, _GLIDE).astype(np.float32)[:, None]


def speech_level_db(speech_power: np.ndarray, power: np.ndarray, floor_db: np.ndarray) -> np.ndarray:
    """(frames, 1), from an estimate of how much of each cell's `power` is speech.

    It holds the loudest syllable nearby, and lets go slowly in both directions. In a pause it stops sinking, or what
    leaks through the mask would be raised to the level of speech.
    """
    speech_db = syllables_db(speech_power)
    held_db = ndimage.maximum_filter1d(speech_db, _HOLD)
    ramp_db = np.arange(len(held_db)) * (_RELEASE_DB_PER_S / FRAMES_PER_S)
    candidates = [
        np.maximum.accumulate(held_db + ramp_db) - ramp_db,
        np.maximum.accumulate((held_db - ramp_db)[::-1])[::-1] + ramp_db,
        ndimage.maximum_filter1d(speech_db, _PAUSE) - _UNDER_NEARBY_SPEECH_DB,
        ndimage.maximum_filter1d(syllables_db(power), _HOLD) - _UNDER_ANY_SOUND_DB,
        to_db(to_power(floor_db).sum(axis=1)) - _UNDER_THE_FLOOR_DB,
    ]
    return np.maximum.reduce(candidates).astype(np.float32)[:, None]


def relative_db(ratemap: np.ndarray, level_db: np.ndarray) -> np.ndarray:
    """A ratemap as word models see it: relative to the speech level, with a floor that makes all silences alike."""
    return to_db(to_power(ratemap - level_db) + 10 ** (-DEPTH_DB / 10))
