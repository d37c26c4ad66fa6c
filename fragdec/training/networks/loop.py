"""The loop that trains a mask network, for one voice or two, on scenes that are made as it goes."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

from fragdec.corpora.strings import seeded
from fragdec.formats.files import write_atomically
from fragdec.masks.network import Network
from fragdec.models.model import Model
from fragdec.runtime.progress import log, track
from fragdec.training.networks.acoustic_loss import AcousticLoss
from fragdec.training.networks.losses import permutation_invariant_losses, target_losses
from fragdec.training.networks.muon import Muon
from fragdec.training.networks.torch_network import Shape, TorchNetwork

Arrays = Sequence[np.ndarray]  # One scene's inputs and targets. The first axis of each is the frames.

_CHUNK_SCENES = 3600
_BATCH_FRAMES = 7000
# The optimiser's step costs half as much as a batch does, so a run that has steps to spare takes them less often.
_MOST_BATCHES_PER_STEP = 2
_SCENES_PER_EXTRA_BATCH = 200_000
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.08
_WARM_UP_STEPS = 100
_DECAY_SHARE = 0.58  # Of the run, over which the learning rate falls to zero.


class Plan(NamedTuple):
    """The size of a network and of its training, which is done in rounds."""

    scenes: int
    epochs: int  # How many times a scene is seen.
    width: int
    voices: int = 1

    @property
    def round_count(self) -> int:
        return -(-self.scenes // _CHUNK_SCENES) + self.epochs - 1

    def chunk(self, index: int) -> range:
        """The scenes that this round adds. The last rounds add none."""
        return range(self.scenes)[index * _CHUNK_SCENES :][:_CHUNK_SCENES]

    def seen_before(self, index: int) -> int:
        """How many scenes the earlier rounds train on, counting each time."""
        return sum(len(self.chunk(k)) * min(index - k, self.epochs) for k in range(index))


# By the number of voices. Each looks at most half a second ahead, so that a stream can run it once.
SHAPES = {
    1: Shape(1, (1, 2, 4, 8, -16, -32, 1, 2, 4), (), dropout=0.05),
    2: Shape(2, (1, 2, 4, 8, -16, -32, 1, 2), (1, 2, 4), dropout=0.03),
}


def train_network(
    make_maker: Callable[[], Any],
    example_of: Callable[[Any, int], Arrays],
    plan: Plan,
    models: Sequence[Model],
    seed: int,
    checkpoint: Path,
    jobs: int = 1,
    start: Network | None = None,
) -> Network:
    """Train a network on `example_of(make_maker(), index)`. It learns to name the states of the `models`.

    The first of those is also the frozen acoustic model. Training goes on from the `checkpoint` if there is one, and
    otherwise from the weights of `start`, or from random ones.

    Each round makes a chunk of scenes and trains on the last `plan.epochs` chunks. It then writes the checkpoint, and
    beside it the network so far, as .npz. With more `jobs` than one, a step's batches run at once, and another process
    makes the scenes. The result is the same.
    """
    trainer, chunks = _Trainer(plan, models, seed), _Chunks(make_maker, example_of, plan)
    if checkpoint.exists():
        trainer.load(checkpoint)
    elif start:
        trainer.network.load(start)
    wanted = range(max(trainer.rounds + 1 - plan.epochs, 0), plan.round_count)
    apart: dict[str, Any] = {"num_workers": 1, "multiprocessing_context": "spawn"} if jobs > 1 else {}
    made = DataLoader(chunks, batch_size=None, sampler=wanted, collate_fn=list, **apart)
    recent: deque[list[Arrays]] = deque(maxlen=plan.epochs)
    torch.set_num_threads(1)
    with ThreadPoolExecutor(min(jobs, _MOST_BATCHES_PER_STEP), initializer=_start_thread) as threads:
        for index, chunk in zip(wanted, track(made, "Training the network", len(wanted)), strict=True):
            recent.append(chunk)
            if index == trainer.rounds:
                trainer.train_round([example for own in recent for example in own], threads)
                trainer.save(checkpoint)
    return trainer.network.exported()


def _start_thread() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


class _Chunks(Dataset[list[Arrays]]):
    """The maker is built on first use, in the process that makes the scenes, because it cannot be pickled."""

    def __init__(self, make_maker: Callable[[], Any], example_of: Callable[[Any, int], Arrays], plan: Plan):
        self._make_maker, self._example_of, self._plan, self._maker = make_maker, example_of, plan, None

    def __getitem__(self, index: int) -> list[Arrays]:
        with threadpool_limits(1, "blas"):
            self._maker = self._maker or self._make_maker()
            return [self._example_of(self._maker, scene) for scene in self._plan.chunk(index)]


class _Trainer:
    def __init__(self, plan: Plan, models: Sequence[Model], seed: int):
        assert models[0].cepstral
        torch.manual_seed(seed)
        self.rounds = self._steps = 0
        self._plan, self._seed, self._acoustic = plan, seed, AcousticLoss(models[0].cepstral, rounded=True)
        self._losses = target_losses if plan.voices == 1 else permutation_invariant_losses
        self.network = TorchNetwork(SHAPES[plan.voices], plan.width, [model.state_names for model in models])
        matrices = self.network.matrices
        others = [part for part in self.network.parameters() if all(part is not matrix for matrix in matrices)]
        self._optimisers = [
            *(Muon([one], _WEIGHT_DECAY) for one in matrices),
            torch.optim.AdamW(others, weight_decay=0.01),
        ]
        self._parts: list[Any] = [self.network, *self._optimisers]  # What a checkpoint holds.

    def train_round(self, examples: Sequence[Arrays], threads: ThreadPoolExecutor) -> None:
        rng, seen = seeded(self._seed, "round", self.rounds), self._plan.seen_before(self.rounds)
        total = self._plan.scenes * self._plan.epochs
        size = min(1 + total // _SCENES_PER_EXTRA_BATCH, _MOST_BATCHES_PER_STEP)
        batches, sums = _batches_of(examples, rng), Counter[str]()
        for first in range(0, len(batches), size):
            own = batches[first : first + size]
            losses, gradients = zip(*threads.map(self._gradients, own, rng.spawn(len(own))), strict=True)
            for parameter, parts in zip(self.network.parameters(), zip(*gradients, strict=True), strict=True):
                parameter.grad = torch.stack(parts).sum(0) / size
            self._step(1 - (seen + len(examples) * first / len(batches)) / total, threads)
            for one in losses:
                sums.update(one)
        self.rounds += 1
        log.info("Losses: %s", ", ".join(f"{name} {total / len(batches):.3f}" for name, total in sums.items()))

    def _gradients(self, batch: Sequence[Arrays], rng: np.random.Generator) -> tuple[dict[str, Any], Sequence[Any]]:
        losses = self._losses(self.network, self._acoustic, _stacked(batch), rng)
        gradients = torch.autograd.grad(torch.stack(list(losses.values())).sum(), list(self.network.parameters()))
        return {name: loss.item() for name, loss in losses.items()}, gradients

    def _step(self, left: float, threads: ThreadPoolExecutor) -> None:
        self._steps += 1
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0, error_if_nonfinite=True)
        rate = _LEARNING_RATE * min(self._steps / _WARM_UP_STEPS, 1, (left / _DECAY_SHARE) ** 1.5)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
        list(threads.map(lambda optimiser: optimiser.step(), self._optimisers))

    def save(self, checkpoint: Path) -> None:
        with write_atomically(checkpoint) as temporary, temporary.open("wb") as file:
            torch.save((self.rounds, self._steps, [part.state_dict() for part in self._parts]), file)
        self.network.exported().save(checkpoint.with_suffix(".npz"))

    def load(self, checkpoint: Path) -> None:
        self.rounds, self._steps, states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)


def _batches_of(examples: Sequence[Arrays], rng: np.random.Generator) -> list[list[Arrays]]:
    """Batches of scenes of nearly one length, so that each keeps its own start and end with no padding."""
    batches: list[list[Arrays]] = [[]]
    for index in np.argsort([len(example[0]) + rng.uniform(0, 4) for example in examples]):
        if len(batches[-1]) * len(examples[index][0]) >= _BATCH_FRAMES:
            batches.append([])
        batches[-1].append(examples[index])
    return [batches[index] for index in rng.permutation(len(batches))]


def _stacked(batch: Sequence[Arrays]) -> list[torch.Tensor]:
    frames = min(len(example[0]) for example in batch) // 8 * 8  # Few shapes, as each needs its own kernels.
    return [torch.from_numpy(np.stack([part[:frames] for part in parts])) for parts in zip(*batch, strict=True)]
