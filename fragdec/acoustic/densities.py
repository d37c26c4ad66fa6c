"""Each state's log density of whole feature vectors, by its best Gaussian, as one matrix product.

A Gaussian's log density is linear in the features and their squares. A lane is a state, so no maximum crosses lanes.
"""

from typing import NamedTuple

import numpy as np

from fragdec.acoustic.gaussians import IMPOSSIBLE
from fragdec.acoustic.streams import Features, plain_features
from fragdec.fragments.schedule import Schedule, make_schedule, most_open_in
from fragdec.kernels.convolution import MOST_STEPS, Layer, pack_layer, quantise
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import (
    LANES,
    ROUNDER,
    aligned_empty,
    aligned_rows,
    clip,
    load,
    load_within,
    maximum,
    padded,
    splat,
    store,
    store_rounded,
    total,
    where_negative,
    whole_lanes,
)
from fragdec.kernels.products import COLUMNS, ROWS, multiply
from fragdec.models.gmm import GMMs

# In 8 bits, a feature is clipped a little beyond the furthest mean, within so many deviations of all the Gaussians.
_ROOM, _RANGES = 1.1, (5.0, 6.0)
_MOST_ROUNDING = 2.0  # Nats. A model with a Gaussian so narrow that rounding would move it further stays in float32.
_SQUARE_STEP = MOST_STEPS / 2  # The squares, less their middle, then have the features' own range.
_BATCH = 8 * ROWS  # So many vectors' sums stay in the cache.


class Densities(NamedTuple):
    """GMMs laid out as the matrix that their log densities are a product with."""

    layer: Layer  # Its outputs are (blocks of states, gaussians, LANES).
    centre: np.ndarray  # (padded features,). An operand is `(feature - centre) * slope`.
    slope: np.ndarray
    states: int
    gaussians: int


