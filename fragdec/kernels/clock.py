"""Python's clock, read from inside a kernel. Its address is an argument, because a kernel's cache outlives it."""

import ctypes
import time
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_callback = ctypes.CFUNCTYPE(ctypes.c_double)(time.perf_counter)
CLOCK = ctypes.cast(_callback, ctypes.c_void_p).value or 0


@intrinsic
def _read_clock(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.call(builder.inttoptr(arguments[0], ir.FunctionType(ir.DoubleType(), []).as_pointer()), [])

    return types.float64(address), build


read_clock: Any = _read_clock
