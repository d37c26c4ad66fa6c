"""The functions that turn a network's outputs into probabilities and depths. Each makes one pass, in float32."""

import math

import numpy as np

from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import LANES, absolute, exp2, largest, load_within, log2, maximum, splat, store_within, total

_LOG2_E = math.log2(math.e)


def softmax(log_odds: np.ndarray) -> np.ndarray:
    """Over the first axis and a background, whose log odds are 0. With one row that is the sigmoid."""
    values = np.array(log_odds, np.float32, order="C")
    _softmax(values.reshape(len(values), -1))
    return values


def softplus(values: np.ndarray) -> np.ndarray:
    values = np.array(values, np.float32, order="C")
    _softplus(values.ravel())
    return values


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    values = np.array(logits, np.float32, order="C")
    _log_softmax(values.reshape(-1, values.shape[-1]))
    return values


@kernel
def _softmax(values: np.ndarray) -> None:
    for i in range(0, values.shape[1], LANES):
        peak = splat(0.0)
        for k in range(len(values)):
            peak = maximum(peak, load_within(values, (k, i), 0.0))
        sums = exp2(peak * -_LOG2_E)
        for k in range(len(values)):
            sums += exp2((load_within(values, (k, i), 0.0) - peak) * _LOG2_E)
        for k in range(len(values)):
            store_within(values, (k, i), exp2((load_within(values, (k, i), 0.0) - peak) * _LOG2_E) / sums)


@kernel
def _softplus(values: np.ndarray) -> None:
    for i in range(0, len(values), LANES):
        x = load_within(values, (i,), 0.0)
        store_within(values, (i,), maximum(x, 0.0) + log2(1.0 + exp2(absolute(x) * -_LOG2_E)) * (1 / _LOG2_E))


@kernel
def _log_softmax(values: np.ndarray) -> None:
    columns = range(0, values.shape[1], LANES)
    for row in range(len(values)):
        peaks, sums = splat(-np.inf), splat(0.0)
        for i in columns:
            peaks = maximum(peaks, load_within(values, (row, i), -np.inf))
        for i in columns:
            sums += exp2((load_within(values, (row, i), -np.inf) - largest(peaks)) * _LOG2_E)
        for i in columns:
            store_within(values, (row, i), load_within(values, (row, i), 0.0) - largest(peaks) - math.log(total(sums)))
