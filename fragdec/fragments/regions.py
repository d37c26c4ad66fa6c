"""Fragments: regions of cells that belong to one source."""

from functools import cached_property

import numpy as np

from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import LANES, load, load_within, total, where_negative

NO_FRAGMENT = -1
_START, _STOP, _LOWEST, _HIGHEST, _SIZE = range(5)
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)


class Fragments:
    """`ids` is (frames, channels): each cell's fragment, or NO_FRAGMENT. They are numbered in order of their starts."""

    def __init__(self, regions: np.ndarray):
        """Cells with the same number in `regions` make one fragment. Those with a negative number are in none."""
        numbers = np.asarray(regions, np.int64, order="C")
        if (largest := numbers.max(initial=0)) > 4 * numbers.size:  # Sparse numbers would need too large a table.
            numbers = np.where(numbers < 0, NO_FRAGMENT, np.unique(numbers, return_inverse=True)[1])
            largest = numbers.max()
        self.ids, bounds = np.empty(numbers.shape, np.int32), np.empty((min(largest + 1, numbers.size), 5), np.int64)
        bounds = bounds[: _renumber(numbers, np.full(largest + 1, NO_FRAGMENT, np.int32), self.ids, bounds)].T.copy()
        self.start, self.stop, self.lowest, self.highest, self.sizes = bounds  # Frames, channels and cells.

    def __len__(self) -> int:
        return len(self.start)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(fragments,), from a value for each cell."""
        stack = np.empty((1, *self.ids.shape), np.float32)
        stack[0] = values
        return self._sums_of(stack)[0]

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sizes

    def means_of(self, stack: np.ndarray) -> np.ndarray:
        """(kinds, fragments), from (kinds, frames, channels): the means of several kinds of value in one pass."""
        return self._sums_of(np.ascontiguousarray(stack, np.float32)) / self.sizes

    def _sums_of(self, stack: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(self), len(stack)))
        _add_up(self.ids.ravel(), stack.reshape(len(stack), self.ids.size), sums)
        return sums.T

    def paint(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """(..., frames, channels), from (..., fragments): a value for each fragment."""
        *leading, count = np.shape(values)
        table = np.full((*leading, count + 1), elsewhere, np.float32)
        table[..., 1:] = values
        return table.take(self._places, axis=-1)

    @cached_property
    def _places(self) -> np.ndarray:
        return np.subtract(self.ids, NO_FRAGMENT, dtype=np.intp)

    def pure_cells(self, oracle: np.ndarray) -> tuple[int, int]:
        """How many cells agree with their fragment's majority in the oracle mask, and how many are in fragments."""
        speech = self.sums(oracle)
        return int(np.maximum(speech, self.sizes - speech).sum()), int(self.sizes.sum())


@kernel
def _renumber(regions: np.ndarray, new_ids: np.ndarray, ids: np.ndarray, bounds: np.ndarray) -> int:
    """Fill `ids` and each fragment's row of `bounds`, and return the number of fragments."""
    count = 0
    for t in range(len(regions)):
        for c in range(regions.shape[1]):
            region = regions[t, c]
            if region < 0:
                ids[t, c] = NO_FRAGMENT
                continue
            if new_ids[region] == NO_FRAGMENT:
                new_ids[region] = count
                bounds[count, _START], bounds[count, _LOWEST], bounds[count, _HIGHEST], bounds[count, _SIZE] = (
                    t,
                    c,
                    c,
                    0,
                )
                count += 1
            ids[t, c] = f = np.uint32(new_ids[region])
            bounds[f, _LOWEST], bounds[f, _HIGHEST] = min(bounds[f, _LOWEST], c), max(bounds[f, _HIGHEST], c)
            bounds[f, _STOP] = t + 1
            bounds[f, _SIZE] += 1
    return count


@kernel
def _add_up(ids: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Neighbouring cells mostly share a fragment, so each run of them is summed in lanes."""
    first = 0
    while first < len(ids):
        fragment, stop = ids[first], first + 1
        while stop < min(first + LANES, len(ids)) and ids[stop] == fragment:
            stop += 1
        if fragment != NO_FRAGMENT:
            in_the_run = load(_LANE_NUMBERS, (0,)) - (stop - first)
            for k in range(len(values)):
                sums[fragment, k] += total(where_negative(in_the_run, load_within(values, (k, first), 0.0), 0.0))
        first = stop
