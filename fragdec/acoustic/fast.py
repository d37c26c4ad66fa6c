"""State scores for the live states and labellings of one frame.

They differ from those of `exact.py` in four ways:

- The arithmetic of `gaussians.py` is approximate.
- A state is scored by its best Gaussian.
- The cepstra choose the states whose marginals are scored. One that is far from the best in every labelling backs off
  to the lowest marginal of those that are near.
- P(X) leaves out states that are neither live nor near the best.
"""

from typing import NamedTuple

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.gaussians import IMPOSSIBLE, LN2, Packed, score_densities
from fragdec.acoustic.marginals import GroupedCells, best_marginals, group_cells
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import Cells, Features
from fragdec.fragments.schedule import Schedule
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import LANES, aligned_zeros, exp2, largest, load, maximum, splat, store, total, whole_lanes
from fragdec.models.topology import SILENCE
from fragdec.stages import stage

NEAR_THE_BEST = 21.0  # Nats of the cepstral likelihood, before its weight. At 16, backing off costs errors.


class _Workspace(NamedTuple):
    """Arrays to work in. Their rows and columns are those that `rows` and `states` list."""

    rows: np.ndarray  # The live labellings.
    states: np.ndarray  # The states to score. Silence is the first.
    scores: np.ndarray  # (rows, states)
    log_priors: np.ndarray  # (states,)
    leads: np.ndarray  # (states,), each one's cepstral score less the best, in its best labelling
    lowest: np.ndarray  # (rows,), the lowest marginal
    labelled: np.ndarray  # (labellings, features)
    vectors: np.ndarray  # (rows, features)
    is_near: np.ndarray  # (model states,), whether each was near the best
    noted: np.ndarray  # (1,), in which frame
    grouped: GroupedCells


class FastScorer(NamedTuple):
    spectral: Packed
    cepstral: Packed
    cells: Cells
    features: Features
    scoring: Scoring
    log_state_priors: np.ndarray  # Padded to whole lanes.
    work: _Workspace


def fast_scorer(
    spectral: Packed, cepstral: Packed, cells: Cells, features: Features, schedule: Schedule, scoring: Scoring
) -> FastScorer:
    state_count, rows = max(len(spectral.bias), len(cepstral.bias)), 1 << schedule.most_open
    columns = whole_lanes(state_count)
    work = _Workspace(
        np.zeros(rows, np.uint32),
        np.zeros(state_count, np.uint32),
        aligned_zeros(rows, columns + LANES),
        np.zeros(columns + LANES, np.float32),
        np.zeros(columns, np.float32),
        np.zeros(rows, np.float32),
        np.zeros((rows, features.values.shape[1]), np.float32),
        np.zeros((rows, features.values.shape[1]), np.float32),
        np.zeros(state_count, np.bool_),
        np.full(1, -1),
        GroupedCells.empty(cells.level_db.shape[1], schedule.most_open),
    )
    scoring = scoring._replace(
        spectral=scoring.spectral * bool(len(spectral.bias)), cepstral=scoring.cepstral * bool(len(cepstral.bias))
    )
    log_priors = np.resize(scoring.log_state_priors(state_count).astype(np.float32), columns)
    return FastScorer(spectral, cepstral, cells, features, Scoring(*map(float, scoring)), log_priors, work)


@stage("likelihoods")
def all_scores(scorer: FastScorer | ScoreTable, schedule: Schedule) -> np.ndarray:
    """(rows, model states), as if all were live."""
    if isinstance(scorer, ScoreTable):
        return scorer.scores
    table = aligned_zeros(int(schedule.first_row[-1]), len(scorer.log_state_priors))
    _score_all(scorer, schedule, table)
    return table[:, : len(scorer.work.states)].astype(float)


@kernel
def _score_all(scorer: FastScorer, schedule: Schedule, table: np.ndarray) -> None:
    live = np.ones(max(table.shape[1], len(scorer.work.rows)), np.bool_)
    for t in range(len(schedule.first_row) - 1):
        score_frame(scorer, schedule, t, live, live, table[schedule.first_row[t] : schedule.first_row[t + 1]])


@inner
def score_frame(
    scorer: FastScorer, schedule: Schedule, t: int, live_states: np.ndarray, live_rows: np.ndarray, scores: np.ndarray
) -> None:
    """Fill `scores[labelling, model state]` wherever both are live."""
    scoring, work = scorer.scoring, scorer.work
    open_count = schedule.first_piece[t + 1] - schedule.first_piece[t]
    divides = open_count > 0 and scoring.divisor != 0
    live_states[SILENCE] = True  # It stands in for the best state, as a filler.
    rows, live = _list(live_rows, 1 << open_count, work.rows), _list(live_states, len(work.states), work.states)
    if not rows:
        return
    count = live
    if divides:  # P(X) needs the other states too.
        for state in range(len(work.states)):
            if not live_states[state]:
                work.states[count] = state
                count += 1

    if scoring.cepstral:
        count = _score_cepstra(scorer, schedule, t, rows, live, count)
    else:
        for row in range(rows):
            for k in range(count):
                work.scores[row, k] = 0.0
    _find_leads(work, rows, count)
    if divides:
        for k in range(count):
            work.log_priors[k] = scorer.log_state_priors[work.states[k]]
        _note_near(scorer, count, t)
    if scoring.spectral:
        group_cells(scorer.cells, schedule, t, work.grouped)
        _add_marginals(scorer, open_count, rows, count)

    for row in range(rows):
        best, labelling = _best(work.scores, row, count), work.rows[row]
        log_divisor = np.float32(scoring.divisor * _log_mean(work, row, count, best) if divides else 0.0)
        work.scores[row, SILENCE] = max(work.scores[row, SILENCE], best - scoring.filler_cost)
        for k in range(live):
            scores[labelling, work.states[k]] = work.scores[row, k] - log_divisor


