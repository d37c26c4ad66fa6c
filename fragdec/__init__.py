"""Speech recognition among other sounds, by fragment decoding with clean word models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fragdec.decoder import Decoder
    from fragdec.decoding.result import Result
    from fragdec.errors import FragdecError
    from fragdec.frontend.settings import FrontEnd
    from fragdec.models.model import Model
    from fragdec.scene import Scene
    from fragdec.segregation.evidence import Evidence

__all__ = ["Decoder", "Evidence", "FragdecError", "FrontEnd", "Model", "Result", "Scene"]

# Imported on first use, so that `fragdec --help` need not wait for numba.
_MODULES = {
    "Decoder": "decoder",
    "Evidence": "segregation.evidence",
    "FragdecError": "errors",
    "FrontEnd": "frontend.settings",
    "Model": "models.model",
    "Result": "decoding.result",
    "Scene": "scene",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fragdec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fragdec.{_MODULES[name]}"), name)
