"""The built-in masks that need no network, and the check that every mask passes."""

import numpy as np

from fragdec.errors import FragdecError
from fragdec.frontend.decibels import to_db, to_power
from fragdec.masks.cue_features import cell_features, weighted_sum
from fragdec.masks.evidence import Evidence, sigmoid
from fragdec.masks.weights import CueWeights, bundled_weights
from fragdec.scene import Scene

ORACLE_THRESHOLD_DB = -3.0
_SOFTNESS_DB = 2.0


def oracle_mask(speech: Scene, noise: Scene, threshold_db: float = ORACLE_THRESHOLD_DB) -> np.ndarray:
    """The cells whose true local SNR is above the threshold."""
    return speech.ratemap - noise.ratemap > threshold_db


def estimated_snr_db(scene: Scene) -> np.ndarray:
    """The local SNR, if all the noise were the floor."""
    return to_db(np.maximum(to_power(scene.ratemap - scene.floor_db) - 1, 1e-2))


def hard_mask(scene: Scene, threshold_db: float = 6.0) -> np.ndarray:
    return estimated_snr_db(scene) > threshold_db


def soft_mask(scene: Scene, threshold_db: float = 6.0) -> np.ndarray:
    return sigmoid((estimated_snr_db(scene) - threshold_db) / _SOFTNESS_DB)


def cue_mask(scene: Scene, weights: CueWeights | None = None) -> np.ndarray:
    return sigmoid(weighted_sum(cell_features(scene), (weights or bundled_weights()).mask))


def no_mask(scene: Scene) -> np.ndarray:
    return np.ones(scene.shape, np.float32)


def checked_evidence(estimate: object, shape: tuple[int, int]) -> Evidence:
    """Evidence in float32, from what a mask function returned."""
    if not isinstance(estimate, Evidence):
        return Evidence(checked_mask(estimate, shape))

    def extra(name: str, values: np.ndarray | None, expected: tuple[int, ...]) -> np.ndarray | None:
        if values is not None and (np.shape(values) != expected or not np.isfinite(values).all()):
            raise FragdecError(f"the evidence's {name} must be finite, and of shape {expected}")
        return None if values is None else np.array(values, np.float32, order="C")

    return Evidence(
        checked_mask(estimate.speech, shape),
        extra("depth_db", estimate.depth_db, shape),
        extra("links", estimate.links, (2, *shape)),
    )


def checked_mask(
    values: object,
    shape: tuple[int, int],
    frame_cause: str = "its frames are not 10 ms apart, or are padded differently, or are another recording's",
    channel_cause: str = "it is on other frequencies, so adapt it with a StftGrid or a MelGrid",
    spare_frames: int = 0,
) -> np.ndarray:
    """The causes are offered when that axis has the wrong length. The frames may be out by `spare_frames`."""
    expected = f"expected (frames, channels) = {shape} with values from 0 to 1"
    try:
        mask = np.asarray(values)
    except ValueError:
        raise FragdecError(f"the mask's rows differ in length; {expected}") from None
    if mask.dtype.kind not in "biuf":
        hint = {"c": "take its magnitude", "O": "does the function return an array?"}.get(
            mask.dtype.kind, "it must hold numbers"
        )
        raise FragdecError(f"the mask is of type {type(values).__name__} and dtype {mask.dtype}: {hint}; {expected}")

    def fits(actual: tuple[int, ...]) -> bool:
        return actual[1:] == shape[1:] and abs(actual[0] - shape[0]) <= min(spare_frames, actual[0])

    if not fits(mask.shape):
        if mask.shape == (2, *shape):
            cause = "one for each talker needs --sources 2"
        elif mask.ndim != 2:
            cause = "it needs exactly two axes"
        elif fits(mask.shape[::-1]) or mask.shape[0] == shape[1] != mask.shape[1]:
            cause = "it looks transposed"
        else:
            cause = frame_cause if mask.shape[1] == shape[1] else channel_cause
        raise FragdecError(f"the mask has shape {mask.shape}: {cause}; {expected}")
    if np.isnan(mask).any():
        raise FragdecError(f"the mask holds NaN, perhaps from 0/0 in silence; {expected}")
    if mask.size and (mask.min() < -1e-6 or mask.max() > 1 + 1e-6):
        hint = "dB or log odds need a sigmoid" if mask.min() < 0 else "clip a ratio, or scale percentages and bytes"
        raise FragdecError(f"the mask runs from {mask.min():.4g} to {mask.max():.4g}: {hint}; {expected}")
    return np.ascontiguousarray(np.clip(mask.astype(np.float32), 0, 1))
