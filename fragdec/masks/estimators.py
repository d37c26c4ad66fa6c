"""From what a user passes as a mask, to a function of a Scene."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fragdec.formats.archive import holds
from fragdec.masks.classifier import KIND, Classifier
from fragdec.masks.evidence import Evidence
from fragdec.masks.network import Network, bundled_network
from fragdec.masks.plugins import find_plugin
from fragdec.masks.simple import checked_evidence, cue_mask, hard_mask, no_mask, soft_mask
from fragdec.scene import Scene

MaskFunction = Callable[[Scene], np.ndarray | Evidence]


@dataclass(frozen=True)
class Estimator:
    function: MaskFunction
    family: str  # Chooses the tuned settings and P(S | Y).
    built_in: bool = True  # Built-in masks look only a few seconds around, so they can work block by block.

    def __call__(self, scene: Scene) -> Evidence:
        if not scene.shape[0]:
            return Evidence(no_mask(scene))
        return checked_evidence(self.function(scene), scene.shape)


_PLAIN: dict[str, MaskFunction] = {"cues": cue_mask, "soft": soft_mask, "hard": hard_mask, "none": no_mask}
NAMES = ("learned", *_PLAIN)


def find_estimator(mask: str | Path | MaskFunction | Estimator) -> Estimator:
    """A built-in name, a network's or classifier's .npz, FILE.py:FUNC, MODULE:FUNC, an entry point, or a function."""
    if isinstance(mask, Estimator):
        return mask
    if isinstance(mask, Network):
        return Estimator(mask, "learned")
    if isinstance(mask, Classifier):
        return Estimator(mask, "other")
    if callable(mask):
        return Estimator(find_plugin(mask, "mask"), "other", built_in=False)
    mask = str(mask)
    if mask in _PLAIN:
        return Estimator(_PLAIN[mask], mask)
    if mask == "learned":
        return find_estimator(bundled_network())
    if mask.lower().endswith(".npz"):
        return find_estimator((Classifier if holds(Path(mask), KIND) else Network).load(Path(mask)))
    return Estimator(find_plugin(mask, "mask", NAMES), "other", built_in=False)
