"""`--mask learned`: a dilated convolutional network from energy, periodicity and onsets to Evidence, and its file."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fragdec.cues.harmonics import BINS, harmonics_db
from fragdec.formats.archive import holds, read_archive, write_archive
from fragdec.frontend.decibels import SILENT_DB
from fragdec.frontend.grid import FrontEnd
from fragdec.frontend.regridding import regrid_channels
from fragdec.kernels.convolution import ROWS, convolve, pack_layer
from fragdec.kernels.lanes import aligned_zeros
from fragdec.masks.evidence import Evidence, sigmoid
from fragdec.masks.permutation import crossed_frames
from fragdec.resources import BUNDLED
from fragdec.scene import Scene

BUNDLED_NETWORKS = {1: BUNDLED / "network.npz", 2: BUNDLED / "voices.npz"}  # By the number of voices.
FORMAT_VERSION = 2
FRONT_END = FrontEnd()
STRIDE = 2  # The network takes frames in pairs, which halves its cost.
DEPTH_UNIT_DB = 15.0
RANGE_DB = 70.0

Layer = tuple[np.ndarray, np.ndarray]  # Weights of (taps, inputs, outputs), and a bias.


class Outputs(NamedTuple):
    """Where each kind of output lies, among those of one cell."""

    log_odds: slice  # Each voice's, against the background.
    depths: slice
    affinities: slice
    embedding: slice  # It tells whether the voices have changed places, so one voice has none.

    @classmethod
    def of(cls, voices: int) -> "Outputs":
        edges = np.cumsum([0, voices, voices, 2, voices > 1]).tolist()
        return cls(*map(slice, edges, edges[1:]))

    @property
    def size(self) -> int:
        return self.embedding.stop


def input_count(voices: int) -> int:
    return 5 * FRONT_END.channels + 4 + BINS * (voices > 1)


def network_inputs(scene: Scene, voices: int) -> np.ndarray:
    """(frames, inputs), each of about unit size. To tell two voices apart, it also gets the resolved harmonics."""
    reference = scene.reference_db
    levels_db, floor_db = (np.maximum(part - reference, -RANGE_DB) for part in (scene.ratemap, scene.floor_db))
    audible = np.minimum((levels_db + RANGE_DB) / 10, 1)  # Digital silence has no periodicity and no onsets.
    pitch_hz, strength, agreement = scene.periodicity
    strength = strength.T * audible.max(axis=1, keepdims=True)
    parts = [(levels_db + 30) / 15, (levels_db - floor_db) / 15, scene.change_db * audible / 8]
    parts += [*(agreement * audible), 3 * strength * np.log2(pitch_hz.T / 150), 3 * strength]
    if voices > 1:
        parts.append(harmonics_db(scene.waveform, scene.front_end, reference - RANGE_DB) / 8)
    return np.hstack(parts)


class Network:
    """A dense layer, residual layers of three taps, and a dense layer. Which voice comes first means nothing."""

    def __init__(self, layers: Sequence[Layer], dilations: Sequence[int], voices: int, provenance: dict[str, Any]):
        width = len(layers[0][1])
        shapes = [
            (1, STRIDE * input_count(voices), width),
            *[(3, width, width)] * len(dilations),
            (1, width, STRIDE * Outputs.of(voices).size * FRONT_END.channels),
        ]
        if [(weights.shape, bias.shape) for weights, bias in layers] != [(shape, shape[2:]) for shape in shapes]:
            raise ValueError("the network's layers do not fit together")
        if not all(type(dilation) is int and 0 < dilation <= 256 for dilation in dilations):
            raise ValueError("the network's dilations must be whole numbers from 1 to 256")
        self.layers, self.dilations, self.voices, self.provenance = list(layers), list(dilations), voices, provenance
        self._packed = [pack_layer(weights, bias) for weights, bias in layers]
        self._places = Outputs.of(voices)

    def __call__(self, scene: Scene) -> Evidence:
        heard, places = scene.on(FRONT_END), self._places
        raw = self.outputs(network_inputs(heard, self.voices))
        outputs = raw if heard is scene else regrid_channels(raw, FRONT_END.centres_hz, scene.centres_hz)
        speech, depth_db = _masks(outputs[places.log_odds]), DEPTH_UNIT_DB * _softplus(outputs[places.depths])
        if self.voices == 1:
            return Evidence(speech, depth_db, outputs[places.affinities])
        # The inputs are relative to the loudest sound nearby, so they cannot show a long stretch of digital silence.
        silent = scene.ratemap < SILENT_DB + 1
        evidence = Evidence(
            np.where(silent, 0, speech), np.where(silent, RANGE_DB, depth_db), outputs[places.affinities]
        )
        return evidence.exchanged(crossed_frames(heard, _masks(raw[places.log_odds]), raw[places.embedding][0]))

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """(outputs, frames, channels)."""
        (frame_count, size), first = inputs.shape, max(self.dilations)
        stop = first - (-frame_count // STRIDE)
        rows = stop + first + ROWS
        pairs = aligned_zeros(rows, STRIDE * size)
        pairs[first:stop].reshape(-1, size)[:] = np.pad(inputs, ((0, -frame_count % STRIDE), (0, 0)), mode="edge")
        hidden, spare, result = (aligned_zeros(rows, len(self._packed[k].bias)) for k in (0, 0, -1))
        convolve(self._packed[0], pairs, hidden, first, stop, 1, -np.inf, False)
        for layer, dilation in zip(self._packed[1:-1], self.dilations, strict=True):
            convolve(layer, hidden, spare, first, stop, dilation, 0.0, True)
            hidden, spare = spare, hidden
        convolve(self._packed[-1], hidden, result, first, stop, 1, -np.inf, False)
        by_frame = result[first:stop].reshape(-1, self._places.size, FRONT_END.channels)[:frame_count]
        return np.ascontiguousarray(by_frame.transpose(1, 0, 2))

    def save(self, path: Path) -> None:
        """Weights are stored in 8 bits, with a step for each output."""
        arrays: dict[str, np.ndarray] = {}
        for k, (weights, bias) in enumerate(self.layers):
            step = np.maximum(np.abs(weights).max(axis=(0, 1)) / 127, 1e-12).astype(np.float32)
            arrays[f"weights_{k}"] = np.round(weights / step).astype(np.int8)
            arrays |= {f"step_{k}": step, f"bias_{k}": bias.astype(np.float32)}
        header = {"voices": self.voices, "dilations": self.dilations, "provenance": self.provenance}
        write_archive(path, "network", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: Path = BUNDLED_NETWORKS[1]) -> "Network":
        """Version 1 had a format for each number of voices, and steps only in that of two."""
        kind, voices = ("voice network", 2) if holds(path, "voice network") else ("network", 1)

        def build(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Network:
            layers = [
                (arrays[f"weights_{k}"] * arrays.get(f"step_{k}", np.float32(1)), arrays[f"bias_{k}"])
                for k in range(len(header["dilations"]) + 2)
            ]
            return cls(layers, header["dilations"], header.get("voices", voices), header["provenance"])

        return read_archive(path, kind, FORMAT_VERSION, build)


def _masks(log_odds: np.ndarray) -> np.ndarray:
    """A softmax over the voices and the background."""
    if len(log_odds) == 1:
        return sigmoid(log_odds)
    return np.exp(log_odds - np.logaddexp(np.logaddexp(*log_odds), 0))


def _softplus(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


@cache
def bundled_network(voices: int = 1) -> Network:
    return Network.load(BUNDLED_NETWORKS[voices])


def bundled_digest() -> str:
    return hashlib.sha256(BUNDLED_NETWORKS[1].read_bytes()).hexdigest()
