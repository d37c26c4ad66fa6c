"""Maximum mutual information for the marginals, frame by frame: each frame's own state should beat all others.

The frames are clean, and are scored as the decoder scores them under a mask that is unsure of every cell. No one cell
can then decide for a state. That score has no closed-form update, so training follows its gradient.
"""

import numpy as np
from scipy.special import softmax

from fragdec.acoustic.fast import FastScorer, all_scores
from fragdec.acoustic.gaussians import (
    LN2,
    SEEN_OFFSET,
    TAIL_SLOPE,
    Z_SCALE,
    Packed,
    cell_terms,
    pack_for_marginals,
    softplus2,
)
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import Cells, band_cells, plain_features
from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.fragments.schedule import make_schedule
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import (
    LANES,
    Lanes,
    exp2,
    largest,
    load,
    low_half,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
)
from fragdec.models.gmm import GMMs
from fragdec.models.topology import SILENCE
from fragdec.runtime.progress import track

_ACOUSTIC_SCALE = 0.4
_MASK = 0.7
_DENSITY_DB = 10.0
_TOLERANCE = 2  # Frames. A state that is aligned so near counts as right.
_SILENCE_STRIDE = 5  # Most silence is left out, as it is easy.
_BATCH_FRAMES = 1500
_MOST_STEPS = 400
_STEP = 0.06  # At first: in deviations for a mean, and in nats for a variance. A weight takes three times as much.
_DAMPING = 0.3  # A Gaussian that has seen next to nothing stays where it is.
_NEGLIGIBLE = 0.01


def discriminate_marginals(mixtures: GMMs, features: np.ndarray, states: np.ndarray, floor: np.ndarray) -> GMMs:
    """Train the bands' GMMs on `band_features` in order of time. Neighbours are alike, so half are left out."""
    frames = np.flatnonzero((states != SILENCE) | (np.arange(len(states)) % _SILENCE_STRIDE == 0))
    log_priors = np.log(np.bincount(states[frames], minlength=len(mixtures.weights)) + 1, dtype=np.float32)
    steps, frames = min(len(frames) // (2 * _BATCH_FRAMES), _MOST_STEPS), np.random.default_rng(0).permutation(frames)
    squares: list[float | np.ndarray] = [0.0] * 3
    for step in track(range(steps), "Training the marginals", steps):
        batch = frames[step * _BATCH_FRAMES : (step + 1) * _BATCH_FRAMES]
        cells, packed = _unsure_cells(features[batch]), pack_for_marginals(mixtures)
        right = states.take(batch[:, None] + np.arange(-_TOLERANCE, _TOLERANCE + 1), mode="clip")
        gradients = marginal_gradients(packed, cells, _excess(packed, cells, right, log_priors))
        moves = []
        for k, gradient in enumerate(gradients):  # Each is scaled by its root mean square so far.
            squares[k] += gradient**2
            scaled = gradient / np.sqrt(squares[k] / (step + 1) + _DAMPING)
            moves.append(_STEP * (1 - step / steps) * scaled[:, : mixtures.weights.shape[1]])
        mixtures = GMMs(
            softmax(mixtures.log_weights + 3 * moves[0], axis=1),
            mixtures.means + moves[1] * np.sqrt(mixtures.variances),
            np.maximum(mixtures.variances * np.exp(moves[2]), floor),
        )
    return mixtures


def _unsure_cells(features: np.ndarray) -> Cells:
    outside, masks = np.full(features.shape, NO_FRAGMENT, np.int32), np.full((2, *features.shape), _MASK, np.float32)
    return band_cells(features, outside, masks, "bounded", _DENSITY_DB)


def _excess(packed: Packed, cells: Cells, right: np.ndarray, log_priors: np.ndarray) -> np.ndarray:
    """Each state's posterior among the `right` states, less its posterior among all. Its shape is (frames, states)."""
    schedule = make_schedule(len(right))
    scorer = FastScorer(packed, None, cells, plain_features(cells.level_db), schedule, Scoring(_ACOUSTIC_SCALE))
    scores = all_scores(scorer) + log_priors
    among_all = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -40))
    among_right = np.zeros_like(among_all)
    np.put_along_axis(among_right, right, np.take_along_axis(among_all, right, axis=1), axis=1)
    return among_right / among_right.sum(axis=1, keepdims=True) - among_all / among_all.sum(axis=1, keepdims=True)


def marginal_gradients(packed: Packed, cells: Cells, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of the sum of the log marginals, each times `weights[frame, state]`.

    They are with respect to the log weights, the means in deviations, and the log deviations, shaped as in GMMs but
    with whole lanes of Gaussians.
    """
    by_weight, by_feature = np.zeros_like(packed.bias), np.zeros((2, *packed.words.shape), np.float32)
    _accumulate(packed, cells, weights, by_weight, by_feature)
    by_mean, by_deviation = by_feature.swapaxes(3, 4).reshape(2, len(by_weight), -1, packed.words.shape[2])
    return by_weight.reshape(len(by_weight), -1), by_mean * np.float32(LN2 * Z_SCALE), by_deviation * np.float32(LN2)


@inner
def _terms(word: Lanes, cells: Cells, t: int, c: int) -> tuple[Lanes, Lanes, Lanes]:
    """A cell's log likelihood to base 2 if it is seen and if it is hidden, and how its bound counts in the latter."""
    seen, doubt = cell_terms(word, cells.level_db[t, c], cells.log_seen[0, t, c] * (1 / LN2) + SEEN_OFFSET)
    doubt *= c < cells.bounded
    return seen, cells.log_hidden[0, t, c] * (1 / LN2) - doubt, doubt


@kernel
def _accumulate(
    packed: Packed, cells: Cells, weights: np.ndarray, by_weight: np.ndarray, by_feature: np.ndarray
) -> None:
    blocks, columns = packed.words.shape[1:3]
    shares = np.empty((blocks, LANES), np.float32)
    for state in range(len(packed.bias)):
        for t in range(len(weights)):
            if abs(weights[t, state]) < _NEGLIGIBLE:
                continue
            peaks, sums = splat(-np.inf), splat(0.0)
            for block in range(blocks):
                score = load(packed.bias, (state, block, 0))
                for c in range(columns):
                    seen, hidden, _ = _terms(load(packed.words, (state, block, c, 0)), cells, t, c)
                    score += hidden + softplus2(seen - hidden)
                store(shares, (block, 0), score)
                peaks = maximum(peaks, score)
            for block in range(blocks):
                store(shares, (block, 0), exp2(load(shares, (block, 0)) - largest(peaks)))
                sums += load(shares, (block, 0))
            for block in range(blocks):
                share = load(shares, (block, 0)) * (weights[t, state] / total(sums))
                store(by_weight, (state, block, 0), load(by_weight, (state, block, 0)) + share)
                for c in range(columns):
                    word = load(packed.words, (state, block, c, 0))
                    seen, hidden, doubt = _terms(word, cells, t, c)
                    is_seen = 1.0 / (1.0 + exp2(minimum(hidden - seen, 30.0)))
                    z = cells.level_db[t, c] * low_half(word) - word
                    pull = 2.0 * (z * is_seen - TAIL_SLOPE * sqrt(doubt) * (1.0 - is_seen))
                    mean, deviation = (0, state, block, c, 0), (1, state, block, c, 0)
                    store(by_feature, mean, load(by_feature, mean) + share * pull)
                    store(by_feature, deviation, load(by_feature, deviation) + share * (pull * z - is_seen * (1 / LN2)))
