"""What is fitted after the models and the networks: the settings, the verifier, exemplars and the MFCC baselines."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from fragdec.corpora.strings import read_speech
from fragdec.decoding.confidence.verifier import BUNDLED_VERIFIER
from fragdec.experiments.run import Run
from fragdec.experiments.trained.networks import general_path, material_of, network_path, scene_maker, voices_path
from fragdec.experiments.trained.priors import weights_path
from fragdec.experiments.trained.words import (
    HELD_OUT,
    SPEECH_KEYS,
    english_path,
    keys_of,
    model_path,
    provenance,
    training_digits,
    training_lexicon,
    training_utterances,
)
from fragdec.experiments.tuning.defaults import STARTING_SETTINGS, Trained, tune_defaults
from fragdec.masks.network import Network
from fragdec.masks.weights import CueWeights
from fragdec.models.model import Model
from fragdec.repair.exemplars import BUNDLED_EXEMPLARS
from fragdec.runtime.progress import log, track
from fragdec.settings import BUNDLED_SETTINGS
from fragdec.training.baselines import in_noise, train_baseline
from fragdec.training.exemplars import cut_exemplars
from fragdec.training.simulation.digit_strings import StringMaker
from fragdec.training.verifier import Parts, train_verifier
from fragdec.training.word_models import align_speech


def settings_path(run: Run) -> Path:
    """The tables of settings that the recipe tunes, or the bundled ones. Its own systems start from the latter."""
    if not (decodes := run.recipe.training.settings_decodes):
        return BUNDLED_SETTINGS
    models = {"digits": model_path(run), "english": english_path(run)}
    trained = Trained(models, _network_paths(run), weights_path(run))
    inputs = STARTING_SETTINGS, *models.values(), *trained.networks.values(), trained.weights
    tune = partial(tune_defaults, trained, decodes)
    return run.stage("settings.toml", ["experiments.tuning.defaults"], inputs, decodes, tune)


def verifier_path(run: Run) -> Path:
    """The verifier that the recipe trains, or the bundled one. Its own systems always use the bundled one."""
    if not (count := run.recipe.training.verifier_scenes):
        return BUNDLED_VERIFIER
    paths = model_path(run), *_network_paths(run).values(), weights_path(run), english_path(run), settings_path(run)
    return run.stage("verifier.npz", ["training.verifier"], paths, count, partial(_train_verifier, run, count))


def exemplars_path(run: Run) -> Path:
    if not (count := run.recipe.training.exemplars):
        return BUNDLED_EXEMPLARS
    cut, corpus = partial(_cut_exemplars, run, count), run.dataset.speech("train")
    if corpus != "digits":
        return run.cached("exemplars.npz", [corpus, run.recipe.front_end, count], cut)
    settings = keys_of(run, SPEECH_KEYS | {"exemplars"}), run.recipe.front_end
    return run.stage("exemplars.npz", ["training.exemplars"], [english_path(run)], settings, cut)


def baseline_path(run: Run, noisy: bool) -> Path:
    depends_on = [model_path(run).name, run.recipe.training, noisy]
    return run.cached("mfcc.npz", depends_on, partial(_train_baseline, run, noisy))


def _network_paths(run: Run) -> dict[str, Path]:
    return {"learned": network_path(run), "general": general_path(run), "voices": voices_path(run)}


def _train_verifier(run: Run, count: int, path: Path) -> None:
    model, phones = Model.load(model_path(run)), Model.load(english_path(run))
    networks = {name: Network.load(own) for name, own in _network_paths(run).items()}
    parts = Parts(
        model, networks, CueWeights.load(weights_path(run)), phones, training_lexicon(run), settings_path(run)
    )
    materials = material_of(run, "train", ("fsdd", "an4")), material_of(run, HELD_OUT), material_of(run, "dev")
    # To send the material to workers takes longer than to decode it here.
    verifier = train_verifier(parts, materials, count, run.seed)
    replace(verifier, provenance=provenance(run, SPEECH_KEYS | {"verifier_scenes"}, "speech", "noise")).save(path)


def _cut_exemplars(run: Run, count: int, path: Path) -> None:
    log.info("Cutting exemplars")
    front_end = run.recipe.front_end
    if run.dataset.speech("train") == "digits":
        strings = map(StringMaker(training_digits(run), run.seed).string, range(count // 2 + 1))
        about = provenance(run, SPEECH_KEYS | {"exemplars"}, "speech")
        replace(cut_exemplars(strings, front_end, count, run.seed), provenance=about).save(path)
    else:
        own = (read_speech(utterance, front_end.sample_rate) for utterance in training_utterances(run))
        cut_exemplars(own, front_end, count, run.seed).save(path)


def _train_baseline(run: Run, noisy: bool, path: Path) -> None:
    log.info("Training MFCC models %s", "in noise" if noisy else "on clean speech")
    model, training = Model.load(model_path(run)), run.recipe.training
    indices = track(range(training.strings), "Making strings", training.strings)
    strings = map(StringMaker(training_digits(run), run.seed, children=training.children).string, indices)
    interference = scene_maker(run)().interference if noisy else None
    aligned = (
        (in_noise(one, interference, run.seed) if interference else one.samples, alignment.states, one.words)
        for one, alignment in align_speech(model, strings)
    )
    gaussians = training.gaussians * (2 if noisy else 1)  # Noise gives it more to model.
    train_baseline(model, aligned, gaussians, training.discriminative_rounds).save(path)
