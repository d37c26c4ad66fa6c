"""The decoder's tunable numbers. `bundled/settings.toml` holds their tuned values for each family of masks."""

import math
import tomllib
from dataclasses import dataclass, replace
from functools import cache

from fragdec.acoustic.observation import Marginal
from fragdec.acoustic.scoring import Scoring
from fragdec.errors import FragdecError
from fragdec.formats.word_maps import DIGIT_WORD_MAP, DIGITS
from fragdec.fragments.grouping import Grouping
from fragdec.models.model import Model
from fragdec.resources import BUNDLED

MOST_OPEN = 8
_GENERAL_FILLER_COST = 4.0
_GENERAL_BEAM = 60.0


@dataclass(frozen=True)
class Settings:
    # Scoring a frame.
    marginal: Marginal = "bounded"
    density_db: float = 10.0  # The width that makes a density comparable with a probability.
    mask_bias: float = 0.0  # Added to every cell's log odds of speech.
    mask_sharpness: float = 1.0  # Multiplies them.
    spectral_weight: float = 0.3  # On the marginals.
    cepstral_weight: float = 0.3
    word_penalty: float = 10.0  # Nats.
    filler_cost: float = math.inf  # Silence scores at most this far below a frame's best state.
    beam: float = 120.0  # Nats.
    # Making fragments.
    height_db: float = 6.0  # Cells must stand so far above the floor,
    range_db: float = 30.0  # and within this of the speech level.
    smallest: int = 12  # Cells. Regions of this size stay apart
    weakest_link: float = 2.0  # if their link has lower log odds,
    largest_difference: float = 0.3  # or their mean masks differ by more.
    longest: int = 40  # Frames.
    direction_links: float = 1.5  # With two microphones, a link's log odds fall by this times the change of direction.
    # Choosing among them.
    direction_prior: float = 5.0  # With two microphones, the weight in P(S | Y) of a direction unlike the target's.
    speech_log_odds: float = 2.0  # The speech label raises a fragment's mean log odds at least this high,
    noise_log_odds: float = -2.0  # and the noise label sinks them at least this low.
    prior_weight: float = 1.0  # On log P(S | Y).
    speech_bonus: float = 0.0  # For each cell that is labelled speech.
    certainty: float = 3.0  # A fragment whose prior log odds pass this takes its label without a search.
    most_open: int = 4  # Fragments searched at once.
    divisor: float = 1.0  # The power of P(X).
    silence_share: float = 60.0  # Silence counts as so many states in P(X).
    # Two talkers.
    swap_cost: float = 4.0  # For the talkers to change voices where the two masks are alike,
    swap_contrast: float = 10.0  # and this much more where they differ in every cell.
    pitch_weight: float = 0.1  # On each frame in which two fragments are voiced at one pitch, or at two.

    def __post_init__(self) -> None:
        if not self.beam > 0:
            raise FragdecError(f"the beam must be above 0, not {self.beam}")
        if not 0 <= self.most_open <= MOST_OPEN:
            raise FragdecError(f"most_open must be from 0 to {MOST_OPEN}, not {self.most_open}")

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.spectral_weight, self.cepstral_weight, self.divisor, self.silence_share, self.filler_cost)

    @property
    def grouping(self) -> Grouping:
        return Grouping(int(self.smallest), float(self.weakest_link), float(self.largest_difference), int(self.longest))


def knows_only_digits(model: Model) -> bool:
    return DIGITS.union(DIGIT_WORD_MAP).issuperset(model.topology.words)


def settings_for(model: Model, family: str, method: str) -> Settings:
    """With other words, the right state lies further behind the best, and the digits' filler would swallow it."""
    tuned = tuned_settings(family, method)
    if knows_only_digits(model):
        return tuned
    return replace(tuned, filler_cost=max(tuned.filler_cost, _GENERAL_FILLER_COST), beam=max(tuned.beam, _GENERAL_BEAM))


@cache
def tuned_settings(family: str, method: str) -> Settings:
    values = tomllib.loads((BUNDLED / "settings.toml").read_text(encoding="utf-8"))[family]
    for_the_search = values.pop("fragments")
    return Settings(**values | (for_the_search if method == "fragments" else {}))
