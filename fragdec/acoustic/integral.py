"""The integral of P(X | M) P(X | Y, S) / P(X) over the hidden speech X, for each frame, state and labelling.

    gmms  = spectral_weight * log sum_g w_g prod_c [m_c * a * N_g(y_c) + (1 - m_c) * Phi_g(y_c)]
          + cepstral_weight * log sum_g w_g N_g(cepstra of m * seen + (1 - m) * hidden)
    score = (1 - posterior_share) * gmms + posterior_share * posterior_weight * log [P(state | Y) / P(state)]
          - divisor * log P(X)

The first line marginalises each `c` under its mask `m`. That is a band or one of its derivatives, or else a cell of
the ratemap. The second line scores the imputed ratemap. P(state | Y) is a network's, and has no share unless that was
trained on this model's states. `exact.py` computes this as it is written, and `fast.py` approximately.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fragdec.acoustic.densities import Densities, pack_for_densities
from fragdec.acoustic.exact import ScoreTable, exact_scores
from fragdec.acoustic.fast import FastScorer
from fragdec.acoustic.gaussians import Packed, pack_for_marginals
from fragdec.acoustic.observation import Observation
from fragdec.acoustic.posteriors import network_scores
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import Cells, band_cells, band_masks, marginal_cells, repaired_features
from fragdec.fragments.prior import Segregations
from fragdec.frontend.bands import band_features
from fragdec.models.gmm import GMMs
from fragdec.models.model import Model
from fragdec.runtime.stages import stage
from fragdec.settings import Settings


@dataclass(frozen=True, eq=False)
class AcousticModel:
    """P(X | M): a Model's GMMs, packed for the kernels when first needed, and the settings that weight them."""

    model: Model
    settings: Settings

    @cached_property
    def spectral(self) -> Packed:
        return pack_for_marginals(self.model.spectral)

    @property
    def marginalised(self) -> GMMs:
        """The GMMs whose marginals are scored."""
        return (self.settings.marginal_features == "derivatives" and self.model.bands) or self.model.spectral

    @cached_property
    def marginals(self) -> Packed:
        return pack_for_marginals(self.marginalised)

    @cached_property
    def cepstral(self) -> Densities | None:
        return pack_for_densities(self.model.cepstral, rounded=True) if self.model.cepstral else None

    @cached_property
    def ubm(self) -> Packed:
        """The universal background model."""
        return pack_for_marginals(self.model.prior)

    @cached_property
    def whole_frames(self) -> Densities:
        """The GMMs for frames in which nothing is missing: the cepstral ones, or else the spectral ones."""
        return self.cepstral or pack_for_densities(self.model.spectral)

    @cached_property
    def for_identification(self) -> "AcousticModel":
        """The same model as it best tells speakers apart: by its marginals, under the mask as that was given.

        Imputed cepstra, and a mask that was reshaped to suit the words, both name the wrong speaker far more often.
        """
        cepstra = {"cepstral_weight": 0.0} if self.settings.spectral_weight else {}
        return replace(self, settings=self.settings.updated({"mask_bias": 0.0, "mask_sharpness": 1.0, **cepstra}))

    @stage("likelihoods")
    def scorer(self, seen: Observation, segregations: Segregations, exact: bool = False) -> FastScorer | ScoreTable:
        """The scorer of an observation under every segregation that the search may try."""
        frames, schedule, settings = segregations.frames, segregations.schedule, self.settings
        fragments, _, searched = seen.proposal
        ids = fragments.among(searched)  # As the schedule counts them.
        cells = self._cells(seen, ids, slice(frames.start, frames.stop, 1 if exact else settings.marginal_step))
        features = repaired_features(*seen.repaired_db(), ids, schedule, frames.start)
        network = network_scores(seen.evidence, self.model, frames)
        scoring = Scoring.of(settings, network.states is not None)
        if exact:
            return exact_scores(self.marginalised, self.model.cepstral, cells, features, schedule, scoring, network)
        return FastScorer(self.marginals, self.cepstral, cells, features, schedule, scoring, network)

    def _cells(self, seen: Observation, ids: np.ndarray, frames: slice) -> Cells:
        rule = self.settings.marginal, self.settings.density_db
        if self.marginalised is self.model.bands:
            masks = band_masks(ids, seen.mask, seen.labelled_masks, frames)
            cells = band_cells(band_features(seen.seen_db, frames), *masks, *rule)
        else:
            values_db, ids = np.ascontiguousarray(seen.seen_db[frames]), np.ascontiguousarray(ids[frames])
            cells = marginal_cells(values_db, ids, seen.labelled_masks[:, frames], *rule)
        return cells._replace(step=frames.step)
