"""Each channel's normalised autocorrelation, over 30 ms, at the lags of a voice's pitch."""

import numpy as np

from fragdec.frontend.gammatone import WAVE_HOP, WAVE_LEAD, WAVE_RATE
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import LANES, Lanes, aligned_empty, clip, load, maximum, splat, sqrt, store

FIRST_LAG = 8
LAG_COUNT = WAVE_LEAD - FIRST_LAG
LAGS_S = (FIRST_LAG + np.arange(LAG_COUNT)) / WAVE_RATE
_HOPS = 3  # A window starts with its frame. Half a typical lag and the filters' delay then centre it.
_WINDOW = _HOPS * WAVE_HOP
_TOGETHER = 7  # The sums of so many lags fill AVX2's registers.


def correlogram(waves: np.ndarray, frame_count: int) -> np.ndarray:
    """(frames, lags, padded channels), from -1 to 1. The first frame starts at `waves[WAVE_LEAD]`."""
    result = aligned_empty(frame_count, LAG_COUNT, waves.shape[1])
    _correlate(waves, aligned_empty(_HOPS, LAG_COUNT + 1, LANES), result)
    return result


@kernel
def _correlate(waves: np.ndarray, hop_sums: np.ndarray, result: np.ndarray) -> None:
    """Each hop's products are summed once and serve three frames. Its energy is kept after its last lag."""
    for c in range(0, waves.shape[1], LANES):
        for t in range(1 - _HOPS, len(result)):
            first, slot = WAVE_LEAD + t * WAVE_HOP, t % _HOPS
            hop = first + _WINDOW - WAVE_HOP
            energy = splat(1e-18 / _HOPS)
            for n in range(hop, hop + WAVE_HOP):
                now = load(waves, (n, c))
                energy += now * now
            store(hop_sums, (slot, LAG_COUNT, 0), energy)
            lagged_energy = energy = _over_the_window(hop_sums, LAG_COUNT)
            for lag in range(1, FIRST_LAG if t >= 0 else 0):
                lagged_energy += _gained_energy(waves, first - lag, c)
            for lowest in range(0, LAG_COUNT, _TOGETHER):
                _sum_products(waves, hop, c, hop_sums, slot, lowest)
                for k in range(lowest, lowest + _TOGETHER if t >= 0 else 0):
                    lagged_energy += _gained_energy(waves, first - FIRST_LAG - k, c)
                    # The bound hides the running sum's rounding after a sharp onset.
                    value = _over_the_window(hop_sums, k) / sqrt(energy * maximum(lagged_energy, energy * 1e-3))
                    store(result, (t, k, c), clip(value, -1.0, 1.0))


@inner
def _sum_products(waves: np.ndarray, hop: int, channel: int, hop_sums: np.ndarray, slot: int, lowest: int) -> None:
    a = b = c = d = e = f = g = splat(0.0)
    for n in range(hop, hop + WAVE_HOP):
        now, then = load(waves, (n, channel)), n - FIRST_LAG - lowest
        a += now * load(waves, (then, channel))
        b += now * load(waves, (then - 1, channel))
        c += now * load(waves, (then - 2, channel))
        d += now * load(waves, (then - 3, channel))
        e += now * load(waves, (then - 4, channel))
        f += now * load(waves, (then - 5, channel))
        g += now * load(waves, (then - 6, channel))
    for k, products in enumerate((a, b, c, d, e, f, g)):
        store(hop_sums, (slot, lowest + k, 0), products)


@inner
def _over_the_window(hop_sums: np.ndarray, k: int) -> Lanes:
    return load(hop_sums, (0, k, 0)) + load(hop_sums, (1, k, 0)) + load(hop_sums, (2, k, 0))


@inner
def _gained_energy(waves: np.ndarray, first: int, c: int) -> Lanes:
    """By a window that moves back one sample, to start at `first`."""
    entering, leaving = load(waves, (first, c)), load(waves, (first + _WINDOW, c))
    return entering * entering - leaving * leaving
