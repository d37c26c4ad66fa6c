"""Cepstra and their first two derivatives. They are linear in the ratemap, which the fragment search relies on."""

from functools import cache

import numpy as np
from scipy import ndimage

CEPSTRA = 13
_SLOPE = np.arange(-2, 3) / 10
# One row each for the value, its slope and its curvature, over nine frames.
WINDOWS = np.stack([np.eye(9)[4], np.pad(_SLOPE, 2), np.convolve(_SLOPE, _SLOPE)]).astype(np.float32)
FEATURE_COUNT = CEPSTRA * len(WINDOWS)


@cache
def cosine_basis(channels: int) -> np.ndarray:
    """(channels, CEPSTRA), the first columns of the orthonormal DCT-II."""
    basis = np.cos(np.pi * np.outer(np.arange(channels) + 0.5, np.arange(CEPSTRA)) / channels)
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


def cepstral_features(levels_db: np.ndarray) -> np.ndarray:
    """(frames, FEATURE_COUNT) from (frames, channels). The first and last frames are repeated past the ends."""
    cepstra = levels_db @ cosine_basis(levels_db.shape[1])
    return np.hstack([ndimage.correlate1d(cepstra, window, axis=0, mode="nearest") for window in WINDOWS])
