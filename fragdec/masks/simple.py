"""The built-in masks that need no network."""

import numpy as np

from fragdec.frontend.decibels import to_db, to_power
from fragdec.frontend.scene import Scene
from fragdec.masks.cue_features import cell_features, weighted_sum
from fragdec.masks.evidence import sigmoid
from fragdec.masks.weights import CueWeights, bundled_weights

ORACLE_THRESHOLD_DB = -3.0
_SOFTNESS_DB = 2.0
_SPLIT_OCTAVES = 0.08


def ideal_ratio_mask(speech: Scene, noise: Scene) -> np.ndarray:
    """The speech's share of each cell's power."""
    return speech.power / (speech.power + noise.power + 1e-20)


def ideal_binary_mask(speech: Scene, noise: Scene, threshold_db: float = ORACLE_THRESHOLD_DB) -> np.ndarray:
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


def split_by_pitch(scene: Scene, speech: np.ndarray) -> np.ndarray:
    """Split a mask of two voices into the higher and the lower, (2, frames, channels). They share unvoiced cells."""
    pitch_hz, _, agreement = scene.periodicity
    octaves = np.where(agreement[0] >= agreement[1], *np.log2(pitch_hz)[:, :, None])
    voicing = agreement.max(axis=0).clip(0, 1) ** 2
    middle = np.average(octaves, weights=speech * voicing + 1e-9)
    higher = 0.5 + voicing * (sigmoid((octaves - middle) / _SPLIT_OCTAVES) - 0.5)
    return (speech * np.stack([higher, 1 - higher])).astype(np.float32)