def pack_for_densities(mixtures: GMMs, rounded: bool = False) -> Densities:
    """Lay GMMs out for `best_log_densities`.

    If `rounded`, they are in 8 bits where the processor gains by that, which moves states apart by about 0.3 nats.
    """
    states, gaussians, _ = mixtures.means.shape
    shares, means, variances = mixtures.weights[..., None] / states, mixtures.means.astype(float), mixtures.variances
    centre = (shares * means).sum(axis=(0, 1))
    used, deviation = mixtures.weights > 0, np.sqrt((shares * (variances + (means - centre) ** 2)).sum(axis=(0, 1)))
    slope = MOST_STEPS / np.clip(_ROOM * np.abs(means[used] - centre).max(axis=0), *np.outer(_RANGES, deviation))
    means, precisions = (means - centre) * slope, 1 / (variances * slope**2)
    rounding = np.linalg.norm(precisions[used], axis=1).max() * _SQUARE_STEP / 2 / np.sqrt(12)
    rounded = rounded and rounding < _MOST_ROUNDING and np.abs(means[used]).max() < MOST_STEPS

    weights = np.concatenate([means * precisions, -precisions * _SQUARE_STEP / 2], axis=2)
    if rounded:
        weights = np.multiply(*quantise(weights.reshape(states * gaussians, -1).T[None]))[0].T.reshape(weights.shape)
    # Each Gaussian's peak is right, however its weights were rounded.
    at_the_mean = np.concatenate([means, means**2 / _SQUARE_STEP - MOST_STEPS], axis=2)
    bias = mixtures.log_weights - np.log(2 * np.pi * variances).sum(axis=2) / 2 - (weights * at_the_mean).sum(axis=2)

    def by_lane(values: np.ndarray, fill: float) -> np.ndarray:
        margins = [(0, -states % LANES), (0, -gaussians % (COLUMNS // LANES)), (0, 0)]
        blocks = np.pad(values, margins, constant_values=fill).reshape(whole_lanes(states) // LANES, LANES, -1)
        return blocks.swapaxes(1, 2).reshape(len(blocks), -1, values.shape[2], LANES).transpose(2, 0, 1, 3)

    weights, bias = by_lane(weights, 0), by_lane(np.maximum(bias, IMPOSSIBLE)[..., None], IMPOSSIBLE)
    layer = pack_layer(weights.reshape(1, len(weights), -1), bias.ravel(), 1.0 if rounded else None)
    return Densities(layer, padded(centre), padded(slope), states, weights.shape[2])


def best_log_densities(densities: Densities, features: np.ndarray) -> np.ndarray:
    """Each state's log density of each feature vector, (frames, states), in nats."""
    frames = range(len(features))
    table = labelled_densities(densities, plain_features(features), make_schedule(len(frames)), frames, 1.0)
    return table[:, : densities.states]


def labelled_densities(
    densities: Densities,
    features: Features,
    schedule: Schedule,
    frames: range,
    weight: float,
    wanted: np.ndarray | None = None,
) -> np.ndarray:
    """The log densities under every labelling of the open fragments, (rows, padded states), times `weight`.

    A frame is scored under the labelling that moves its features least, and with each label changed in turn. Where
    several are changed, their effects on each Gaussian are taken to add up.

    `wanted` is (frames, blocks of LANES states). A block that is not wanted backs off to the mean of those that are.
    """
    layer, centre, slope, states, gaussians = densities
    first, stop = frames.start, frames.stop
    vectors = len(frames) + schedule.first_piece[stop] - schedule.first_piece[first]
    _, _, words, _, per_word = layer.weights.shape
    operands = np.zeros((vectors + ROWS, words * per_word + LANES), layer.weights.dtype)
    nearest = np.zeros(len(frames), np.int64)
    rounding = layer.input_bound, layer.input_offset
    _lay_out(*features, schedule.first_piece, first, centre, slope, *rounding, operands, nearest)
    table = aligned_empty(int(schedule.first_row[stop] - schedule.first_row[first]), whole_lanes(states))
    pieces = schedule.first_piece[first : stop + 1]
    blocks = np.ones((len(frames), table.shape[1] // LANES), bool) if wanted is None else wanted
    _score(layer.weights, layer.scale, layer.bias, gaussians, operands, pieces, nearest, blocks, float(weight), table)
    if wanted is not None:
        _back_off(wanted, schedule.first_row[first : stop + 1], states, float(weight), table)
    return table


@kernel
def _lay_out(
    values: np.ndarray,
    shifts: np.ndarray,
    first_piece: np.ndarray,
    first: int,
    centre: np.ndarray,
    slope: np.ndarray,
    bound: float,
    offset: float,
    operands: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Each frame's `nearest` labelling, and the operands of its vectors: the features, and then their squares."""
    count, vector, rounder = values.shape[1], 0, ROUNDER if bound < np.inf else 0.0
    features = np.empty(len(centre), np.float32)
    for t in range(first, first + len(nearest)):
        pieces = range(first_piece[t], first_piece[t + 1])
        for bit, piece in enumerate(pieces):
            lead = np.float32(0)
            for d in range(count):
                lead += (shifts[piece, 0, d] ** 2 - shifts[piece, 1, d] ** 2) * slope[d] ** 2
            nearest[t - first] |= (lead > 0) << bit
        for changed in range(-1, len(pieces)):
            for d in range(0, count, LANES):
                x = load_within(values, (t, d), 0.0)
                for bit, piece in enumerate(pieces):
                    x += load_within(shifts, (piece, (nearest[t - first] >> bit & 1) ^ (bit == changed), d), 0.0)
                store(features, (d,), clip((x - load(centre, (d,))) * load(slope, (d,)), -bound, bound))
                store_rounded(operands, (vector, d), load(features, (d,)) + offset)
            for d in range(0, count, LANES):
                x = load(features, (d,)) + rounder - rounder  # The square must be that of the rounded feature.
                store_rounded(operands, (vector, count + d), x * x * (1 / _SQUARE_STEP) + (offset - MOST_STEPS))
            vector += 1


@kernel
def _score(
    weights: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
    gaussians: int,
    operands: np.ndarray,
    first_piece: np.ndarray,
    nearest: np.ndarray,
    wanted: np.ndarray,
    weight: float,
    table: np.ndarray,
) -> None:
    most_open, width = most_open_in(first_piece), gaussians * LANES
    sums = aligned_rows((_BATCH + most_open + ROWS) * gaussians).reshape(-1, width)
    labelled = aligned_rows((1 << most_open) * gaussians).reshape(-1, width)
    for state in range(0, table.shape[1], LANES):
        column, vector, first, stop, row = state * gaussians, 0, 0, 0, 0
        for t in range(len(nearest)):
            count = first_piece[t + 1] - first_piece[t]
            if wanted[t, state // LANES] and vector + count >= stop:
                last = t  # The batch goes on while its frames are wanted.
                while last + 1 < min(len(nearest), t + _BATCH) and wanted[last + 1, state // LANES]:
                    last += 1
                run = last + 1 - t + first_piece[last + 1] - first_piece[t]
                first, stop = vector, vector + min(run, max(_BATCH, count + 1))
                for c in range(0, width, COLUMNS):
                    for k in range(0, stop - first, ROWS):
                        multiply(weights, (column + c) // COLUMNS, operands, first + k, 1, sums, k, c)
            if wanted[t, state // LANES]:
                place = row, nearest[t], state
                _label(sums, vector - first, count, scale, bias, column, labelled, weight, table, *place)
            vector, row = vector + 1 + count, row + (1 << count)


@kernel
def _back_off(wanted: np.ndarray, first_row: np.ndarray, states: int, weight: float, table: np.ndarray) -> None:
    for t in range(len(wanted)):
        for row in range(first_row[t] - first_row[0], first_row[t + 1] - first_row[0]):
            sums, count = splat(0.0), 0
            for block in range(wanted.shape[1]):
                if wanted[t, block]:
                    scores = load(table, (row, block * LANES))
                    sums += where_negative(scores - IMPOSSIBLE * weight / 2, 0.0, scores)  # Padding counts as 0.
                    count += min(LANES, states - block * LANES)
            for block in range(wanted.shape[1]):
                if not wanted[t, block]:
                    store(table, (row, block * LANES), splat(total(sums) / count))
            for state in range(states, table.shape[1]):
                table[row, state] = IMPOSSIBLE


@inner
def _label(
    sums: np.ndarray,
    vector: int,
    count: int,
    scale: np.ndarray,
    bias: np.ndarray,
    column: int,
    labelled: np.ndarray,
    weight: float,
    table: np.ndarray,
    row: int,
    nearest: int,
    state: int,
) -> None:
    """One frame's rows, for a block of states. Each labelling is an earlier one, with one more label changed."""
    best = splat(IMPOSSIBLE)
    for g in range(0, sums.shape[1], LANES):
        value = load(sums, (vector, g)) * load(scale, (column + g,)) + load(bias, (column + g,))
        store(labelled, (0, g), value)
        best = maximum(best, value)
    store(table, (row + nearest, state), best * weight)
    for bit in range(count):
        for earlier in range(1 << bit):
            best = splat(IMPOSSIBLE)
            for g in range(0, sums.shape[1], LANES):
                change = load(sums, (vector + 1 + bit, g)) - load(sums, (vector, g))
                value = change * load(scale, (column + g,)) + load(labelled, (earlier, g))
                store(labelled, ((1 << bit) + earlier, g), value)
                best = maximum(best, value)
            store(table, (row + (nearest ^ ((1 << bit) + earlier)), state), best * weight)
