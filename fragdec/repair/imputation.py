"""The speech that is expected under a masked cell, given the rest of its frame and a mixture of clean speech."""

import numpy as np

from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import LANES, exp2, largest, load, log2, maximum, splat, store, total
from fragdec.search.fast import CELL_FLOOR, DENSITY_SCALE, Z_SCALE, Packed, bell_and_cumulative


@kernel
def expected_if_masked(prior: Packed, levels_db: np.ndarray, mask: np.ndarray, density_db: float) -> np.ndarray:
    """(frames, channels): each Gaussian's mean below the cell's level, weighted by how well it explains the frame."""
    blocks, channels = prior.terms.shape[1:3]
    expected = np.empty(levels_db.shape, np.float32)
    shares, depths = np.empty((blocks, LANES), np.float32), np.empty((blocks, channels, LANES), np.float32)
    for t in range(len(levels_db)):
        peaks = splat(-np.inf)
        for block in range(blocks):
            score = load(prior.bias, (0, block, 0))
            for c in range(channels):
                slope = load(prior.terms, (0, block, c, 0, 0))
                z = levels_db[t, c] * slope - load(prior.terms, (0, block, c, 1, 0))
                bell, cumulative = bell_and_cumulative(z)
                seen = bell * slope * (mask[t, c] * density_db * DENSITY_SCALE)
                score += log2(CELL_FLOOR + seen + (1 - mask[t, c]) * cumulative)
                # The mean of a Gaussian that is cut off above. The ratio is lost in rounding far into the tail.
                z = maximum(z, -3.0)
                bell, cumulative = bell_and_cumulative(z)
                store(
                    depths,
                    (block, c, 0),
                    (z + bell / cumulative * (Z_SCALE / np.sqrt(2 * np.pi))) / maximum(slope, 1e-9),
                )
            store(shares, (block, 0), score)
            peaks = maximum(peaks, score)
        sums = splat(0.0)
        for block in range(blocks):
            share = exp2(load(shares, (block, 0)) - largest(peaks))
            store(shares, (block, 0), share)
            sums += share
        for c in range(channels):
            depth = splat(0.0)
            for block in range(blocks):
                depth += load(shares, (block, 0)) * load(depths, (block, c, 0))
            expected[t, c] = levels_db[t, c] - max(total(depth) / total(sums), 0)
    return expected
