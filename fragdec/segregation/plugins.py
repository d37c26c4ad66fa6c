"""Users' own functions, named as FILE.py:FUNC or MODULE:FUNC."""

import importlib
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fragdec.errors import FragdecError


class PluginError(RuntimeError):
    """A user's function raised. Its own traceback is shown, as the cause."""


def load_function(name: str) -> Callable[..., Any]:
    where, _, function = name.rpartition(":")  # From the right, because a path may hold a drive letter.
    if where.endswith(".py"):
        if not Path(where).is_file():
            raise FragdecError(f"{where}: no such file")
        names = runpy.run_path(where)
    else:
        try:
            names = vars(importlib.import_module(where))
        except ModuleNotFoundError as error:
            raise FragdecError(f"{name}: {error}") from None
    if not callable(names.get(function)):
        raise FragdecError(f"{where}: has no function {function!r}")
    return names[function]
