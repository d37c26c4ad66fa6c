"""The fragments that the search is offered, with their odds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fragdec.decoding.settings import Settings
from fragdec.scene import Scene
from fragdec.segregation.cue_evidence import link_features, weighted_sum
from fragdec.segregation.evidence import Evidence
from fragdec.segregation.fragments import Fragments
from fragdec.segregation.grouping import group_cells
from fragdec.segregation.prior import fragment_features
from fragdec.segregation.weights import CueWeights

FragmentFunction = Callable[[Scene, np.ndarray], np.ndarray]  # A scene and its mask, to each cell's region number.
PriorFunction = Callable[[Scene, np.ndarray, Fragments], np.ndarray]  # To each fragment's log odds of speech.


class Proposal(NamedTuple):
    fragments: Fragments
    log_odds: np.ndarray  # (fragments,), P(S | Y)


def no_proposal(scene: Scene) -> Proposal:
    return Proposal(Fragments(np.full(scene.shape, -1)), np.zeros(0))


def uniform_prior(scene: Scene, mask: np.ndarray, fragments: Fragments) -> np.ndarray:
    return np.zeros(len(fragments))


@dataclass(frozen=True)
class Proposer:
    """Groups cells and weighs the groups by the cues, unless `fragments` or `prior` does so in their place."""

    weights: CueWeights
    family: str
    fragments: FragmentFunction | None = None
    prior: PriorFunction | None = None

    def __call__(self, scene: Scene, evidence: Evidence, level_db: np.ndarray, settings: Settings) -> Proposal:
        fragments = Fragments(self.regions(scene, evidence, level_db, settings))
        if self.prior:
            return Proposal(fragments, self.prior(scene, evidence.speech, fragments))
        features = fragment_features(scene, evidence.speech, fragments)
        return Proposal(
            fragments, weighted_sum(features, self.weights.priors.get(self.family, self.weights.priors["cues"]))
        )

    def regions(self, scene: Scene, evidence: Evidence, level_db: np.ndarray, settings: Settings) -> np.ndarray:
        if self.fragments:
            return self.fragments(scene, evidence.speech)
        links = evidence.links
        if links is None:
            links = np.stack(
                [weighted_sum(link_features(scene, evidence.speech, axis), self.weights.links[axis]) for axis in (0, 1)]
            )
        return group_cells(candidate_cells(scene, level_db, settings), links, evidence.speech, settings.grouping)


def candidate_cells(scene: Scene, level_db: np.ndarray, settings: Settings) -> np.ndarray:
    """Only what stands above the floor, and is loud enough to matter, is searched."""
    return scene.ratemap > np.maximum(scene.floor_db + settings.height_db, level_db - settings.range_db)
