"""Fragments: regions of cells that belong to one source."""

from functools import cached_property

import numpy as np

NO_FRAGMENT = -1


class Fragments:
    """`ids` is (frames, channels): each cell's fragment, or NO_FRAGMENT. They are numbered in order of their starts."""

    def __init__(self, regions: np.ndarray):
        """Cells with the same number in `regions` make one fragment. Those with a negative number are in none."""
        self.cells = np.flatnonzero(regions >= 0)
        numbers, first, inverse = np.unique(regions.ravel()[self.cells], return_index=True, return_inverse=True)
        self.members = np.argsort(np.argsort(first))[inverse]  # The fragment of each of `cells`.
        self.ids = np.full(regions.shape, NO_FRAGMENT, np.int32)
        self.ids.ravel()[self.cells] = self.members
        frames = self.cells // regions.shape[1]
        self.start = np.sort(self.cells[first]) // regions.shape[1]
        self.stop = np.zeros(len(numbers), np.int64)
        np.maximum.at(self.stop, self.members, frames + 1)

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.members, minlength=len(self))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(fragments,), from a value for each cell."""
        return np.bincount(self.members, np.broadcast_to(values, self.ids.shape).ravel()[self.cells], len(self))

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sizes

    def paint(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """(frames, channels), from a value for each fragment."""
        return np.append(values, elsewhere).astype(np.float32)[self.ids]

    def fitting(self, most_open: int, importance: np.ndarray) -> np.ndarray:
        """Which fragments fit, with `most_open` in a frame. The most important go first; importance 0 never does."""
        open_counts, kept = np.zeros(len(self.ids), int), np.zeros(len(self), bool)
        for fragment in np.argsort(-importance, kind="stable")[: np.count_nonzero(importance)]:
            span = open_counts[self.start[fragment] : self.stop[fragment]]
            if span.max() < most_open:
                span += 1
                kept[fragment] = True
        return kept

    def pure_cells(self, oracle: np.ndarray) -> tuple[int, int]:
        """How many cells agree with their fragment's majority in the oracle mask, and how many are in fragments."""
        speech = self.sums(oracle)
        return int(np.maximum(speech, self.sizes - speech).sum()), len(self.cells)
