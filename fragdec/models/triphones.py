"""Context-dependent phones whose states are tied, from which any word can be spelt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fragdec.errors import FragdecError
from fragdec.models.topology import Topology

STATES_PER_PHONE = 3
WORD_EDGE = 0  # The context of a word's first and last phones. The phones count from 1.


@dataclass(frozen=True, eq=False)
class Triphones:
    """`states[left, phone, right]` are a phone's tied states between two others. Context stops at a word's edges."""

    phones: tuple[str, ...]
    states: np.ndarray  # (1 + phones, 1 + phones, 1 + phones, STATES_PER_PHONE)

    def __post_init__(self) -> None:
        if self.states.shape != (*[1 + len(self.phones)] * 3, STATES_PER_PHONE) or self.states.dtype.kind != "u":
            raise FragdecError("the table of tied states does not fit the phones")

    def spell(self, pronunciation: Sequence[str]) -> np.ndarray:
        if unknown := sorted(set(pronunciation) - set(self.phones)):
            raise FragdecError(f"the model has no phone {unknown[0]}; it has {' '.join(self.phones)}")
        numbers = [WORD_EDGE, *(1 + self.phones.index(phone) for phone in pronunciation), WORD_EDGE]
        return self.states[numbers[:-2], numbers[1:-1], numbers[2:]].ravel().astype(int)

    def topology(self, pronunciations: Mapping[str, Sequence[str]], stay: np.ndarray) -> Topology:
        spelt = {word: self.spell(phones) for word, phones in pronunciations.items()}
        tied = np.concatenate([np.zeros(0, int), *spelt.values()])
        return Topology({word: len(states) for word, states in spelt.items()}, stay, tied)
