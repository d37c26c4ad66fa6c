"""The mask networks: a dilated convolutional network from energy, periodicity and onsets to Evidence, and its file."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from fragdec.cues.harmonics import BINS, harmonics_db
from fragdec.formats.archive import holds, read_archive, write_archive
from fragdec.frontend.decibels import SILENT_DB
from fragdec.frontend.grid import FrontEnd
from fragdec.frontend.regridding import regrid_channels
from fragdec.kernels.convolution import ROWS, convolve, pack_layer
from fragdec.kernels.convolution import Layer as PackedLayer
from fragdec.kernels.lanes import aligned_zeros
from fragdec.masks.evidence import PHONE_CLASSES, WORD_CLASSES, Evidence, sigmoid
from fragdec.masks.permutation import crossed_frames
from fragdec.resources import BUNDLED
from fragdec.scene import Scene

FIRST_NETWORK = BUNDLED / "network.npz"  # Stored classifiers read it, so it never changes. Training starts from it.
BUNDLED_NETWORKS = {name: BUNDLED / f"{name}.npz" for name in ("learned", "general", "voices")}
FORMAT_VERSION = 2
FRONT_END = FrontEnd()
STRIDE = 2  # The network takes frames in pairs, which halves its cost.
DEPTH_UNIT_DB = 15.0
RANGE_DB = 70.0
# In a bounded network, the inputs and the hidden values fit 8 bits in these steps.
INPUT_STEP = 1 / 32
HIDDEN_STEP = 0.1
MOST_STEPS = 127
HIDDEN_BOUND = MOST_STEPS * HIDDEN_STEP
HEAD_CLASSES = {1: WORD_CLASSES, 2: PHONE_CLASSES}  # By the number of voices.
_BOUNDED_RANGE_DB = 89.0  # Quiet speech still shows beside a sound that is 40 dB louder.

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


def head_outputs(voices: int) -> int:
    """Each voice's classes, filled up to what the kernel takes."""
    return -(-voices * len(HEAD_CLASSES[voices]) // 32) * 32


def input_count(voices: int) -> int:
    return 5 * FRONT_END.channels + 4 + BINS * (voices > 1)


def network_inputs(scene: Scene, voices: int, bounded: bool = True) -> np.ndarray:
    """(frames, inputs), each of about unit size. To tell two voices apart, it also gets the resolved harmonics."""
    reference, range_db = scene.reference_db, _BOUNDED_RANGE_DB if bounded else RANGE_DB
    levels_db, floor_db = (np.maximum(part - reference, -range_db) for part in (scene.ratemap, scene.floor_db))
    audible = np.minimum((levels_db + range_db) / 10, 1)  # Digital silence has no periodicity and no onsets.
    pitch_hz, strength, agreement = scene.periodicity
    strength = strength.T * audible.max(axis=1, keepdims=True)
    parts = [(levels_db + 30) / 15, (levels_db - floor_db) / 15, scene.change_db * audible / 8]
    parts += [*(agreement * audible), 3 * strength * np.log2(pitch_hz.T / 150), 3 * strength]
    if voices > 1:
        parts.append(harmonics_db(scene.waveform, scene.front_end, reference - range_db) / 8)
    inputs = np.hstack(parts)
    return inputs.clip(-MOST_STEPS * INPUT_STEP, MOST_STEPS * INPUT_STEP, inputs) if bounded else inputs


class Network:
    """A dense layer, residual layers of three taps, and a dense layer. Which voice comes first means nothing.

    A `head` is two more dense layers, which name the HEAD_CLASSES from what the residual layers give.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        dilations: Sequence[int],
        voices: int,
        provenance: dict[str, Any],
        head: Sequence[Layer] = (),
        bounded: bool = False,
    ):
        width = len(layers[0][1])
        shapes = [
            (1, STRIDE * input_count(voices), width),
            *[(3, width, width)] * len(dilations),
            (1, width, STRIDE * Outputs.of(voices).size * FRONT_END.channels),
        ]
        if head:
            shapes += [(1, width, len(head[0][1])), (1, len(head[0][1]), head_outputs(voices))]
        found = [(weights.shape, bias.shape) for weights, bias in (*layers, *head)]
        if found != [(shape, shape[2:]) for shape in shapes]:
            raise ValueError("the network's layers do not fit together")
        if not all(type(dilation) is int and 0 < dilation <= 256 for dilation in dilations):
            raise ValueError("the network's dilations must be whole numbers from 1 to 256")
        self.layers, self.dilations, self.voices, self.provenance = list(layers), list(dilations), voices, provenance
        self.head, self.bounded = list(head), bounded
        self._packed, self._packed_head = ([pack_layer(*layer) for layer in part] for part in (layers, head))
        self._places = Outputs.of(voices)

    def __call__(self, scene: Scene) -> Evidence:
        heard, places = scene.on(FRONT_END), self._places
        raw, classes = self.outputs(network_inputs(heard, self.voices, self.bounded))
        outputs = raw if heard is scene else regrid_channels(raw, FRONT_END.centres_hz, scene.centres_hz)
        speech, depth_db = _masks(outputs[places.log_odds]), DEPTH_UNIT_DB * _softplus(outputs[places.depths])
        if self.voices == 1:
            return Evidence(speech, depth_db, outputs[places.affinities], None if classes is None else classes[0])
        # The inputs are relative to the loudest sound nearby, so they cannot show a long stretch of digital silence.
        silent = scene.ratemap < SILENT_DB + 1
        speech, depth_db = np.where(silent, 0, speech), np.where(silent, RANGE_DB, depth_db)
        evidence = Evidence(speech, depth_db, outputs[places.affinities], phones=classes)
        return evidence.exchanged(crossed_frames(heard, _masks(raw[places.log_odds]), raw[places.embedding][0]))

    def outputs(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """(outputs, frames, channels), and the head's log posteriors, (voices, frames, classes)."""
        (frame_count, size), first = inputs.shape, max(self.dilations)
        stop = first - (-frame_count // STRIDE)
        rows = stop + first + ROWS
        pairs = aligned_zeros(rows, STRIDE * size)
        pairs[first:stop].reshape(-1, size)[:] = np.pad(inputs, ((0, -frame_count % STRIDE), (0, 0)), mode="edge")
        bound = HIDDEN_BOUND if self.bounded else np.inf

        def dense(layer: PackedLayer, source: np.ndarray, lowest: float, highest: float) -> np.ndarray:
            target = aligned_zeros(rows, len(layer.bias))
            convolve(layer, source, target, first, stop, 1, (lowest, highest), False)
            return target

        hidden = dense(self._packed[0], pairs, -bound, bound)
        spare = aligned_zeros(*hidden.shape)
        for layer, dilation in zip(self._packed[1:-1], self.dilations, strict=True):
            convolve(layer, hidden, spare, first, stop, dilation, (0.0, bound), True)
            hidden, spare = spare, hidden
        result = dense(self._packed[-1], hidden, -np.inf, np.inf)
        by_frame = result[first:stop].reshape(-1, self._places.size, FRONT_END.channels)[:frame_count]
        cells = np.ascontiguousarray(by_frame.transpose(1, 0, 2))
        if not self.head:
            return cells, None
        logits = dense(self._packed_head[1], dense(self._packed_head[0], hidden, 0.0, bound), -np.inf, np.inf)
        count = len(HEAD_CLASSES[self.voices])
        by_voice = logits[first:stop, : self.voices * count].reshape(-1, self.voices, count).swapaxes(0, 1)
        return cells, log_softmax(by_voice, axis=2).repeat(STRIDE, 1)[:, :frame_count]

    def save(self, path: Path) -> None:
        """Weights are stored in 8 bits, with a step for each output."""
        arrays: dict[str, np.ndarray] = {}
        for k, (weights, bias) in enumerate([*self.layers, *self.head]):
            step = np.maximum(np.abs(weights).max(axis=(0, 1)) / MOST_STEPS, 1e-12).astype(np.float32)
            arrays[f"weights_{k}"] = np.round(weights / step).astype(np.int8)
            arrays |= {f"step_{k}": step, f"bias_{k}": bias.astype(np.float32)}
        header = {"voices": self.voices, "dilations": self.dilations, "provenance": self.provenance}
        header |= {"bounded": self.bounded, "classes": HEAD_CLASSES[self.voices] if self.head else ()}
        write_archive(path, "network", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: Path = BUNDLED_NETWORKS["learned"]) -> "Network":
        """Version 1 had a format for each number of voices, and steps only in that of two."""
        kind, voices = ("voice network", 2) if holds(path, "voice network") else ("network", 1)

        def build(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Network:
            count, classes = len(header["dilations"]) + 2, tuple(header.get("classes", ()))
            if classes not in ((), *HEAD_CLASSES.values()):
                raise ValueError("unknown classes")
            layers = [
                (arrays[f"weights_{k}"] * arrays.get(f"step_{k}", np.float32(1)), arrays[f"bias_{k}"])
                for k in range(count + 2 * bool(classes))
            ]
            described = header["dilations"], header.get("voices", voices), header["provenance"]
            return cls(layers[:count], *described, layers[count:], bool(header.get("bounded")))

        return read_archive(path, kind, FORMAT_VERSION, build)


def _masks(log_odds: np.ndarray) -> np.ndarray:
    """A softmax over the voices and the background."""
    if len(log_odds) == 1:
        return sigmoid(log_odds)
    return np.exp(log_odds - np.logaddexp(np.logaddexp(*log_odds), 0))


def _softplus(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


@cache
def bundled_network(name: str) -> Network:
    return Network.load(BUNDLED_NETWORKS[name])
