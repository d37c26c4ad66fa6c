"""The states of left-to-right HMMs, one for each word."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fragdec.errors import FragdecError

SILENCE = 0
VARIANT = re.compile(r"(?<=.)\(\d+\)$")  # As in "zero(2)".


@dataclass(frozen=True, eq=False)
class Topology:
    """State 0 is silence. A state either stays or moves to the next.

    Each word's own states follow in turn, unless words share states. `tied` then lists those of each word in turn,
    and "zero(2)" is a second way to say "zero".
    """

    state_counts: dict[str, int]
    stay: np.ndarray  # (states,), the probability of staying for another frame
    tied: np.ndarray | None = None
    tied_names: tuple[str, ...] | None = None  # (states,)

    def __post_init__(self) -> None:
        if not self.state_counts or min(self.state_counts.values()) < 2:
            raise FragdecError("a model needs at least one word, and each word at least two states")
        count = sum(self.state_counts.values())
        if self.tied is not None and (
            len(self.tied) != count or not np.isin(self.tied, range(1, len(self.stay))).all()
        ):
            raise FragdecError("the words' tied states are not the model's")
        states = 1 + count if self.tied is None else len(self.stay)
        if self.stay.shape != (states,) or not ((self.stay > 0) & (self.stay < 1)).all():
            raise FragdecError("each state needs a probability of staying that lies between 0 and 1")

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(self.chains)

    @cached_property
    def word_of_state(self) -> np.ndarray:
        """(states,), if none are tied: 0 for silence, and then each word's number from 1."""
        return np.repeat(np.arange(1 + len(self.state_counts)), [1, *self.state_counts.values()])

    @cached_property
    def chains(self) -> dict[str, list[np.ndarray]]:
        """The states of each way to say each word."""
        in_turn = np.arange(1, len(self.stay)) if self.tied is None else self.tied
        stops = np.cumsum(list(self.state_counts.values()))
        chains: dict[str, list[np.ndarray]] = {}
        for word, states in zip(self.state_counts, np.split(in_turn, stops[:-1]), strict=True):
            chains.setdefault(word if self.tied is None else VARIANT.sub("", word), []).append(states)
        return chains

    @cached_property
    def states(self) -> dict[str, np.ndarray]:
        """Of the usual way to say each word."""
        return {word: own[0] for word, own in self.chains.items()}

    @cached_property
    def mean_frames(self) -> dict[str, float]:
        """How long the usual way to say each word lasts."""
        return {word: float((1 / (1 - self.stay[own].astype(float))).sum()) for word, own in self.states.items()}

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """Such as "silence", and "seven/3" for that word's third state."""
        names = {state: f"{word}/{k}" for word, own in self.states.items() for k, state in enumerate(own, 1)}
        return self.tied_names or ("silence", *(names.get(state, str(state)) for state in range(1, len(self.stay))))
