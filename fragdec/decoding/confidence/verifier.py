"""A small perceptron from a word's features to the chance that it was said, and its file."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fragdec.decoding.confidence.features import GarbageModel
from fragdec.decoding.confidence.phones import Phones
from fragdec.formats.archive import read_archive, write_archive
from fragdec.masks.evidence import sigmoid
from fragdec.models.model import bundled_model
from fragdec.resources import BUNDLED

BUNDLED_VERIFIER = BUNDLED / "verifier.npz"
FORMAT_VERSION = 3  # Version 2 had no perceptron for states.
_FURTHEST_DEVIATIONS = 5.0  # A model unlike any in training must not be judged by extrapolation.


class Perceptron(NamedTuple):
    """A perceptron with one hidden layer of rectified units, on standardised features."""

    mean: np.ndarray  # (features,)
    deviation: np.ndarray
    hidden_weights: np.ndarray  # (features, units)
    hidden_bias: np.ndarray
    weights: np.ndarray  # (units,)
    bias: np.ndarray

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        hidden = standardised(features, self.mean, self.deviation) @ self.hidden_weights + self.hidden_bias
        return np.maximum(hidden, 0) @ self.weights + self.bias


def standardised(features: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    return ((features - mean) / deviation).clip(-_FURTHEST_DEVIATIONS, _FURTHEST_DEVIATIONS)


@dataclass(frozen=True, eq=False)
class Verifier:
    """Gives each word its confidence, with a perceptron for each garbage model."""

    perceptrons: dict[GarbageModel, Perceptron]
    provenance: dict[str, Any] = field(default_factory=dict)

    def __call__(self, features: np.ndarray, garbage: GarbageModel) -> np.ndarray:
        return sigmoid(self.perceptrons[garbage].log_odds(features))

    def save(self, path: Path) -> None:
        arrays = {
            f"{garbage.value}_{name}": np.asarray(array, np.float32)
            for garbage, perceptron in self.perceptrons.items()
            for name, array in perceptron._asdict().items()
        }
        write_archive(path, "verifier", FORMAT_VERSION, {"provenance": self.provenance}, arrays)

    @classmethod
    def load(cls, path: Path = BUNDLED_VERIFIER) -> "Verifier":
        def build(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Verifier:
            held = (garbage for garbage in GarbageModel if f"{garbage.value}_bias" in arrays)
            parts = {garbage: [arrays[f"{garbage.value}_{name}"] for name in Perceptron._fields] for garbage in held}
            return cls({garbage: Perceptron(*own) for garbage, own in parts.items()}, header["provenance"])

        return read_archive(path, "verifier", FORMAT_VERSION, build)


@cache
def bundled_verifier() -> Verifier:
    return Verifier.load()


@cache
def bundled_phones() -> Phones:
    return Phones(bundled_model("english"))
