"""The noise floor: the steady background under speech and passing sounds."""

import numpy as np
from scipy import ndimage

from fragdec.frontend.grid import frames_in

_SMOOTHING = frames_in(0.05)
_PHRASE = frames_in(1.61)
_AVERAGING = frames_in(0.61)
_FLUCTUATION_DB = 7.0
_DIGITAL_SILENCE_DB = 90.0
_RINGING = frames_in(0.07)


def noise_floor_db(ratemap: np.ndarray, framed_samples: np.ndarray) -> np.ndarray:
    """The background's mean level in each cell, (frames, channels). `framed_samples` is (frames, hop).

    A morphological opening removes all that is shorter than a phrase and still follows steps. It finds the noise's
    troughs, so the cells just above it are then averaged. Digital silence says nothing of the noise, and is skipped.
    """
    if not len(ratemap):
        return ratemap.copy()
    activity = np.abs(np.diff(framed_samples)).sum(axis=1)
    sounding = ndimage.minimum_filter1d(activity, _RINGING) > activity.max() * 10 ** (-_DIGITAL_SILENCE_DB / 20)
    if not sounding.any():
        sounding[:] = True
    smooth = ndimage.uniform_filter1d(ratemap[sounding], _SMOOTHING, axis=0)
    # Only windows that lie wholly inside count, so a recording may start with speech.
    window = min(_PHRASE, (len(smooth) - 1) // 2 * 2 + 1)
    troughs = ndimage.minimum_filter1d(smooth, window, axis=0, mode="constant", cval=-np.inf)
    troughs = ndimage.maximum_filter1d(troughs, window, axis=0)
    height = smooth - troughs
    quiet = np.clip((_FLUCTUATION_DB - height) / 2 + 0.5, 0, 1)
    share = ndimage.uniform_filter1d(quiet, _AVERAGING, axis=0)
    floor = troughs + ndimage.uniform_filter1d(quiet * height, _AVERAGING, axis=0) / (share + 0.02)
    return floor[np.maximum(np.cumsum(sounding) - 1, 0)]
