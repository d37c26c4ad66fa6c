"""A recipe's systems, as functions from a trial to words."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from fragdec.decoding.proposal import Proposer
from fragdec.decoding.view import estimate_level_db
from fragdec.errors import FragdecError
from fragdec.experiments.materials import Materials
from fragdec.experiments.parts import Parts, find_parts
from fragdec.experiments.recipe_tables import System
from fragdec.experiments.store import array_digest, digest, file_digest
from fragdec.experiments.trials import Trial
from fragdec.explanation import Engine, Explanation
from fragdec.fragments.regions import Fragments
from fragdec.frontend.resynthesis import apply_gains
from fragdec.masks.evidence import Evidence
from fragdec.masks.weights import CueWeights
from fragdec.models.jsgf import read_jsgf
from fragdec.models.model import Model
from fragdec.plugins import Plugin
from fragdec.repair.exemplars import Exemplars
from fragdec.repair.features import repaired_mel_power
from fragdec.repair.imputation import find_imputer, speech_gains
from fragdec.scene import Scene
from fragdec.search.graph import Span
from fragdec.settings import settings_for
from fragdec.training.baselines import Baseline, BaselineSettings


class Plan(NamedTuple):
    """A system with its files trained and its settings chosen: all that a worker needs."""

    system: System
    settings: dict[str, Any]
    model: Path
    baseline: Path | None  # The MFCC models, if they do the recognising.
    exemplars: Path | None
    mask: str
    weights: Path
    grammar: Path | None
    contents: str = ""  # A digest of its files and plug-ins.
    is_oracle: bool = False

    @property
    def identity(self) -> list[Any]:
        """What its results depend on."""
        return [
            self.system.model_dump(exclude={"name", "tune", "settings"}),
            sorted(self.settings.items()),
            self.contents,
        ]


class Hearing(NamedTuple):
    """What a system made of a mixture. Its mask and its gains on amplitudes are worked out only if asked for."""

    spans: list[Span]
    mask: Callable[[], np.ndarray]
    gains: Callable[[], np.ndarray]
    fragments: Fragments | None = None

    @classmethod
    def of(cls, explanation: Explanation) -> "Hearing":
        gains = partial(speech_gains, explanation)
        return cls(explanation.spans, lambda: explanation.mask, gains, explanation.proposal.fragments)

    def speech(self, scene: Scene) -> np.ndarray:
        """From a scene with one microphone. With nothing masked, it is the mixture to the last bit."""
        gains = self.gains()
        return (
            scene.samples
            if (gains == 1).all()
            else apply_gains(scene.samples, scene.sample_rate, gains, scene.centres_hz)
        )


def plan_system(system: System, materials: Materials, probe: Trial) -> Plan:
    """Plug-ins are run on `probe`, to notice changes that their source does not show, such as new weights."""
    is_baseline = system.recogniser != "fragdec"
    baseline = materials.baseline_path(system.recogniser == "mfcc-noisy") if is_baseline else None
    model, exemplars = materials.model_path, materials.exemplars_path if system.imputation == "exemplars" else None
    mask = str(materials.network_path) if system.mask == "learned" else system.mask
    weights = materials.weights_path(system.prior)
    plan = Plan(system, system.settings, model, baseline, exemplars, mask, weights, materials.recipe.grammar)
    parts = find_parts(mask, system.mask_dir, system.fragments, system.prior, plan.weights)
    files = [model, baseline, exemplars, weights, plan.grammar, Path(mask) if mask.lower().endswith(".npz") else None]
    contents: list[object] = [path and file_digest(path) for path in files]
    is_oracle = "oracle" in (mask, system.fragments) or any(plugin.is_oracle for plugin in parts.plugins)
    is_oracle |= system.imputation == "truth"
    if folder := parts.folder:
        contents += [folder.description, {id: list(map(file_digest, paths)) for id, paths in folder.files.items()}]
        is_oracle |= folder.description.oracle
    contents += [plugin.sources and plugin.sources.digest for plugin in parts.plugins]
    plan = plan._replace(contents=digest(contents), is_oracle=is_oracle)
    return plan._replace(contents=digest(contents, _probed(plan, parts, probe))) if parts.plugins else plan


def _probed(plan: Plan, parts: Parts, trial: Trial) -> str:
    try:
        evidence = _evidence(parts, trial)
        if plan.system.method != "fragments" or (plan.baseline and not plan.system.imputation):
            return array_digest(*evidence)
        engine = _engine(plan, parts)
        engine.proposer = _proposer_for(trial, evidence, engine, plan, parts)
        fragments, log_odds = engine.propose(trial.scene, evidence)[1]
        return array_digest(*evidence, fragments.ids, log_odds)
    except FragdecError as error:
        return str(error)


def build_system(plan: Plan) -> Callable[[Trial], Hearing]:
    system = plan.system
    parts = _loaded(plan.contents, find_parts, plan.mask, system.mask_dir, system.fragments, system.prior, plan.weights)

    def evidence_of(trial: Trial) -> Evidence:
        key = (plan.mask, system.mask_dir, plan.weights if plan.mask == "cues" else None)
        if key not in trial.memory:
            trial.memory[key] = _evidence(parts, trial)
        return cast(Evidence, trial.memory[key])

    engine = _engine(plan, parts)

    def explain(trial: Trial) -> Explanation:
        evidence = evidence_of(trial)
        if system.method == "fragments":
            engine.proposer = _proposer_for(trial, evidence, engine, plan, parts)
        return engine.explain(trial.scene, evidence)

    if not plan.baseline:
        return lambda trial: Hearing.of(explain(trial))
    baseline = Baseline(_loaded(plan.contents, Model.load, plan.baseline), BaselineSettings(**plan.settings))
    if system.imputation:
        repair = _repairer(plan, engine)

        def after_repair(trial: Trial) -> Hearing:
            explanation = explain(trial)
            spans = baseline.spans_from_mel(repaired_mel_power(trial.scene, repair(trial, explanation)))
            return Hearing.of(explanation)._replace(spans=spans, fragments=None)

        return after_repair

    def after_masking(trial: Trial) -> Hearing:
        evidence, is_masked = evidence_of(trial), plan.mask != "none" or system.mask_dir
        spans = baseline.spans(trial.scene, evidence if is_masked else None)
        return Hearing(spans, lambda: evidence.speech, partial(baseline.gains, evidence))

    return after_masking


def _repairer(plan: Plan, engine: Engine) -> Callable[[Trial, Explanation], np.ndarray]:
    if plan.system.imputation == "truth":  # The upper bound for any imputation under this mask.
        return lambda trial, explanation: np.where(explanation.mask > 0.5, trial.scene.ratemap, trial.truth[0].ratemap)
    impute = find_imputer(
        engine, _loaded(plan.contents, Exemplars.load, plan.exemplars) if plan.exemplars else "states"
    )
    return lambda trial, explanation: impute(explanation)


@cache
def _loaded(contents: str, load: Callable[..., Any], *arguments: Any) -> Any:
    """Once in each process, until the `contents` change."""
    return load(*arguments)


def _engine(plan: Plan, parts: Parts) -> Engine:
    model = _loaded(plan.contents, Model.load, plan.model)
    settings = replace(
        settings_for(model, parts.family, plan.system.method), **({} if plan.baseline else plan.settings)
    )
    grammar = _loaded(plan.contents, read_jsgf, plan.grammar) if plan.grammar else None
    return Engine(model, settings, None, grammar)


def _evidence(parts: Parts, trial: Trial) -> Evidence:
    if parts.estimator is None:
        return Evidence(trial.oracle.astype(np.float32))
    estimator = replace(parts.estimator, function=_informed(parts.estimator.function, trial))
    return estimator(trial.named_scene if parts.folder else trial.scene)


def _proposer_for(trial: Trial, evidence: Evidence, engine: Engine, plan: Plan, parts: Parts) -> Proposer:
    weights = _loaded(plan.contents, CueWeights.load, plan.weights)
    proposer = Proposer(weights, parts.family, _informed(parts.fragments, trial), _informed(parts.prior, trial))

    def cut_by_the_oracle(scene: Scene, mask: np.ndarray) -> np.ndarray:
        return 2 * proposer.regions(scene, evidence, estimate_level_db(scene, evidence), engine.settings) + trial.oracle

    return replace(proposer, fragments=cut_by_the_oracle) if plan.system.fragments == "oracle" else proposer


def _informed(function: Any, trial: Trial) -> Any:
    """The one place where a plug-in is given the clean speech."""
    return replace(function, truth=trial.truth) if isinstance(function, Plugin) and function.is_oracle else function
