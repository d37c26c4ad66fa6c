"""The dilated convolutional network under both learned masks: one talker's, and two talkers'."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from fragdec.frontend.grid import FrontEnd
from fragdec.frontend.regridding import regrid_channels
from fragdec.kernels.convolution import ROWS, convolve, pack_layer
from fragdec.kernels.lanes import aligned_zeros
from fragdec.scene import Scene

FRONT_END = FrontEnd()
STRIDE = 2  # The network takes frames in pairs, which halves its cost.
DEPTH_UNIT_DB = 15.0


class Trunk:
    """A dense layer, residual layers of three taps, and a dense layer. Each is (taps, inputs, outputs) and a bias."""

    input_count: ClassVar[int]  # For each frame.
    output_count: ClassVar[int]  # For each cell.

    def __init__(
        self, layers: Sequence[tuple[np.ndarray, np.ndarray]], dilations: Sequence[int], provenance: dict[str, Any]
    ):
        width = len(layers[0][1])
        shapes = [
            (1, STRIDE * self.input_count, width),
            *[(3, width, width)] * len(dilations),
            (1, width, STRIDE * self.output_count * FRONT_END.channels),
        ]
        if [(weights.shape, bias.shape) for weights, bias in layers] != [(shape, shape[2:]) for shape in shapes]:
            raise ValueError("the network's layers do not fit together")
        if not all(type(dilation) is int and 0 < dilation <= 256 for dilation in dilations):
            raise ValueError("the network's dilations must be whole numbers from 1 to 256")
        self.layers, self.dilations, self.provenance = list(layers), list(dilations), provenance
        self._packed = [pack_layer(weights, bias) for weights, bias in layers]

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """(outputs, frames, channels)."""
        frame_count, first = len(inputs), max(self.dilations)
        stop = first - (-frame_count // STRIDE)
        rows = stop + first + ROWS
        pairs = aligned_zeros(rows, STRIDE * self.input_count)
        whole_pairs = np.pad(inputs, ((0, -frame_count % STRIDE), (0, 0)), mode="edge")
        pairs[first:stop].reshape(-1, self.input_count)[:] = whole_pairs
        hidden, spare, result = (aligned_zeros(rows, len(self._packed[k].bias)) for k in (0, 0, -1))
        convolve(self._packed[0], pairs, hidden, first, stop, 1, -np.inf, False)
        for layer, dilation in zip(self._packed[1:-1], self.dilations, strict=True):
            convolve(layer, hidden, spare, first, stop, dilation, 0.0, True)
            hidden, spare = spare, hidden
        convolve(self._packed[-1], hidden, result, first, stop, 1, -np.inf, False)
        by_frame = result[first:stop].reshape(-1, self.output_count, FRONT_END.channels)[:frame_count]
        return np.ascontiguousarray(by_frame.transpose(1, 0, 2))


def on_channels_of(scene: Scene, outputs: np.ndarray) -> np.ndarray:
    return outputs if scene.front_end == FRONT_END else regrid_channels(outputs, FRONT_END.centres_hz, scene.centres_hz)


def as_depth_db(output: np.ndarray) -> np.ndarray:
    return DEPTH_UNIT_DB * (np.maximum(output, 0) + np.log1p(np.exp(-np.abs(output))))
