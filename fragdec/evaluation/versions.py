"""The versions of whatever can change a result."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

_LIBRARIES = "fragdec numpy scipy numba librosa soxr rapidfuzz pyroomacoustics fast_bss_eval pystoi pesq python-peass"


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES.split():
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
