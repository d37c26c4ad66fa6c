"""State scores in float32, sixteen Gaussians at a time, for the live states and labellings of one frame.

It differs from `exact.py` in three ways: polynomials stand for exp, log and Phi; no cell's likelihood falls below
`CELL_FLOOR`; and a state is scored by its best Gaussian. Logarithms are to base 2 until the end.
"""

from typing import NamedTuple

import numpy as np

from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import (
    LANES,
    Lanes,
    absolute,
    aligned_zeros,
    exp2,
    largest,
    load,
    log2,
    maximum,
    padded,
    splat,
    store,
    total,
    where_negative,
    whole_lanes,
)
from fragdec.models.mixtures import Mixtures
from fragdec.models.topology import SILENCE
from fragdec.search.observation import Cells, Features
from fragdec.search.schedule import Schedule
from fragdec.search.scoring import Scoring
from fragdec.segregation.fragments import NO_FRAGMENT

CELL_FLOOR = 1e-9
_CELLS_PER_LOG = 4  # So many floors multiply without underflow.
_IMPOSSIBLE = -1e30
_LN2 = float(np.log(2))
Z_SCALE = float(np.sqrt(0.5 / _LN2))  # With z scaled by this, exp(-z**2 / 2) is exp2(-z**2).
DENSITY_SCALE = float(1 / (Z_SCALE * np.sqrt(2 * np.pi)))


class Packed(NamedTuple):
    """Mixtures with Gaussians on the contiguous axis, in blocks of sixteen."""

    bias: np.ndarray  # (states, blocks, LANES)
    terms: np.ndarray  # (states, blocks, features, 2, LANES)


class FastScorer(NamedTuple):
    spectral: Packed
    cepstral: Packed
    cells: Cells
    features: Features
    scoring: Scoring
    log2_state_priors: np.ndarray
    # Room to work in.
    channel_order: np.ndarray
    group_stop: np.ndarray
    by_gaussian: np.ndarray
    vectors: np.ndarray


def pack_spectral(mixtures: Mixtures | None) -> Packed:
    """The terms give the scaled z as `level * terms[0] - terms[1]`."""
    if mixtures is None:
        return _nothing()
    slope = Z_SCALE / np.sqrt(mixtures.variances)
    return _pack(mixtures.log_weights / _LN2, slope, mixtures.means * slope)


def pack_cepstral(mixtures: Mixtures | None) -> Packed:
    return _nothing() if mixtures is None else _pack(*(part / _LN2 for part in mixtures.polynomial()))


def _nothing() -> Packed:
    return Packed(aligned_zeros(0, 0, LANES), aligned_zeros(0, 0, 0, 2, LANES))


def _pack(bias: np.ndarray, first: np.ndarray, second: np.ndarray) -> Packed:
    states, _, features = first.shape
    terms = padded(np.stack([first, second], axis=-1).transpose(0, 2, 3, 1)).reshape(states, features, 2, -1, LANES)
    blocked_bias = padded(np.maximum(bias, _IMPOSSIBLE), _IMPOSSIBLE).reshape(states, -1, LANES)
    return Packed(blocked_bias, padded(terms.transpose(0, 3, 1, 2, 4)))


def fast_scorer(
    spectral: Packed, cepstral: Packed, cells: Cells, features: Features, schedule: Schedule, scoring: Scoring
) -> FastScorer:
    most_open = int(np.diff(schedule.first_piece).max(initial=0))
    state_count = max(len(spectral.bias), len(cepstral.bias))
    return FastScorer(
        spectral,
        cepstral,
        cells,
        features,
        Scoring(*map(float, scoring)),
        padded(scoring.log_state_priors(state_count) / _LN2, _IMPOSSIBLE),
        np.zeros(cells.level_db.shape[1], np.int64),
        np.zeros(most_open + 1, np.int64),
        aligned_zeros(2, 1 << most_open, LANES),
        aligned_zeros(1 << most_open, whole_lanes(features.values.shape[1])),
    )


