"""Dilated convolution along time, as a matrix product in float32 or quantised to 8 bits."""

from typing import NamedTuple

import numpy as np

from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import (
    LANES,
    ROUNDER,
    Lanes,
    clip,
    load,
    load_within,
    maximum,
    minimum,
    padded,
    splat,
    store,
    store_rounded,
)
from fragdec.kernels.processor import DOT_PRODUCT
from fragdec.kernels.products import COLUMNS, ROWS, multiply, pack_words

MOST_STEPS = 127
_STRETCH = 32 * ROWS  # So many rows stay in the cache while all the weights pass.
# Winograd's F(4, 3) finds four outputs of three taps from six products, in place of twelve. These are their weights.
_WINOGRAD = np.array([[1, 0, 0], [1, 1, 1], [1, -1, 1], [1, 2, 4], [1, -2, 4], [0, 0, 1]])
_PRODUCTS, _OUTPUTS = len(_WINOGRAD), 4


class Layer(NamedTuple):
    """A convolutional layer, packed for this processor by `pack_layer`."""

    weights: np.ndarray  # From `pack_words`. Its taps may be Winograd's six.
    scale: np.ndarray  # (outputs,), of the sums
    bias: np.ndarray
    input_scale: float  # An input becomes `clip(input * input_scale, -input_bound, input_bound) + input_offset`.
    input_bound: float
    input_offset: float


