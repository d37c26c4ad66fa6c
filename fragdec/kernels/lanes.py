"""Sixteen float32 values as one number, inside kernels.

numba's own vectoriser gives up on `exp` and on sums held in registers. A `Lanes` value is an LLVM vector, which
becomes one AVX-512 register, two AVX2 registers or four NEON registers. `+ - * /` work on it, with scalars too, and
multiplies fuse with adds. `load` and `store` check no bounds: pad the last axis with `padded`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from fragdec.kernels.jit import inner, kernel

intrinsic: Any = extending.intrinsic  # Its own annotations describe the definition, and not the call.

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_ALIGNMENT = 64

Lanes = Any  # Such values exist only in compiled code.


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no load straddles two."""
    size = 4 * math.prod(shape)
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(np.float32).reshape(shape)


def padded(array: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """An aligned float32 copy whose last axis is filled up to whole lanes."""
    *leading, count = array.shape
    copy = aligned_zeros(*leading, whole_lanes(count))
    copy[..., :count] = array
    copy[..., count:] = fill
    return copy


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _broadcast(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(0))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    indices = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in indices]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, array_type, array, index), _FLOATS.as_pointer())


def _holds_lanes(array: Any, index: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C" and array.ndim == len(index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The sixteen values that start at `array[index]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_FLOATS)

    return (_lanes(array, index), generate) if _holds_lanes(array, index) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, index, _lanes), generate) if _holds_lanes(array, index) else None


def _lanewise(build: Callable[..., Any]) -> Any:
    """A code generator that broadcasts its scalar arguments, and hands all of them to `build`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return build(builder, *(_broadcast(context, builder, value, kind) for value, kind in pairs))

    return generate


def _unary(build: Callable[..., Any], result: Any = _lanes) -> Any:
    return intrinsic(lambda _, a: (result(a), _lanewise(build)))


def _binary(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (_lanes(a, b), _lanewise(build)))


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, a: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), [a])

    return build


def _folded(combine: Callable[..., Any]) -> Callable[..., Any]:
    def build(builder: Any, a: Any) -> Any:
        for distance in (8, 4, 2, 1):
            partners = _INTEGERS([lane ^ distance for lane in range(LANES)])
            a = combine(builder, a, builder.shuffle_vector(a, a, partners))
        return builder.extract_element(a, ir.IntType(32)(0))

    return build


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _overload_operator(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    @overload(symbol, jit_options={"forceinline": True})
    def _(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if _lanes in (a, b) else None


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _overload_operator(getattr(operator, _name), _instruction)
    _overload_operator(getattr(operator, "i" + _name), _instruction)

splat = _unary(lambda builder, a: a)
sqrt = _unary(_llvm("sqrt"))
maximum = _binary(_larger)
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
total = _unary(_folded(lambda builder, a, b: builder.fadd(a, b)), types.float32)
largest = _unary(_folded(_larger), types.float32)


@intrinsic
def where_negative(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def build(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", test, _FLOATS(0.0)), then, otherwise)

    return _lanes(test, then, otherwise), _lanewise(build)


def _signs(builder: Any, a: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", a, _FLOATS(0.0)), ir.IntType(LANES)), ir.IntType(64))


positive_bits = _unary(_signs, types.uint64)  # A bit for each lane that is above zero, from the lowest.


def _on_bits(build: Callable[..., Any]) -> Any:
    return _unary(lambda builder, a: builder.bitcast(build(builder, builder.bitcast(a, _INTEGERS)), _FLOATS))


low_half = _on_bits(lambda builder, bits: builder.shl(bits, _INTEGERS(16)))
bits_as_number = _on_bits(lambda builder, bits: builder.sitofp(bits, _FLOATS))
_low_bits_as_exponent = _on_bits(lambda builder, bits: builder.shl(bits, _INTEGERS(23)))
_ROUNDER = 1.5 * 2**23 + 127  # Adding it leaves the nearest integer, plus the exponent's bias, in the low bits.


@inner
def exp2(x: Lanes) -> Lanes:
    """2**x to within 1e-5 of its value, for x up to 127. Below 2**-60 it stays there, clear of slow subnormals."""
    x = maximum(x, -60.0)
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    fraction = 0.99999926 + f * (0.69312181 + f * (0.24024745 + f * (0.05591786 + f * 0.00957010)))
    return fraction * _low_bits_as_exponent(rounded)


@kernel
def aligned_rows(count: int) -> np.ndarray:
    """(count, LANES), not yet filled. numba's own arrays may start in the middle of a cache line."""
    memory = np.empty((count + 1) * LANES, np.float32)
    start = -np.int64(memory.ctypes.data) % _ALIGNMENT // 4
    return memory[start : start + count * LANES].reshape(count, LANES)
