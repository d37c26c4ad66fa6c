"""Convolution along time, as a blocked matrix product whose sums stay in registers.

The operands are packed in 32-bit words: one float, or as many small integers as the processor's dot product takes.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import (
    LANES,
    address,
    aligned_zeros,
    clip,
    intrinsic,
    load,
    load_within,
    maximum,
    minimum,
    padded,
    splat,
    store,
    store_rounded,
    whole_lanes,
)
from fragdec.kernels.processor import DOT_PRODUCT, REGISTER_FLOATS

MOST_STEPS = 127
# A tile of sums takes 10 of AVX2's 16 registers, 12 of AVX-512's 32, and 24 of NEON's 32.
ROWS, COLUMNS = 5 if REGISTER_FLOATS == 8 else 6, max(2 * REGISTER_FLOATS, LANES)
_STRETCH = 32 * ROWS  # So many rows stay in the cache while all the weights pass.


class Layer(NamedTuple):
    weights: np.ndarray  # (column blocks, taps, words, COLUMNS, inputs in a word)
    scale: np.ndarray  # (outputs,), of the sums
    bias: np.ndarray
    input_scale: float  # An input becomes `clip(input * input_scale, -input_bound, input_bound) + input_offset`.
    input_bound: float
    input_offset: float


def in_steps(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights of (taps, inputs, outputs) in 8 bits, and each output's step."""
    step = np.maximum(np.abs(weights).max(axis=(0, 1)) / MOST_STEPS, 1e-12).astype(np.float32)
    return np.round(weights / step).astype(np.int8), step


