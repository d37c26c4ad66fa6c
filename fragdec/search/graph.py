"""The decoding graph, P(M): a grammar expanded into left-to-right HMM states, with words as the arcs' output labels.

Every state but START emits, and has a self-loop. A word's label is on the arc into its first state, and optional
silence loops at every node of the grammar. Where many words leave a node, they share their first states as a prefix
tree. The label on a shared state is then that of any one of them, and `Graph.labelled` puts a path's labels right.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import NamedTuple, Protocol

import numpy as np

from fragdec.errors import FragdecError
from fragdec.models.grammar import NO_WORD, Grammar
from fragdec.models.topology import SILENCE

MAX_STATES = 600_000
NO_NODE = INSIDE = -1
START = 0  # Every path begins in this state of the graph, and leaves it before the first frame.
EPSILON, PAUSE = -2, -1  # The output labels of an arc inside a word, and of one into silence. Words count from 0.
_FEWEST_FOR_A_TREE = 32  # Pronunciations that leave one node.


class WordChains(Protocol):
    """Each word's pronunciations as sequences of HMM states, and each state's self-loop probability."""

    @property
    def chains(self) -> Mapping[str, Sequence[np.ndarray]]: ...
    @property
    def stay(self) -> np.ndarray: ...


class Graph(NamedTuple):
    """A decoding graph. Each pronunciation is a chain of states from one node of the grammar to another.

    Each node also has a chain of one silence state. A prefix tree cuts chains where they branch, at nodes of its own
    that come after the grammar's. The chains are in order of the nodes that they leave.
    """

    model_state: np.ndarray  # (states,)
    log_stay: np.ndarray
    log_enter: np.ndarray  # Of the arc from `entry_node`, or else from the state before.
    output: np.ndarray  # That arc's output label.
    entry_node: np.ndarray  # NO_NODE inside a chain.
    ended_chain: np.ndarray  # The chain whose last state it is, or INSIDE.
    exit_state: np.ndarray  # (chains,)
    exit_node: np.ndarray
    log_exit: np.ndarray
    word: np.ndarray  # The word that it is part of, or PAUSE.
    log_final: np.ndarray  # (nodes,)
    first_chain: np.ndarray  # (nodes + 1,), of those that leave each
    grammar_nodes: int

    def labelled(self, states: np.ndarray, arcs: np.ndarray) -> np.ndarray:
        """A path's output labels, with each word named by the last state that it reaches."""
        if self.grammar_nodes == len(self.log_final):
            return arcs
        arcs, (starts,) = arcs.copy(), (arcs != EPSILON).nonzero()
        arcs[starts] = self.word[self.exit_state.searchsorted(states[np.append(starts, len(arcs))[1:] - 1])]
        return arcs

    @property
    def log_endings(self) -> np.ndarray:
        """Each state's final log weight, which is -inf where a path may not end."""
        endings = np.full(len(self.model_state), -np.inf)
        endings[self.exit_state] = self.log_exit + self.log_final[self.exit_node]
        return endings


class Span(NamedTuple):
    """A word, and the frames that it takes."""

    word: str
    start: int  # Frames.
    stop: int


class _Chain(NamedTuple):
    states: tuple[int, ...]
    source: int
    target: int
    log_weight: float
    word: int


