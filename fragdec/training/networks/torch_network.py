"""The mask network in PyTorch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import Linear, functional

from fragdec.masks.network import HEAD_CLASSES, HIDDEN_BOUND, STRIDE, Layer, Network, Outputs, Stack, padded_outputs
from fragdec.masks.network_inputs import FRONT_END, input_count
from fragdec.training.networks.residual_layer import ResidualLayer

_FIRST_BIAS = -0.5  # New units fire seldom, as trained ones do.


class Shape(NamedTuple):
    """A network's architecture. Its positive dilations add up to how far it looks ahead, in steps of 20 ms."""

    voices: int
    dilations: tuple[int, ...]
    head_dilations: tuple[int, ...]
    dropout: float


class _TorchStack(torch.nn.Module):
    def __init__(self, inputs: int, copies: int, width: int, dilations: Sequence[int], outputs: int, dropout: float):
        super().__init__()
        self.dilations, self.dropout = dilations, dropout
        self.first, self.last = Linear(inputs, copies * width), Linear(width, outputs)
        self.middle: Any = torch.nn.ModuleList(Linear(3 * width, width) for _ in dilations)
        for _, bias in (layer.parameters() for layer in self.middle):
            torch.nn.init.constant_(bias, _FIRST_BIAS)

    def convolved(self, hidden: torch.Tensor, rng: np.random.Generator | None) -> torch.Tensor:
        """Each scene drops some of each layer's units, unless there is no `rng`."""
        for layer, dilation in zip(self.middle, self.dilations, strict=True):
            shape = hidden.shape[1:]
            kept = (rng.random(shape) >= self.dropout) / (1 - self.dropout) if rng else np.ones(shape)
            hidden = ResidualLayer.apply(hidden, layer.weight, layer.bias, torch.tensor(kept).float(), dilation)
        return hidden

    def load(self, stack: Stack) -> None:
        for layer, (weights, bias) in zip([self.first, *self.middle, self.last], stack.layers, strict=True):
            layer.load_state_dict({"weight": torch.tensor(weights).flatten(0, 1).T, "bias": torch.tensor(bias)})

    def exported(self) -> Stack:
        def export(layer: Linear, taps: int = 1) -> Layer:
            weights, bias = (part.detach().numpy().copy() for part in layer.parameters())
            return weights.T.reshape(taps, -1, len(bias)), bias

        return Stack([export(self.first), *(export(one, 3) for one in self.middle), export(self.last)], self.dilations)


class TorchNetwork(torch.nn.Module):
    """The trainable form of `fragdec.masks.network.Network`. Its head names the `states` of each of some models."""

    def __init__(self, shape: Shape, width: int, states: Sequence[tuple[str, ...]]):
        super().__init__()
        self.voices, self.states, voices = shape.voices, tuple(states), shape.voices
        self.sizes = [len(HEAD_CLASSES[voices]), *map(len, states)]
        inputs, cells = STRIDE * input_count(voices), STRIDE * Outputs.of(voices).size * FRONT_END.channels
        self.trunk = _TorchStack(inputs, 1, width, shape.dilations, cells, shape.dropout)
        self.head = _TorchStack(
            width, voices, width, shape.head_dilations, padded_outputs(sum(self.sizes)), shape.dropout
        )
        # The labels are counted for the priors.
        self.counts = torch.nn.Buffer(torch.ones(sum(self.sizes), dtype=torch.float64))

    def forward(
        self, inputs: torch.Tensor, rng: np.random.Generator | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """From (scenes, frames, inputs) to (scenes, frames, outputs, channels), and the hidden layer for the head."""
        scenes, frames, _ = inputs.shape
        hidden = self.trunk.first(inputs.reshape(scenes, frames // STRIDE, -1).transpose(0, 1).contiguous())
        hidden = self.trunk.convolved(functional.hardtanh(hidden, -HIDDEN_BOUND, HIDDEN_BOUND), rng)
        return self.trunk.last(hidden).transpose(0, 1).reshape(scenes, frames, -1, FRONT_END.channels), hidden

    def logits(
        self, hidden: torch.Tensor, rng: np.random.Generator | None = None, wanted: torch.Tensor | None = None
    ) -> list[torch.Tensor]:
        """For the classes and for each model's states, (pairs of frames, voices of all the scenes, classes).

        `wanted` is (scenes, voices), and leaves out the voices where it is false.
        """
        by_voice = self.head.first(hidden).view(len(hidden), -1, hidden.shape[2])
        by_voice = by_voice if wanted is None else by_voice.index_select(1, wanted.flatten().nonzero()[:, 0])
        logits = self.head.last(self.head.convolved(functional.hardtanh(by_voice, 0, HIDDEN_BOUND), rng))
        return list(logits.split([*self.sizes, logits.shape[2] - sum(self.sizes)], 2)[:-1])

    @property
    def matrices(self) -> list[torch.Tensor]:
        """The weights of the hidden layers."""
        return [layer.weight for stack in (self.trunk, self.head) for layer in (stack.first, *stack.middle)]

    def load(self, network: Network) -> None:
        """Take the weights of a network of the same shape."""
        assert network.head
        self.trunk.load(network.trunk)
        self.head.load(network.head)

    def exported(self) -> Network:
        log_priors = torch.cat([(own / own.sum()).log() for own in self.counts.split(self.sizes)[1:]]).float().numpy()
        return Network(self.trunk.exported(), self.voices, self.head.exported(), self.states, log_priors)
