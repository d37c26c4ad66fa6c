"""A recipe's systems for two talkers, as functions from a mixture to what was heard of each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fragdec.decoder import Decoder, TwoTalkerDecoder
from fragdec.decoding.proposal import Proposer
from fragdec.evaluation.alignment import count_errors
from fragdec.evaluation.talkers import cheapest_order
from fragdec.experiments.talker_tables import TalkerSystem
from fragdec.experiments.trials import Trial
from fragdec.explanation import Explanation
from fragdec.formats.word_maps import DIGIT_WORD_MAP
from fragdec.masks.evidence import Evidence
from fragdec.masks.voices import VoiceEstimator
from fragdec.scene import Scene
from fragdec.settings import Settings, tuned_settings

Listener = Callable[[Sequence[Trial]], Sequence[Explanation]]


def build_talker_system(system: TalkerSystem, speaker_models: Mapping[str, Path]) -> Listener:
    """It gives the explanations in the order of the talkers that they fit best."""
    models = speaker_models if system.models == "speakers" else {}
    listen = _independent(system, models) if system.method == "independent" else _joint(system, models)

    def paired(trials: Sequence[Trial]) -> list[Explanation]:
        heard = listen(trials)
        errors = [[count_errors(one.item.words, own.words, DIGIT_WORD_MAP).errors for own in heard] for one in trials]
        return [heard[index] for index in cheapest_order(errors)]

    return paired


def _independent(system: TalkerSystem, models: Mapping[str, Path]) -> Listener:
    """The one-talker decoder, once with each talker's model. Unlike the joint search, it is told who they are."""
    settings = replace(tuned_settings(system.mask, "fragments"), **system.settings)
    decoders = {name: Decoder(path, mask=system.mask, settings=settings) for name, path in models.items()}
    bundled = Decoder(mask=system.mask, settings=settings)
    return lambda trials: [decoders.get(trial.item.speaker, bundled).explain(trials[0].scene) for trial in trials]


def _joint(system: TalkerSystem, models: Mapping[str, Path]) -> Listener:
    assert system.method != "independent"
    family = "voices" if system.mask == "learned" else system.mask
    settings = replace(tuned_settings(family, system.method), **system.settings)
    mask = None if system.mask == "oracle" else system.mask
    decoder = TwoTalkerDecoder(list(models.values()), mask=mask, method=system.method, settings=settings)
    proposer = decoder.proposer

    def listen(trials: Sequence[Trial]) -> Sequence[Explanation]:
        if system.mask == "oracle":
            decoder.estimator = VoiceEstimator(lambda scene: [trial.oracle for trial in trials], family)
        if proposer and system.fragments == "oracle":
            louder = trials[0].truth[0].ratemap > trials[0].truth[1].ratemap
            decoder.proposer = _CutByTheOracle(proposer.weights, proposer.family, louder=louder)
        return decoder.explain(trials[0].scene)

    return listen


@dataclass(frozen=True, kw_only=True)
class _CutByTheOracle(Proposer):
    """Each fragment holds one talker's cells. Whose they are is still for the search to find."""

    louder: np.ndarray

    def regions(self, scene: Scene, evidence: Evidence, level_db: np.ndarray, settings: Settings) -> np.ndarray:
        return 2 * super().regions(scene, evidence, level_db, settings) + self.louder
