"""Which word strings may be said: a weighted automaton over words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class Arc(NamedTuple):
    source: int
    target: int
    word: str
    log_weight: float = 0.0


@dataclass(frozen=True)
class Grammar:
    """Strings start at node 0, follow arcs, and stop at a node of `final_log_weights`. Every arc says a word."""

    arcs: tuple[Arc, ...]
    final_log_weights: dict[int, float]

    @property
    def node_count(self) -> int:
        return 1 + max((max(arc.source, arc.target) for arc in self.arcs), default=0)

    def accepts(self, words: Iterable[str]) -> bool:
        return not self.nodes_after(words).isdisjoint(self.final_log_weights)

    def nodes_after(self, words: Iterable[str]) -> set[int]:
        """There are none unless a string starts with the `words`."""
        nodes = {0}
        for word in words:
            nodes = {target for node in nodes for target in self._targets.get((node, word), ())}
        return nodes

    @cached_property
    def _targets(self) -> dict[tuple[int, str], list[int]]:
        targets: dict[tuple[int, str], list[int]] = {}
        for arc in self.arcs:
            targets.setdefault((arc.source, arc.word), []).append(arc.target)
        return targets


def word_loop(words: Iterable[str]) -> Grammar:
    """Any of `words`, any number of times, or none."""
    return Grammar(tuple(Arc(0, 0, word) for word in words), {0: 0.0})


def word_sequence(words: Sequence[str]) -> Grammar:
    """Exactly `words`, for aligning a transcript."""
    return Grammar(tuple(Arc(node, node + 1, word) for node, word in enumerate(words)), {len(words): 0.0})
