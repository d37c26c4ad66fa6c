"""The mask network in PyTorch, and the loop that trains it for one voice or two."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from fragdec.masks.network import FRONT_END, STRIDE, Layer, Network, Outputs, input_count
from fragdec.models.model import Model
from fragdec.progress import track
from fragdec.training.permutation_loss import permutation_invariant_loss
from fragdec.training.target_loss import target_loss
from fragdec.training.word_loss import WordLoss

Example = Sequence[np.ndarray]  # Arrays whose first axis is the frames.

_BATCH_FRAMES = 5000
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 50


class _Design(NamedTuple):
    dilations: tuple[int, ...]
    dropout: float
    loss: Callable[[torch.nn.Module, WordLoss, list[torch.Tensor]], torch.Tensor]


# By the number of voices. To follow one of two voices, it must look further.
_DESIGNS = {
    1: _Design((1, 2, 4, 8, 16, 32, 1, 2, 4, 1), 0.1, target_loss),
    2: _Design((1, 2, 4, 8, 16, 32, 64, 2, 4, 1), 0.03, permutation_invariant_loss),
}


class TorchNetwork(torch.nn.Module):
    def __init__(self, voices: int, width: int, dilations: Sequence[int], state_count: int, dropout: float):
        super().__init__()
        self.dilations, self.dropout = dilations, dropout
        self.first = torch.nn.Linear(STRIDE * input_count(voices), width)
        self.middle: Any = torch.nn.ModuleList(torch.nn.Linear(3 * width, width) for _ in dilations)
        self.last = torch.nn.Linear(width, STRIDE * Outputs.of(voices).size * FRONT_END.channels)
        self.states = torch.nn.Linear(width, voices * state_count)  # Naming the state speeds learning. It is not kept.

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(scenes, frames, outputs, channels), and the states' logits for each pair of frames."""
        batch, frames, _ = inputs.shape
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.backends.cpu.get_cpu_capability() == "AVX512"):
            hidden = self.first(inputs.reshape(batch, frames // STRIDE, -1))
            for layer, dilation in zip(self.middle, self.dilations, strict=True):
                image = hidden.transpose(1, 2)[:, :, None]
                taps = layer.weight.view(-1, 1, 3, hidden.shape[2]).permute(0, 3, 1, 2)
                change = functional.conv2d(image, taps, layer.bias, padding=(0, dilation), dilation=(1, dilation))
                kept = functional.dropout(torch.ones_like(hidden[:, :1]), self.dropout, self.training)
                hidden = torch.addcmul(hidden, change[:, :, 0].transpose(1, 2).relu(), kept)
            return self.last(hidden).reshape(batch, frames, -1, FRONT_END.channels).float(), self.states(hidden).float()

    def layers(self) -> list[Layer]:
        """As a Network takes them."""
        layers = []
        for layer, taps in zip([self.first, *self.middle, self.last], [1, *[3] * len(self.middle), 1], strict=True):
            weights, bias = (part.detach().numpy().copy() for part in layer.parameters())
            layers.append((weights.T.reshape(taps, -1, len(bias)), bias))
        return layers

    def start_from(self, layers: Sequence[Layer]) -> None:
        for layer, (weights, bias) in zip([self.first, *self.middle, self.last], layers, strict=True):
            values = {"weight": weights.reshape(-1, len(bias)).T, "bias": bias}
            layer.load_state_dict({name: torch.tensor(array) for name, array in values.items()})


def train_network(
    chunks: Iterable[Sequence[Example]],
    scene_count: int,
    model: Model,
    voices: int,
    start: Network | int,
    seed: int,
    threads: int = 1,
) -> Network:
    """The `chunks` hold `scene_count` scenes in all. `start` is a network of one voice to go on from, or a width."""
    assert model.cepstral
    torch.manual_seed(seed)
    rng, design, judge = np.random.default_rng(seed), _DESIGNS[voices], WordLoss(model.cepstral)
    width = start if isinstance(start, int) else len(start.layers[0][1])
    network = TorchNetwork(voices, width, design.dilations, len(model.topology.stay), design.dropout)
    if isinstance(start, Network):
        network.start_from(start.layers if voices == 1 else _with_a_second_voice(start, rng))
    batches = (batch for chunk in chunks for batch in _batches_of(chunk, rng))
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    matrices = [layer.weight for layer in (network.first, *network.middle)]
    others = [parameter for parameter in network.parameters() if all(parameter is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, _LEARNING_RATE, _WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, _LEARNING_RATE, weight_decay=0.01),
    ]
    scenes_done = enumerate(track(range(scene_count), "Training the network", scene_count))
    for step, batch in enumerate(batches, 1):
        done = min(next(scenes_done)[0] for _ in batch)
        design.loss(network, judge, _stacked(batch)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        rate = _LEARNING_RATE * min(step / _WARM_UP_STEPS, 1, 1.4 * (1 - done / scene_count))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
    torch.set_flush_denormal(False)
    return Network(network.layers(), design.dilations, voices, {})


def _with_a_second_voice(network: Network, rng: np.random.Generator) -> list[Layer]:
    """The new inputs count for nothing yet, both voices start as near copies of the one, and the embedding as noise."""
    (first, first_bias), *middle, (last, last_bias) = network.layers
    width = len(first_bias)
    first = np.pad(first.reshape(STRIDE, -1, width), ((0, 0), (0, input_count(2) - input_count(1)), (0, 0)))
    last, last_bias = (
        part.reshape(-1, STRIDE, Outputs.of(1).size, FRONT_END.channels)[:, :, [0, 0, 1, 1, 2, 3, 3]]
        for part in (last, last_bias)
    )
    last = last * rng.normal(0.7, 0.2, last.shape)
    last[:, :, -1], last_bias[:, :, -1] = rng.normal(0, 0.01, (width, 1, FRONT_END.channels)), 0
    return [(first, first_bias), *middle, (last, last_bias.ravel())]


def _batches_of(examples: Sequence[Example], rng: np.random.Generator) -> Iterator[list[Example]]:
    """Scenes of nearly one length together, so that each keeps its own start and end with no padding."""
    batches: list[list[Example]] = [[]]
    for index in np.argsort([len(example[0]) + rng.uniform(0, 4) for example in examples]):
        if len(batches[-1]) * len(examples[index][0]) >= _BATCH_FRAMES:
            batches.append([])
        batches[-1].append(examples[index])
    return (batches[index] for index in rng.permutation(len(batches)))


def _stacked(batch: Sequence[Example]) -> list[torch.Tensor]:
    frames = min(len(example[0]) for example in batch) // 8 * 8  # Few shapes, as each needs its own kernels.
    return [torch.tensor(np.stack([part[:frames] for part in parts])) for parts in zip(*batch, strict=True)]
