"""Grow fragments by joining neighbouring cells, those of the highest affinity first.

An edge is numbered as its affinity is in (2, frames, channels): it links a cell to the one before, or the one below.
"""

from typing import NamedTuple

import numpy as np

from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.kernels.jit import inner, kernel
from fragdec.settings import Settings

_RANKS_PER_UNIT = 64
_SUREST_AFFINITY = 500
_REGION = np.dtype([("first", np.int32), ("last", np.int32), ("cells", np.int32), ("mask_sum", np.float32)])


class _Limits(NamedTuple):
    """The settings that the kernel reads."""

    smallest: int
    weakest_link: float
    largest_difference: float
    longest: int


def group_cells(candidates: np.ndarray, affinities: np.ndarray, mask: np.ndarray, settings: Settings) -> np.ndarray:
    """(frames, channels) of region numbers, over the `candidates` alone.

    Two regions join unless the result is long, or both are large and their affinity is low or their masks differ.
    """
    limits = _Limits(
        int(settings.smallest), float(settings.weakest_link), float(settings.largest_difference), int(settings.longest)
    )
    strengths, parent = np.asarray(affinities, np.float32).ravel(), np.arange(mask.size, dtype=np.uint32)
    regions, numbers = np.empty(mask.size, _REGION), np.empty(mask.size, np.int64)
    regions["mask_sum"] = mask.ravel()
    edges = _strongest_first(candidates, strengths)
    _join(edges, strengths, candidates.ravel(), mask.shape[1], limits, parent, regions, numbers)
    return numbers.reshape(mask.shape)


def _strongest_first(candidates: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """The edges between two candidates. Those of nearly one strength stay in the order of their numbers."""
    cells, channels = candidates.ravel(), candidates.shape[1]
    usable = np.zeros((2, len(cells)), bool)
    usable[0, channels:], usable[1, 1:] = cells[channels:] & cells[:-channels], cells[1:] & cells[:-1]
    usable[1, ::channels] = False
    (edges,) = usable.ravel().nonzero()
    ranks = (strengths.take(edges).clip(-_SUREST_AFFINITY, _SUREST_AFFINITY) * -_RANKS_PER_UNIT).astype(np.int32)
    ranks -= ranks.min(initial=0)
    ordered = np.empty_like(edges)
    _counting_sort(edges, ranks.view(np.uint32), np.zeros(ranks.max(initial=0) + 1, np.uint32), ordered)
    return ordered


@kernel
def _counting_sort(edges: np.ndarray, ranks: np.ndarray, stops: np.ndarray, ordered: np.ndarray) -> None:
    for rank in ranks:
        stops[rank] += 1
    for rank in range(1, len(stops)):
        stops[rank] += stops[rank - 1]
    for k in range(len(edges) - 1, -1, -1):
        stops[ranks[k]] -= 1
        ordered[stops[ranks[k]]] = edges[k]


@kernel
def _join(
    edges: np.ndarray,
    strengths: np.ndarray,
    candidates: np.ndarray,
    channels: int,
    limits: _Limits,
    parent: np.ndarray,
    regions: np.ndarray,
    numbers: np.ndarray,
) -> None:
    """Union-find, in which the larger region's root stays a root. A region's number is its first cell's."""
    count = len(parent)
    for cell in range(count):
        regions[cell].first, regions[cell].last, regions[cell].cells = cell, cell, 1
    for edge in edges:
        cell, step = (edge, channels) if edge < count else (edge - count, 1)
        a, b = _root(parent, cell), _root(parent, cell - step)
        if a == b:
            continue
        a, b = (a, b) if regions[a].cells >= regions[b].cells else (b, a)
        large, small = regions[a], regions[b]
        first, last = min(large.first, small.first), max(large.last, small.last)
        if last - first >= limits.longest * channels:
            continue
        if small.cells >= limits.smallest and (
            strengths[edge] < limits.weakest_link
            or abs(large.mask_sum / large.cells - small.mask_sum / small.cells) > limits.largest_difference
        ):
            continue
        parent[b], large.first, large.last = a, first, last
        large.cells += small.cells
        large.mask_sum += small.mask_sum
    for cell in range(count):
        region = regions[_root(parent, cell)]
        numbers[cell] = region.first if candidates[cell] & (region.cells >= limits.smallest) else NO_FRAGMENT


@inner
def _root(parent: np.ndarray, cell: int) -> int:
    root = parent[parent[np.uint32(cell)]]  # Nearly always enough, so the loop is seldom mispredicted.
    while parent[root] != root:
        root = parent[root]
    parent[np.uint32(cell)] = root
    return root
