"""State scores in float64, with no approximation and no pruning: `--exact`, and the plain twin of `fast.py`."""

from typing import NamedTuple

import numpy as np

from fragdec.models.mixtures import Mixtures
from fragdec.models.topology import SILENCE
from fragdec.search.observation import Cells, Features
from fragdec.search.schedule import Schedule
from fragdec.search.scoring import Scoring
from fragdec.segregation.fragments import NO_FRAGMENT


class ScoreTable(NamedTuple):
    scores: np.ndarray  # (rows, model states); a frame with no open fragment is one row


def exact_scores(
    spectral: Mixtures | None,
    cepstral: Mixtures | None,
    cells: Cells,
    features: Features,
    schedule: Schedule,
    scoring: Scoring,
) -> ScoreTable:
    from scipy.special import logsumexp

    state_count = len(next(stream for stream in (spectral, cepstral) if stream).weights)
    table = np.zeros((schedule.first_row[-1], state_count))
    for t in range(len(schedule.first_row) - 1):
        pieces = np.arange(schedule.first_piece[t], schedule.first_piece[t + 1])
        labellings = np.arange(1 << len(pieces))[:, None] >> np.arange(len(pieces)) & 1
        scores = table[schedule.first_row[t] : schedule.first_row[t + 1]]
        if spectral and scoring.spectral:
            cell_labels = labellings @ (cells.fragment[t] == schedule.fragment[pieces, None])
            unlabelled = cell_log_likelihoods(spectral, cells, t, 0)
            by_gaussian = (spectral.log_weights + unlabelled.sum(axis=2))[..., None]
            if (inside := cells.fragment[t] != NO_FRAGMENT).any():
                change = cell_log_likelihoods(spectral, cells, t, 1, inside) - unlabelled[..., inside]
                by_gaussian = by_gaussian + change @ cell_labels[:, inside].T
            scores += scoring.spectral * logsumexp(by_gaussian, axis=1).T
        if cepstral and scoring.cepstral:
            x = features.values[t].astype(float) + features.shifts[pieces, labellings].sum(axis=1)
            constant, linear, quadratic = cepstral.polynomial()
            by_gaussian = constant[..., None] + linear @ x.T + quadratic @ x.T**2
            scores += scoring.cepstral * logsumexp(by_gaussian, axis=1).T
        if len(pieces):
            scores -= scoring.divisor * logsumexp(scores + scoring.log_state_priors(state_count), axis=1, keepdims=True)
        scores[:, SILENCE] = np.maximum(scores[:, SILENCE], scores.max(axis=1) - scoring.filler_cost)
    return ScoreTable(table)


def cell_log_likelihoods(
    mixtures: Mixtures, cells: Cells, t: int, label: int, channels: np.ndarray | slice = np.s_[:]
) -> np.ndarray:
    """(states, gaussians, channels), for one frame."""
    from scipy.special import log_ndtr

    variances = mixtures.variances[..., channels]
    z = (cells.level_db[t, channels] - mixtures.means[..., channels]) / np.sqrt(variances)
    seen = cells.log_seen[label, t, channels] - 0.5 * (z**2 + np.log(2 * np.pi * variances))
    return np.logaddexp(seen, cells.log_hidden[label, t, channels] + (log_ndtr(z) if cells.bounded else 0))