@inner
def _list(live: np.ndarray, size: int, indices: np.ndarray) -> int:
    count = 0
    for index in range(size):
        indices[np.uint64(count)] = index
        count += live[index]
    return count


@inner
def _score_cepstra(scorer: FastScorer, schedule: Schedule, t: int, rows: int, live: int, count: int) -> int:
    """Score the first `live` states, and those of the rest that may be near the best. Returns how many that makes.

    Every second frame, all are scored under the first and last labellings to find those. In between, they are the
    frame before's.
    """
    work, scale = scorer.work, np.float32(scorer.scoring.cepstral * LN2)
    _label_features(scorer.features, schedule, t, work.labelled)
    if rows > 2:  # The last goes second, so that the two are scored as a pair.
        work.rows[1], work.rows[rows - 1] = work.rows[rows - 1], work.rows[1]
    for row in range(rows):
        for d in range(work.vectors.shape[1]):
            work.vectors[row, d] = work.labelled[work.rows[row], d]

    if count > live:
        if t % 2 == 0 or work.noted[0] != t - 1:
            score_densities(scorer.cepstral, work.states, count, work.vectors, min(rows, 2), scale, work.scores)
            if rows <= 2:
                return count
            _find_leads(work, 2, count)
            _note_near(scorer, count, t)
        others, count = range(live, count), live
        for k in others:
            work.states[count] = work.states[k]
            count += work.is_near[work.states[k]]
    score_densities(scorer.cepstral, work.states, count, work.vectors, rows, scale, work.scores)
    return count


@inner
def _label_features(features: Features, schedule: Schedule, t: int, vectors: np.ndarray) -> None:
    for d in range(vectors.shape[1]):
        vectors[0, d] = features.values[t, d]
    for bit, piece in enumerate(range(schedule.first_piece[t], schedule.first_piece[t + 1])):
        for row in range(1 << bit):
            for d in range(vectors.shape[1]):
                vectors[(1 << bit) + row, d] = vectors[row, d] + features.shifts[piece, 1, d]
                vectors[row, d] += features.shifts[piece, 0, d]


@inner
def _find_leads(work: _Workspace, rows: int, count: int) -> None:
    """It also ends each row with lanes that no maximum or sum will notice."""
    for k in range(0, count, LANES):
        store(work.leads, (k,), splat(IMPOSSIBLE))
    for row in range(rows):
        store(work.scores, (row, count), splat(IMPOSSIBLE))
        best = _best(work.scores, row, count)
        for k in range(0, count, LANES):
            store(work.leads, (k,), maximum(load(work.leads, (k,)), load(work.scores, (row, k)) - best))


@inner
def _is_near(scorer: FastScorer, k: int) -> bool:
    return scorer.work.leads[k] >= -NEAR_THE_BEST * scorer.scoring.cepstral


@inner
def _note_near(scorer: FastScorer, count: int, t: int) -> None:
    for k in range(count):
        scorer.work.is_near[scorer.work.states[k]] = _is_near(scorer, k)
    scorer.work.noted[0] = t


@inner
def _add_marginals(scorer: FastScorer, open_count: int, rows: int, count: int) -> None:
    work, scale = scorer.work, np.float32(scorer.scoring.spectral * LN2)
    for row in range(rows):
        work.lowest[row] = -IMPOSSIBLE
    for k in range(count):
        if k == SILENCE or _is_near(scorer, k):
            best_marginals(scorer.spectral, work.grouped, open_count, work.states[k])
            for row in range(rows):
                marginal = scale * largest(load(work.grouped.by_gaussian, (1, work.rows[row], 0)))
                work.scores[row, k] += marginal
                if _is_near(scorer, k):
                    work.lowest[row] = min(work.lowest[row], marginal)
    for row in range(rows):
        lowest = work.lowest[row]
        for k in range(1, count):
            work.scores[row, k] += np.float32(0) if _is_near(scorer, k) else lowest


@inner
def _best(scores: np.ndarray, row: int, count: int) -> float:
    peaks = splat(IMPOSSIBLE)
    for k in range(0, count, LANES):
        peaks = maximum(peaks, load(scores, (row, k)))
    return largest(peaks)


@inner
def _log_mean(work: _Workspace, row: int, count: int, best: float) -> float:
    """log P(X)."""
    sums = splat(0.0)
    for k in range(0, count, LANES):
        sums += exp2((load(work.scores, (row, k)) - best + load(work.log_priors, (k,))) * (1 / LN2))
    return best + np.log(total(sums))
