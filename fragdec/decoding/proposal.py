"""The fragments that the search is offered, with their odds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fragdec.errors import FragdecError
from fragdec.fragments.bands import band_fragments
from fragdec.fragments.grouping import group_cells
from fragdec.fragments.prior import fragment_features
from fragdec.fragments.regions import Fragments
from fragdec.masks.cue_features import link_features, weighted_sum
from fragdec.masks.direction import direction_changes, strangeness
from fragdec.masks.evidence import Evidence
from fragdec.masks.plugins import find_plugin
from fragdec.masks.weights import CueWeights
from fragdec.scene import Scene
from fragdec.settings import Settings

FragmentFunction = Callable[[Scene, np.ndarray], np.ndarray]  # A scene and its mask, to each cell's region number.
PriorFunction = Callable[[Scene, np.ndarray, Fragments], np.ndarray]  # To each fragment's log odds of speech.


class Proposal(NamedTuple):
    fragments: Fragments
    log_odds: np.ndarray  # (fragments,), P(S | Y)


def no_proposal(scene: Scene) -> Proposal:
    return Proposal(Fragments(np.full(scene.shape, -1)), np.zeros(0))


def uniform_prior(scene: Scene, mask: np.ndarray, fragments: Fragments) -> np.ndarray:
    return np.zeros(len(fragments))


_FRAGMENTS: dict[str, FragmentFunction | None] = {"grouped": None, "bands": band_fragments}
_PRIORS: dict[str, PriorFunction | None] = {"cues": None, "uniform": uniform_prior}
_SUREST_LOG_ODDS = 50.0


def find_fragments(wanted: str | FragmentFunction | None) -> FragmentFunction | None:
    """A built-in name or a plug-in. None stands for the Proposer's own."""
    if wanted is None or (isinstance(wanted, str) and wanted in _FRAGMENTS):
        return _FRAGMENTS[wanted or "grouped"]
    return find_plugin(wanted, "fragments", _FRAGMENTS)


def find_prior(wanted: str | PriorFunction | None) -> PriorFunction | None:
    if wanted is None or (isinstance(wanted, str) and wanted in _PRIORS):
        return _PRIORS[wanted or "cues"]
    return find_plugin(wanted, "prior", _PRIORS)


@dataclass(frozen=True)
class Proposer:
    """Groups cells and weighs the groups by the cues, unless `fragments` or `prior` does so in their place."""

    weights: CueWeights
    family: str
    fragments: FragmentFunction | None = None
    prior: PriorFunction | None = None

    def __call__(self, scene: Scene, evidence: Evidence, level_db: np.ndarray, settings: Settings) -> Proposal:
        if not scene.shape[0]:
            return no_proposal(scene)
        fragments = Fragments(self.regions(scene, evidence, level_db, settings))
        if self.prior and len(fragments):
            return Proposal(fragments, _checked_log_odds(self.prior(scene, evidence.speech, fragments), len(fragments)))
        features = fragment_features(scene, evidence.speech, fragments)
        log_odds = weighted_sum(features, self.weights.priors.get(self.family, self.weights.priors["cues"]))
        if settings.direction_prior and scene.has_two_microphones:
            log_odds = log_odds - settings.direction_prior * fragments.means(strangeness(scene, evidence.speech))
        return Proposal(fragments, log_odds)

    def regions(self, scene: Scene, evidence: Evidence, level_db: np.ndarray, settings: Settings) -> np.ndarray:
        if self.fragments:
            return _checked_regions(self.fragments(scene, evidence.speech), scene.shape)
        links = evidence.links
        if links is None:
            links = np.stack(
                [weighted_sum(link_features(scene, evidence.speech, axis), self.weights.links[axis]) for axis in (0, 1)]
            )
        if settings.direction_links and scene.has_two_microphones:
            links = links - settings.direction_links * direction_changes(scene)
        return group_cells(candidate_cells(scene, level_db, settings), links, evidence.speech, settings.grouping)


def candidate_cells(scene: Scene, level_db: np.ndarray, settings: Settings) -> np.ndarray:
    """Only what stands above the floor, and is loud enough to matter, is searched."""
    return scene.ratemap > np.maximum(scene.floor_db + settings.height_db, level_db - settings.range_db)


def _checked_regions(returned: object, shape: tuple[int, int]) -> np.ndarray:
    regions = _as_array(returned)
    if regions.shape == shape and regions.dtype.kind in "iu":
        return regions
    if regions.shape == shape:
        cause = "number the regions, as scipy.ndimage.label(cells)[0] - 1 does"
    else:
        cause = "they look transposed" if regions.shape == shape[::-1] else "return one array of the mask's shape"
    raise FragdecError(
        f"the fragments have shape {regions.shape} and dtype {regions.dtype}: {cause};"
        f" expected integers of (frames, channels) = {shape}, negative outside fragments"
    )


def _checked_log_odds(returned: object, count: int) -> np.ndarray:
    log_odds = _as_array(returned)
    if log_odds.shape != (count,) or log_odds.dtype.kind not in "iuf":
        cause = f"has shape {log_odds.shape} and dtype {log_odds.dtype}: fragments.means turns cells into fragments"
    elif np.isnan(log_odds).any():
        cause = "holds NaN, perhaps from 0/0 or the logarithm of a negative number"
    else:
        return np.clip(log_odds.astype(float), -_SUREST_LOG_ODDS, _SUREST_LOG_ODDS)
    raise FragdecError(f"the prior {cause}; expected log odds of (fragments,) = ({count},)")


def _as_array(returned: object) -> np.ndarray:
    try:
        return np.asarray(returned)
    except ValueError:  # Ragged, as the pair that scipy.ndimage.label returns is.
        return np.asarray(None)