def compile_graph(models: WordChains, grammar: Grammar, word_penalty: float = 0.0) -> Graph:
    """Expand a grammar into HMM states. `word_penalty` is the word insertion penalty, in nats."""
    numbers = {word: number for number, word in enumerate(models.chains)} | {NO_WORD: PAUSE}
    spelt = {**models.chains, NO_WORD: [np.array([SILENCE])]}
    if unknown := sorted({arc.word for arc in grammar.arcs} - numbers.keys()):
        raise FragdecError(f"the grammar has words that the model lacks: {', '.join(unknown)}")
    size = grammar.node_count + sum(len(chain) for arc in grammar.arcs for chain in spelt[arc.word])
    if size > MAX_STATES:
        raise FragdecError(f"the grammar spells out to {size:,} HMM states, and the limit is {MAX_STATES:,}")
    leaving = [[_Chain((SILENCE,), node, node, 0.0, PAUSE)] for node in range(grammar.node_count)]
    for source, target, word, log_weight in grammar.arcs:
        about = source, target, log_weight - word_penalty * (word != NO_WORD), numbers[word]
        leaving[source] += [_Chain(tuple(chain.tolist()), *about) for chain in spelt[word]]
    chains, new_nodes = [_Chain((SILENCE,), NO_NODE, 0, -np.inf, PAUSE)], count(grammar.node_count)  # START
    for own in leaving:
        chains += _as_tree(own, new_nodes) if len(own) >= _FEWEST_FOR_A_TREE else own
    states, sources, targets, log_weights, words = zip(*sorted(chains, key=lambda chain: chain.source), strict=True)
    model_state = np.concatenate(states)
    last = np.cumsum([len(chain) for chain in states]) - 1
    first = np.concatenate([[0], last[:-1] + 1])
    stay = models.stay[model_state].astype(float)
    log_stay, log_leave = np.log(stay), np.log1p(-stay)
    log_stay[START], log_leave[START] = -np.inf, 0.0
    log_enter, output, entry_node = np.roll(log_leave, 1), np.full(len(stay), EPSILON), np.full(len(stay), NO_NODE)
    log_enter[first], entry_node[first] = log_weights, sources
    output[first[1:]] = np.where(np.array(sources) < grammar.node_count, words, EPSILON)[1:]
    log_final = np.array([grammar.final_log_weights.get(node, -np.inf) for node in range(next(new_nodes))], float)
    ended_chain, first_chain = np.full(len(stay), INSIDE), np.searchsorted(sources, np.arange(len(log_final) + 1))
    ended_chain[last] = np.arange(len(last))
    by_state = model_state, log_stay, log_enter, output, entry_node, ended_chain
    by_chain = last, np.array(targets), log_leave[last], np.array(words)
    return Graph(*by_state, *by_chain, log_final, first_chain, grammar.node_count)


def _as_tree(chains: Sequence[_Chain], new_nodes: Iterator[int]) -> Iterator[_Chain]:
    """Chains that leave one node, with their common prefixes shared. Each keeps at least its last state to itself.

    A prefix takes the best weight of its words, so the beam treats it as it would that word.
    """
    by_first_state = defaultdict(list)
    for k, chain in enumerate(chains):
        by_first_state[chain.states[0] if len(chain.states) > 1 else -1 - k].append(chain)
    for alike in by_first_state.values():
        if len(alike) == 1:
            yield alike[0]
            continue
        columns = zip(*(chain.states[:-1] for chain in alike), strict=False)
        shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))
        best, node = max(alike, key=lambda chain: chain.log_weight), next(new_nodes)
        yield best._replace(states=best.states[:shared], target=node)
        rests = [
            _Chain(one.states[shared:], node, one.target, one.log_weight - best.log_weight, one.word) for one in alike
        ]
        yield from _as_tree(rests, new_nodes)


def word_spans(words: Sequence[str], arcs: np.ndarray) -> list[Span]:
    """A path's words and their frames, from the output label of the arc that it took in each frame."""
    edges = (arcs != EPSILON).nonzero()[0].tolist()
    pieces = zip(arcs[edges].tolist(), edges, [*edges[1:], len(arcs)], strict=False)
    return [Span(words[number], start, stop) for number, start, stop in pieces if number != PAUSE]


def moved(spans: Iterable[Span], frames: int, stop: int) -> list[Span]:
    """The spans, delayed by so many frames and then cut to the frames from 0 to `stop`."""
    cut = (Span(span.word, max(span.start + frames, 0), min(span.stop + frames, stop)) for span in spans)
    return [span for span in cut if span.start < span.stop]
