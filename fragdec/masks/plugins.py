"""Users' own functions, named as FILE.py:FUNC, as MODULE:FUNC or by an entry point."""

import copy
import importlib
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeVar

import numpy as np

from fragdec.errors import FragdecError
from fragdec.masks.plugin_sources import Sources, find_sources, forget_modules
from fragdec.scene import Scene

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = Literal["mask", "fragments", "prior"]

_ENTRY_POINT_GROUPS = {"mask": "fragdec.masks", "fragments": "fragdec.fragments", "prior": "fragdec.priors"}


class PluginError(RuntimeError):
    """A user's code raised. Its own traceback is shown, as the cause."""


def oracle(function: Function) -> Function:
    """Declare that a plug-in needs the answer. A recipe then also passes it two Scenes: the speech, and the noise."""
    function.is_oracle = True  # type: ignore[attr-defined]
    return function


@dataclass(frozen=True)
class Plugin:
    name: str
    function: Callable[..., Any]
    sources: Sources | None = None  # None for a function that the caller imported.
    truth: tuple[Scene, ...] = ()  # The speech and the noise, for an oracle.

    @property
    def is_oracle(self) -> bool:
        return getattr(self.function, "is_oracle", False) is True

    def __call__(self, scene: Scene, *others: Any) -> Any:
        arguments = [_private_copy(argument) for argument in (scene, *others, *self.truth)]
        if self.sources:
            self.sources.activate()
        try:
            return self.function(*arguments)
        except FragdecError:
            raise
        except Exception as error:
            raise PluginError(f"{self.name} failed on {scene.id or 'a recording'}") from error


def _private_copy(argument: Any) -> Any:
    """Read-only flags are not enough, because PyTorch and compiled code write through them."""
    if isinstance(argument, Scene):
        return Scene(argument.samples.copy(), argument.sample_rate, argument.front_end, argument.id, argument.speaker)
    return argument.copy() if isinstance(argument, np.ndarray) else copy.deepcopy(argument)


def find_plugin(wanted: str | Callable[..., Any], kind: Kind, built_in: Iterable[str] = ()) -> Plugin:
    """A process loads each version of a plug-in once. `built_in` names the other choices, for the message."""
    if callable(wanted):
        return Plugin(getattr(wanted, "__name__", f"the {kind} function"), wanted)
    where, _, attribute = _address(wanted, kind, built_in).rpartition(":")  # From the right: C:\mine.py:mask.
    if where.endswith(".py"):
        path = Path(where).expanduser().resolve()
        if not path.is_file():
            raise FragdecError(f"{where}: no such file")
        sources, where = find_sources(path.parent, [path]), str(path)
    elif all(map(str.isidentifier, where.split("."))):
        sources = find_sources(Path.cwd(), [], [where.partition(".")[0]])
    else:
        raise FragdecError(f"{wanted}: expected FILE.py:FUNC or MODULE:FUNC")
    function = reduce(lambda owner, name: getattr(owner, name, None), attribute.split("."), _load(where, sources))
    if not callable(function):
        raise FragdecError(f"{where}: has no function {attribute!r}")
    return Plugin(wanted, function, sources)


@lru_cache(maxsize=1)
def start_run(run_id: str) -> None:
    """A worker may outlive a command. For a new run it loads plug-ins again, as their weights may have changed."""
    _load.cache_clear()
    forget_modules()


def _address(name: str, kind: Kind, built_in: Iterable[str]) -> str:
    if name.endswith(".py"):
        raise FragdecError(f"{name}: name the function too, as {name}:FUNC")
    if ":" in name:
        return name
    registered = entry_points(group=_ENTRY_POINT_GROUPS[kind])
    addresses = sorted({f"{entry.module}:{entry.attr}" for entry in registered.select(name=name)})
    if len(addresses) > 1:
        raise FragdecError(f"several packages register {name!r}: give {' or '.join(addresses)}")
    if not addresses:
        choices = ", ".join([*built_in, *sorted(registered.names)])
        raise FragdecError(f"there is no {kind} {name!r}: choose from {choices}, or give FILE.py:FUNC or MODULE:FUNC")
    return addresses[0]


@cache
def _load(where: str, sources: Sources) -> Any:
    sources.activate()
    # Bytecode is dated to the second, so it could outlive an edit.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return _run_file(Path(where), sources.digest) if where.endswith(".py") else importlib.import_module(where)
    except ModuleNotFoundError as error:
        raise FragdecError(f"{where}: {error}") from None
    except FragdecError:
        raise
    except Exception as error:
        raise PluginError(f"{where} failed while it was being loaded") from error
    finally:
        sys.dont_write_bytecode = before


def _run_file(path: Path, digest: str) -> ModuleType:
    module = ModuleType(f"fragdec_plugin_{digest}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses and pickle look their module up there.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
