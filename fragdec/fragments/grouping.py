"""Grow fragments by joining neighbouring cells, those most likely to share a source first."""

from typing import NamedTuple

import numpy as np

from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.kernels.jit import inner, kernel


class Grouping(NamedTuple):
    """Two regions join unless both are large and their link is weak, or their masks differ, or the result is long."""

    smallest: int = 12  # Cells.
    weakest_link: float = 2.0  # Log odds.
    largest_difference: float = 0.3  # Between the regions' mean masks.
    longest: int = 40  # Frames.


def group_cells(candidates: np.ndarray, links: np.ndarray, mask: np.ndarray, grouping: Grouping) -> np.ndarray:
    """(frames, channels) of region numbers, over the `candidates` alone."""
    usable = np.zeros(links.shape, bool)
    usable[0, 1:], usable[1, :, 1:] = candidates[1:] & candidates[:-1], candidates[:, 1:] & candidates[:, :-1]
    edges = np.flatnonzero(usable)
    strengths = links.ravel()[edges]
    order = np.argsort(np.clip(strengths * -64, -32000, 32000).astype(np.int16), kind="stable")  # A radix sort.
    regions = _join(edges[order], strengths[order], mask.astype(np.float32).ravel(), mask.shape[1], grouping)
    return np.where(candidates, regions.reshape(mask.shape), NO_FRAGMENT)


@inner
def _root(parent: np.ndarray, cell: int) -> int:
    while parent[cell] != cell:
        parent[cell] = parent[parent[cell]]
        cell = parent[cell]
    return cell


@kernel
def _join(
    edges: np.ndarray, strengths: np.ndarray, mask_sums: np.ndarray, channels: int, grouping: Grouping
) -> np.ndarray:
    """Union-find, in which a region's root is its first cell."""
    count = len(mask_sums)
    parent, last, sizes = np.arange(count), np.arange(count), np.ones(count, np.int64)
    for k, edge in enumerate(edges):
        cell, neighbour = (edge, edge - channels) if edge < count else (edge - count, edge - count - 1)
        a, b = _root(parent, cell), _root(parent, neighbour)
        a, b = min(a, b), max(a, b)
        if a == b or max(last[a], last[b]) - a >= grouping.longest * channels:
            continue
        differ = abs(mask_sums[a] / sizes[a] - mask_sums[b] / sizes[b]) > grouping.largest_difference
        if min(sizes[a], sizes[b]) >= grouping.smallest and (differ or strengths[k] < grouping.weakest_link):
            continue
        parent[b], last[a] = a, max(last[a], last[b])
        sizes[a] += sizes[b]
        mask_sums[a] += mask_sums[b]
    for cell in range(count):
        parent[cell] = parent[parent[cell]]
    for cell in range(count):
        if sizes[parent[cell]] < grouping.smallest:
            parent[cell] = NO_FRAGMENT
    return parent
