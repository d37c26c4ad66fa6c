"""Evidence that keeps two voices: from the network, from a user's pair of masks, or from one mask and pitch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fragdec.errors import FragdecError
from fragdec.formats.archive import holds
from fragdec.masks.estimators import find_estimator
from fragdec.masks.evidence import Evidence, sigmoid
from fragdec.masks.network import Network
from fragdec.masks.simple import checked_evidence, no_mask
from fragdec.masks.voice_network import KIND, VoiceNetwork, bundled_voice_network
from fragdec.scene import Scene

Voices = Sequence[Evidence]  # Two of them. A talker may be first in one stretch, and second in the next.

_SPLIT_OCTAVES = 0.08


@dataclass(frozen=True)
class VoiceEstimator:
    function: Callable[[Scene], Any]
    family: str
    built_in: bool = True

    def __call__(self, scene: Scene) -> Voices:
        if not scene.shape[0]:
            return [Evidence(no_mask(scene))] * 2
        estimate = self.function(scene)
        if _is_a_pair(estimate):
            return [checked_evidence(own, scene.shape) for own in estimate]
        return split_by_pitch(scene, checked_evidence(estimate, scene.shape).speech)


def _is_a_pair(estimate: Any) -> bool:
    if isinstance(estimate, tuple | list):
        return len(estimate) == 2 and isinstance(estimate[0], Evidence | np.ndarray) and np.ndim(estimate[0][0]) > 0
    return getattr(estimate, "ndim", 0) == 3 and len(estimate) == 2


def find_voice_estimator(mask: str | Path | Callable[[Scene], Any]) -> VoiceEstimator:
    """As `find_estimator`, except that "learned" is the network of two talkers."""
    if mask == "learned":
        mask = bundled_voice_network()
    elif isinstance(mask, str | Path) and str(mask).lower().endswith(".npz") and holds(Path(mask), KIND):
        mask = VoiceNetwork.load(Path(mask))
    if isinstance(mask, VoiceNetwork):
        return VoiceEstimator(mask, "voices")
    estimator = find_estimator(mask)
    if isinstance(estimator.function, Network):
        raise FragdecError("that network has learnt to suppress a second talker, so it cannot serve for two")
    return VoiceEstimator(estimator.function, estimator.family, estimator.built_in)


def split_by_pitch(scene: Scene, speech: np.ndarray) -> Voices:
    """A higher voice and a lower one, from a mask of both. They share the cells that have no pitch."""
    pitch_hz, _, agreement = scene.periodicity
    octaves = np.where(agreement[0] >= agreement[1], *np.log2(pitch_hz)[:, :, None])
    voicing = agreement.max(axis=0).clip(0, 1) ** 2
    middle = np.average(octaves, weights=speech * voicing + 1e-9)
    higher = 0.5 + voicing * (sigmoid((octaves - middle) / _SPLIT_OCTAVES) - 0.5)
    return [Evidence((speech * share).astype(np.float32)) for share in (higher, 1 - higher)]


def contrast(voices: Voices) -> Evidence:
    """For grouping: 1 where the first voice dominates, 0 where the second does, and a half where neither does."""
    return Evidence((1 + voices[0].speech - voices[1].speech) / 2, links=voices[0].links)


def exchanged(voices: Voices, frames: np.ndarray) -> Voices:
    """With each other's evidence wherever `frames` is true."""

    def taking(own: Evidence, other: Evidence) -> Evidence:
        speech, depth_db = np.where(frames[:, None], other.speech, own.speech), None
        if own.depth_db is not None and other.depth_db is not None:
            depth_db = np.where(frames[:, None], other.depth_db, own.depth_db)
        return Evidence(speech, depth_db, own.links)

    return [taking(voices[0], voices[1]), taking(voices[1], voices[0])]
