"""The networks' trunk in PyTorch, and the loop that fits it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch.nn import functional

from fragdec.masks.trunk import FRONT_END, STRIDE, Trunk
from fragdec.progress import track

Example = TypeVar("Example", bound=Sequence[np.ndarray])  # Arrays whose first axis is the frames.

_BATCH_FRAMES = 5000
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 50


class TorchTrunk(torch.nn.Module):
    def __init__(self, kind: type[Trunk], width: int, dilations: Sequence[int], state_count: int, dropout: float):
        super().__init__()
        self.dilations, self.dropout = dilations, dropout
        self.first = torch.nn.Linear(STRIDE * kind.input_count, width)
        self.middle: Any = torch.nn.ModuleList(torch.nn.Linear(3 * width, width) for _ in dilations)
        self.last = torch.nn.Linear(width, STRIDE * kind.output_count * FRONT_END.channels)
        self.states = torch.nn.Linear(width, state_count)  # Naming the state speeds learning. It is not kept.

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

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """As a Trunk takes them."""
        layers = []
        for layer, taps in zip([self.first, *self.middle, self.last], [1, *[3] * len(self.middle), 1], strict=True):
            weights, bias = (part.detach().numpy().copy() for part in layer.parameters())
            layers.append((weights.T.reshape(taps, -1, len(bias)), bias))
        return layers

    def start_from(self, layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        for layer, (weights, bias) in zip([self.first, *self.middle, self.last], layers, strict=True):
            values = {"weight": weights.reshape(-1, len(bias)).T, "bias": bias}
            layer.load_state_dict({name: torch.tensor(array) for name, array in values.items()})


def fit(
    trunk: TorchTrunk,
    batches: Iterable[list[Example]],
    scene_count: int,
    loss: Callable[[list[Example]], torch.Tensor],
    threads: int,
) -> None:
    """The `batches` hold `scene_count` scenes in all."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    matrices = [layer.weight for layer in (trunk.first, *trunk.middle)]
    others = [parameter for parameter in trunk.parameters() if all(parameter is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, _LEARNING_RATE, _WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, _LEARNING_RATE, weight_decay=0.01),
    ]
    scenes_done = enumerate(track(range(scene_count), "Training the network", scene_count))
    for step, batch in enumerate(batches, 1):
        done = min(next(scenes_done)[0] for _ in batch)
        loss(batch).backward()
        torch.nn.utils.clip_grad_norm_(trunk.parameters(), 2.0)
        rate = _LEARNING_RATE * min(step / _WARM_UP_STEPS, 1, 1.4 * (1 - done / scene_count))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
    torch.set_flush_denormal(False)


def batches_of(examples: Sequence[Example], rng: np.random.Generator) -> Iterator[list[Example]]:
    """Scenes of nearly one length together, so that each keeps its own start and end with no padding."""
    batches: list[list[Example]] = [[]]
    for index in np.argsort([len(example[0]) + rng.uniform(0, 4) for example in examples]):
        if len(batches[-1]) * len(examples[index][0]) >= _BATCH_FRAMES:
            batches.append([])
        batches[-1].append(examples[index])
    return (batches[index] for index in rng.permutation(len(batches)))


def stacked(batch: Sequence[Sequence[np.ndarray]]) -> list[torch.Tensor]:
    frames = min(len(example[0]) for example in batch) // 8 * 8  # Few shapes, as each needs its own kernels.
    return [torch.tensor(np.stack([part[:frames] for part in parts])) for parts in zip(*batch, strict=True)]
