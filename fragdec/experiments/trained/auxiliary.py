"""What is fitted after the word models and the network: cue weights, the verifier, exemplars and the MFCC baselines."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from fragdec.confidence.verifier import BUNDLED_VERIFIER
from fragdec.corpora.strings import read_speech
from fragdec.experiments.run import Run
from fragdec.experiments.schema.systems import LEFT_OUT_CUES
from fragdec.experiments.trained.networks import material_of, network_path, scene_maker
from fragdec.experiments.trained.words import (
    digit_settings,
    english_path,
    model_path,
    provenance,
    training_digits,
    training_utterances,
)
from fragdec.masks.estimators import find_estimator
from fragdec.masks.network import Network
from fragdec.masks.weights import BUNDLED_WEIGHTS, CueWeights
from fragdec.models.model import Model
from fragdec.progress import log, track
from fragdec.repair.exemplars import BUNDLED_EXEMPLARS
from fragdec.settings import bundled_defaults
from fragdec.training.baselines import in_noise, train_baseline
from fragdec.training.cue_weights import Labelled, fit_cell_weights, fit_prior, labelled_scenes
from fragdec.training.digit_strings import StringMaker
from fragdec.training.exemplars import cut_exemplars
from fragdec.training.verifier import Bundle, train_verifier
from fragdec.training.word_models import align_speech

_FRESH_SCENES = 10**8  # Indices from here on are scenes that the network never saw.


def weights_path(run: Run, prior: str = "cues") -> Path:
    """The cues' weights. For a `prior` that leaves a cue out, P(S | Y) is fitted again without it."""
    training, without = run.recipe.training, LEFT_OUT_CUES.get(prior, ())
    if not (training.cues or without):
        return BUNDLED_WEIGHTS
    depends_on = [model_path(run).name, network_path(run).name, training.cue_scenes, without]
    return run.cached("cue-weights.json", depends_on, partial(_fit_cues, run, without))


def verifier_path(run: Run) -> Path:
    """A recipe's own systems always use the bundled one."""
    if not (count := run.recipe.training.verifier_scenes):
        return BUNDLED_VERIFIER
    paths = model_path(run), network_path(run), weights_path(run), english_path(run)
    return run.cached("verifier.npz", [[path.name for path in paths], count], partial(_train_verifier, run, count))


def exemplars_path(run: Run) -> Path:
    if not (count := run.recipe.training.exemplars):
        return BUNDLED_EXEMPLARS
    depends_on = [run.dataset.speech("train"), run.recipe.front_end, count]
    return run.cached("exemplars.npz", depends_on, partial(_cut_exemplars, run, count))


def baseline_path(run: Run, noisy: bool) -> Path:
    depends_on = [model_path(run).name, digit_settings(run), noisy]
    return run.cached("mfcc.npz", depends_on, partial(_train_baseline, run, noisy))


@lru_cache(1)
def _labelled(run: Run) -> list[Labelled]:
    return labelled_scenes(scene_maker(run)(), range(_FRESH_SCENES, _FRESH_SCENES + run.recipe.training.cue_scenes))


def _train_verifier(run: Run, count: int, path: Path) -> None:
    model, phones = Model.load(model_path(run)), Model.load(english_path(run))
    bundle = Bundle(model, Network.load(network_path(run)), CueWeights.load(weights_path(run)), phones)
    verifier = train_verifier(bundle, material_of(run, "train"), material_of(run, "dev"), count, run.seed, run.workers)
    replace(verifier, provenance=provenance(run, "speech", "noise")).save(path)


def _fit_cues(run: Run, without: tuple[str, ...], path: Path) -> None:
    log.info("Fitting the cues' weights")
    weights = fit_cell_weights(_labelled(run), bundled_defaults("cues").fragments, run.seed)
    for mask in ("cues", str(network_path(run))):
        estimator = find_estimator(mask, 1, weights)
        defaults = estimator.defaults
        weights.priors[defaults.prior] = fit_prior(_labelled(run), estimator, weights, defaults.fragments, without)
    weights.save(path)


def _cut_exemplars(run: Run, count: int, path: Path) -> None:
    log.info("Cutting exemplars")
    front_end = run.recipe.front_end
    if run.dataset.speech("train") == "digits":
        strings = map(StringMaker(training_digits(run), run.seed).string, range(count // 2 + 1))
        replace(cut_exemplars(strings, front_end, count, run.seed), provenance=provenance(run, "speech")).save(path)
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
