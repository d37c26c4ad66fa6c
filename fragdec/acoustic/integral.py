"""The integral of P(X | M) P(X | Y, S) / P(X) over the hidden speech X, for each frame, state and labelling.

    score = spectral_weight * log sum_g w_g prod_c [m_c * a * N_g(y_c) + (1 - m_c) * Phi_g(y_c)]
          + cepstral_weight * log sum_g w_g N_g(cepstra of m * seen + (1 - m) * hidden)
          - divisor * log P(X)

The first line marginalises each cell `c` under its mask `m`, and the second scores the imputed ratemap. `exact.py`
computes this as it is written, and `fast.py` approximately, for the live states alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fragdec.acoustic.exact import ScoreTable, exact_scores
from fragdec.acoustic.fast import FastScorer, fast_scorer
from fragdec.acoustic.gaussians import Packed, pack_for_densities, pack_for_marginals
from fragdec.acoustic.observation import Observation
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import marginal_cells, repaired_features
from fragdec.fragments.prior import Segregations
from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.models.model import Model
from fragdec.settings import Settings
from fragdec.stages import stage


@dataclass(frozen=True, eq=False)
class AcousticModel:
    """A Model's GMMs, packed for the kernels."""

    model: Model
    settings: Settings

    @cached_property
    def spectral(self) -> Packed:
        return pack_for_marginals(self.model.spectral)

    @cached_property
    def cepstral(self) -> Packed:
        return pack_for_densities(self.model.cepstral)

    @cached_property
    def background(self) -> Packed:
        return pack_for_marginals(self.model.prior)

    @cached_property
    def whole_frames(self) -> Packed:
        """For frames in which nothing is missing: the cepstral GMMs, or the spectral ones if it has none."""
        return self.cepstral if self.model.cepstral else pack_for_densities(self.model.spectral)

    @stage("likelihoods")
    def scorer(self, seen: Observation, segregations: Segregations, exact: bool = False) -> FastScorer | ScoreTable:
        frames, schedule, settings = segregations.frames, segregations.schedule, self.settings
        fragments, _, searched = seen.proposal
        numbers = np.where(searched, np.cumsum(searched) - 1, NO_FRAGMENT)  # As the schedule counts them.
        ids = np.append(numbers, NO_FRAGMENT).astype(np.int32)[fragments.ids]
        masks, gap_db = np.ascontiguousarray(seen.labelled_masks[:, frames]), seen.seen_db - seen.hidden_db
        cells = marginal_cells(seen.seen_db[frames], ids[frames], masks, settings.marginal, settings.density_db)
        features = repaired_features(
            seen.hidden_db + seen.mask * gap_db, (seen.labelled_masks - seen.mask) * gap_db, ids, schedule, frames.start
        )
        if exact:
            return exact_scores(
                self.model.spectral, self.model.cepstral, cells, features, schedule, Scoring.of(settings)
            )
        return fast_scorer(self.spectral, self.cepstral, cells, features, schedule, Scoring.of(settings))
