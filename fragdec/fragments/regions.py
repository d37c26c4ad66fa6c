"""Fragments: regions of cells that belong to one source."""

import numpy as np

from fragdec.kernels.jit import kernel

NO_FRAGMENT = -1
_START, _STOP, _LOWEST, _HIGHEST, _SIZE = range(5)
_PARTS = 8


class Fragments:
    """The fragments of a scene, numbered in the order in which they start. A prior function is given these.

    Attributes:
        ids: Each cell's fragment, (frames, channels), or -1 if it is in none.
        start: Each fragment's first frame.
        stop: The frame after its last.
        lowest: Its lowest channel.
        highest: Its highest channel.
        sizes: Its number of cells.
    """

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
        """The sum of `values`, which are (frames, channels), over each fragment."""
        cells = np.asarray(values, np.float32)
        cells = cells if cells.shape == self.ids.shape else np.broadcast_to(cells, self.ids.shape)
        return _add_up(self.ids.ravel(), cells.flatten(), len(self))

    def means(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values`, which are (frames, channels), over each fragment."""
        return self.sums(values) / self.sizes

    def paint(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """Spread `values` of (..., fragments) over the cells, with `elsewhere` in those of no fragment."""
        *leading, count = np.shape(values)
        table = np.empty((*leading, count + 1), np.float32)
        table[..., 0], table[..., 1:] = elsewhere, values
        return self._painted(table)

    def among(self, chosen: np.ndarray) -> np.ndarray:
        """The `ids` that there would be with only the `chosen` fragments."""
        table = np.full(len(self) + 1, NO_FRAGMENT, np.int32)
        table[1:][chosen] = range(np.count_nonzero(chosen))
        return self._painted(table)

    def _painted(self, table: np.ndarray) -> np.ndarray:
        cells = np.empty(table.shape[:-1] + self.ids.shape, table.dtype)
        rows = table.reshape(-1, table.shape[-1])
        _look_up(rows, self.ids.ravel(), cells.reshape(len(rows), self.ids.size))
        return cells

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
                bounds[count, _START], bounds[count, _SIZE] = t, 0
                bounds[count, _LOWEST] = bounds[count, _HIGHEST] = c
                count += 1
            ids[t, c] = f = np.uint32(new_ids[region])
            bounds[f, _LOWEST], bounds[f, _HIGHEST] = min(bounds[f, _LOWEST], c), max(bounds[f, _HIGHEST], c)
            bounds[f, _STOP] = t + 1
            bounds[f, _SIZE] += 1
    return count


@kernel
def _look_up(table: np.ndarray, ids: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(table)):
        for cell in range(len(ids)):
            cells[row, cell] = table[row, np.uint32(ids[cell] - NO_FRAGMENT)]


@kernel
def _add_up(ids: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Neighbours add to different parts of a sum, so that none waits for the one before."""
    parts, sums = np.zeros((count + 1, _PARTS)), np.zeros(count)
    for cell in range(len(ids)):
        parts[np.uint32(ids[cell] - NO_FRAGMENT), np.uint32(cell) % np.uint32(_PARTS)] += values[cell]
    for f in range(count):
        for part in range(_PARTS):
            sums[f] += parts[f + 1, part]
    return sums
