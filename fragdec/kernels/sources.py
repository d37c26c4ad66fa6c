"""Which of the package's files go into the kernels' machine code."""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_USES_NUMBA = re.compile(rb"^(?:from|import) (?:numba|fragdec\.kernels)\b", re.MULTILINE)
_IMPORT = re.compile(rb"^from (fragdec[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def kernels_digest(package: Path = _PACKAGE) -> str:
    """Of the files that use numba, and of those that give them constants or named tuples, which numba compiles in."""
    texts = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path.read_bytes()
        for path in package.rglob("[!.]*.py")
    }
    modules = [module for module, text in texts.items() if _USES_NUMBA.search(text)]
    for module in modules:  # It grows.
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
