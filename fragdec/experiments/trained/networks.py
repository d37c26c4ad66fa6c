"""The mask networks, for one voice and for two."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fragdec.errors import FragdecError
from fragdec.experiments.run import Run
from fragdec.experiments.schema.tables import NetworkTraining
from fragdec.experiments.trained.words import model_path, provenance, training_digits
from fragdec.masks.network import BUNDLED_NETWORKS, Network
from fragdec.models.model import Model
from fragdec.training.network_examples import network_example
from fragdec.training.scenes import SceneMaker
from fragdec.training.voice_examples import VoiceSceneMaker

_SCENES_AT_A_TIME = 2000


def network_path(run: Run, voices: int = 1) -> Path:
    training = run.recipe.training
    if not (size := training.network if voices == 1 else training.voice_scenes):
        return BUNDLED_NETWORKS[voices]
    if not find_spec("torch"):
        raise FragdecError("training a network needs PyTorch: install fragdec with its network extra")
    depends_on = [model_path(run).name, size]
    if isinstance(size, NetworkTraining):
        return run.cached("network.npz", depends_on, partial(_train_for_one, run, size))
    return run.cached("voices.npz", [*depends_on, network_path(run).name], partial(_train_for_two, run, size))


def scene_maker(run: Run) -> Callable[[], SceneMaker]:
    """Each worker calls this for itself, because a SceneMaker is far larger than what it is made from."""
    return partial(SceneMaker, Model.load(model_path(run)), training_digits(run), run.seed, run.without.noises)


def _train_for_one(run: Run, size: NetworkTraining, path: Path) -> None:
    examples = list(run.workers.map(scene_maker(run), network_example, range(size.scenes), "Mixing scenes"))
    _train(run, [examples] * size.epochs, size.scenes * size.epochs, 1, size.width).save(path)


def _train_for_two(run: Run, count: int, path: Path) -> None:
    """Each scene is seen once, so they need not fit in memory."""
    maker, indices = VoiceSceneMaker(scene_maker(run)(), training_digits(run), run.seed, count), range(count)
    chunks = (list(map(maker.example, indices[k : k + _SCENES_AT_A_TIME])) for k in indices[::_SCENES_AT_A_TIME])
    _train(run, chunks, count, 2, Network.load(network_path(run))).save(path)


def _train(run: Run, chunks: Iterable[Sequence[Any]], count: int, voices: int, start: Network | int) -> Network:
    from fragdec.training.network import train_network  # PyTorch is an extra.

    network = train_network(chunks, count, Model.load(model_path(run)), voices, start, run.seed, run.workers.jobs)
    network.provenance = provenance(run, "speech", "noise")
    return network