def pack_layer(weights: np.ndarray, bias: np.ndarray, input_step: float | None = None) -> Layer:
    """From (taps, inputs, outputs), where the outputs are a multiple of 32.

    With an `input_step`, the inputs and the weights are rounded to 8 bits if the processor can gain by it.
    """
    taps, inputs, outputs = weights.shape
    dtype, scale, rounding = np.dtype(np.float32), np.ones(outputs), (1.0, np.inf, 0.0)
    if input_step and DOT_PRODUCT:
        weights, step = in_steps(weights)
        dtype, scale = np.dtype(DOT_PRODUCT.dtype), step * input_step
        rounding = 1 / input_step, float(MOST_STEPS), float(DOT_PRODUCT.offset)
        bias = bias - DOT_PRODUCT.offset * weights.sum(axis=(0, 1)) * scale
    filled = np.pad(weights, ((0, 0), (0, whole_lanes(inputs) - inputs), (0, 0)))
    words = filled.reshape(taps, -1, 4 // dtype.itemsize, outputs // COLUMNS, COLUMNS).transpose(3, 0, 1, 4, 2)
    packed = aligned_zeros(*words.shape[:-1], 1).view(dtype)
    packed[:] = words
    return Layer(packed, padded(scale), padded(bias), *rounding)


def convolve(
    layer: Layer, source: np.ndarray, limits: tuple[float, float], dilation: int = 1, residual: bool = False
) -> np.ndarray:
    """`max(bias + sum_k source[t + (k - taps // 2) * dilation] @ weights[k], limits[0])`, at most `limits[1]`.

    `source` is float32, and zero past its ends. A `residual` layer adds to `source` itself, before the upper limit.
    """
    _, taps, words, _, per_word = layer.weights.shape
    operands = np.empty((len(source) + (taps - 1) * dilation + ROWS, words * per_word), layer.weights.dtype)
    target = source if residual else np.empty((len(source), len(layer.bias)), np.float32)
    _convolve(*layer, source, operands, np.empty((ROWS, COLUMNS), np.float32), target, *limits, dilation, residual)
    return target


@kernel
def _convolve(
    weights: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
    input_scale: float,
    input_bound: float,
    input_offset: float,
    source: np.ndarray,
    operands: np.ndarray,
    tile: np.ndarray,
    target: np.ndarray,
    lowest: float,
    highest: float,
    dilation: int,
    residual: bool,
) -> None:
    for row in range(len(operands)):
        t = row - weights.shape[1] // 2 * dilation
        for i in range(0, operands.shape[1], LANES):
            value = load_within(source, (t, i), 0.0) * input_scale if 0 <= t < len(source) else splat(0.0)
            store_rounded(operands, (row, i), clip(value, -input_bound, input_bound) + input_offset)
    for first in range(0, len(source), _STRETCH):
        for block in range(len(weights)):
            for t in range(first, min(first + _STRETCH, len(source)), ROWS):
                multiply(weights, block, operands, t, dilation, tile, 0, 0)
                for k in range(min(ROWS, len(source) - t)):
                    for j in range(0, COLUMNS, LANES):
                        c = block * COLUMNS + j
                        value = maximum(load(tile, (k, j)) * load(scale, (c,)) + load(bias, (c,)), lowest)
                        if residual:
                            value += load(target, (t + k, c))
                        store(target, (t + k, c), minimum(value, highest))


@intrinsic
def multiply(
    _: Any, weights: Any, block: Any, operands: Any, t: Any, dilation: Any, tile: Any, top: Any, left: Any
) -> Any:
    """Set `tile[top + k, left:]` to the sum over the taps of `operands[t + k + tap * dilation] @ weights[block, tap]`.

    It is written for LLVM, because the number of sums and their type depend on the processor.
    """
    dot = None if weights.dtype == types.float32 else DOT_PRODUCT
    width = dot.words if dot else REGISTER_FLOATS
    word = ir.IntType(32) if dot else ir.FloatType()
    register, floats = ir.VectorType(word, width), ir.VectorType(ir.FloatType(), width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        number = ir.IntType(64)

        def pointer(argument: int, kind: Any, *index: Any) -> Any:
            index = tuple(number(i) if isinstance(i, int) else i for i in index)
            return address(context, builder, signature.args[argument], arguments[argument], index, kind)

        _, block, _, t, dilation, _, top, left = arguments
        shape = context.make_array(weights)(context, builder, arguments[0]).shape
        taps, words = cgutils.unpack_tuple(builder, shape)[1:3]
        columns = range(0, COLUMNS, width)
        sums = {(k, j): cgutils.alloca_once_value(builder, register(None)) for k in range(ROWS) for j in columns}
        for one in sums.values():
            builder.store(register(None), one)
        with cgutils.for_range(builder, taps) as tap, cgutils.for_range(builder, words) as i:
            row = builder.add(t, builder.mul(tap.index, dilation))
            place = builder.mul(i.index, number(32 // weights.dtype.bitwidth))
            ws = [builder.load(pointer(0, register, block, tap.index, i.index, j, 0), align=4) for j in columns]
            for k in range(ROWS):
                x = builder.load(pointer(2, word, builder.add(row, number(k)), place), align=1)
                x = builder.insert_element(register(ir.Undefined), x, ir.IntType(32)(0))
                x = builder.shuffle_vector(x, x, ir.VectorType(ir.IntType(32), width)(None))
                for j, w in zip(columns, ws, strict=True):
                    builder.store(_add_products(builder, builder.load(sums[k, j]), x, w), sums[k, j])
        for (k, j), one in sums.items():
            value = builder.sitofp(builder.load(one), floats) if dot else builder.load(one)
            builder.store(value, pointer(5, floats, builder.add(top, number(k)), builder.add(left, number(j))), align=4)

    return types.void(
        weights, types.int64, operands, types.int64, types.int64, tile, types.int64, types.int64
    ), generate


def _add_products(builder: Any, sums: Any, x: Any, w: Any) -> Any:
    if sums.type.element == ir.FloatType():
        return builder.fadd(sums, builder.fmul(x, w, flags=("contract",)), flags=("contract",))
    assert DOT_PRODUCT
    bits = 8 * np.dtype(DOT_PRODUCT.dtype).itemsize
    # Older versions of LLVM declare VNNI's operands as whole words, and newer ones still accept that.
    kind = x.type if "vpdp" in DOT_PRODUCT.intrinsic else ir.VectorType(ir.IntType(bits), x.type.count * 32 // bits)
    arguments = [sums] * DOT_PRODUCT.accumulates + [builder.bitcast(x, kind), builder.bitcast(w, kind)]
    declared = ir.FunctionType(sums.type, [one.type for one in arguments])
    result = builder.call(cgutils.get_or_insert_function(builder.module, declared, DOT_PRODUCT.intrinsic), arguments)
    return result if DOT_PRODUCT.accumulates else builder.add(sums, result)
