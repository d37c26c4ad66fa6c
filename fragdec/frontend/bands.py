"""Bands of two channels, and their derivatives across frequency and time.

Like cepstra, differences leave out the level and the tilt that neighbouring cells share. Unlike cepstra, each spans
only two bands, so it can be marginalised where those are masked.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

REACH = 2  # A derivative in time is the band so many frames later, less the band so many frames earlier.


class Spans(NamedTuple):
    """Feature `f` is band `upper[f]` at `reach[f]` frames later, less band `lower[f]` at so many frames earlier.

    The bands' own levels come first, and from them nothing is taken.
    """

    upper: np.ndarray
    lower: np.ndarray
    reach: np.ndarray


def band_count(channels: int) -> int:
    return (channels + 1) // 2


@cache
def band_spans(channels: int) -> Spans:
    bands = np.arange(band_count(channels))
    reach = np.repeat([0, REACH], [2 * len(bands) - 1, len(bands)])
    return Spans(np.concatenate([bands, bands[1:], bands]), np.concatenate([bands, bands[:-1], bands]), reach)


def band_features(levels_db: np.ndarray) -> np.ndarray:
    """(frames, 3 * bands - 1) from (frames, channels). The first and last frames are repeated past the ends."""
    channels, frames = levels_db.shape[1], np.arange(len(levels_db))
    seconds = np.minimum(np.arange(1, channels + 1, 2), channels - 1)  # An odd channel at the top is a band by itself.
    bands = np.add(levels_db[:, ::2], levels_db[:, seconds], dtype=np.float32, order="C") / 2
    later, earlier = (bands.take(frames + step, axis=0, mode="clip") for step in (REACH, -REACH))
    return np.concatenate([bands, np.diff(bands), later - earlier], axis=1)
