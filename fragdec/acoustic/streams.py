"""The two streams that the word models score, under each label of each fragment: cells, and cepstra."""

from typing import NamedTuple

import numpy as np

from fragdec.cues.level import DEPTH_DB
from fragdec.fragments.schedule import Schedule
from fragdec.frontend.cepstra import FEATURE_COUNT, WINDOWS, apply_windows, cepstral_features, lane_basis
from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import LANES, load, splat, store
from fragdec.settings import Marginal


class Cells(NamedTuple):
    """A cell's likelihood is `seen * N(level) + hidden * Phi(level)`, with 1 for Phi if not `bounded`."""

    level_db: np.ndarray  # (frames, channels)
    fragment: np.ndarray  # (frames, channels), or NO_FRAGMENT
    log_seen: np.ndarray  # (2, frames, channels), by the label of the cell's fragment; outside fragments, by label 0
    log_hidden: np.ndarray
    bounded: bool


class Features(NamedTuple):
    """A labelling's feature vector is the frame's, plus the shift of each open fragment under its label."""

    values: np.ndarray  # (frames, features)
    shifts: np.ndarray  # (pieces, 2, features)


def marginal_cells(
    level_db: np.ndarray, fragment: np.ndarray, masks: np.ndarray, marginal: Marginal, density_db: float
) -> Cells:
    """`masks` is (2, frames, channels). `density_db` is the width that turns a density into a probability.

    A masked cell counts as the chance that the speech lies below it ("bounded"), as that divided by the range that it
    might lie in ("averaged"), or as 1 ("plain").
    """
    hidden = 1 - masks
    if marginal == "averaged":
        hidden /= np.maximum(level_db + DEPTH_DB, 1)
    with np.errstate(divide="ignore"):
        return Cells(level_db, fragment, np.log(masks * density_db), np.log(hidden), marginal != "plain")


def plain_features(values: np.ndarray) -> Features:
    return Features(np.ascontiguousarray(values, np.float32), np.zeros((0, 2, values.shape[1]), np.float32))


def repaired_features(
    repaired_db: np.ndarray, changes_db: np.ndarray, fragment: np.ndarray, schedule: Schedule, start: int = 0
) -> Features:
    """Cepstra of a repaired ratemap, which each label moves by `changes_db[label]` in its fragment's cells.

    A derivative sees the labels of the open fragments alone, and all other cells as `repaired_db` has them. So a
    frame's score depends on its open fragments only, and the search stays exact. The schedule begins at frame `start`.
    """
    shifts = _shifts(changes_db, fragment, schedule, start, lane_basis(repaired_db.shape[1]))
    return Features(
        cepstral_features(repaired_db)[start : start + schedule.frame_count], shifts.reshape(-1, 2, FEATURE_COUNT)
    )


@kernel
def _shifts(
    changes_db: np.ndarray, fragment: np.ndarray, schedule: Schedule, start: int, basis: np.ndarray
) -> np.ndarray:
    span = WINDOWS.shape[1]
    shifts = np.empty((2 * len(schedule.fragment), FEATURE_COUNT), np.float32)
    cepstra, spare = np.empty((2 * span, LANES), np.float32), np.empty(LANES, np.float32)
    for t in range(len(schedule.first_row) - 1):
        for piece in range(schedule.first_piece[t], schedule.first_piece[t + 1]):
            for k in range(span):
                near = np.uint64(min(max(start + t + k - span // 2, 0), len(fragment) - 1))
                as_noise = as_speech = splat(0.0)
                for c in range(len(basis)):
                    if fragment[near, c] == schedule.fragment[piece]:
                        as_noise += changes_db[0, near, c] * load(basis, (c, 0))
                        as_speech += changes_db[1, near, c] * load(basis, (c, 0))
                store(cepstra, (k, 0), as_noise)
                store(cepstra, (span + k, 0), as_speech)
            for label in range(2):
                apply_windows(cepstra, label * span, spare, shifts, 2 * piece + label)
    return shifts
