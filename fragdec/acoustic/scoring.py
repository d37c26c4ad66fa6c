"""How the streams' likelihoods become the scores that the search adds up."""

from typing import NamedTuple

import numpy as np

from fragdec.models.topology import SILENCE
from fragdec.settings import Settings


class Scoring(NamedTuple):
    """The weights in a state's score.

        score = spectral * log p(cells | state) + cepstral * log p(features | state)
              + hybrid * log [P(state | Y) / P(state)] - divisor * log P(X)

    P(X) is the mean over all states of the other terms' exponential, with silence counted `silence_share` times.
    It is the same for all hypotheses in a frame with no open fragment, and is left out there.

    Silence is also a filler: it never scores more than `filler_cost` below the frame's best state. So it can take
    speech that is like some word in each frame, but like no word from start to end. With a garbage model, the cost
    falls as other speech fits the frame better than the words do, and it may fall below 0.
    """

    spectral: float = 1.0
    cepstral: float = 0.0
    divisor: float = 0.0
    silence_share: float = 1.0
    filler_cost: float = np.inf
    marginal_beam: float = 21.0  # For the fast scorer alone, which gains no accuracy from a wider one.
    hybrid: float = 0.0
    posterior_beam: float = np.inf  # For the fast scorer alone.
    garbage_cost: float = np.inf
    garbage_weight: float = 0.0

    @classmethod
    def of(cls, settings: Settings, has_posteriors: bool = False) -> "Scoring":
        share = settings.posterior_share * has_posteriors
        weights = (1 - share) * settings.spectral_weight, (1 - share) * settings.cepstral_weight
        others = settings.divisor, settings.silence_share, settings.filler_cost
        hybrid = (
            settings.marginal_beam / max(1 - share, 1e-3),
            share * settings.posterior_weight,
            settings.posterior_beam,
        )
        garbage = (settings.garbage_cost, settings.garbage_weight) if settings.min_confidence else ()
        return cls(*weights, *others, *hybrid, *garbage)

    def filler_costs(self, garbage: np.ndarray | None, frames: range) -> np.ndarray:
        """How far under the best state the filler scores in each frame, given the garbage model's lead."""
        if garbage is None:
            return np.full(len(frames), self.filler_cost, float)
        costs = self.garbage_cost - self.garbage_weight * garbage[frames.start : frames.stop]
        return np.minimum(costs, self.filler_cost, dtype=float)

    def log_state_priors(self, state_count: int) -> np.ndarray:
        shares = np.ones(state_count)
        shares[SILENCE] = self.silence_share
        return np.log(shares / shares.sum())
