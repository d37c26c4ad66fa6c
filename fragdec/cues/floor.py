"""The noise floor: the steady background under speech and passing sounds."""

import numpy as np
from scipy import ndimage

from fragdec.frontend.settings import frames_in

_SMOOTHING = frames_in(0.05)
_PHRASE = frames_in(1.61)
_AVERAGING = frames_in(0.61)
_FLUCTUATION_DB = 7.0
_DIGITAL_SILENCE_DB = 80.0
_RINGING = frames_in(0.07)


def noise_floor_db(ratemap: np.ndarray) -> np.ndarray:
    """The background's mean level in each cell, (frames, channels).

    A morphological opening removes all that is shorter than a phrase and still follows steps. It finds the noise's
    troughs, so the cells just above it are then averaged. Digital silence says nothing of the noise, and is skipped.
    """
    if not len(ratemap):
        return ratemap.copy()
    loudest = ratemap.max(axis=1)
    sounding = ndimage.minimum_filter1d(loudest, _RINGING) > loudest.max() - _DIGITAL_SILENCE_DB
    if not sounding.any():
        sounding[:] = True
    smooth = ndimage.uniform_filter1d(ratemap[sounding], _SMOOTHING, axis=0)
    troughs = ndimage.minimum_filter1d(smooth, _PHRASE, axis=0)
    troughs = ndimage.maximum_filter1d(troughs, _PHRASE, axis=0)
    height = smooth - troughs
    quiet = np.clip((_FLUCTUATION_DB - height) / 2 + 0.5, 0, 1)
    share = ndimage.uniform_filter1d(quiet, _AVERAGING, axis=0)
    floor = troughs + ndimage.uniform_filter1d(quiet * height, _AVERAGING, axis=0) / (share + 0.02)
    return floor[np.maximum(np.cumsum(sounding) - 1, 0)]
