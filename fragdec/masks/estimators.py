"""From what a user passes as a mask, to a function from a Scene to Evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fragdec.errors import FragdecError
from fragdec.formats.archive import holds
from fragdec.frontend.scene import Scene
from fragdec.masks.checks import checked_evidence
from fragdec.masks.classifier import KIND, Classifier
from fragdec.masks.evidence import Evidence
from fragdec.masks.loudness import louder_first
from fragdec.masks.network import Network, bundled_network
from fragdec.masks.simple import cue_mask, hard_mask, ideal_binary_mask, no_mask, soft_mask, split_by_pitch
from fragdec.masks.weights import CueWeights
from fragdec.plugins import Plugin, find_plugin, oracle
from fragdec.runtime.stages import stage

MaskFunction = Callable[[Scene], Any]
_PLAIN: dict[str, MaskFunction] = {"soft": soft_mask, "hard": hard_mask, "none": no_mask}
NAMES = ("learned", "general", "cues", *_PLAIN)
_NETWORK_TUNED_AS = {(1, 1): "learned", (2, 1): "general", (2, 2): "voices"}  # By its voices, and the talkers.


@dataclass(frozen=True)
class MaskEstimator:
    """A mask function for so many talkers, whose output is checked and brought to the form of Evidence."""

    function: MaskFunction
    tuned_as: str  # The name under which its settings and its P(S | Y) were tuned.
    sources: int = 1

    @property
    def is_blockwise(self) -> bool:
        """Whether it can run on a long recording block by block. A user's mask is given the whole recording."""
        return not isinstance(self.function, Plugin)

    @stage("mask")
    def __call__(self, scene: Scene) -> Evidence:
        """The evidence for each talker. A network of two voices gives both even for one talker, the louder first."""
        if not scene.shape[0]:
            return Evidence(np.ones((self.sources, *scene.shape), np.float32))
        return self.as_evidence(scene, self.function(scene))

    def as_evidence(self, scene: Scene, estimate: Any) -> Evidence:
        evidence = estimate if self._is_network else checked_evidence(estimate, scene.shape, self.sources)
        if len(evidence.speech) > self.sources:
            return louder_first(scene, evidence)
        return evidence if len(evidence.speech) == self.sources else Evidence(split_by_pitch(scene, evidence.speech[0]))

    @property
    def _is_network(self) -> bool:
        return isinstance(self.function, Network)


def find_estimator(
    mask: str | Path | MaskFunction | MaskEstimator, sources: int = 1, weights: CueWeights | None = None
) -> MaskEstimator:
    """The estimator for a built-in name, a network's or classifier's .npz file, a plug-in's name, or a function."""

    def estimator(function: MaskFunction, tuned_as: str = "other") -> MaskEstimator:
        return MaskEstimator(function, tuned_as, sources)

    match str(mask) if isinstance(mask, Path) else mask:
        case MaskEstimator() as ready:
            return ready
        case np.ndarray():
            raise FragdecError("the mask must be a function of (scene), and is an ndarray: give `lambda scene: mask`")
        case Network() as network:
            if network.voices < sources:
                raise FragdecError("that network has learnt to suppress a second talker, so it cannot serve for two")
            return estimator(network, _NETWORK_TUNED_AS[network.voices, sources])
        case Classifier() as classifier:
            return estimator(classifier)
        case "learned":
            return find_estimator(bundled_network("learned" if sources == 1 else "voices"), sources)
        case "general":
            return find_estimator(bundled_network("general"), sources)
        case "cues":
            return estimator(partial(cue_mask, weights=weights), "cues")
        case "oracle":
            return estimator(Plugin("oracle", _ideal_mask if sources == 1 else _ideal_masks), "oracle")
        case str(name) if name in _PLAIN:
            return estimator(_PLAIN[name], name)
        case str(name) if name.lower().endswith(".npz"):
            return find_estimator((Classifier if holds(Path(name), KIND) else Network).load(Path(name)), sources)
        case wanted:
            plugin = find_plugin(wanted, "mask", NAMES)
            is_ideal = plugin.is_oracle or getattr(plugin.function, "is_ideal", False) is True
            return estimator(plugin, "oracle" if is_ideal else "other")


@oracle
def _ideal_mask(scene: Scene, speech: Scene, noise: Scene) -> np.ndarray:
    return ideal_binary_mask(speech, noise)


@oracle
def _ideal_masks(scene: Scene, first: Scene, second: Scene) -> np.ndarray:
    return np.stack([ideal_binary_mask(first, second), ideal_binary_mask(second, first)])
