"""State scores in float64, with no approximation and no pruning: `--exact`, and the reference for `fast.py`."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fragdec.acoustic.posteriors import NO_NETWORK, NetworkScores
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import Cells, Features
from fragdec.fragments.schedule import Schedule
from fragdec.kernels.jit import kernel
from fragdec.models.gmm import GMMs
from fragdec.models.topology import SILENCE

_TAIL_DEGREE = 20
_TAIL_WIDTH = 4.0


class ScoreTable(NamedTuple):
    """Scores that are all known already, as (rows of a schedule, model states)."""

    scores: np.ndarray  # (rows, model states); a frame with no open fragment is one row


def exact_scores(
    spectral: GMMs,
    cepstral: GMMs | None,
    cells: Cells,
    features: Features,
    schedule: Schedule,
    scoring: Scoring,
    network: NetworkScores = NO_NETWORK,
) -> ScoreTable:
    """Every state's score in every frame, under every labelling of the open fragments."""
    state_count, channels = spectral.means.shape[::2]
    marginals, log_weights = Marginals(spectral), spectral.log_weights.ravel()
    polynomial = cepstral and [part.reshape(cepstral.weights.size, -1).T for part in cepstral.polynomial()]
    table = np.zeros((schedule.first_row[-1], state_count))
    for t, filler_cost in enumerate(scoring.filler_costs(network.garbage, range(schedule.frame_count))):
        pieces = np.arange(schedule.first_piece[t], schedule.first_piece[t + 1])
        labellings = np.arange(1 << len(pieces))[:, None] >> np.arange(len(pieces)) & 1
        scores = table[schedule.first_row[t] : schedule.first_row[t + 1]]
        if scoring.spectral:
            as_speech = labellings @ (cells.fragment[t] == schedule.fragment[pieces, None])
            cases = [(label, c) for c in range(channels) for label in range(1 + as_speech[-1, c])]
            by_case = np.stack([marginals.log_likelihoods(cells, label, t, c) for label, c in cases])
            labels, columns = np.array(cases).T
            by_gaussian = log_weights + (as_speech[:, columns] == labels).astype(float) @ by_case
            scores += scoring.spectral * _log_sum(by_gaussian.reshape(*scores.shape, -1))
        if polynomial and scoring.cepstral:
            x = features.values[t].astype(float) + features.shifts[pieces, labellings].sum(axis=1)
            by_gaussian = polynomial[0] + x @ polynomial[1] + x**2 @ polynomial[2]
            scores += scoring.cepstral * _log_sum(by_gaussian.reshape(*scores.shape, -1))
        if network.states is not None:
            scores += scoring.hybrid * network.states[t]
        if len(pieces):
            scores -= scoring.divisor * _log_sum(scores + scoring.log_state_priors(state_count))[:, None]
        scores[:, SILENCE] = np.maximum(scores[:, SILENCE], scores.max(axis=1) - filler_cost)
    return ScoreTable(table)


def _log_sum(values: np.ndarray) -> np.ndarray:
    """scipy's logsumexp over the last axis, without its overhead on small arrays."""
    peaks = values.max(axis=-1)
    return peaks + np.log(np.exp(values - peaks[..., None]).sum(axis=-1))


class Marginals:
    """The marginal likelihoods of single cells under a set of GMMs."""

    def __init__(self, mixtures: GMMs):
        channels = mixtures.means.shape[2]
        self._means, self._slopes = (
            part.reshape(-1, channels).T.copy() for part in (mixtures.means, mixtures.variances**-0.5)
        )

    def log_likelihoods(self, cells: Cells, label: int, t: int, c: int) -> np.ndarray:
        """Of one cell, for every Gaussian of every state. No tail is too far: the bell is kept out of the sum there."""
        z = (cells.level_db[t, c] - self._means[c]) * self._slopes[c]
        log_bell = -0.5 * z * z
        seen, hidden = np.exp(float(cells.log_seen[label, t, c])), np.exp(float(cells.log_hidden[label, t, c]))
        bell = np.exp(np.maximum(log_bell, -200))
        bounded = c < cells.bounded
        scaled = _scaled_likelihoods(z, bell, log_bell, self._slopes[c], seen, hidden, bounded, _tail_polynomial())
        return np.log(scaled) + log_bell


@cache
def _tail_polynomial() -> np.ndarray:
    """With u = 1 / (1 + |z| / 4), Phi(-|z|) is the bell times u times this polynomial in 2u - 1, to 14 digits.

    It gives what scipy's log_ndtr does, several times as fast.
    """
    from scipy.special import erfcx

    def ratio(x: Any) -> Any:
        u = (x + 1) / 2
        return 0.5 * erfcx(_TAIL_WIDTH * (1 / u - 1) / np.sqrt(2)) / u

    chebyshev = np.polynomial.chebyshev
    return np.array(chebyshev.cheb2poly(chebyshev.chebinterpolate(ratio, _TAIL_DEGREE))[::-1], float)


@kernel
def _scaled_likelihoods(
    z: np.ndarray,
    bell: np.ndarray,
    log_scale: np.ndarray,
    slopes: np.ndarray,
    seen: float,
    hidden: float,
    bounded: bool,
    polynomial: np.ndarray,
) -> np.ndarray:
    """The likelihoods over the bell, where it is a factor of both terms. Elsewhere `log_scale` is set to 0."""
    u, scaled = 1 / (1 + np.abs(z) / _TAIL_WIDTH), np.zeros(len(z))
    for coefficient in polynomial:
        for g in range(len(z)):
            scaled[g] = scaled[g] * (2 * u[g] - 1) + coefficient
    for g in range(len(z)):
        tail, density = u[g] * scaled[g] * bounded, seen / np.sqrt(2 * np.pi) * slopes[g]
        factored = (hidden == 0) | (bounded & (z[g] < 0))
        scaled[g] = density + hidden * tail if factored else density * bell[g] + hidden * (1 - tail * bell[g])
        log_scale[g] = log_scale[g] if factored else 0.0
    return scaled
