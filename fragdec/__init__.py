"""Speech recognition among other sounds, by fragment decoding with clean word models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fragdec.decoder import Decoder
    from fragdec.decoding.separation import Separation
    from fragdec.errors import FragdecError
    from fragdec.frontend.grid import FrontEnd
    from fragdec.masks.adapters import MelGrid, StftGrid, mask_from_waveform
    from fragdec.masks.evidence import Evidence
    from fragdec.masks.folder import MaskFolder
    from fragdec.masks.plugins import oracle
    from fragdec.models.model import Model
    from fragdec.repair.exemplars import Exemplars
    from fragdec.result import Result
    from fragdec.scene import Scene
    from fragdec.two_talker_decoder import TwoTalkerDecoder

__all__ = [
    "Decoder",
    "Evidence",
    "Exemplars",
    "FragdecError",
    "FrontEnd",
    "MaskFolder",
    "MelGrid",
    "Model",
    "Result",
    "Scene",
    "Separation",
    "StftGrid",
    "TwoTalkerDecoder",
    "mask_from_waveform",
    "oracle",
]

# Imported on first use, so that `fragdec --help` need not wait for numba.
_MODULES = {
    "Decoder": "decoder",
    "Evidence": "masks.evidence",
    "Exemplars": "repair.exemplars",
    "FragdecError": "errors",
    "FrontEnd": "frontend.grid",
    "MaskFolder": "masks.folder",
    "MelGrid": "masks.adapters",
    "Model": "models.model",
    "Result": "result",
    "Scene": "scene",
    "Separation": "decoding.separation",
    "StftGrid": "masks.adapters",
    "TwoTalkerDecoder": "two_talker_decoder",
    "mask_from_waveform": "masks.adapters",
    "oracle": "masks.plugins",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fragdec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fragdec.{_MODULES[name]}"), name)
