"""The mask networks, for one voice and for two."""

from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

from fragdec.errors import FragdecError
from fragdec.experiments.run import Run
from fragdec.experiments.trained.words import (
    english_path,
    model_path,
    provenance,
    training_alignments,
    training_lexicon,
)
from fragdec.masks.network import BUNDLED_NETWORKS, FIRST_NETWORK, Network
from fragdec.models.model import Model
from fragdec.training.digit_material import aligned_speech, training_speech
from fragdec.training.network_examples import network_examples
from fragdec.training.scene_material import SceneMaterial, command_speech, scene_material
from fragdec.training.scenes import SceneMaker
from fragdec.training.voice_examples import voice_examples


def network_path(run: Run, voices: int = 1) -> Path:
    training = run.recipe.training
    if not (size := training.network if voices == 1 else training.voice_scenes):
        return BUNDLED_NETWORKS[voices]
    if not find_spec("torch"):
        raise FragdecError("training a network needs PyTorch: install fragdec with its network extra")
    depends_on = [model_path(run).name, training.corpora, training.all_commands, training.phone_states, size]
    if voices == 1:
        return run.cached("network.npz", depends_on, partial(_train, run, 1))
    return run.cached("voices.npz", [*depends_on, _start_for_two(run).name], partial(_train, run, 2))


def scene_maker(run: Run) -> partial[SceneMaker]:
    """It can be sent to another process, which a SceneMaker cannot."""
    return partial(SceneMaker, Model.load(model_path(run)), material_of(run, "train"), run.seed, run.without.noises)


@lru_cache(2)
def material_of(run: Run, split: str) -> SceneMaterial:
    corpora, lexicon = run.recipe.training.corpora, training_lexicon(run)
    align = partial(aligned_speech, Model.load(english_path(run)), lexicon=lexicon, workers=run.workers)
    aligned = training_alignments(run) if split == "train" else align(training_speech(corpora, lexicon, split=split))
    return scene_material(
        aligned, align(command_speech(split) if "speech-commands" in corpora else []), split, run.seed
    )


def _start_for_two(run: Run) -> Path:
    """A network that the recipe trains from nothing, or else the first that was bundled."""
    wanted = run.recipe.training.network
    return network_path(run) if wanted and not wanted.start else FIRST_NETWORK


def _train(run: Run, voices: int, path: Path) -> None:
    from fragdec.training.network import Plan, train_network  # PyTorch is an extra.

    wanted, count = run.recipe.training.network, run.recipe.training.voice_scenes or 0
    checkpoint, model = path.with_name(f"{path.stem}-unfinished.pt"), Model.load(model_path(run))
    train = partial(train_network, model=model, seed=run.seed, checkpoint=checkpoint, jobs=run.workers.jobs)
    if wanted and voices == 1:
        plan = Plan(wanted.scenes, wanted.epochs, wanted.width)
        examples = partial(network_examples, partial(scene_maker(run), plainer_from=wanted.plainer_from))
        network = train(examples, plan, start=Network.load(FIRST_NETWORK) if wanted.start else None)
    else:
        start = Network.load(_start_for_two(run))
        plan = Plan(count, 1, len(start.layers[0][1]), voices)
        network = train(partial(voice_examples, scene_maker(run), run.seed, count), plan, start=start)
    network.provenance = provenance(run, "speech", "noise")
    network.save(path)
    for unfinished in (checkpoint, checkpoint.with_suffix(".npz")):
        unfinished.unlink()
