"""State scores for the live states and labellings of one frame.

They differ from those of `exact.py` in three ways: the arithmetic of `gaussians.py` is approximate, a state is scored
by its best Gaussian, and P(X) leaves out states that are neither live nor near the best by their cepstra.
"""

from typing import NamedTuple

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.gaussians import IMPOSSIBLE, LN2, Packed, cell_terms, log2_sum, score_densities
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import Cells, Features
from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.fragments.schedule import Schedule
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import (
    LANES,
    aligned_zeros,
    exp2,
    largest,
    load,
    maximum,
    padded,
    splat,
    store,
    total,
    whole_lanes,
)
from fragdec.models.topology import SILENCE
from fragdec.stages import stage

_NEAR_THE_BEST = 4.0


class _Workspace(NamedTuple):
    """Arrays to work in."""

    states: np.ndarray  # The states to score.
    near: np.ndarray  # (states,), how far each is from the best, in its best labelling.
    cells: np.ndarray  # (channels, 5): level, and both labels' weights, in the order of `channels`
    channels: np.ndarray  # Those in no fragment, and then those of each open fragment.
    group_stop: np.ndarray
    by_gaussian: np.ndarray  # (2, labellings, LANES)
    vectors: np.ndarray  # (labellings, features)


class FastScorer(NamedTuple):
    spectral: Packed
    cepstral: Packed
    cells: Cells
    features: Features
    scoring: Scoring
    log_state_priors: np.ndarray
    work: _Workspace


def fast_scorer(
    spectral: Packed, cepstral: Packed, cells: Cells, features: Features, schedule: Schedule, scoring: Scoring
) -> FastScorer:
    most_open = schedule.most_open
    state_count, channels = max(len(spectral.bias), len(cepstral.bias)), cells.level_db.shape[1]
    work = _Workspace(
        np.zeros(state_count, np.uint32),
        np.zeros(whole_lanes(state_count), np.float32),
        np.zeros((channels, 5), np.float32),
        np.zeros(channels, np.uint32),
        np.zeros(most_open + 1, np.uint32),
        aligned_zeros(2, 1 << most_open, LANES),
        np.zeros((1 << most_open, features.values.shape[1]), np.float32),
    )
    scoring = scoring._replace(
        spectral=scoring.spectral * bool(len(spectral.bias)), cepstral=scoring.cepstral * bool(len(cepstral.bias))
    )
    log_priors = padded(scoring.log_state_priors(state_count), IMPOSSIBLE)
    return FastScorer(spectral, cepstral, cells, features, Scoring(*map(float, scoring)), log_priors, work)


@stage("likelihoods")
def all_scores(scorer: FastScorer | ScoreTable, schedule: Schedule) -> np.ndarray:
    """(rows, model states), with nothing pruned."""
    if isinstance(scorer, ScoreTable):
        return scorer.scores
    table = aligned_zeros(int(schedule.first_row[-1]), len(scorer.log_state_priors))
    _score_all(scorer, schedule, table)
    return table[:, : len(scorer.work.states)].astype(float)


@kernel
def _score_all(scorer: FastScorer, schedule: Schedule, table: np.ndarray) -> None:
    live = np.ones(max(table.shape[1], len(scorer.work.vectors)), np.bool_)
    for t in range(len(schedule.first_row) - 1):
        score_frame(scorer, schedule, t, live, live, table[schedule.first_row[t] : schedule.first_row[t + 1]])


@inner
def score_frame(
    scorer: FastScorer, schedule: Schedule, t: int, live_states: np.ndarray, live_rows: np.ndarray, scores: np.ndarray
) -> None:
    """Fill `scores[labelling, model state]` wherever both are live."""
    scoring, states = scorer.scoring, scorer.work.states
    open_count = schedule.first_piece[t + 1] - schedule.first_piece[t]
    rows, divides = 1 << open_count, open_count > 0 and scoring.divisor != 0
    live_states[SILENCE] = True  # It stands in for the best state, as a filler.
    count = 0
    for state in range(len(states)):
        states[count] = state
        count += divides or live_states[state]
    for row in range(rows):
        for state in range(0, scores.shape[1], LANES):
            store(scores, (row, state), splat(IMPOSSIBLE))
        if not scoring.cepstral:
            for k in range(count):
                scores[row, states[k]] = 0.0

    if scoring.cepstral:
        _label_features(scorer.features, schedule, t, scorer.work.vectors)
        scale = np.float32(scoring.cepstral * LN2)
        score_densities(scorer.cepstral, states, count, scorer.work.vectors, rows, scale, scores)
    if divides:
        count = _drop_distant_states(scorer.work, live_states, live_rows, rows, scores)
    if scoring.spectral:
        _group_cells(scorer.cells, schedule, t, scorer.work)
        scale = np.float32(scoring.spectral * LN2)
        for k in range(count):
            _best_marginals(scorer.spectral, scorer.work, scorer.cells.bounded, open_count, states[k])
            for row in range(rows):
                scores[row, states[k]] += scale * largest(load(scorer.work.by_gaussian, (1, row, 0)))

    for row in range(rows):
        if live_rows[row]:
            if divides:
                _divide(scores, row, scorer.log_state_priors, scoring.divisor)
            scores[row, SILENCE] = max(scores[row, SILENCE], _best(scores, row) - scoring.filler_cost)


