"""Tests of whether systems differ. Each takes one figure for each independent unit, such as a speaker."""

from typing import NamedTuple

import numpy as np

FEWEST_RANKED = 6  # With fewer, even a clean sweep has a two-sided p above 0.05.
SIGNIFICANCE = 0.05
_MOST_EXACT, _MOST_PERMUTED = 50, 13


class RankTest(NamedTuple):
    statistic: float
    p: float


def friedman(rates: np.ndarray) -> RankTest | None:
    """From (three or more systems, units). None if too few units tell any of the systems apart."""
    from scipy.stats import friedmanchisquare

    if np.count_nonzero(np.ptp(rates, axis=0)) < FEWEST_RANKED:
        return None
    return RankTest(*map(float, friedmanchisquare(*rates)))


def wilcoxon(differences: np.ndarray) -> RankTest | None:
    """The two-sided test, whose statistic is the sum of the signed ranks. None if too few units differ."""
    from scipy import stats

    differences = np.round(differences, 9)  # Rounding errors would break ties.
    differences = differences[differences != 0]
    if len(differences) < FEWEST_RANKED:
        return None
    signed_ranks = np.sign(differences) @ stats.rankdata(np.abs(differences))
    # scipy's own choice of method depends on its version, and its "exact" one takes no account of ties.
    if len(set(np.abs(differences))) == len(differences) <= _MOST_EXACT:
        method = "exact"
    elif len(differences) <= _MOST_PERMUTED:
        method = stats.PermutationMethod(n_resamples=2**_MOST_PERMUTED)
    else:
        method = "approx"
    return RankTest(float(signed_ranks), float(stats.wilcoxon(differences, method=method).pvalue))


def holm(p_values: list[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them all is at most the level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()
