"""How kernels are compiled. There is no fastmath: scores are often -inf."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from fragdec.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])


class _Announcer(event.Listener):
    """Says once why the first run is slow."""

    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            log.info("Compiling fragdec's kernels for this processor. This takes about half a minute, and only once.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def inner(function: Function) -> Function:
    """Part of a kernel's inner loop. It is inlined and counts no references, so it must not allocate."""
    options: dict[str, Any] = {"forceinline": True, "error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(function, **options))