@inner
def _best(scores: np.ndarray, row: int) -> float:
    peaks = splat(IMPOSSIBLE)
    for state in range(0, scores.shape[1], LANES):
        peaks = maximum(peaks, load(scores, (row, state)))
    return largest(peaks)


@inner
def _drop_distant_states(
    work: _Workspace, live_states: np.ndarray, live_rows: np.ndarray, rows: int, scores: np.ndarray
) -> int:
    """List the states that are live or near the best, and return their number."""
    for state in range(0, len(work.near), LANES):
        store(work.near, (state,), splat(IMPOSSIBLE))
    for row in range(rows):
        if live_rows[row]:
            best = _best(scores, row)
            for state in range(0, len(work.near), LANES):
                store(work.near, (state,), maximum(load(work.near, (state,)), load(scores, (row, state)) - best))
    count = 0
    for state in range(len(work.states)):
        if live_states[state] or work.near[state] > -_NEAR_THE_BEST:
            work.states[count] = state
            count += 1
        else:
            for row in range(rows):
                scores[row, state] = IMPOSSIBLE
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
def _group_cells(cells: Cells, schedule: Schedule, t: int, work: _Workspace) -> None:
    count = 0
    for group in range(schedule.first_piece[t + 1] - schedule.first_piece[t] + 1):
        fragment = schedule.fragment[schedule.first_piece[t] + group - 1] if group else NO_FRAGMENT
        for c in range(len(work.channels)):
            if cells.fragment[t, c] == fragment:
                work.channels[count], work.cells[count, 0] = c, cells.level_db[t, c]
                for label in range(2):
                    work.cells[count, 1 + 2 * label] = max(cells.log_seen[label, t, c] * (1 / LN2), IMPOSSIBLE)
                    work.cells[count, 2 + 2 * label] = max(cells.log_hidden[label, t, c] * (1 / LN2), IMPOSSIBLE)
                count += 1
        work.group_stop[group] = count


@inner
def _best_marginals(packed: Packed, work: _Workspace, bounded: bool, open_count: int, state: int) -> None:
    """Leave in `by_gaussian[1, labelling]` each lane's best log likelihood over the state's blocks."""
    cells, sums = work.cells, work.by_gaussian
    for block in range(packed.words.shape[1]):
        outside = load(packed.bias, (state, block, 0))
        for k in range(work.group_stop[0]):
            seen, doubt = cell_terms(load(packed.words, (state, block, work.channels[k], 0)), cells[k, 0], bounded)
            outside += log2_sum(cells[k, 1] + seen, cells[k, 2] - doubt)
        store(sums, (0, 0, 0), outside)
        for bit in range(open_count):
            as_noise = as_speech = splat(0.0)
            for k in range(work.group_stop[bit], work.group_stop[bit + 1]):
                seen, doubt = cell_terms(load(packed.words, (state, block, work.channels[k], 0)), cells[k, 0], bounded)
                as_noise += log2_sum(cells[k, 1] + seen, cells[k, 2] - doubt)
                as_speech += log2_sum(cells[k, 3] + seen, cells[k, 4] - doubt)
            # Each labelling so far becomes two, at one addition each.
            for row in range(1 << bit):
                so_far = load(sums, (0, row, 0))
                store(sums, (0, row, 0), so_far + as_noise)
                store(sums, (0, (1 << bit) + row, 0), so_far + as_speech)
        for row in range(1 << open_count):
            value = load(sums, (0, row, 0))
            store(sums, (1, row, 0), maximum(value, load(sums, (1, row, 0))) if block else value)


@inner
def _divide(scores: np.ndarray, row: int, log_priors: np.ndarray, power: float) -> None:
    peak, sums = _best(scores, row), splat(0.0)
    for state in range(0, len(log_priors), LANES):
        sums += exp2((load(scores, (row, state)) - peak + load(log_priors, (state,))) * (1 / LN2))
    log_divisor = power * (peak + np.log(total(sums)))
    for state in range(0, len(log_priors), LANES):
        store(scores, (row, state), load(scores, (row, state)) - log_divisor)
