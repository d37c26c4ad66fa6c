"""The decoder's tunable numbers, and the tuned values that each mask carries."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

from fragdec.errors import FragdecError
from fragdec.resources import BUNDLED

Marginal = Literal["bounded", "plain", "averaged"]
Method = Literal["fragments", "fixed", "none"]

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
    height_db: float = 3.0  # Cells must stand so far above the floor,
    range_db: float = 30.0  # and within this of the speech level.
    smallest: int = 25  # Cells. Regions of this size stay apart
    weakest_link: float = 4.2  # if the affinity between them is lower, in log odds,
    largest_difference: float = 0.3  # or their mean masks differ by more.
    longest: int = 40  # Frames.
    direction_links: float = 1.5  # With two microphones, an affinity falls by this times the change of direction.
    # Choosing among them.
    direction_prior: float = 5.0  # With two microphones, the weight in P(S | Y) of a direction unlike the target's.
    speech_log_odds: float = 1.0  # The speech label raises a fragment's mean log odds at least this high,
    noise_log_odds: float = -1.0  # and the noise label sinks them at least this low.
    prior_weight: float = 4.0  # On log P(S | Y).
    speech_bonus: float = 0.0  # For each cell that is labelled speech.
    certainty: float = 2.1  # A fragment whose log odds under P(S | Y) pass this takes its label without a search.
    most_open: int = 4  # Fragments searched at once.
    divisor: float = 1.0  # The power of P(X).
    silence_share: float = 10.0  # Silence counts as so many states in P(X).
    # After the search.
    min_confidence: float = 0.05  # Words that are less likely to have been said are dropped.
    # Two talkers.
    swap_cost: float = 4.0  # For the talkers to change voices where the two masks are alike,
    swap_contrast: float = 10.0  # and this much more where they differ in every cell.
    pitch_weight: float = 0.1  # On each frame in which two fragments are voiced at one pitch, or at two.

    def __post_init__(self) -> None:
        if self.marginal not in get_args(Marginal):
            raise FragdecError(f"the marginal is bounded, plain or averaged, not {self.marginal!r}")
        if not self.beam > 0:
            raise FragdecError(f"the beam must be above 0, not {self.beam}")
        if not 0 <= self.min_confidence <= 1:
            raise FragdecError(f"min_confidence must be from 0 to 1, not {self.min_confidence}")
        if not 0 <= self.most_open <= MOST_OPEN:
            raise FragdecError(f"most_open must be from 0 to {MOST_OPEN}, not {self.most_open}")

    def updated(self, changes: "Settings | Mapping[str, Any] | None") -> "Settings":
        """A mapping changes only the keys that it names. A Settings replaces them all."""
        if isinstance(changes, Settings):
            return changes
        if unknown := sorted(set(changes or ()) - {field.name for field in fields(self)}):
            raise FragdecError(f"there is no setting {unknown[0]!r}")
        return replace(self, **(changes or {}))


class Defaults(NamedTuple):
    """What was tuned for one mask: its settings as a fixed mask and under the search, and its weights in P(S | Y)."""

    fixed: Settings
    fragments: Settings
    prior: str  # A key of `CueWeights.priors`.

    def settings(self, method: Method, digits: bool = True) -> Settings:
        """With other words, the right state lies further behind the best, and the digits' filler would swallow it."""
        tuned = self.fragments if method == "fragments" else self.fixed
        if digits:
            return tuned
        filler_cost, beam = max(tuned.filler_cost, _GENERAL_FILLER_COST), max(tuned.beam, _GENERAL_BEAM)
        return replace(tuned, filler_cost=filler_cost, beam=beam, min_confidence=Settings.min_confidence)


@cache
def bundled_defaults(mask: str) -> Defaults:
    table = tomllib.loads((BUNDLED / "settings.toml").read_text(encoding="utf-8"))[mask]
    prior, for_the_search = table.pop("prior", "cues"), table.pop("fragments", {})
    return Defaults(Settings(**table), Settings(**table | for_the_search), prior)
