"""Faults of the machine, which are nobody's mistake."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

OUT_OF_MEMORY = "memory ran out"


def is_out_of_memory(error: BaseException) -> bool:
    """In a plug-in too, whose error arrives as the cause of another."""
    return isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError)


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Python's default is to die at once, which leaves workers and temporary files behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
