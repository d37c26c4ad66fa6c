"""`--mask learned` for two talkers: a network that keeps both voices, and says which cells are whose."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fragdec.cues.harmonics import BINS, harmonics_db
from fragdec.formats.archive import read_archive, write_archive
from fragdec.frontend.decibels import SILENT_DB
from fragdec.masks.evidence import Evidence
from fragdec.masks.network import INPUTS, RANGE_DB, network_inputs
from fragdec.masks.trunk import FRONT_END, Trunk, as_depth_db, on_channels_of
from fragdec.masks.voice_order import crossed_frames
from fragdec.resources import BUNDLED
from fragdec.scene import Scene

BUNDLED_VOICES = BUNDLED / "voices.npz"
KIND = "voice network"
FORMAT_VERSION = 1
_STEP = 0.28  # Weights are stored in whole steps of this many deviations, which packs them into about four bits.


def voice_inputs(scene: Scene) -> np.ndarray:
    harmonics = harmonics_db(scene.waveform, scene.front_end, scene.reference_db - RANGE_DB)
    return np.hstack([network_inputs(scene), harmonics / 8])


class VoiceNetwork(Trunk):
    """Which voice comes first means nothing."""

    input_count = INPUTS + BINS
    output_count = 7  # Each voice's log odds against the background, each one's depth, the two links, and a print.

    def __call__(self, scene: Scene) -> tuple[Evidence, Evidence]:
        heard = scene.on(FRONT_END)
        outputs = self.outputs(voice_inputs(heard))
        crossed = crossed_frames(heard, _masks(outputs), outputs[6])
        outputs = on_channels_of(scene, np.where(crossed[:, None], outputs[[1, 0, 3, 2, 4, 5]], outputs[:6]))
        # The inputs are relative to the loudest sound nearby, so they cannot show a long stretch of digital silence.
        silent = scene.ratemap < SILENT_DB + 1
        masks, depths_db = np.where(silent, 0, _masks(outputs)), np.where(silent, RANGE_DB, as_depth_db(outputs[2:4]))
        first, second = (Evidence(masks[k], depths_db[k], outputs[4:]) for k in range(2))
        return first, second

    def save(self, path: Path) -> None:
        arrays: dict[str, np.ndarray] = {}
        for index, (weights, bias) in enumerate(self.layers):
            step = np.float32(max(_STEP * weights.std(), np.abs(weights).max() / 127))
            arrays[f"weights_{index}"] = np.round(weights / step).astype(np.int8)
            arrays |= {f"step_{index}": np.array(step), f"bias_{index}": bias.astype(np.float32)}
        write_archive(path, KIND, FORMAT_VERSION, {"dilations": self.dilations, "provenance": self.provenance}, arrays)

    @classmethod
    def load(cls, path: Path = BUNDLED_VOICES) -> "VoiceNetwork":
        def build(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> VoiceNetwork:
            layers = [
                (arrays[f"weights_{k}"] * arrays[f"step_{k}"], arrays[f"bias_{k}"])
                for k in range(len(header["dilations"]) + 2)
            ]
            return cls(layers, header["dilations"], header["provenance"])

        return read_archive(path, KIND, FORMAT_VERSION, build)


def _masks(outputs: np.ndarray) -> np.ndarray:
    return np.exp(outputs[:2] - np.logaddexp(np.logaddexp(*outputs[:2]), 0))


@cache
def bundled_voice_network() -> VoiceNetwork:
    return VoiceNetwork.load()
