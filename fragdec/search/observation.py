"""What a recording shows to the word models, under each label of each fragment."""

from typing import Literal, NamedTuple

import numpy as np

from fragdec.cues.level import DEPTH_DB
from fragdec.frontend.cepstra import WINDOWS, cepstral_features, cosine_basis
from fragdec.kernels.jit import kernel
from fragdec.search.schedule import Schedule

Marginal = Literal["bounded", "plain", "averaged"]


class Cells(NamedTuple):
    """For one Gaussian, a cell's likelihood is `density * N(level) + cumulative * Phi(level) + constant`."""

    level_db: np.ndarray  # (frames, channels)
    fragment: np.ndarray  # (frames, channels), or NO_FRAGMENT
    density: np.ndarray  # (2, frames, channels), by the label of the cell's fragment; outside fragments, by label 0
    cumulative: np.ndarray
    constant: np.ndarray


class Features(NamedTuple):
    """A labelling's feature vector is the frame's, plus the shift of each open fragment under its label."""

    values: np.ndarray  # (frames, features)
    shifts: np.ndarray  # (pieces, 2, features), or no pieces if labels change nothing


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
    nothing = np.zeros_like(hidden)
    cumulative, constant = (nothing, hidden) if marginal == "plain" else (hidden, nothing)
    return Cells(level_db, fragment, masks * np.float32(density_db), cumulative, constant)


def plain_features(values: np.ndarray) -> Features:
    return Features(np.ascontiguousarray(values, np.float32), np.zeros((0, 2, values.shape[1]), np.float32))


def repaired_features(
    repaired_db: np.ndarray, changes_db: np.ndarray, fragment: np.ndarray, schedule: Schedule, start: int = 0
) -> Features:
    """Cepstra of a repaired ratemap, which each label moves by `changes_db[label]` in its fragment's cells.

    A derivative sees the labels of the open fragments alone, and all other cells as `repaired_db` has them. So a
    frame's score depends on its open fragments only, and the search stays exact. The schedule begins at frame `start`.
    """
    values = cepstral_features(repaired_db)[start:]
    channels = repaired_db.shape[1]
    shifts = _windowed_changes(changes_db, fragment, schedule, start).reshape(-1, channels) @ cosine_basis(channels)
    return Features(values, shifts.reshape(-1, 2, values.shape[1]))


@kernel
def _windowed_changes(changes_db: np.ndarray, fragment: np.ndarray, schedule: Schedule, start: int) -> np.ndarray:
    frame_count, channels = fragment.shape
    windowed = np.zeros((len(schedule.fragment), 2, len(WINDOWS), channels), np.float32)
    for t in range(frame_count - start):
        for piece in range(schedule.first_piece[t], schedule.first_piece[t + 1]):
            for k in range(WINDOWS.shape[1]):
                near = min(max(start + t + k - WINDOWS.shape[1] // 2, 0), frame_count - 1)
                for c in range(channels):
                    if fragment[near, c] == schedule.fragment[piece]:
                        for label in range(2):
                            for order in range(len(WINDOWS)):
                                windowed[piece, label, order, c] += WINDOWS[order, k] * changes_db[label, near, c]
    return windowed
