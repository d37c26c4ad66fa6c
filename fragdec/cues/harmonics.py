"""The fine structure of the spectrum, in which two voices' harmonics stand apart."""

import numpy as np
from scipy import fft, ndimage

from fragdec.frontend.decibels import to_db
from fragdec.frontend.grid import FrontEnd

BINS = 128  # Of 21 Hz, from 62 to 2708 Hz.
_FIRST_BIN = 3
_WINDOW_S = 0.048
_ENVELOPE_BINS = 13  # Wider than the gap between a voice's harmonics.


def harmonics_db(waveform: np.ndarray, front_end: FrontEnd, floor_db: np.ndarray) -> np.ndarray:
    """(frames, BINS): each bin's level over its neighbours'. Whatever is under `floor_db` (frames, 1) is flat."""
    size, hop = round(_WINDOW_S * front_end.sample_rate), front_end.hop
    centred = np.pad(waveform - waveform.mean(), (size - hop) // 2)
    window = np.hanning(size).astype(np.float32) / size
    spectrum = fft.rfft(np.lib.stride_tricks.sliding_window_view(centred, size)[::hop] * window)
    kept = spectrum[:, _FIRST_BIN : _FIRST_BIN + BINS]
    levels_db = np.maximum(to_db(kept.real**2 + kept.imag**2), floor_db)
    return levels_db - ndimage.uniform_filter1d(levels_db, _ENVELOPE_BINS, axis=1)
