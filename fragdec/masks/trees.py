"""Boosted decision trees, as plain arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fragdec.kernels.jit import kernel
from fragdec.masks.cue_features import Features


class Trees:
    """A sum of complete binary trees of one depth. Node `n` leads to `2n + 1`, or above its threshold to `2n + 2`."""

    def __init__(self, names: Sequence[str], features: Any, thresholds: Any, leaves: Any):
        """`features`, which index `names`, and `thresholds` are (trees, nodes). `leaves` has one more column."""
        self.names, self.features = list(names), np.array(features, np.uint32)
        self.thresholds, self.leaves = np.array(thresholds, float), np.array(leaves, float)
        count, nodes = self.features.shape
        shapes_fit = (self.thresholds.shape, self.leaves.shape) == ((count, nodes), (count, nodes + 1))
        if not shapes_fit or self.features.max() >= len(self.names):
            raise ValueError("the trees' arrays do not fit together")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trees) and self.as_lists() == other.as_lists()

    def as_lists(self) -> dict[str, list[Any]]:
        return {name: np.asarray(values).tolist() for name, values in vars(self).items()}

    def log_odds(self, features: Features) -> np.ndarray:
        table = np.array([features[name] for name in self.names], float)
        return _add_leaves(table, self.features, self.thresholds, self.leaves)


@kernel
def _add_leaves(table: np.ndarray, features: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """All rows go down a tree together, a level at a time, so that none waits for another's comparison."""
    sums, nodes, reached = np.zeros(table.shape[1]), features.shape[1], np.empty(table.shape[1], np.uint32)
    for tree in range(len(features)):
        for row in range(len(sums)):
            reached[row] = 1 + (table[features[tree, 0], row] > thresholds[tree, 0])
        while len(sums) and reached[0] < nodes:
            for row in range(len(sums)):
                node = reached[row]
                reached[row] = 2 * node + 1 + (table[features[tree, node], row] > thresholds[tree, node])
        for row in range(len(sums)):
            sums[row] += leaves[tree, np.uint64(reached[row] - nodes)]
    return sums
