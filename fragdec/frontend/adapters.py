"""Bring values from another time-frequency grid onto ours."""

import numpy as np

from fragdec.frontend.settings import erb_rate


def regrid_channels(values: np.ndarray, from_hz: np.ndarray, to_hz: np.ndarray) -> np.ndarray:
    """Interpolate the last axis along the ERB scale. Past either end, the nearest channel stands in."""
    shares = np.stack([np.interp(erb_rate(to_hz), erb_rate(from_hz), row) for row in np.eye(len(from_hz))])
    return values @ shares.astype(values.dtype)
