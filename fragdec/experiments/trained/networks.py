"""A recipe's mask networks: the digits', the general one of two voices, and that of two talkers' digits."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from fragdec.experiments.run import Run
from fragdec.experiments.schema.tables import NetworkTraining
from fragdec.experiments.trained.words import (
    HELD_OUT,
    SPEECH_KEYS,
    english_path,
    keys_of,
    model_path,
    need_torch,
    provenance,
    split_speech,
    training_alignments,
    training_lexicon,
)
from fragdec.masks.network import BUNDLED_NETWORKS, Network
from fragdec.models.model import Model
from fragdec.training.networks.examples import network_example, voice_example
from fragdec.training.simulation.scene_material import SceneMaterial, aligned_speech, command_speech, scene_material
from fragdec.training.simulation.scenes import SceneMaker
from fragdec.training.simulation.voice_scenes import CASTS, VoiceSceneMaker

_CODE = "training.networks.loop", "training.networks.examples"
_WIDTHS = {1: 192, 2: 256}  # By the number of voices.


def network_path(run: Run) -> Path:
    """The network that `--mask learned` stands for."""
    if not (size := run.recipe.training.network):
        return BUNDLED_NETWORKS["learned"]

    def train(path: Path) -> None:
        _train(run, "network", scene_maker(run), size, [Model.load(model_path(run))], path)

    return run.stage("learned.npz", _CODE, [model_path(run)], keys_of(run, SPEECH_KEYS | {"network"}), train)


def general_path(run: Run) -> Path:
    """The network that `--mask general` stands for."""
    return _two_voice_path(run, "general")


def voices_path(run: Run) -> Path:
    """The network for two talkers' digits, which is the general one trained further on those."""
    return _two_voice_path(run, "voices", general_path(run))


def _two_voice_path(run: Run, name: str, start: Path | None = None) -> Path:
    if not (size := getattr(run.recipe.training, name)):
        return BUNDLED_NETWORKS[name]
    models = english_path(run), model_path(run)

    def train(path: Path) -> None:
        english, digits = map(Model.load, models)
        speech = training_lexicon(run), material_of(run, "train")
        seed = run.seed + bool(start)  # Training that goes on needs new scenes.
        maker = partial(VoiceSceneMaker, english, digits, *speech, seed, CASTS[name])
        _train(run, name, maker, size, [english, digits], path, Network.load(start) if start else None)

    inputs = [*models, start] if start else models
    return run.stage(f"{name}.npz", _CODE, inputs, keys_of(run, SPEECH_KEYS | {name}), train)


def scene_maker(run: Run, split: str = "train") -> partial[SceneMaker]:
    """A function that builds the run's SceneMaker. Unlike the maker, it can be sent to another process."""
    return partial(SceneMaker, Model.load(model_path(run)), material_of(run, split), run.seed, run.without.noises)


@lru_cache(2)
def material_of(run: Run, split: str, corpora: tuple[str, ...] = ()) -> SceneMaterial:
    """The recorded speech of one split, for making scenes. If no speaker is held out, HELD_OUT is all of train."""
    if split == HELD_OUT and not run.recipe.training.held_out_share:
        return material_of(run, "train")
    align = partial(aligned_speech, Model.load(english_path(run)), lexicon=training_lexicon(run), workers=run.workers)
    is_all = split == "train" and not corpora
    aligned = training_alignments(run) if is_all else align(split_speech(run, split, corpora))
    split, corpora = "train" if split == HELD_OUT else split, corpora or tuple(run.recipe.training.corpora)
    commands = align(command_speech(split) if "speech-commands" in corpora else [])
    return scene_material(aligned, commands, split, run.seed)


def _train(
    run: Run,
    key: str,
    make_maker: Callable[[], Any],
    size: NetworkTraining,
    models: Sequence[Model],
    path: Path,
    start: Network | None = None,
) -> None:
    need_torch()
    from fragdec.training.networks.loop import Plan, train_network

    voices, example_of = (1, network_example) if key == "network" else (2, voice_example)
    plan = Plan(size.scenes, size.epochs, start.width if start else size.width or _WIDTHS[voices], voices)
    checkpoint = path.with_name(f"{path.stem}-unfinished.pt")
    network = train_network(make_maker, example_of, plan, models, run.seed, checkpoint, run.workers.jobs, start)
    network.provenance = provenance(run, SPEECH_KEYS | {key}, "speech", "noise")
    network.save(path)
    for unfinished in (checkpoint, checkpoint.with_suffix(".npz")):
        unfinished.unlink()
