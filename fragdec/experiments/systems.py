"""A recipe's systems, as functions from a trial to words."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from fragdec.decoding.engine import Engine
from fragdec.decoding.proposal import Proposer, uniform_prior
from fragdec.decoding.settings import tuned_settings
from fragdec.decoding.view import estimate_level_db
from fragdec.evaluation.results import Outcome
from fragdec.experiments.materials import Materials
from fragdec.experiments.recipe import System
from fragdec.experiments.store import file_digest
from fragdec.experiments.trials import Trial
from fragdec.models.model import Model
from fragdec.scene import Scene
from fragdec.segregation.estimators import Estimator, find_estimator
from fragdec.segregation.evidence import Evidence
from fragdec.segregation.masks import cue_mask
from fragdec.segregation.textbook import band_fragments
from fragdec.segregation.weights import CueWeights
from fragdec.training.baselines import Baseline, BaselineSettings

_load_model = cache(Model.load)
_find_estimator = cache(find_estimator)


class Plan(NamedTuple):
    """A system with its files trained and its settings chosen: all that a worker needs."""

    system: System
    settings: dict[str, Any]
    model: Path
    mask: str
    weights: Path

    @property
    def identity(self) -> list[Any]:
        """What its results depend on. The store's own files are named by what they were made from."""
        source = Path(self.mask.rpartition(":")[0] or self.mask)
        mask = file_digest(source) if source.is_file() else None
        return [
            self.system.model_dump(exclude={"name", "tune", "settings"}),
            sorted(self.settings.items()),
            self.model.name,
            mask,
            self.weights.name,
        ]


def plan_system(system: System, materials: Materials) -> Plan:
    is_baseline = system.recogniser != "fragdec"
    model = materials.baseline_path(system.recogniser == "mfcc-noisy") if is_baseline else materials.model_path
    mask = str(materials.network_path) if system.mask == "learned" else system.mask
    return Plan(system, system.settings, model, mask, materials.weights_path(system.prior))


def build_system(plan: Plan) -> Callable[[Trial], Outcome]:
    system, weights = plan.system, CueWeights.load(plan.weights)
    estimator = None if plan.mask == "oracle" else _find_estimator(plan.mask)
    if plan.mask == "cues":
        estimator = Estimator(partial(cue_mask, weights=weights), "cues")

    def evidence_of(trial: Trial) -> Evidence:
        if plan.mask not in trial.memory:
            trial.memory[plan.mask] = estimator(trial.scene) if estimator else Evidence(trial.oracle.astype(np.float32))
        return cast(Evidence, trial.memory[plan.mask])

    if system.recogniser != "fragdec":
        baseline = Baseline(_load_model(plan.model), BaselineSettings(**plan.settings))
        return lambda trial: Outcome(
            tuple(baseline.words(trial.scene, None if plan.mask == "none" else evidence_of(trial)))
        )

    family = estimator.family if estimator else "oracle"
    settings = replace(tuned_settings(family, system.method), **plan.settings)
    proposer = Proposer(
        weights,
        family,
        band_fragments if system.fragments == "bands" else None,
        uniform_prior if system.prior == "uniform" else None,
    )
    engine = Engine(_load_model(plan.model), settings, proposer if system.method == "fragments" else None)

    def recognise(trial: Trial) -> Outcome:
        evidence = evidence_of(trial)

        def cut_by_the_oracle(scene: Scene, mask: np.ndarray) -> np.ndarray:
            return 2 * proposer.regions(scene, evidence, estimate_level_db(scene, evidence), settings) + trial.oracle

        if system.fragments == "oracle":
            engine.proposer = replace(proposer, fragments=cut_by_the_oracle)
        explanation = engine.explain(trial.scene, evidence)
        fragments = explanation.proposal.fragments
        purity = (
            fragments.pure_cells(trial.oracle) if len(fragments) else (0, 0)
        )  # Measured after the words are chosen.
        return Outcome(tuple(explanation.words), *purity)

    return recognise
