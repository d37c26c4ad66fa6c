"""A speech level that is followed from syllable to syllable, so that a much louder sound nearby does not hold it up."""

import numpy as np
from scipy import ndimage

from fragdec.frontend.decibels import to_db
from fragdec.frontend.grid import FRAMES_PER_S, frames_in

_SMOOTHING = frames_in(0.05)
_DIP_DB = 6.0  # Between two syllables.
_PEAK_OVER_LEVEL_DB = 1.5
_HOLD = frames_in(0.81)
_RELEASE_DB_PER_S = 8.0
_PAUSE = frames_in(8.01)
_UNDER_NEARBY_SPEECH_DB = 20.0
_UNDER_ANY_SOUND_DB = 25.0
_UNDER_THE_FLOOR_DB = 5.0

_VOWEL = frames_in(0.08)
_VOWEL_RANGE_DB = 8.0
_VOWEL_BAND = 0.6  # The lowest channels, as a share of all.
_NEIGHBOURS = 12
_ALIKE_DB, _APART_DB = 10.0, 18.0
_CONSONANTS = frames_in(0.41)
_RETURN_DB_PER_S = 60.0
_NO_CEILING_DB = 1000.0


def syllable_level_db(speech_power: np.ndarray, mixture: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """(frames, 1). `mixture` and `floor` are (frames,), the power of all channels together.

    The level holds the loudest syllable nearby and lets go slowly, so that what leaks through the mask in a pause is
    not raised to the level of speech. A clear vowel pulls it down to that of the syllables of about its own loudness.
    """
    bands = np.arange(speech_power.shape[1])[:, None] < speech_power.shape[1] * np.array([1, _VOWEL_BAND])
    powers = np.stack([*(speech_power @ bands.astype(speech_power.dtype)).T, mixture])
    speech_db, low_db, mixture_db = to_db(ndimage.correlate1d(powers, np.full(_SMOOTHING, 1 / _SMOOTHING)))
    floor_db = to_db(floor)

    starts = _syllable_starts(speech_db)
    syllable = np.repeat(np.arange(len(starts)), np.diff([*starts, len(speech_db)]))
    peaks_db = np.maximum.reduceat(speech_db, starts)
    nucleus = speech_db > peaks_db[syllable] - _VOWEL_RANGE_DB
    clear = nucleus & (low_db > speech_db - 6) & (speech_db > mixture_db - 4) & (speech_db > floor_db + 10)
    is_vowel = np.bincount(syllable, clear) >= _VOWEL
    centres = np.bincount(syllable, nucleus * np.arange(len(syllable))) / np.bincount(syllable, nucleus)
    own_db = np.where(is_vowel, _among_alike_db(peaks_db, centres), peaks_db)[syllable]

    held_db = np.maximum(
        _released_db(speech_db, _HOLD, _RELEASE_DB_PER_S),
        ndimage.maximum_filter1d(speech_db, _PAUSE) - _UNDER_NEARBY_SPEECH_DB,
    )
    held_db = np.maximum(held_db, ndimage.maximum_filter1d(mixture_db, _HOLD) - _UNDER_ANY_SOUND_DB)
    vowels_db = np.where(clear & is_vowel[syllable], own_db, _NO_CEILING_DB)
    ceiling_db = -_released_db(-vowels_db, _CONSONANTS, _RETURN_DB_PER_S)
    level_db = np.minimum(held_db, np.maximum(ceiling_db, np.maximum(own_db, mixture_db - _UNDER_ANY_SOUND_DB)))
    return np.maximum(level_db - _PEAK_OVER_LEVEL_DB, floor_db - _UNDER_THE_FLOOR_DB).astype(np.float32)[:, None]


def _syllable_starts(speech_db: np.ndarray) -> list[int]:
    """Frame 0, and the bottom of each dip that is deep enough on both sides."""
    starts, peak_db, dip_db, dip = [0], -np.inf, np.inf, 0
    for frame, now_db in enumerate(speech_db.tolist()):
        if now_db < dip_db and now_db < peak_db - _DIP_DB:
            dip_db, dip = now_db, frame
        elif now_db > dip_db + _DIP_DB:
            starts.append(dip)
            peak_db, dip_db = now_db, np.inf
        elif now_db > peak_db:
            peak_db = now_db
    return starts


def _among_alike_db(peaks_db: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each syllable, the loudest nearby. One louder by over _ALIKE_DB counts less, by _APART_DB not at all."""
    others = np.arange(len(peaks_db))[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    excess_db = np.interp(
        peaks_db.take(others, mode="clip") - peaks_db[:, None], [0, _ALIKE_DB, _APART_DB], [0, _ALIKE_DB, 0]
    )
    distances = np.maximum(np.abs(centres.take(others, mode="clip") - centres[:, None]) - _HOLD // 2, 0)
    return peaks_db + (excess_db - distances * (_RELEASE_DB_PER_S / FRAMES_PER_S)).max(axis=1)


def _released_db(values_db: np.ndarray, hold: int, db_per_s: float) -> np.ndarray:
    """Each peak is held for `hold` frames around it, and then falls away in both directions."""
    held_db, ramp_db = ndimage.maximum_filter1d(values_db, hold), np.arange(len(values_db)) * (db_per_s / FRAMES_PER_S)
    after_db = np.maximum.accumulate(held_db + ramp_db) - ramp_db
    return np.maximum(after_db, np.maximum.accumulate((held_db - ramp_db)[::-1])[::-1] + ramp_db)
