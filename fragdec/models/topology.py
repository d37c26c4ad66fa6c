"""The states of whole-word, left-to-right HMMs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fragdec.errors import FragdecError

SILENCE = 0


@dataclass(frozen=True, eq=False)
class Topology:
    """State 0 is silence, and each word's states follow in turn. A state either stays or moves to the next."""

    state_counts: dict[str, int]
    stay: np.ndarray  # (states,), the probability of staying for another frame

    def __post_init__(self) -> None:
        if not self.state_counts or min(self.state_counts.values()) < 2:
            raise FragdecError("a model needs at least one word, and each word at least two states")
        if self.stay.shape != (1 + sum(self.state_counts.values()),) or not ((self.stay > 0) & (self.stay < 1)).all():
            raise FragdecError("each state needs a probability of staying that lies between 0 and 1")

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(self.state_counts)

    @cached_property
    def word_of_state(self) -> np.ndarray:
        """(states,): 0 for silence, and then each word's number from 1."""
        return np.repeat(np.arange(1 + len(self.state_counts)), [1, *self.state_counts.values()])

    @cached_property
    def states(self) -> dict[str, np.ndarray]:
        stops = 1 + np.cumsum(list(self.state_counts.values()))
        return {
            word: np.arange(stop - self.state_counts[word], stop) for word, stop in zip(self.words, stops, strict=True)
        }