def quantise(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantise weights of (taps, inputs, outputs) to int8. Also returns each output's step size."""
    step = np.maximum(np.abs(weights).max(axis=(0, 1)) / MOST_STEPS, 1e-12).astype(np.float32)
    return np.round(weights / step).astype(np.int8), step


def pack_layer(weights: np.ndarray, bias: np.ndarray, input_step: float | None = None) -> Layer:
    """Pack weights of (taps, inputs, outputs) for `convolve`. The outputs must be a multiple of 32.

    With an `input_step`, the inputs and the weights are quantised to 8 bits if the processor has a dot product.
    """
    dtype, scale, rounding = np.dtype(np.float32), np.ones(len(bias)), (1.0, np.inf, 0.0)
    if input_step and DOT_PRODUCT:
        weights, step = quantise(weights)
        dtype, scale = np.dtype(DOT_PRODUCT.dtype), step * input_step
        rounding = 1 / input_step, float(MOST_STEPS), float(DOT_PRODUCT.offset)
        bias = bias - DOT_PRODUCT.offset * weights.sum(axis=(0, 1)) * scale
    if dtype == np.int16 and len(weights) == 3:  # Sums of 8-bit values have room in 16 bits.
        weights = np.tensordot(_WINOGRAD.astype(np.float32), weights, 1)
    return Layer(pack_words(weights, dtype), padded(scale), padded(bias), *rounding)


def convolve(
    layer: Layer,
    source: np.ndarray,
    limits: tuple[float, float],
    dilation: int = 1,
    residual: bool = False,
    start: int = 0,
) -> np.ndarray:
    """`max(bias + sum_k source[t + (k - taps // 2) * dilation] @ weights[k], limits[0])`, at most `limits[1]`.

    With a negative `dilation` the convolution is causal: its taps are as far apart, and the last one is at `t`.
    `source` is float32, and zero past its ends. A `residual` layer adds to `source` itself, before the upper limit.
    The rows before `start` are only read, and are not returned.
    """
    target = source if residual else np.empty((len(source), len(layer.bias)), np.float32)
    run = _winograd if layer.weights.shape[1] == _PRODUCTS else _convolve
    run(layer, source, abs(dilation), max(-dilation, 0), start, target, limits, residual)
    return target[start:]


@kernel
def _convolve(
    layer: Layer,
    source: np.ndarray,
    dilation: int,
    lag: int,
    start: int,
    target: np.ndarray,
    limits: tuple[float, float],
    residual: bool,
) -> None:
    blocks, taps, words, _, per_word = layer.weights.shape
    operands = np.empty((len(source) + (taps - 1) * dilation + ROWS, words * per_word), layer.weights.dtype)
    tile = np.empty((ROWS, COLUMNS), np.float32)
    for row in range(start, len(operands)):
        for i in range(0, operands.shape[1], LANES):
            value = _input(layer, source, row - taps // 2 * dilation - lag, i)
            store_rounded(operands, (row, i), value + layer.input_offset)
    for first in range(start, len(source), _STRETCH):
        for block in range(blocks):
            for t in range(first, min(first + _STRETCH, len(source)), ROWS):
                multiply(layer.weights, block, operands, t, dilation, tile, 0, 0)
                for k in range(min(ROWS, len(source) - t)):
                    for j in range(0, COLUMNS, LANES):
                        _output(layer, load(tile, (k, j)), target, t + k, block * COLUMNS + j, limits, residual)


@kernel
def _winograd(
    layer: Layer,
    source: np.ndarray,
    dilation: int,
    lag: int,
    start: int,
    target: np.ndarray,
    limits: tuple[float, float],
    residual: bool,
) -> None:
    """Convolve by Winograd's F(4, 3), in groups of four outputs `dilation` apart. The products are exact integers."""
    blocks, _, words, _, per_word = layer.weights.shape
    weights, count = layer.weights.reshape(blocks * _PRODUCTS, 1, words, COLUMNS, per_word), 0
    starts, stretch = np.empty(len(source), np.int64), _STRETCH // _OUTPUTS
    for t in range(start, len(source)):
        starts[count] = t
        count += (t - start) // dilation % _OUTPUTS == 0
    operands = np.empty((_PRODUCTS * count + ROWS, words * per_word), layer.weights.dtype)
    sums = np.empty((_PRODUCTS * stretch, COLUMNS), np.float32)
    for group in range(count):
        for i in range(0, operands.shape[1], LANES):
            combined = _combined_inputs(layer, source, starts[group] - lag, dilation, i)
            for product in range(_PRODUCTS):
                store_rounded(operands, (product * count + group, i), combined[product])
    for first in range(0, count, stretch):
        groups = min(stretch, count - first)
        for block in range(blocks):
            for product in range(_PRODUCTS):
                for k in range(0, groups, ROWS):
                    row = product * count + first + k
                    multiply(weights, block * _PRODUCTS + product, operands, row, 1, sums, product * stretch + k, 0)
            for k in range(groups):
                for j in range(0, COLUMNS, LANES):
                    outputs = _combined_sums(sums, k, stretch, j)
                    for n in range(_OUTPUTS):
                        t = starts[first + k] + n * dilation
                        if t < len(source):
                            _output(layer, outputs[n], target, t, block * COLUMNS + j, limits, residual)


@inner
def _combined_inputs(layer: Layer, source: np.ndarray, t: int, dilation: int, i: int) -> tuple[Lanes, ...]:
    """Winograd's input transform, of six frames."""
    a, b = _rounded(layer, source, t - dilation, i), _rounded(layer, source, t, i)
    c, d = _rounded(layer, source, t + dilation, i), _rounded(layer, source, t + 2 * dilation, i)
    e, f = _rounded(layer, source, t + 3 * dilation, i), _rounded(layer, source, t + 4 * dilation, i)
    even, odd, wide_even, wide_odd = e - 4.0 * c, d - 4.0 * b, e - c, 2.0 * (d - b)
    return (
        4.0 * a - 5.0 * c + e,
        even + odd,
        even - odd,
        wide_even + wide_odd,
        wide_even - wide_odd,
        4.0 * b - 5.0 * d + f,
    )


@inner
def _combined_sums(sums: np.ndarray, k: int, apart: int, j: int) -> tuple[Lanes, ...]:
    """Winograd's output transform, from six products to four frames."""
    a, f = load(sums, (k, j)) * (1 / 4), load(sums, (5 * apart + k, j))
    b, c = load(sums, (apart + k, j)) * (-1 / 6), load(sums, (2 * apart + k, j)) * (-1 / 6)
    d, e = load(sums, (3 * apart + k, j)) * (1 / 24), load(sums, (4 * apart + k, j)) * (1 / 24)
    return a + (b + c) + (d + e), (b - c) + 2.0 * (d - e), (b + c) + 4.0 * (d + e), (b - c) + 8.0 * (d - e) + f


@inner
def _rounded(layer: Layer, source: np.ndarray, t: int, i: int) -> Lanes:
    """An input, rounded to the nearest integer."""
    return _input(layer, source, t, i) + ROUNDER - ROUNDER


@inner
def _input(layer: Layer, source: np.ndarray, t: int, i: int) -> Lanes:
    value = load_within(source, (t, i), 0.0) * layer.input_scale if 0 <= t < len(source) else splat(0.0)
    return clip(value, -layer.input_bound, layer.input_bound)


@inner
def _output(
    layer: Layer, sums: Lanes, target: np.ndarray, t: int, c: int, limits: tuple[float, float], residual: bool
) -> None:
    value = maximum(sums * load(layer.scale, (c,)) + load(layer.bias, (c,)), limits[0])
    store(target, (t, c), minimum(value + load(target, (t, c)) if residual else value, limits[1]))
