"""A scene as the word models see it, under either label of each fragment."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fragdec.acoustic.gaussians import Packed
from fragdec.acoustic.imputation import expected_if_masked
from fragdec.acoustic.observation import Cells, Features, marginal_cells, repaired_features
from fragdec.cues.level import DEPTH_DB, relative_db, speech_level_db
from fragdec.decoding.proposal import Proposal
from fragdec.fragments.regions import Fragments
from fragdec.fragments.schedule import Schedule, make_schedule
from fragdec.frontend.decibels import to_power
from fragdec.frontend.grid import frames_in
from fragdec.masks.evidence import Evidence, logit, sigmoid
from fragdec.scene import Scene
from fragdec.settings import Settings

_GLIMPSE_CELLS = 2
_NEAR_A_GLIMPSE = frames_in(0.51)


@dataclass(frozen=True, eq=False)
class View:
    seen_db: np.ndarray  # (frames, channels), relative to the speech level
    hidden_db: np.ndarray  # What the speech is taken to be where it is masked.
    masks: np.ndarray  # (2, frames, channels), by the label of the cell's fragment
    searched: np.ndarray  # (proposed fragments,); the others take their prior's label
    crowded: bool  # Whether a fragment was left out of the search for want of room.
    log_odds: np.ndarray  # (searched fragments,)
    schedule: Schedule
    cells: Cells
    features: Features

    def mask_under(self, fragments: Fragments, labels: np.ndarray) -> np.ndarray:
        return np.where(fragments.paint(labels), self.masks[1], self.masks[0])


def estimate_level_db(scene: Scene, evidence: Evidence) -> np.ndarray:
    if evidence.depth_db is None:
        speech_power = evidence.speech**2 * scene.power
    else:
        speech_power = to_power(scene.ratemap - (1 - evidence.speech) * evidence.depth_db)
    return speech_level_db(speech_power, scene.power, scene.floor_db)


def make_view(
    scene: Scene,
    evidence: Evidence,
    level_db: np.ndarray,
    proposal: Proposal,
    prior: Packed,
    settings: Settings,
    start: int = 0,
) -> View:
    """The schedule, cells and features begin at frame `start`."""
    fragments, prior_log_odds = proposal
    unsure = np.abs(prior_log_odds) < settings.certainty
    unsure &= fragments.stop > start
    importance = np.where(unsure, fragments.sizes * sigmoid(-np.abs(prior_log_odds)), 0)
    searched = fragments.fitting(settings.most_open, importance)
    open_ids = np.append(np.where(searched, np.cumsum(searched) - 1, -1), -1).astype(np.int32)[fragments.ids]
    schedule = make_schedule(
        scene.shape[0] - start, np.maximum(fragments.start[searched] - start, 0), fragments.stop[searched] - start
    )
    mask, masks = _masks(evidence.speech, proposal, searched, settings)

    seen_db = relative_db(scene.ratemap, level_db)
    if evidence.depth_db is None:
        hidden_db = expected_if_masked(prior, seen_db, mask, float(settings.density_db))
        # Far from any sign of speech, the expectation is a blur of all speech, which some word would match.
        pause = ~ndimage.maximum_filter1d((evidence.speech > 0.5).sum(axis=1) >= _GLIMPSE_CELLS, _NEAR_A_GLIMPSE)
        hidden_db[pause] = seen_db[pause] = -DEPTH_DB
    else:
        hidden_db = relative_db(scene.ratemap - evidence.depth_db, level_db)
    gap_db = seen_db - hidden_db
    return View(
        seen_db,
        hidden_db,
        masks,
        searched,
        bool((unsure & ~searched).any()),
        (settings.prior_weight * prior_log_odds + settings.speech_bonus * fragments.sizes)[searched],
        schedule,
        marginal_cells(
            seen_db[start:],
            open_ids[start:],
            np.ascontiguousarray(masks[:, start:]),
            settings.marginal,
            settings.density_db,
        ),
        repaired_features(hidden_db + mask * gap_db, (masks - mask) * gap_db, open_ids, schedule, start),
    )


def _masks(
    speech: np.ndarray, proposal: Proposal, searched: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The mask before the search, and under each label. Cells stay soft: a label only shifts their log odds."""
    fragments, prior_log_odds = proposal
    log_odds = settings.mask_sharpness * logit(speech) + settings.mask_bias
    means = fragments.means(log_odds)
    down, up = np.minimum(settings.noise_log_odds - means, 0), np.maximum(settings.speech_log_odds - means, 0)
    settled = np.where(
        prior_log_odds >= settings.certainty, up, np.where(prior_log_odds <= -settings.certainty, down, 0)
    )
    shifts = [settled, np.where(searched, down, settled), np.where(searched, up, settled)]
    shifted = sigmoid(log_odds + np.stack([fragments.paint(shift) for shift in shifts]))
    return shifted[0], shifted[1:]
