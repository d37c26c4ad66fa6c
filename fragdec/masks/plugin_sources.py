"""Which of a user's own modules a plug-in imports, and keeping one plug-in's modules apart from another's."""

import ast
import hashlib
import importlib.util
import sys
import threading
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

_INSTALLED = {"site-packages", "dist-packages"}
_lock = threading.Lock()
_folders_on_path: list[str] = []
_owners: dict[str, str] = {}  # For each top-level name, the digest of the sources that last used it.
_set_aside: dict[tuple[str, str], dict[str, ModuleType]] = {}


class Sources(NamedTuple):
    folder: Path  # Imports look here first, as they do beside a script.
    modules: tuple[str, ...]
    digest: str

    def activate(self) -> None:
        """Make imports find these modules, and neither another plug-in's `model.py` nor a version before an edit."""
        with _lock:
            if _folders_on_path and _folders_on_path[0] in sys.path:
                sys.path.remove(_folders_on_path[0])
            _folders_on_path[:] = [str(self.folder)]
            sys.path.insert(0, str(self.folder))
            for name in self.modules:
                if (owner := _owners.get(name, self.digest)) != self.digest:
                    loaded = [key for key in list(sys.modules) if key.partition(".")[0] == name]
                    _set_aside[name, owner] = {key: sys.modules.pop(key) for key in loaded}
                    sys.modules.update(_set_aside.pop((name, self.digest), {}))
                _owners[name] = self.digest


def forget_modules() -> None:
    """The next plug-in to want any of them imports it afresh."""
    with _lock:
        _owners.update(dict.fromkeys(_owners, ""))
        _set_aside.clear()


def find_sources(folder: Path, files: Iterable[Path], modules: Iterable[str] = ()) -> Sources:
    """`files`, the top-level `modules`, and all that they import anywhere, but for installed libraries."""
    importlib.invalidate_caches()
    found = {name: _files_of(name, folder) for name in modules}
    waiting, texts = [*files, *(path for own in found.values() for path in own)], {}
    while waiting:
        path = waiting.pop()
        texts[path] = path.read_bytes()
        for name in set() if _is_installed(path) else _imported_names(texts[path]) - found.keys():
            found[name] = _files_of(name, folder, installed_too=False)
            waiting += found[name]
    digest = hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()[:16]
    return Sources(folder, tuple(name for name, own in found.items() if own), digest)


def _files_of(name: str, folder: Path, installed_too: bool = True) -> list[Path]:
    if name in ("fragdec", "__main__") or name in sys.stdlib_module_names:
        return []
    beside = PathFinder.find_spec(name, [str(folder)])
    # A folder with no __init__.py is a package only if nothing else has its name.
    spec = beside if beside and beside.origin else importlib.util.find_spec(name) or beside
    places = map(Path, (spec and (spec.submodule_search_locations or [spec.origin or ""])) or [])
    kept = [place for place in places if place.name and (installed_too or not _is_installed(place))]
    return [path for place in kept for path in [place, *place.rglob("*.py")] if path.is_file()]


def _is_installed(path: Path) -> bool:
    return not _INSTALLED.isdisjoint(path.parts)


@cache
def _imported_names(text: bytes) -> frozenset[str]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # Python reports it, if the file is ever imported.
        return frozenset()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return frozenset(name.partition(".")[0] for name in names)
