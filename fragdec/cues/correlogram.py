"""Each channel's normalised autocorrelation, over 30 ms, at the lags of a voice's pitch."""

import numpy as np

from fragdec.frontend.gammatone import WAVE_HOP, WAVE_RATE
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import LANES, aligned_rows, load, maximum, minimum, splat, sqrt, store

FIRST_LAG = 8
LAG_COUNT = 56
LAGS_S = (FIRST_LAG + np.arange(LAG_COUNT)) / WAVE_RATE
_LEAD = 40  # Half a typical lag plus the filters' delay, which centres the window on its frame.
_HISTORY = FIRST_LAG + LAG_COUNT
_WINDOW = 3 * WAVE_HOP


@kernel
def correlogram(waves: np.ndarray, frame_count: int) -> np.ndarray:
    """(frames, lags, padded channels), from -1 to 1. Each hop's products are summed once and serve three frames."""
    result = np.empty((frame_count, LAG_COUNT, waves.shape[1]), np.float32)
    hop_sums = np.zeros((3, LAG_COUNT, LANES), np.float32)
    recent = aligned_rows(_HISTORY + _WINDOW)
    for c in range(0, waves.shape[1], LANES):
        for t in range(-2, frame_count):
            first = (t - 1) * WAVE_HOP + _LEAD - _HISTORY
            for n in range(len(recent)):
                store(recent, (n, 0), load(waves, (first + n, c)) if first + n >= 0 else splat(0.0))
            _correlate_last_hop(recent, hop_sums, t % 3)
            if t >= 0:
                _normalise(recent, hop_sums, result, t, c)
    return result


@inner
def _correlate_last_hop(recent: np.ndarray, hop_sums: np.ndarray, slot: int) -> None:
    for lag in range(0, LAG_COUNT, 8):
        a = b = c = d = e = f = g = h = splat(0.0)
        for n in range(_HISTORY + _WINDOW - WAVE_HOP, _HISTORY + _WINDOW):
            now, then = load(recent, (n, 0)), n - FIRST_LAG - lag
            a, b = a + now * load(recent, (then, 0)), b + now * load(recent, (then - 1, 0))
            c, d = c + now * load(recent, (then - 2, 0)), d + now * load(recent, (then - 3, 0))
            e, f = e + now * load(recent, (then - 4, 0)), f + now * load(recent, (then - 5, 0))
            g, h = g + now * load(recent, (then - 6, 0)), h + now * load(recent, (then - 7, 0))
        for k, products in enumerate((a, b, c, d, e, f, g, h)):
            store(hop_sums, (slot, lag + k, 0), products)


@inner
def _normalise(recent: np.ndarray, hop_sums: np.ndarray, result: np.ndarray, t: int, c: int) -> None:
    energy = splat(1e-18)
    for n in range(_HISTORY, _HISTORY + _WINDOW):
        energy += load(recent, (n, 0)) * load(recent, (n, 0))
    lagged_energy = energy
    for lag in range(1, _HISTORY):
        entering, leaving = load(recent, (_HISTORY - lag, 0)), load(recent, (_HISTORY + _WINDOW - lag, 0))
        lagged_energy += entering * entering - leaving * leaving
        if lag >= FIRST_LAG:
            k = lag - FIRST_LAG
            products = load(hop_sums, (0, k, 0)) + load(hop_sums, (1, k, 0)) + load(hop_sums, (2, k, 0))
            # The bound hides the running sum's rounding after a sharp onset.
            value = products / sqrt(energy * maximum(lagged_energy, energy * 1e-3))
            store(result, (t, k, c), minimum(maximum(value, -1.0), 1.0))
