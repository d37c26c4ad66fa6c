"""The decorators that compile kernels with numba, and the cache of their machine code.

There is no fastmath, because scores are often -inf. The cache can only save time: an entry that is stale, damaged or
unwritable is compiled again.
"""

import hashlib
import pickle
import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize

from fragdec.runtime.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_PROGRESS_S = 8
_PACKAGE = Path(__file__).parents[1]
_USES_NUMBA = re.compile(rb"^(?:from|import) (?:numba|fragdec\.kernels)\b", re.MULTILINE)
_IMPORT = re.compile(rb"^from (fragdec[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the machine code on disk."""
    compiled: Any = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Compile a part of a kernel's inner loop. It is inlined and counts no references, so it must not allocate."""
    options: dict[str, Any] = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(function, **_OPTIONS, **options))


class _CacheEntries(caching.CompileResultCacheImpl):
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        """numba watches only a kernel's own file. With the digest in their names, stale entries are never opened."""
        return super().get_filename_base(f"{fullname}-{_sources_digest()}", abiflags)

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        """Add a checksum, because damaged machine code would load, and then crash or give wrong numbers."""
        entry = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(entry), entry

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, entry = stored
        return super().rebuild(context, pickle.loads(entry)) if zlib.crc32(entry) == checksum else None


class _Cache(caching.FunctionCache):
    _impl_class = _CacheEntries

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()  # Saving reads the index, so it needs a sound one.
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # A full disk, or a damaged index that cannot be replaced.
            super().save_overload(sig, data)


@cache
def _sources_digest() -> str:
    """A hash of the files that use numba, and of those whose constants or named tuples numba compiles in."""
    texts = {
        ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path.read_bytes()
        for path in _PACKAGE.rglob("[!.]*.py")
    }
    modules = [module for module, text in texts.items() if _USES_NUMBA.search(text)]
    for module in modules:  # The list grows as imports are followed.
        for source, names in _IMPORT.findall(texts[module]):
            text = texts.get(source := source.decode(), b"")
            words = re.findall(rb"\w+", names)
            if (
                text
                and source not in modules
                and any(n.isupper() or b"class %s(NamedTuple)" % n in text for n in words)
            ):
                modules.append(source)
    return hashlib.sha256(b"".join(texts[module] for module in sorted(modules))).hexdigest()[:12]


class _Announcer(event.Listener):
    """Says why the first run is slow, and now and then how far it has come."""

    compiled, said_at = 0, 0.0

    def on_start(self, _: Any) -> None:
        if not self.said_at:
            self.said_at = time.monotonic()
            log.info("Compiling fragdec's kernels for this processor. This takes about half a minute, and only once.")

    def on_end(self, _: Any) -> None:
        self.compiled += 1
        if time.monotonic() > self.said_at + _PROGRESS_S:
            self.said_at = time.monotonic()
            log.info("Compiling: %d functions are done, and a first decode needs about 200.", self.compiled)


event.register("numba:compile", _Announcer())
