"""Fit Gaussian mixtures by EM, and grow them by splitting."""

from typing import NamedTuple

import numpy as np

from fragdec.models.gmm import GMMs

_FRAMES_PER_GAUSSIAN = 20
_SPLIT_DEVIATIONS = 0.2
_MOST_ROUNDS = 10
_VARIANCE_FLOOR = 0.1  # Of the variance over all frames.
_MOST_FRAMES = 20_000  # Silence has far more than its mixture can use.
_PRIOR_FRAMES = 5.0  # A Gaussian's variances lean on its state's, by as much as so many frames.


class Statistics(NamedTuple):
    """The sufficient statistics of Gaussians."""

    counts: np.ndarray  # (..., gaussians)
    sums: np.ndarray  # (..., gaussians, features)
    squares: np.ndarray


def fit_states(
    frames: np.ndarray,
    states: np.ndarray,
    state_count: int,
    gaussians: int,
    floor: np.ndarray,
    start: GMMs | None = None,
) -> GMMs:
    """One mixture for each state, from the frames aligned to it. A state with few frames gets fewer Gaussians."""
    weights = np.zeros((state_count, gaussians))
    means, variances = np.zeros((*weights.shape, frames.shape[1])), np.ones((*weights.shape, frames.shape[1]))
    for state, own in enumerate(frames_by_state(frames, states, state_count)):
        mixture = start[state : state + 1] if start else _one_gaussian(own if len(own) else frames, floor)
        if len(own):
            mixture = _grow(mixture, own, min(gaussians, max(len(own) // _FRAMES_PER_GAUSSIAN, 1)), floor)
        size = mixture.weights.shape[1]
        weights[state, :size], means[state, :size] = mixture.weights[0], mixture.means[0]
        variances[state, :size] = mixture.variances[0]
    return GMMs(weights, means, variances)


def rounded(mixtures: GMMs, step: float | np.ndarray) -> GMMs:
    """Round the means to a `step` and the variances to 4 bits, which costs no accuracy and halves the file."""
    fractions, exponents = np.frexp(mixtures.variances)
    variances = np.ldexp(np.round(fractions * 16) / 16, exponents)
    return GMMs(mixtures.weights, np.round(mixtures.means / step) * step, variances)


def frames_by_state(frames: np.ndarray, states: np.ndarray, state_count: int) -> list[np.ndarray]:
    """Each state's frames, thinned evenly where they are very many."""
    groups = np.split(np.argsort(states, kind="stable"), np.cumsum(np.bincount(states, minlength=state_count))[:-1])
    return [frames[group[:: 1 + len(group) // _MOST_FRAMES]] for group in groups]


def statistics(mixture: GMMs, frames: np.ndarray, frame_weights: np.ndarray | float = 1.0) -> Statistics:
    """The E step, for a mixture of one state."""
    constant, linear, quadratic = (part[0].astype(np.float32) for part in mixture.polynomial())
    squares = frames**2
    shares = linear @ frames.T
    shares += quadratic @ squares.T
    shares += constant[:, None]
    shares -= shares.max(axis=0)
    np.exp(np.maximum(shares, -30, out=shares), out=shares)
    shares *= frame_weights / shares.sum(axis=0)
    return Statistics(*(own.astype(float) for own in (shares.sum(axis=1), shares @ frames, shares @ squares)))


def _one_gaussian(frames: np.ndarray, floor: np.ndarray) -> GMMs:
    mean, variance = frames.mean(axis=0, dtype=float), np.maximum(frames.var(axis=0, dtype=float), floor)
    return GMMs(np.ones((1, 1)), mean[None, None], variance[None, None])


def _grow(mixture: GMMs, frames: np.ndarray, gaussians: int, floor: np.ndarray) -> GMMs:
    state_variance = frames.var(axis=0)
    for _ in range(_MOST_ROUNDS):
        mixture = _split(mixture, gaussians, floor)
        for _ in range(4 if mixture.weights.size >= gaussians else 2):
            counts, sums, squares = statistics(mixture, frames)
            fed = counts >= min(1.0, counts.max())
            counts, sums, squares = counts[fed, None], sums[fed], squares[fed]
            variances = (squares - sums**2 / counts + _PRIOR_FRAMES * state_variance) / (counts + _PRIOR_FRAMES)
            mixture = GMMs(counts.T / counts.sum(), (sums / counts)[None], np.maximum(variances, floor)[None])
        if mixture.weights.size >= gaussians:
            break
    return mixture


def _split(mixture: GMMs, gaussians: int, floor: np.ndarray) -> GMMs:
    """Split the heaviest and broadest Gaussians in two, up to `gaussians` in all.

    One that sits at the variance floor, as digital silence does, is left alone. Its halves would be identical, and
    each would score less than the whole did.
    """
    gains = mixture.weights[0] * np.log(np.maximum(mixture.variances[0] / floor, 1)).mean(axis=1)
    order = np.lexsort((-mixture.weights[0], -gains))[: min(np.count_nonzero(mixture.weights), gaussians)]
    weights, means, variances = mixture.weights[0, order], mixture.means[0, order], mixture.variances[0, order]
    count = min(int(np.count_nonzero(gains > 0.25 * gains.max())), gaussians - len(order))
    step = _SPLIT_DEVIATIONS * np.sqrt(variances[:count])
    weights = np.concatenate([weights[:count] / 2, weights[:count] / 2, weights[count:]])
    means = np.concatenate([means[:count] + step, means[:count] - step, means[count:]])
    return GMMs(weights[None] / weights.sum(), means[None], np.concatenate([variances[:count], variances])[None])


def variance_floor(frames: np.ndarray) -> np.ndarray:
    return np.maximum(_VARIANCE_FLOOR * frames.var(axis=0, dtype=float), 1e-3)
