"""Every state's score under every labelling, in float32.

They differ from those of `exact.py` in these ways:

- The arithmetic of `gaussians.py` and `densities.py` is approximate.
- A state is scored by its best Gaussian.
- A network's posteriors choose the states whose cepstra are scored.
- The other terms choose the states whose marginals are scored. One that is far from the best in every labelling backs
  off to the lowest marginal of those that are near.
- Cells may be given for only every few frames. Their marginals then serve for the frames that follow.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from fragdec.acoustic.densities import Densities, labelled_densities
from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.gaussians import IMPOSSIBLE, LN2, Packed
from fragdec.acoustic.marginals import best_marginals, empty_groups, group_cells
from fragdec.acoustic.posteriors import NO_NETWORK, NetworkScores
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import Cells, Features
from fragdec.fragments.schedule import Schedule, most_open_in
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import (
    LANES,
    aligned_rows,
    aligned_zeros,
    exp2,
    largest,
    load,
    load_within,
    maximum,
    minimum,
    padded,
    smallest,
    splat,
    store,
    total,
    where_negative,
    whole_lanes,
)
from fragdec.models.topology import SILENCE
from fragdec.runtime.stages import stage

_MOST_SCORES = 2**20  # In memory at once.


@dataclass(frozen=True, eq=False)
class FastScorer:
    """Scores a block for the search, a few megabytes of the table at a time."""

    spectral: Packed
    cepstral: Densities | None
    cells: Cells
    features: Features
    schedule: Schedule
    scoring: Scoring
    network: NetworkScores = NO_NETWORK

    def stretches(self, frames: range) -> Iterator[tuple[range, np.ndarray]]:
        """Parts of the schedule that cover `frames`, each with its scores of (rows, padded states)."""
        first_row, step, most_rows = self.schedule.first_row, self.cells.step, _MOST_SCORES // len(self.spectral.bias)
        if first_row[-1] <= most_rows:
            yield range(self.schedule.frame_count), self._whole
            return
        first = frames.start // step * step
        while first < frames.stop:
            fitting = int(first_row.searchsorted(first_row[first] + most_rows, "right")) - 1
            stop = min(max(fitting // step * step, first + step), self.schedule.frame_count)
            yield range(first, stop), self._scores(range(first, stop))
            first = stop

    @cached_property
    def _whole(self) -> np.ndarray:
        """It is kept for later searches, as for the N best."""
        return self._scores(range(self.schedule.frame_count))

    @stage("likelihoods")
    def _scores(self, frames: range) -> np.ndarray:
        schedule, states, scoring = self.schedule, len(self.spectral.bias), Scoring(*map(float, self.scoring))
        if self.cepstral and scoring.cepstral:
            wanted = self._wanted(frames)
            table = labelled_densities(self.cepstral, self.features, schedule, frames, scoring.cepstral, wanted)
        else:
            rows = int(schedule.first_row[frames.stop] - schedule.first_row[frames.start])
            table = aligned_zeros(rows, whole_lanes(states))
            table[:, states:] = IMPOSSIBLE
        first_row = schedule.first_row[frames.start : frames.stop + 1]
        if self.network.states is not None and scoring.hybrid:
            _add_to_rows(self.network.states[frames.start : frames.stop], scoring.hybrid, first_row, table)
        if scoring.spectral:
            weights = scoring.spectral * LN2, scoring.marginal_beam * scoring.cepstral
            _add_marginals(self.spectral, self.cells, schedule, frames.start, frames.stop, *weights, table)
        filler_costs = scoring.filler_costs(self.network.garbage, frames)
        _divide(first_row, _log_priors(scoring, states), scoring.divisor, filler_costs, table)
        return table

    def _wanted(self, frames: range) -> np.ndarray | None:
        """The blocks of states whose cepstra are worth scoring in each frame. Silence's always is."""
        if self.network.states is None or not self.scoring.hybrid or self.scoring.posterior_beam == np.inf:
            return None
        scores = self.network.states[frames.start : frames.stop]
        wanted = np.empty((len(scores), whole_lanes(scores.shape[1]) // LANES), bool)
        _find_likely(scores, float(self.scoring.posterior_beam), wanted)
        return wanted


@kernel
def _find_likely(scores: np.ndarray, beam: float, wanted: np.ndarray) -> None:
    peaks = np.empty(wanted.shape[1], np.float32)
    for t in range(len(scores)):
        best = np.float32(IMPOSSIBLE)
        for block in range(len(peaks)):
            peaks[block] = largest(load_within(scores, (t, block * LANES), IMPOSSIBLE))
            best = max(best, peaks[block])
        for block in range(len(peaks)):
            wanted[t, block] = peaks[block] >= best - beam or block == SILENCE


@lru_cache(8)
def _log_priors(scoring: Scoring, states: int) -> np.ndarray:
    return padded(scoring.log_state_priors(states))


def all_scores(scorer: FastScorer | ScoreTable) -> np.ndarray:
    """The scorer's whole table, (rows of its schedule, model states)."""
    if isinstance(scorer, ScoreTable):
        return scorer.scores
    parts = scorer.stretches(range(scorer.schedule.frame_count))
    return np.concatenate([table[:, : len(scorer.spectral.bias)] for _, table in parts])


@kernel
def _add_to_rows(by_frame: np.ndarray, weight: float, first_row: np.ndarray, table: np.ndarray) -> None:
    for t in range(len(by_frame)):
        for row in range(first_row[t] - first_row[0], first_row[t + 1] - first_row[0]):
            for s in range(0, table.shape[1], LANES):
                store(table, (row, s), load(table, (row, s)) + load_within(by_frame, (t, s), 0.0) * weight)


@kernel
def _add_marginals(
    packed: Packed,
    cells: Cells,
    schedule: Schedule,
    first: int,
    stop: int,
    weight: float,
    reach: float,
    table: np.ndarray,
) -> None:
    """A state is near if it comes within `reach` of the best in any row of the frames that share one frame's cells."""
    most_open = most_open_in(schedule.first_piece[first : stop + 1])
    columns, first_row = table.shape[1], schedule.first_row
    grouped, near = empty_groups(cells.level_db.shape[1], most_open), np.empty(len(packed.bias) + 1, np.uint32)
    margins = aligned_rows(columns // LANES).ravel()
    marginals = aligned_rows((columns << most_open) // LANES).reshape(-1, columns)
    for t in range(first, stop, cells.step):
        end, open_count = min(t + cells.step, stop), schedule.first_piece[t + 1] - schedule.first_piece[t]
        _find_margins(table, first_row[t] - first_row[first], first_row[end] - first_row[first], reach, margins)
        count = 0
        for state in range(len(packed.bias)):
            near[np.uint64(count)] = state
            count += (margins[state] >= 0) | (state == SILENCE)
        group_cells(cells, schedule, t, grouped)
        best_marginals(packed, grouped, open_count, near, count, marginals)
        for row in range(1 << open_count):
            _back_off(marginals, row, margins)
        for later in range(t, end):
            for row in range(first_row[later + 1] - first_row[later]):
                own, place = _row_at(schedule, t, later, row), first_row[later] - first_row[first] + row
                for s in range(0, columns, LANES):
                    store(table, (place, s), load(table, (place, s)) + load(marginals, (own, s)) * weight)


@inner
def _find_margins(table: np.ndarray, first: int, stop: int, reach: float, margins: np.ndarray) -> None:
    for s in range(0, len(margins), LANES):
        store(margins, (s,), splat(IMPOSSIBLE))
    for row in range(first, stop):
        least = _best(table, row) - reach
        for s in range(0, len(margins), LANES):
            store(margins, (s,), maximum(load(margins, (s,)), load(table, (row, s)) - least))


@inner
def _back_off(marginals: np.ndarray, row: int, margins: np.ndarray) -> None:
    """Silence keeps its own, since it stands in for all other sound."""
    silence, lowest = marginals[row, SILENCE], splat(-IMPOSSIBLE)
    for s in range(0, len(margins), LANES):
        lowest = minimum(lowest, where_negative(load(margins, (s,)), -IMPOSSIBLE, load(marginals, (row, s))))
    least = smallest(lowest)
    for s in range(0, len(margins), LANES):
        store(marginals, (row, s), where_negative(load(margins, (s,)), least, load(marginals, (row, s))))
    marginals[row, SILENCE] = silence


@inner
def _row_at(schedule: Schedule, t: int, later: int, row: int) -> int:
    """The labelling at frame `t` that goes with one of a `later` frame. A fragment that has ended counts as noise."""
    found, piece = 0, schedule.first_piece[later]
    for bit in range(schedule.first_piece[t + 1] - schedule.first_piece[t]):
        if schedule.stop[schedule.fragment[schedule.first_piece[t] + bit]] > later:
            found, piece = found | (row >> (piece - schedule.first_piece[later]) & 1) << bit, piece + 1
    return found


@kernel
def _divide(
    first_row: np.ndarray, log_priors: np.ndarray, divisor: float, filler_costs: np.ndarray, table: np.ndarray
) -> None:
    """Let silence be a filler, and divide by P(X) in the frames that have more than one labelling."""
    for t in range(len(first_row) - 1):
        for row in range(first_row[t] - first_row[0], first_row[t + 1] - first_row[0]):
            best, log_divisor = _best(table, row), 0.0
            silence = max(table[row, SILENCE], best - filler_costs[t])
            if first_row[t + 1] - first_row[t] > 1 and divisor:
                sums = splat(0.0)
                for s in range(0, len(log_priors), LANES):
                    sums += exp2((load(table, (row, s)) - best + load(log_priors, (s,))) * (1 / LN2))
                log_divisor = divisor * (best + np.log(total(sums)))
                for s in range(0, len(log_priors), LANES):
                    store(table, (row, s), load(table, (row, s)) - log_divisor)
            table[row, SILENCE] = silence - log_divisor


@inner
def _best(table: np.ndarray, row: int) -> float:
    peaks = splat(IMPOSSIBLE)
    for s in range(0, table.shape[1], LANES):
        peaks = maximum(peaks, load(table, (row, s)))
    return largest(peaks)
