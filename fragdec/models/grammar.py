"""Grammars, which say what word strings may be spoken, as weighted finite-state acceptors."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from fragdec.models.rules import Rules

NO_WORD = ""  # On an arc that says nothing, and takes a frame of silence.
_FEW_WORDS = 12  # The word penalties were tuned on about so many.


class Arc(NamedTuple):
    """A step from one node to another, which says `word` and adds `log_weight` to the path's score."""

    source: int
    target: int
    word: str
    log_weight: float = 0.0


@dataclass(frozen=True)
class Grammar:
    """A weighted finite-state acceptor of word strings. `read_jsgf` makes one, and a `Decoder` takes it as `grammar`.

    A string starts at node 0, follows arcs, and stops at a final node. There are no epsilon arcs.

    Attributes:
        arcs: Each arc's source node, target node, word and natural log weight.
        final_log_weights: For each node at which a string may end, the log weight of ending there.
        rules: The rules that `read_jsgf` compiled it from, which give a result its `rule` and its `slots`.
    """

    arcs: tuple[Arc, ...]
    final_log_weights: dict[int, float]
    rules: Rules | None = field(default=None, compare=False, repr=False)

    @property
    def node_count(self) -> int:
        """The number of nodes, which count from 0."""
        return 1 + max((max(arc.source, arc.target) for arc in self.arcs), default=0)

    def accepts(self, words: Iterable[str]) -> bool:
        """Test a whole string against the grammar.

        Args:
            words: The string's words, spelt as on the arcs.

        Returns:
            Whether some path says exactly these words and ends at a final node.
        """
        return not self.nodes_after(words).isdisjoint(self.final_log_weights)

    def nodes_after(self, words: Iterable[str]) -> set[int]:
        """Follow the start of a string through the grammar.

        Args:
            words: The words said so far.

        Returns:
            The nodes that they can lead to. There are none if no string of the grammar starts with them.
        """
        nodes = {0}
        for word in words:
            nodes = {target for node in nodes for target in self._targets.get((node, word), ())}
        return nodes

    def translated(self, names: Mapping[str, Sequence[str]]) -> "Grammar":
        """A copy in which each word gives way to any of its `names`."""
        ways = {**names, NO_WORD: (NO_WORD,)}
        arcs, rules = tuple(arc._replace(word=name) for arc in self.arcs for name in ways[arc.word]), self.rules
        if rules:
            before = rules.names or {arc.word: (arc.word,) for arc in self.arcs}
            rules = replace(
                rules, names={word: {new for old in own for new in names[old]} for word, own in before.items()}
            )
        return replace(self, arcs=arcs, rules=rules)

    def with_exits(self, cost: float, word_cost: float) -> "Grammar":
        """A copy that also takes other strings of its words: any node leads, at `cost`, to a loop of them all."""
        words, loop = dict.fromkeys(arc.word for arc in self.arcs), self.node_count
        for node in self.final_log_weights.keys() & {arc.target for arc in self.arcs if arc.source == arc.target}:
            if all(node in self._targets.get((source, word), ()) for word in words for source in (0, node)):
                return replace(self, final_log_weights={0: -cost} | self.final_log_weights)  # It is a loop already.
        exits = (Arc(node, loop, NO_WORD, -cost) for node in range(loop))
        arcs = *self.arcs, *exits, *(Arc(loop, loop, word, -word_cost) for word in words)
        return Grammar(arcs, self.final_log_weights | {loop: 0.0})

    @cached_property
    def _targets(self) -> dict[tuple[int, str], list[int]]:
        targets: dict[tuple[int, str], list[int]] = {}
        for arc in self.arcs:
            targets.setdefault((arc.source, arc.word), []).append(arc.target)
        return targets


def word_loop(words: Iterable[str]) -> Grammar:
    """The grammar of any of `words`, any number of times, or none. The more there are, the less likely is each."""
    words = list(words)
    log_weight = -math.log(max(len(words) / _FEW_WORDS, 1))
    return Grammar(tuple(Arc(0, 0, word, log_weight) for word in words), {0: 0.0})


def any_of(sentences: Iterable[Sequence[str]]) -> Grammar:
    """The grammar of one of the `sentences`."""
    arcs, finals = list[Arc](), {}
    for words in sentences:
        nodes = [0, *range(len(arcs) + 1, len(arcs) + 1 + len(words))]
        arcs += map(Arc, nodes, nodes[1:], words)
        finals[nodes[-1]] = 0.0
    return Grammar(tuple(arcs), finals)


def word_sequence(words: Sequence[str]) -> Grammar:
    """The grammar of exactly `words`, for forced alignment."""
    return any_of([words])
