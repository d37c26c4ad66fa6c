"""Fragments: regions of cells that belong to one source."""

import numpy as np

from fragdec.kernels.jit import kernel

NO_FRAGMENT = -1


class Fragments:
    """`ids` is (frames, channels): each cell's fragment, or NO_FRAGMENT. They are numbered in order of their starts."""

    def __init__(self, regions: np.ndarray):
        """Cells with the same number in `regions` make one fragment. Those with a negative number are in none."""
        numbers = regions.astype(np.int64).ravel()
        if numbers.max(initial=0) > 4 * numbers.size:  # Sparse numbers would need too large a table.
            numbers = np.where(numbers < 0, NO_FRAGMENT, np.unique(numbers, return_inverse=True)[1])
        self.ids, bounds = _renumber(numbers.reshape(regions.shape), int(numbers.max(initial=0)))
        self.start, self.stop, self.lowest, self.highest, self.sizes = bounds  # Frames, channels and cells.

    def __len__(self) -> int:
        return len(self.start)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(fragments,), from a value for each cell."""
        spread = np.empty(self.ids.shape, np.float32)
        spread[:] = values
        return _sums(self.ids, spread, len(self))

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sizes

    def paint(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """(frames, channels), from a value for each fragment."""
        return np.append(values, elsewhere).astype(np.float32)[self.ids]

    def pure_cells(self, oracle: np.ndarray) -> tuple[int, int]:
        """How many cells agree with their fragment's majority in the oracle mask, and how many are in fragments."""
        speech = self.sums(oracle)
        return int(np.maximum(speech, self.sizes - speech).sum()), int(self.sizes.sum())


@kernel
def _renumber(regions: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    new_ids, ids = np.full(largest + 1, NO_FRAGMENT), np.full(regions.shape, NO_FRAGMENT, np.int32)
    bounds, count = np.empty((5, min(largest + 1, regions.size)), np.int64), 0
    start, stop, lowest, highest, sizes = bounds[0], bounds[1], bounds[2], bounds[3], bounds[4]
    for t in range(len(regions)):
        for c in range(regions.shape[1]):
            if regions[t, c] < 0:
                continue
            if new_ids[regions[t, c]] == NO_FRAGMENT:
                new_ids[regions[t, c]] = count
                start[count], lowest[count], highest[count], sizes[count] = t, c, c, 0
                count += 1
            f = new_ids[regions[t, c]]
            ids[t, c], stop[f], lowest[f], highest[f] = f, t + 1, min(lowest[f], c), max(highest[f], c)
            sizes[f] += 1
    return ids, bounds[:, :count].copy()


@kernel
def _sums(ids: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros(count)
    for t in range(len(ids)):
        for c in range(ids.shape[1]):
            if ids[t, c] != NO_FRAGMENT:
                sums[ids[t, c]] += values[t, c]
    return sums