@inner
def score_frame(
    scorer: FastScorer, schedule: Schedule, t: int, live_states: np.ndarray, live_rows: np.ndarray, scores: np.ndarray
) -> None:
    """Fill `scores[labelling, model state]` wherever both are live."""
    first_piece = schedule.first_piece[t]
    open_count = schedule.first_piece[t + 1] - first_piece
    rows = 1 << open_count
    spectral_weight, cepstral_weight = np.float32(scorer.scoring.spectral), np.float32(scorer.scoring.cepstral)
    has_spectral = spectral_weight != 0 and len(scorer.spectral.bias) > 0
    has_cepstral = cepstral_weight != 0 and len(scorer.cepstral.bias) > 0
    divides = open_count > 0 and scorer.scoring.divisor != 0
    labels_move_features = len(scorer.features.shifts) > 0
    if has_spectral:
        group_channels(scorer.cells, schedule, t, scorer.channel_order, scorer.group_stop)
    if has_cepstral:
        _label_features(scorer.features, t, first_piece, open_count if labels_move_features else 0, scorer.vectors)
    state_count = max(len(scorer.spectral.bias), len(scorer.cepstral.bias))
    for state in range(state_count):
        if not (divides or live_states[state] or state == SILENCE):
            continue
        if has_spectral:
            _best_marginals(scorer, t, open_count, state)
        cepstral = np.float32(0)
        for row in range(rows):
            if has_cepstral and (live_rows[row] if labels_move_features else row == 0):
                cepstral = _best_density(scorer.cepstral, state, scorer.vectors, row)
            if live_rows[row]:
                spectral = largest(load(scorer.by_gaussian, (1, row, 0))) if has_spectral else np.float32(0)
                scores[row, state] = (spectral_weight * spectral + cepstral_weight * cepstral) * np.float32(_LN2)
    for row in range(rows):
        if live_rows[row] and divides:
            _divide(scores, row, scorer.log2_state_priors, scorer.scoring.divisor)
        if live_rows[row] and scorer.scoring.filler_cost < np.inf:
            best = scores[row, SILENCE]
            for state in range(state_count):
                best = max(best, scores[row, state]) if divides or live_states[state] else best
            scores[row, SILENCE] = max(scores[row, SILENCE], best - scorer.scoring.filler_cost)


@inner
def group_channels(cells: Cells, schedule: Schedule, t: int, order: np.ndarray, group_stop: np.ndarray) -> None:
    """Sort a frame's channels: first those in no fragment, then those of each open fragment."""
    count = 0
    for group in range(schedule.first_piece[t + 1] - schedule.first_piece[t] + 1):
        fragment = schedule.fragment[schedule.first_piece[t] + group - 1] if group else NO_FRAGMENT
        for c in range(len(order)):
            if cells.fragment[t, c] == fragment:
                order[count] = c
                count += 1
        group_stop[group] = count


@inner
def bell_and_cumulative(z: Lanes) -> tuple[Lanes, Lanes]:
    """The Gaussian's unscaled density, and Phi by Abramowitz and Stegun's 26.2.16, at a scaled z."""
    bell = exp2(0.0 - z * z)
    u = 1.0 / (1.0 + (0.33267 / Z_SCALE) * absolute(z))
    tail = bell * u * (0.1740121 + u * (-0.0479399 + u * 0.3739278))
    return bell, where_negative(z, tail, 1.0 - tail)


@inner
def _cell(cells: Cells, label: int, t: int, c: int, density: Lanes, cumulative: Lanes) -> Lanes:
    floor = cells.constant[label, t, c] + np.float32(CELL_FLOOR)
    return floor + cells.cumulative[label, t, c] * cumulative + cells.density[label, t, c] * density


