"""`--mask learned`: a dilated convolutional network from energy, periodicity and onsets to Evidence."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fragdec.formats.archive import read_archive, write_archive
from fragdec.masks.evidence import Evidence, sigmoid
from fragdec.masks.trunk import FRONT_END, Trunk, as_depth_db, on_channels_of
from fragdec.resources import BUNDLED
from fragdec.scene import Scene

BUNDLED_NETWORK = BUNDLED / "network.npz"
FORMAT_VERSION = 1
INPUTS = 5 * FRONT_END.channels + 4
RANGE_DB = 70.0


def network_inputs(scene: Scene) -> np.ndarray:
    """(frames, INPUTS), each of about unit size."""
    reference = scene.reference_db
    levels_db, floor_db = (np.maximum(part - reference, -RANGE_DB) for part in (scene.ratemap, scene.floor_db))
    audible = np.minimum((levels_db + RANGE_DB) / 10, 1)  # Digital silence has no periodicity and no onsets.
    pitch_hz, strength, agreement = scene.periodicity
    strength = strength.T * audible.max(axis=1, keepdims=True)
    parts = [(levels_db + 30) / 15, (levels_db - floor_db) / 15, scene.change_db * audible / 8]
    return np.hstack([*parts, *(agreement * audible), 3 * strength * np.log2(pitch_hz.T / 150), 3 * strength])


class Network(Trunk):
    input_count = INPUTS
    output_count = 4  # The log odds of speech, the depth, and the two links.

    def __call__(self, scene: Scene) -> Evidence:
        outputs = on_channels_of(scene, self.outputs(network_inputs(scene.on(FRONT_END))))
        return Evidence(sigmoid(outputs[0]), as_depth_db(outputs[1]), outputs[2:])

    def save(self, path: Path) -> None:
        arrays: dict[str, np.ndarray] = {}
        for index, (weights, bias) in enumerate(self.layers):
            arrays |= {f"weights_{index}": weights.astype(np.float16), f"bias_{index}": bias.astype(np.float32)}
        write_archive(
            path, "network", FORMAT_VERSION, {"dilations": self.dilations, "provenance": self.provenance}, arrays
        )

    @classmethod
    def load(cls, path: Path = BUNDLED_NETWORK) -> "Network":
        def build(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Network:
            layers = [(arrays[f"weights_{k}"], arrays[f"bias_{k}"]) for k in range(len(header["dilations"]) + 2)]
            return cls(layers, header["dilations"], header["provenance"])

        return read_archive(path, "network", FORMAT_VERSION, build)


@cache
def bundled_network() -> Network:
    return Network.load()


def bundled_digest() -> str:
    return hashlib.sha256(BUNDLED_NETWORK.read_bytes()).hexdigest()
