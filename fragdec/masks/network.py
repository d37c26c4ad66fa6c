"""The mask networks: dilated convolutions from energy, periodicity and onsets to Evidence, and their file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fragdec.formats.archive import holds, read_archive, write_archive
from fragdec.frontend.decibels import SILENT_DB
from fragdec.frontend.regridding import regrid_channels
from fragdec.frontend.scene import Scene
from fragdec.kernels.convolution import MOST_STEPS, convolve, pack_layer, quantise
from fragdec.masks.activations import log_softmax, softmax, softplus
from fragdec.masks.evidence import PHONE_CLASSES, WORD_CLASSES, Evidence, StatePosteriors
from fragdec.masks.network_inputs import FRONT_END, INPUT_STEP, RANGE_DB, input_count, network_inputs
from fragdec.masks.permutation import crossed_frames
from fragdec.resources import BUNDLED

BUNDLED_NETWORKS = {name: BUNDLED / f"{name}.npz" for name in ("learned", "general", "voices")}
FORMAT_VERSION = 3
STRIDE = 2  # The network takes frames in pairs, which halves its cost.
DEPTH_UNIT_DB = 15.0
HIDDEN_STEP = 0.1  # In a bounded network, the hidden values fit 8 bits in these steps.
HIDDEN_BOUND = MOST_STEPS * HIDDEN_STEP
HEAD_CLASSES = {1: WORD_CLASSES, 2: PHONE_CLASSES}  # By the number of voices.
_FEWEST_CELLS, _SURE_LOGIT = 0.002, 16.0
_UNLIMITED = (-np.inf, np.inf)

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


class Stack(NamedTuple):
    """A dense layer, residual convolutions of three taps, and a dense layer. A negative dilation is a causal one."""

    layers: Sequence[Layer]
    dilations: Sequence[int]

    def check(self, inputs: int, copies: int, outputs: int) -> None:
        """The first layer feeds so many `copies` of the rest. The kernel needs its outputs in multiples of 32."""
        width = len(self.layers[0][1]) // copies
        shapes = [(1, inputs, copies * width), *[(3, width, width)] * len(self.dilations), (1, width, outputs)]
        if [(weights.shape, bias.shape) for weights, bias in self.layers] != [(one, one[2:]) for one in shapes]:
            raise ValueError("the network's layers do not fit together")
        if width % 32 or not all(type(dilation) is int and 0 < abs(dilation) <= 256 for dilation in self.dilations):
            raise ValueError("the network's width or dilations are out of range")


class Past:
    """The latest inputs of each of a network's layers, so that a stream need not work them out again."""

    def __init__(self) -> None:
        self._inputs: dict[object, np.ndarray] = {}

    def before(self, rows: np.ndarray, layer: object, reach: int) -> np.ndarray:
        """A layer's new input `rows`, after as many earlier ones as it can `reach`."""
        self._inputs[layer] = np.concatenate([self._inputs.get(layer, rows[:0])[-reach:], rows])
        return self._inputs[layer].copy()

    def drop(self, frame_count: int) -> None:
        """Forget the latest frames, which are about to be given again."""
        self._inputs = {layer: rows[: len(rows) - frame_count // STRIDE] for layer, rows in self._inputs.items()}


def padded_outputs(count: int) -> int:
    return -(-count // 32) * 32


@dataclass(eq=False)
class Network:
    """A mask network. Its `trunk` gives each cell's masks, depths and affinities.

    A `head` reads the trunk's last hidden layer. For each voice it gives the posteriors of the HEAD_CLASSES, and those
    of each model's `states`. The order of two `voices` is arbitrary. A `bounded` network's activations fit 8 bits.
    """

    trunk: Stack
    voices: int = 1
    head: Stack | None = None
    states: tuple[tuple[str, ...], ...] = ()
    log_priors: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))  # Of all those states in turn.
    bounded: bool = True
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._places = Outputs.of(self.voices)
        self._edges = np.cumsum([0, len(HEAD_CLASSES[self.voices]), *map(len, self.states)]).tolist()
        self.trunk.check(STRIDE * input_count(self.voices), 1, STRIDE * self._places.size * FRONT_END.channels)
        if self.head:  # One of version 2 names both voices' classes in one pass.
            self._passes = self.voices if self.states else 1
            outputs = padded_outputs(self._edges[-1] * self.voices // self._passes)
            self.head.check(self.width, self._passes, outputs)
        if self.log_priors.shape != (self._edges[-1] - self._edges[1],):
            raise ValueError("the priors do not fit the states")
        steps = [INPUT_STEP] + [HIDDEN_STEP] * (len(self.layers) - 1) if self.bounded else [None] * len(self.layers)
        packed = [pack_layer(*layer, step) for layer, step in zip(self.layers, steps, strict=True)]
        self._packed_trunk, self._packed_head = packed[: len(self.trunk.layers)], packed[len(self.trunk.layers) :]

    @property
    def width(self) -> int:
        return len(self.trunk.layers[0][1])

    @property
    def layers(self) -> list[Layer]:
        return [*self.trunk.layers, *(self.head.layers if self.head else ())]

    def __call__(self, scene: Scene) -> Evidence:
        heard = scene.on(FRONT_END)
        return self.evidence(scene, heard, *self.outputs(network_inputs(heard, self.voices, self.bounded)))

    def outputs(self, inputs: np.ndarray, past: Past | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The forward pass: (outputs, frames, channels), and the head's log posteriors, (voices, pairs, classes).

        With a `past`, the inputs go on from those of the calls before.
        """
        frame_count, bound = len(inputs), HIDDEN_BOUND if self.bounded else np.inf
        pairs = np.concatenate([inputs, *[inputs[-1:]] * (-frame_count % STRIDE)], dtype=np.float32)

        def rest_of(packed: Sequence[Any], dilations: Sequence[int], hidden: np.ndarray, name: int) -> np.ndarray:
            for k, (layer, dilation) in enumerate(zip(packed[1:-1], dilations, strict=True)):
                source = past.before(hidden, (name, k), max(dilation, -2 * dilation)) if past else hidden
                hidden = convolve(layer, source, (0.0, bound), dilation, True, len(source) - len(hidden))
            return hidden

        hidden = convolve(self._packed_trunk[0], pairs.reshape(-1, STRIDE * inputs.shape[1]), (-bound, bound))
        hidden = rest_of(self._packed_trunk, self.trunk.dilations, hidden, -1)
        by_frame = convolve(self._packed_trunk[-1], hidden, _UNLIMITED)
        by_frame = by_frame.reshape(-1, self._places.size, FRONT_END.channels)
        cells = np.ascontiguousarray(by_frame[:frame_count].transpose(1, 0, 2))
        if not self.head:
            return cells, None
        logits, count = [], self._edges[-1]
        for k, start in enumerate(np.hsplit(convolve(self._packed_head[0], hidden, (0.0, bound)), self._passes)):
            if k and not past and (cells[k] > np.maximum(cells[0], 0)).mean() < _FEWEST_CELLS:  # Nobody is there.
                own = np.zeros((len(start), count), np.float32)
                own[:, self._edges[:-1]] = _SURE_LOGIT
            else:
                own = rest_of(self._packed_head, self.head.dilations, np.ascontiguousarray(start), k)
                own = convolve(self._packed_head[-1], own, _UNLIMITED)
            logits += [own[:, j * count : (j + 1) * count] for j in range(self.voices // self._passes)]
        parts = np.split(np.stack(logits), self._edges[1:-1], axis=2)
        return cells, np.concatenate([log_softmax(own) for own in parts], axis=2)

    def evidence(self, scene: Scene, heard: Scene, cells: np.ndarray, log_posteriors: np.ndarray | None) -> Evidence:
        """What the `outputs` for `heard`, which is the scene on the network's front end, say about the scene."""
        places = self._places
        outputs = cells if heard is scene else regrid_channels(cells, FRONT_END.centres_hz, scene.centres_hz)
        speech, depth_db = softmax(outputs[places.log_odds]), DEPTH_UNIT_DB * softplus(outputs[places.depths])
        classes, states = (None, None) if log_posteriors is None else self._by_frame(log_posteriors, scene.shape[0])
        evidence = Evidence(speech, depth_db, outputs[places.affinities], states=states)
        if self.voices == 1:
            return evidence._replace(words=None if classes is None else classes[0])
        # The inputs are relative to the loudest sound nearby, so they cannot show a long stretch of digital silence.
        masks, silent = speech if heard is scene else softmax(cells[places.log_odds]), scene.ratemap < SILENT_DB + 1
        if silent.any():
            speech, depth_db = np.where(silent, 0, speech), np.where(silent, RANGE_DB, depth_db)
        evidence = evidence._replace(speech=speech, depth_db=depth_db, phones=classes)
        return evidence.exchanged(crossed_frames(heard, masks, cells[places.embedding][0]))

    def _by_frame(self, log_posteriors: np.ndarray, frame_count: int) -> tuple[np.ndarray, StatePosteriors | None]:
        pairs, first = np.arange(frame_count) // STRIDE, self._edges[1]
        rows = pairs + log_posteriors.shape[1] * np.arange(self.voices)[:, None]
        table = log_posteriors.reshape(-1, log_posteriors.shape[2])[:, first:]
        states = StatePosteriors(self.states, self.log_priors, table, rows) if self.states else None
        return log_posteriors[:, pairs, :first], states

    def save(self, path: Path) -> None:
        """Write it as a .npz file, with its weights in 8 bits and a step for each output."""
        write_archive(path, "network", FORMAT_VERSION, *self.stored())

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The header and the arrays of its file."""
        arrays = {"log_priors": self.log_priors}
        for k, (weights, bias) in enumerate(self.layers):
            arrays[f"weights_{k}"], arrays[f"step_{k}"] = quantise(weights)
            arrays[f"bias_{k}"] = bias.astype(np.float32)
        header = {"voices": self.voices, "dilations": self.trunk.dilations, "bounded": self.bounded}
        if self.head:
            header |= {"classes": HEAD_CLASSES[self.voices], "head_dilations": self.head.dilations}
        return header | {"states": self.states, "provenance": self.provenance}, arrays

    @classmethod
    def from_stored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Network":
        """Version 1 had a format for each number of voices, and steps only in that of two. Version 2 had no states."""
        voices = header.get("voices", 2 if header.get("format") == "fragdec voice network" else 1)
        if (classes := tuple(header.get("classes", ()))) not in ((), HEAD_CLASSES[voices]):
            raise ValueError("unknown classes")
        count, head_dilations = len(header["dilations"]) + 2, header.get("head_dilations", [])
        layers = [
            (arrays[f"weights_{k}"] * arrays.get(f"step_{k}", np.float32(1)), arrays[f"bias_{k}"])
            for k in range(count + (2 + len(head_dilations)) * bool(classes))
        ]
        states = tuple(map(tuple, header.get("states", ())))
        head = Stack(layers[count:], head_dilations) if classes else None
        about = arrays.get("log_priors", np.zeros(0, np.float32)), bool(header.get("bounded")), header["provenance"]
        return cls(Stack(layers[:count], header["dilations"]), voices, head, states, *about)

    @classmethod
    def load(cls, path: Path = BUNDLED_NETWORKS["learned"]) -> "Network":
        """Read a network that any release of fragdec wrote."""
        kind = "voice network" if holds(path, "voice network") else "network"
        return read_archive(path, kind, FORMAT_VERSION, cls.from_stored)


@cache
def bundled_network(name: str) -> Network:
    return Network.load(BUNDLED_NETWORKS[name])
