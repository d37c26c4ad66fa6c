"""What a system's names for its mask, fragments and prior stand for."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fragdec.decoding.proposal import find_fragments, find_prior
from fragdec.experiments.recipe_tables import LEFT_OUT_CUES
from fragdec.masks.estimators import Estimator, find_estimator
from fragdec.masks.folder import MaskFolder
from fragdec.masks.simple import cue_mask
from fragdec.masks.weights import BUNDLED_WEIGHTS, CueWeights
from fragdec.plugins import Plugin


class Parts(NamedTuple):
    """None is the oracle's mask, or the Proposer's own fragments and prior."""

    estimator: Estimator | None
    fragments: Any
    prior: Any

    @property
    def family(self) -> str:
        return self.estimator.family if self.estimator else "oracle"

    @property
    def plugins(self) -> list[Plugin]:
        parts = (self.estimator and self.estimator.function, self.fragments, self.prior)
        return [part for part in parts if isinstance(part, Plugin)]

    @property
    def folder(self) -> MaskFolder | None:
        return self.estimator.function if self.estimator and isinstance(self.estimator.function, MaskFolder) else None


def find_parts(mask: str, mask_dir: Path | None, fragments: str, prior: str, weights: Path = BUNDLED_WEIGHTS) -> Parts:
    estimator: Estimator | None
    if mask_dir:
        estimator = Estimator(MaskFolder(mask_dir), "other", built_in=False)
    elif mask == "cues":
        estimator = Estimator(partial(cue_mask, weights=CueWeights.load(weights)), "cues")
    else:
        estimator = None if mask == "oracle" else find_estimator(mask)
    grouping = None if fragments == "oracle" else find_fragments(fragments)
    return Parts(estimator, grouping, None if prior in LEFT_OUT_CUES else find_prior(prior))
