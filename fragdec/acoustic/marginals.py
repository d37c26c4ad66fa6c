"""One state's marginals in one frame, under every labelling of the open fragments at once."""

from typing import NamedTuple

import numpy as np

from fragdec.acoustic.gaussians import IMPOSSIBLE, LN2, Packed, cell_terms, log2_sum
from fragdec.acoustic.streams import Cells
from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.fragments.schedule import Schedule
from fragdec.kernels.jit import inner
from fragdec.kernels.lanes import LANES, Lanes, aligned_zeros, load, maximum, splat, store


class GroupedCells(NamedTuple):
    """One frame's cells: those in no fragment, and then those of each open fragment. In each, bounded ones go first."""

    columns: np.ndarray
    terms: np.ndarray  # (columns, 5): the level, and both labels' weights to base 2, in the order of `columns`
    edges: np.ndarray  # (groups, 3): where a group starts, where its bounded cells stop, and where it stops
    by_gaussian: np.ndarray  # (2, labellings, LANES)

    @classmethod
    def empty(cls, columns: int, most_open: int) -> "GroupedCells":
        return cls(
            np.zeros(columns, np.uint32),
            np.zeros((columns, 5), np.float32),
            np.zeros((most_open + 1, 3), np.uint32),
            aligned_zeros(2, 1 << most_open, LANES),
        )


@inner
def group_cells(cells: Cells, schedule: Schedule, t: int, grouped: GroupedCells) -> None:
    count, to_base_2, least = np.uint64(0), np.float32(1 / LN2), np.float32(IMPOSSIBLE)
    for group in range(schedule.first_piece[t + 1] - schedule.first_piece[t] + 1):
        fragment = schedule.fragment[schedule.first_piece[t] + group - 1] if group else NO_FRAGMENT
        grouped.edges[group, 0] = grouped.edges[group, 1] = count
        for c in range(len(grouped.columns)):
            if cells.fragment[t, c] == fragment:
                grouped.columns[count], grouped.terms[count, 0] = c, cells.level_db[t, c]
                for label in range(2 if group else 1):
                    grouped.terms[count, 1 + 2 * label] = max(cells.log_seen[label, t, c] * to_base_2, least)
                    grouped.terms[count, 2 + 2 * label] = max(cells.log_hidden[label, t, c] * to_base_2, least)
                count += np.uint64(1)
                if c < cells.bounded:
                    grouped.edges[group, 1] = count
        grouped.edges[group, 2] = count


@inner
def best_marginals(packed: Packed, grouped: GroupedCells, open_count: int, state: int) -> None:
    """Leave in `by_gaussian[1, labelling]` each lane's best log likelihood over the state's blocks, to base 2."""
    sums = grouped.by_gaussian
    for block in range(packed.words.shape[1]):
        store(sums, (0, 0, 0), load(packed.bias, (state, block, 0)) + _sums(packed, grouped, state, block, 0)[0])
        for bit in range(open_count):
            as_noise, as_speech = _sums(packed, grouped, state, block, bit + 1)
            # Each labelling so far becomes two, at one addition each.
            for row in range(1 << bit):
                so_far = load(sums, (0, row, 0))
                store(sums, (0, row, 0), so_far + as_noise)
                store(sums, (0, (1 << bit) + row, 0), so_far + as_speech)
        for row in range(1 << open_count):
            value = load(sums, (0, row, 0))
            store(sums, (1, row, 0), maximum(value, load(sums, (1, row, 0))) if block else value)


@inner
def _sums(packed: Packed, grouped: GroupedCells, state: int, block: int, group: int) -> tuple[Lanes, Lanes]:
    """Over a group's cells, under each label. The compiler leaves out a sum or a bound that is not used."""
    terms, edges = grouped.terms, grouped.edges
    as_noise = as_speech = splat(0.0)
    for k in range(edges[group, 0], edges[group, 1]):
        seen, doubt = cell_terms(load(packed.words, (state, block, grouped.columns[k], 0)), terms[k, 0])
        as_noise += log2_sum(terms[k, 1] + seen, terms[k, 2] - doubt)
        as_speech += log2_sum(terms[k, 3] + seen, terms[k, 4] - doubt)
    for k in range(edges[group, 1], edges[group, 2]):
        seen, _ = cell_terms(load(packed.words, (state, block, grouped.columns[k], 0)), terms[k, 0])
        as_noise += log2_sum(terms[k, 1] + seen, splat(terms[k, 2]))
        as_speech += log2_sum(terms[k, 3] + seen, splat(terms[k, 4]))
    return as_noise, as_speech
