"""Convolution along time, as a blocked matrix product whose sums stay in registers."""

from typing import NamedTuple

import numpy as np

from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import LANES, Lanes, load, maximum, minimum, padded, store

ROWS = 6
_COLUMNS = 2 * LANES


class Layer(NamedTuple):
    weights: np.ndarray  # (column blocks, taps, inputs, _COLUMNS)
    bias: np.ndarray  # (outputs,)


def pack_layer(weights: np.ndarray, bias: np.ndarray) -> Layer:
    """From (taps, inputs, outputs), where the outputs are a multiple of 32."""
    taps, inputs, outputs = weights.shape
    return Layer(
        padded(weights.reshape(taps, inputs, outputs // _COLUMNS, _COLUMNS).transpose(2, 0, 1, 3)), padded(bias)
    )


@kernel
def convolve(
    layer: Layer,
    source: np.ndarray,
    target: np.ndarray,
    first: int,
    stop: int,
    dilation: int,
    limits: tuple[float, float],
    residual: bool,
) -> None:
    """Set `target[t] = max(bias + sum_k source[t + (k - taps // 2) * dilation] @ weights[k], limits[0])`.

    That is for `t` from `first` to `stop`, plus `source[t]` if `residual`, and at most `limits[1]`. Rows outside that
    range must be zero in `source`, as far as the taps reach and ROWS more.
    """
    weights = layer.weights
    taps = weights.shape[1]
    for block in range(len(weights)):
        column = block * _COLUMNS
        for t in range(first, stop, ROWS):
            a = b = c = d = e = f = (load(layer.bias, (column,)), load(layer.bias, (column + LANES,)))
            for tap in range(taps):
                row = np.uint64(t + (tap - taps // 2) * dilation)
                if row + ROWS <= first or row >= stop:
                    continue
                for i in range(weights.shape[2]):
                    w = load(weights, (block, tap, i, 0)), load(weights, (block, tap, i, LANES))
                    a, b, c = (
                        _add(a, source, row, 0, i, w),
                        _add(b, source, row, 1, i, w),
                        _add(c, source, row, 2, i, w),
                    )
                    d, e, f = (
                        _add(d, source, row, 3, i, w),
                        _add(e, source, row, 4, i, w),
                        _add(f, source, row, 5, i, w),
                    )
            for k, sums in enumerate((a, b, c, d, e, f)):
                if t + k < stop:
                    _finish(sums[0], source, target, t + k, column, limits, residual)
                    _finish(sums[1], source, target, t + k, column + LANES, limits, residual)


@inner
def _add(
    sums: tuple[Lanes, Lanes], source: np.ndarray, row: np.uint64, k: int, i: int, w: tuple[Lanes, Lanes]
) -> tuple[Lanes, Lanes]:
    x = source[row + np.uint64(k), np.uint64(i)]
    return sums[0] + x * w[0], sums[1] + x * w[1]


@inner
def _finish(
    sums: Lanes,
    source: np.ndarray,
    target: np.ndarray,
    t: int,
    column: int,
    limits: tuple[float, float],
    residual: bool,
) -> None:
    value = maximum(sums, limits[0])
    store(target, (t, column), minimum(value + load(source, (t, column)) if residual else value, limits[1]))
