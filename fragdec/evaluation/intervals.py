"""Is one system really better than another?"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fragdec.evaluation.results import Item, Results, SystemResults, errors_of


class Reduction(NamedTuple):
    """How many fewer errors, in percent of the baseline's, with a 95% interval."""

    percent: float
    low: float
    high: float


def error_reduction(
    results: Results, system: SystemResults, baseline: SystemResults, keep: Callable[[Item], bool]
) -> Reduction:
    """A paired bootstrap that resamples clean strings, each with all the mixtures made from it."""
    from scipy.stats import bootstrap

    by_string: dict[str, np.ndarray] = {}
    for item, *pair in zip(results.items, system.outcomes, baseline.outcomes, strict=True):
        if keep(item):
            by_string[item.string] = by_string.get(item.string, 0) + np.array(
                [errors_of([item], [one]).errors for one in pair]
            )

    def reduction(ours: np.ndarray, theirs: np.ndarray, axis: int = 0) -> np.ndarray:
        return 100 * (theirs - ours).sum(axis) / np.maximum(theirs.sum(axis), 1)

    if len(by_string) < 2:
        return Reduction(np.nan, np.nan, np.nan)
    errors = tuple(np.array(list(by_string.values())).T)
    interval = bootstrap(errors, reduction, paired=True, method="percentile", random_state=0).confidence_interval
    return Reduction(float(reduction(*errors)), float(interval.low), float(interval.high))
