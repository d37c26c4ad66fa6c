"""What a mask estimator says about each cell."""

from typing import NamedTuple

import numpy as np

from fragdec.frontend.decibels import to_power
from fragdec.frontend.grid import frames_in


class Evidence(NamedTuple):
    """Only `speech` is needed. What is missing comes from the cues, and from the model of speech in general."""

    speech: np.ndarray  # (frames, channels), the probability that speech dominates
    depth_db: np.ndarray | None = None  # (frames, channels), how far below the cell the speech lies if it is masked
    links: np.ndarray | None = (
        None  # (2, frames, channels), log odds of sharing a source with the cell before, and below
    )

    def gains(self, mask: np.ndarray) -> np.ndarray:
        """On amplitudes, to keep what `mask` takes for speech. A masked cell is turned down by its depth, if known."""
        return mask if self.depth_db is None else to_power(-(1 - mask) * self.depth_db / 2)

    def stretch(self, start_s: float, frame_count: int) -> "Evidence":
        """So many frames from `start_s` on. Resampling can leave a block one frame longer, which repeats the last."""
        frames = frames_in(start_s) + np.arange(frame_count)
        speech, depth_db, links = self
        return Evidence(
            speech.take(frames, 0, mode="clip"),
            *(None if part is None else part.take(frames, -2, mode="clip") for part in (depth_db, links)),
        )


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def logit(probability: np.ndarray) -> np.ndarray:
    bounded = np.clip(probability, 1e-4, 1 - 1e-4)
    return np.log(bounded / (1 - bounded))
