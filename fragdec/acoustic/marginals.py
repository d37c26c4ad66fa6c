"""Some states' marginals in one frame, by their best Gaussians, under every labelling of the open fragments at once."""

from typing import NamedTuple

import numpy as np

from fragdec.acoustic.gaussians import IMPOSSIBLE, KNEE, LN2, RAMP_SCALE, SEEN_OFFSET, Packed, cell_terms, ramp
from fragdec.acoustic.streams import Cells
from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.fragments.schedule import Schedule
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import Lanes, aligned_rows, largest, load, splat, store

_LEAST_WEIGHT = np.float32(-200)  # To base 2. It stands for 0, and is small enough to be added and taken away again.

Pair = tuple[Lanes, Lanes]


class GroupedCells(NamedTuple):
    """One frame's cells: those in no fragment, and then those of each open fragment. In each, bounded ones go first."""

    columns: np.ndarray
    terms: np.ndarray  # (columns, 3): the level, the `ramp`'s offset as noise, and its rise as speech
    edges: np.ndarray  # (groups, 3): where a group starts, where its bounded cells stop, and where it stops
    hidden: np.ndarray  # (groups, 2), the sum of its cells' log `hidden` under each label
    by_gaussian: np.ndarray  # (2 * labellings, LANES), for two states


@kernel
def empty_groups(columns: int, most_open: int) -> GroupedCells:
    return GroupedCells(
        np.empty(columns + 1, np.uint32),
        np.empty((columns, 3), np.float32),
        np.empty((most_open + 1, 3), np.uint32),
        np.empty((most_open + 1, 2), np.float32),
        aligned_rows(2 << most_open),
    )


@inner
def group_cells(cells: Cells, schedule: Schedule, t: int, grouped: GroupedCells) -> None:
    count, to_base_2, row = np.uint64(0), np.float32(1 / LN2), np.uint64(t // cells.step)
    for group in range(schedule.first_piece[t + 1] - schedule.first_piece[t] + 1):
        fragment = schedule.fragment[schedule.first_piece[t] + group - 1] if group else NO_FRAGMENT
        for part, (first, stop) in enumerate(((0, cells.bounded), (cells.bounded, len(grouped.terms)))):
            grouped.edges[group, part] = count
            for c in range(np.uint64(first), np.uint64(stop)):
                grouped.columns[count] = c
                count += np.uint64(cells.fragment[row, c] == fragment)
        grouped.edges[group, 2] = count
        for label in range(2 if group else 1):
            all_hidden = np.float32(0)
            for k in range(grouped.edges[group, 0], grouped.edges[group, 2]):
                c = grouped.columns[k]
                hidden = max(cells.log_hidden[label, row, c] * to_base_2, _LEAST_WEIGHT)
                grouped.terms[k, 0] = cells.level_db[row, c]
                odds = max(cells.log_seen[label, row, c] * to_base_2, _LEAST_WEIGHT) - hidden + (KNEE + SEEN_OFFSET)
                grouped.terms[k, 1 + label] = odds - grouped.terms[k, 1] if label else odds
                all_hidden += hidden
            grouped.hidden[group, label] = all_hidden


@inner
def best_marginals(
    packed: Packed, grouped: GroupedCells, open_count: int, states: np.ndarray, count: int, marginals: np.ndarray
) -> None:
    """Set `marginals[labelling, state]`, to base 2, for the first `count` of `states`.

    They go in pairs, which share each cell's terms, and whose sums do not wait for each other.
    """
    sums = grouped.by_gaussian
    for k in range(0, count, 2):
        pair = states[k], states[min(k + 1, count - 1)]
        for block in range(packed.words.shape[1]):
            outside = _sums(packed, grouped, pair, block, 0)[0]
            for side in range(2):
                store(sums, (side,), load(packed.bias, (pair[side], block)) + outside[side])
            for bit in range(open_count):
                as_noise, as_speech = _sums(packed, grouped, pair, block, bit + 1)
                for row in range(0, 2 << bit, 2):  # Each labelling so far becomes two, at one addition each.
                    for side in range(2):
                        so_far = load(sums, (row + side,))
                        store(sums, (row + side,), so_far + as_noise[side])
                        store(sums, ((2 << bit) + row + side,), so_far + as_speech[side])
            for row in range(1 << open_count):
                for side in range(2):
                    so_far = marginals[row, pair[side]] if block else np.float32(IMPOSSIBLE)
                    marginals[row, pair[side]] = max(so_far, largest(load(sums, (2 * row + side,))))


@inner
def _sums(packed: Packed, grouped: GroupedCells, pair: tuple[int, int], block: int, group: int) -> tuple[Pair, Pair]:
    """Over a group's cells, under each label. The compiler leaves out a sum or a bound that is not used.

    A cell's `log(seen * N + hidden * Phi)` is `log(hidden * Phi)` and the softplus of the two terms' log ratio.
    """
    terms, (start, middle, stop) = grouped.terms, grouped.edges[group]
    noise_p = noise_q = speech_p = speech_q = hidden_p = hidden_q = splat(0.0)
    for k in range(start, middle):
        level, odds, gain = terms[k, 0], terms[k, 1], terms[k, 2]
        p, doubt_p = cell_terms(load(packed.words, (pair[0], block, grouped.columns[k])), level, odds)
        q, doubt_q = cell_terms(load(packed.words, (pair[1], block, grouped.columns[k])), level, odds)
        p, q, hidden_p, hidden_q = p + doubt_p, q + doubt_q, hidden_p - doubt_p, hidden_q - doubt_q
        noise_p, speech_p = noise_p + ramp(p), speech_p + ramp(p + gain)
        noise_q, speech_q = noise_q + ramp(q), speech_q + ramp(q + gain)
    for k in range(middle, stop):
        level, odds, gain = terms[k, 0], terms[k, 1], terms[k, 2]
        p, _ = cell_terms(load(packed.words, (pair[0], block, grouped.columns[k])), level, odds)
        q, _ = cell_terms(load(packed.words, (pair[1], block, grouped.columns[k])), level, odds)
        noise_p, speech_p = noise_p + ramp(p), speech_p + ramp(p + gain)
        noise_q, speech_q = noise_q + ramp(q), speech_q + ramp(q + gain)
    noise, speech = grouped.hidden[group, 0], grouped.hidden[group, 1]
    return (
        (noise_p * RAMP_SCALE + hidden_p + noise, noise_q * RAMP_SCALE + hidden_q + noise),
        (speech_p * RAMP_SCALE + hidden_p + speech, speech_q * RAMP_SCALE + hidden_q + speech),
    )