@inner
def _best_marginals(scorer: FastScorer, t: int, open_count: int, state: int) -> None:
    """Leave in `by_gaussian[1, labelling]` each lane's best log likelihood over the state's blocks."""
    cells, terms, sums = scorer.cells, scorer.spectral.terms, scorer.by_gaussian
    for block in range(terms.shape[1]):
        start = 0
        for group in range(open_count + 1):
            stop = scorer.group_stop[group]
            as_noise = as_speech = splat(0.0)
            for run in range(start, stop, _CELLS_PER_LOG):
                noise_product = speech_product = splat(1.0)
                for k in range(run, min(run + _CELLS_PER_LOG, stop)):
                    c = np.uint64(scorer.channel_order[k])
                    slope = load(terms, (state, block, c, 0, 0))
                    z = cells.level_db[t, c] * slope - load(terms, (state, block, c, 1, 0))
                    bell, cumulative = bell_and_cumulative(z)
                    density = bell * (slope * DENSITY_SCALE)
                    noise_product *= _cell(cells, 0, t, c, density, cumulative)
                    if group:
                        speech_product *= _cell(cells, 1, t, c, density, cumulative)
                as_noise += log2(noise_product)
                if group:
                    as_speech += log2(speech_product)
            start = stop
            if group:
                # Each labelling so far becomes two, at one addition each.
                half = 1 << (group - 1)
                for row in range(half):
                    so_far = load(sums, (0, row, 0))
                    store(sums, (0, row, 0), so_far + as_noise)
                    store(sums, (0, half + row, 0), so_far + as_speech)
            else:
                store(sums, (0, 0, 0), as_noise + load(scorer.spectral.bias, (state, block, 0)))
        for row in range(1 << open_count):
            value = load(sums, (0, row, 0))
            store(sums, (1, row, 0), maximum(value, load(sums, (1, row, 0))) if block else value)


@inner
def _label_features(features: Features, t: int, first_piece: int, open_count: int, vectors: np.ndarray) -> None:
    for d in range(features.values.shape[1]):
        vectors[0, d] = features.values[t, d]
    for bit in range(open_count):
        for row in range(1 << bit):
            for d in range(features.values.shape[1]):
                vectors[(1 << bit) + row, d] = vectors[row, d] + features.shifts[first_piece + bit, 1, d]
                vectors[row, d] += features.shifts[first_piece + bit, 0, d]


@inner
def _term(terms: np.ndarray, state: int, block: int, d: int, x: float) -> Lanes:
    return x * (load(terms, (state, block, d, 0, 0)) + x * load(terms, (state, block, d, 1, 0)))


@inner
def _best_density(packed: Packed, state: int, vectors: np.ndarray, row: int) -> float:
    terms = packed.terms
    third = terms.shape[2] // 3
    best = splat(_IMPOSSIBLE)
    for block in range(terms.shape[1]):
        # Three sums, so that no addition waits for the one before.
        a, b, c = load(packed.bias, (state, block, 0)), splat(0.0), splat(0.0)
        for d in range(third):
            a += _term(terms, state, block, d, vectors[row, d])
            b += _term(terms, state, block, third + d, vectors[row, third + d])
            c += _term(terms, state, block, 2 * third + d, vectors[row, 2 * third + d])
        for d in range(3 * third, terms.shape[2]):
            a += _term(terms, state, block, d, vectors[row, d])
        best = maximum(best, a + b + c)
    return largest(best)


@kernel
def best_log_densities(packed: Packed, features: np.ndarray) -> np.ndarray:
    """(frames, states), for whole feature vectors."""
    table = np.empty((len(features), len(packed.bias)), np.float32)
    for state in range(table.shape[1]):
        for t in range(len(table)):
            table[t, state] = _best_density(packed, state, features, t) * _LN2
    return table


@inner
def _divide(scores: np.ndarray, row: int, log2_priors: np.ndarray, power: float) -> None:
    peaks, sums = splat(_IMPOSSIBLE), splat(0.0)
    for s in range(0, len(log2_priors), LANES):
        peaks = maximum(peaks, load(scores, (row, s)) * (1 / _LN2) + load(log2_priors, (s,)))
    peak = largest(peaks)
    for s in range(0, len(log2_priors), LANES):
        sums += exp2(load(scores, (row, s)) * (1 / _LN2) + load(log2_priors, (s,)) - peak)
    log_divisor = power * (peak * _LN2 + np.log(total(sums)))
    for s in range(0, len(log2_priors), LANES):
        store(scores, (row, s), load(scores, (row, s)) - log_divisor)
