"""The cues' weights: for the `cues` mask, for grouping, and for P(S | Y) under each mask."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fragdec.corpora.strings import seeded
from fragdec.decoder import Decoder
from fragdec.decoding.bundle import bundle_for
from fragdec.experiments.run import Run
from fragdec.experiments.schema.systems import LEFT_OUT_CUES
from fragdec.experiments.trained.networks import general_path, network_path, scene_maker
from fragdec.experiments.trained.words import HELD_OUT, SPEECH_KEYS, english_path, keys_of, model_path, training_lexicon
from fragdec.experiments.tuning.defaults import STARTING_SETTINGS
from fragdec.fragments.grouping import Grouping
from fragdec.masks.estimators import find_estimator
from fragdec.masks.simple import cue_mask, hard_mask, soft_mask
from fragdec.masks.trees import Trees
from fragdec.masks.weights import BUNDLED_WEIGHTS, CueWeights, Weights, bundled_weights
from fragdec.models.grammar import Grammar
from fragdec.models.model import Model
from fragdec.runtime.progress import log, track
from fragdec.settings import tuned_settings
from fragdec.training.cue_weights import Labelled, fit_cell_weights, fit_prior, labelled_scenes
from fragdec.training.fragment_scenes import VoicesAmongSounds, users_masks
from fragdec.training.fragment_trees import fit_passes
from fragdec.training.search_prior import (
    FIRST_VOICE_WEIGHTS,
    Case,
    Said,
    fragment_case,
    train_through_search,
    voice_case,
)
from fragdec.training.simulation.typed_scenes import TypedScenes

_CUES_CODE = "training.cue_weights", "training.fragment_scenes", "training.fragment_trees"
_PRIORS_CODE = "training.cue_weights", "training.search_prior", "training.simulation.typed_scenes"
_KEYS = SPEECH_KEYS | {"cues", "cue_scenes", "prior_scenes"}
_TYPED_SHARE = 0.2  # Under the general network, for each scene of digits. Each holds its own models in memory.
_FRESH_SCENES = 10**8  # Indices from here on are scenes that the networks never saw.
_FOR_TREES = 10  # Mixtures, for each one that is decoded. They cost far less.
_MOST_OPEN = 4  # Every labelling's scores are kept in memory.
_starting = partial(tuned_settings, tables=STARTING_SETTINGS)


def weights_path(run: Run, prior: str = "cues") -> Path:
    """The cue weights that the recipe trains, or the bundled ones, with a P(S | Y) that suits `prior`."""
    training, path = run.recipe.training, BUNDLED_WEIGHTS
    if training.cues or training.prior_scenes:
        files, keys = [own(run) for own in (model_path, network_path, general_path)], keys_of(run, _KEYS)
        cues = run.stage("cues.json", _CUES_CODE, files, keys, partial(_fit_cues, run), BUNDLED_WEIGHTS)
        path = run.stage("cue-weights.json", _PRIORS_CODE, [*files, cues], keys, partial(_fit_priors, run, cues))
    if prior not in LEFT_OUT_CUES:
        return path
    weights = CueWeights.load(path)
    known, trees = (
        bundled_weights().priors | weights.priors,
        (bundled_weights().trees | weights.trees)[f"cues, {prior}"],
    )
    priors = {mask: known[f"{mask}, {prior}"] for mask in _networks(run)}
    without = replace(weights, priors=priors, trees={"cues": trees, "other": trees})
    return run.cached("cue-weights.json", [path.name, prior], without.save)


def _networks(run: Run) -> dict[str, str]:
    return {"learned": str(network_path(run)), "general": str(general_path(run))}


def _fit_cues(run: Run, path: Path) -> None:
    """What needs no network: the `cues` mask, the affinities and the trees."""
    log.info("Fitting the cues' weights")
    training, weights = run.recipe.training, bundled_weights()
    if training.cues:
        weights = fit_cell_weights(_labelled(run), _starting("cues"), run.seed)
    if count := training.prior_scenes:
        weights = replace(weights, trees=_fitted_trees(run, weights, _FOR_TREES * count))
    weights.save(path)


def _fit_priors(run: Run, cues: Path, path: Path) -> None:
    """P(S | Y) under the networks. It is fitted to the true labels, and then trained through the search."""
    weights, scenes, count = replace(CueWeights.load(cues), priors={}), _labelled(run), run.recipe.training.prior_scenes
    for name, mask in track(_networks(run).items(), "Training P(S | Y)", len(_networks(run))):
        if count or name == "learned":
            fitted = fit_prior(scenes, find_estimator(mask), weights, _starting(name))
            weights.priors[name] = fitted | (FIRST_VOICE_WEIGHTS if name == "general" else {})
        if count:
            decoder = partial(_decoder, mask, weights)
            trials = _digit_trials(run, decoder, count)
            trials += _typed_trials(run, decoder, round(_TYPED_SHARE * count)) if name == "general" else []
            weights.priors.update(trained_priors(name, weights.priors[name], trials, run.seed))
    weights.save(path)


def _decoder(mask: str, weights: CueWeights, model: Model, grammar: Grammar | None = None) -> Decoder:
    settings = bundle_for(model.topology.words).settings(model, find_estimator(mask), "fragments", STARTING_SETTINGS)
    return Decoder(model, mask=mask, grammar=grammar, weights=weights, settings=replace(settings, most_open=_MOST_OPEN))


def _labelled(run: Run) -> list[Labelled]:
    indices = range(_FRESH_SCENES, _FRESH_SCENES + run.recipe.training.cue_scenes)
    return labelled_scenes(scene_maker(run, HELD_OUT)(), indices)


def _fitted_trees(run: Run, weights: CueWeights, count: int) -> dict[str, list[Trees]]:
    """The trees for the built-in masks, which do not read the mask, and those for users' masks, which do."""
    mixtures = VoicesAmongSounds(run.recipe.training.corpora, run.seed, run.without.speakers, run.without.noises)
    cues, networks = partial(cue_mask, weights=weights), map(find_estimator, _networks(run).values())
    variants = {"cues": ["mask"]} | {f"cues, {prior}": ["mask", *own] for prior, own in LEFT_OUT_CUES.items()}
    grouping = Grouping(weights, _starting("cues"))
    built_in = fit_passes(mixtures, count, [cues] * 5 + [soft_mask, hard_mask], grouping, variants, run.seed)
    grouping = Grouping(weights, _starting("other"))
    return built_in | fit_passes(mixtures, count // 2, users_masks(networks), grouping, {"other": []}, run.seed)


def _digit_trials(run: Run, decoder: Callable[..., Decoder], count: int) -> list[Said]:
    maker = scene_maker(run, HELD_OUT)()
    scenes = map(maker.digits_in_noise, range(_FRESH_SCENES, _FRESH_SCENES + count))
    pipeline = decoder(maker.model).pipeline
    return [Said(pipeline, scene.scenes(maker.model)[0], scene.words) for scene in scenes]


def _typed_trials(run: Run, decoder: Callable[..., Decoder], count: int) -> list[Said]:
    scenes, english, trials = TypedScenes(scene_maker(run, HELD_OUT)()), Model.load(english_path(run)), []
    for index in range(count):
        task = scenes.task(seeded(run.seed, "typed words for P(S | Y)", index))
        pipeline = decoder(task.model(english, training_lexicon(run)), grammar=task.grammar).pipeline
        said = [word for word in task.scene.words if word in pipeline.spellings]
        trials.append(Said(pipeline, task.scene.scenes(english)[0], said))
    return trials


def trained_priors(name: str, start: Weights, trials: Sequence[Said], seed: int) -> dict[str, Weights]:
    """A mask's P(S | Y), trained with all the cues, and again with each set of them left out."""
    variants = {name: ()} | {f"{name}, {prior}": cues for prior, cues in LEFT_OUT_CUES.items()}
    priors = dict.fromkeys(variants, start)
    for case_of in (voice_case, fragment_case):
        cases = list[Case]()
        for one in trials:
            cases += filter(None, [case_of(*one.with_weights(priors[name]))])
            one.scene.drop_waves()
        for key, without in variants.items() if cases else ():
            priors[key] = train_through_search(cases, priors[key], seed, without)
    return priors
