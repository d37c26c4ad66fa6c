"""The N best distinct word strings, each under its own best labelling.

This is the Viterbi search with up to N tokens in place of each one, whose words so far all differ. A token that N
others beat has the same futures as they do, so it leads to none of the N best.
"""

from typing import Any, NamedTuple

import numpy as np

from fragdec.errors import FragdecError
from fragdec.fragments.schedule import Schedule
from fragdec.kernels.jit import inner, kernel
from fragdec.search.backpointers import opened_before, with_bit
from fragdec.search.graph import NO_NODE, PAUSE, START, Graph

MAX_TOKENS = 100_000_000  # At twelve bytes each.
_NO_WORDS = 0


class WordString(NamedTuple):
    """One entry of an N-best list."""

    words: tuple[int, ...]  # The graph's output labels.
    log_score: float


class _Lists(NamedTuple):
    """Lists of tokens, with the best first: for each labelling, one for each state and each node, and two spare."""

    sizes: np.ndarray  # (lists,)
    scores: np.ndarray  # (lists, N)
    strings: np.ndarray  # (lists, N), the id of each token's word history


def n_best_strings(
    graph: Graph, scores: np.ndarray, schedule: Schedule, log_odds: np.ndarray, count: int, beam: float = np.inf
) -> list[WordString]:
    """The `count` best word strings, best first, from `scores` of (rows, model states).

    There are fewer only if no more fit into the frames. The `beam` counts from the last string, and not from the best.
    """
    if (tokens := count * len(graph.model_state) << schedule.most_open) > MAX_TOKENS:
        raise FragdecError(
            f"the {count} best strings would need {tokens:,} hypotheses at once, and the limit is {MAX_TOKENS:,}:"
            " ask for fewer, or use fewer words"
        )
    log_odds, width = np.ascontiguousarray(log_odds, float), 2.0 * beam
    while True:
        log_scores, strings, parents, pruned = _search(graph, scores, schedule, log_odds, count, width)
        needed = log_scores[0] - log_scores[-1] + beam if len(strings) == count else np.inf
        if not pruned or needed <= width:
            return [WordString(_words(parents, one), score) for one, score in zip(strings, log_scores, strict=True)]
        width = min(needed + beam, 4 * width)


def _words(parents: np.ndarray, string: int) -> tuple[int, ...]:
    words = []
    while string != _NO_WORDS:
        string, word = parents[string].tolist()
        words.append(word)
    return tuple(reversed(words))


@kernel
def _search(
    graph: Graph, scores: np.ndarray, schedule: Schedule, log_odds: np.ndarray, count: int, beam: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """The N-best search. Returns the strings' scores and ids, each id's prefix and last word, and whether it pruned."""
    states, width = len(graph.model_state), len(graph.model_state) + len(graph.log_final)
    most_rows = 1
    for t in range(len(schedule.first_row) - 1):
        most_rows = max(most_rows, schedule.first_row[t + 1] - schedule.first_row[t])
    size = most_rows * width + 2
    lists = _Lists(np.zeros(size, np.int64), np.empty((size, count)), np.empty((size, count), np.int32))
    lists.sizes[START], lists.scores[START, 0], lists.strings[START, 0] = 1, 0.0, _NO_WORDS
    numbers, seen = {(-1, -1): _NO_WORDS}, np.zeros(1, np.bool_)
    pruned = False
    for t in range(len(schedule.first_row) - 1):
        first_piece, old_count = schedule.first_piece[t], opened_before(schedule, t)
        open_count = schedule.first_piece[t + 1] - first_piece
        for row in range(1 << old_count):
            seen = _leave_chains(graph, lists, row * width, numbers, seen)
            for state in range(states - 1, -1, -1):
                here, node = row * width + state, graph.entry_node[state]
                source = max(here - 1, row * width) if node == NO_NODE else row * width + states + node
                _merge(lists, seen, here, here, graph.log_stay[state], source, graph.log_enter[state])
        for bit in range(old_count, open_count):
            for row in range(1 << bit):
                for here in range(row * width, row * width + states):
                    as_speech = log_odds[schedule.fragment[first_piece + bit]]
                    _merge(lists, seen, here + (width << bit), here, as_speech, here, -np.inf)
        pruned |= _add_scores(graph, lists, width, scores[schedule.first_row[t] : schedule.first_row[t + 1]], beam)
        for bit in range(open_count - 1, -1, -1):
            if schedule.stop[schedule.fragment[first_piece + bit]] == t + 1:
                open_count -= 1
                for row in range(1 << open_count):
                    noise, speech = with_bit(row, bit, 0) * width, with_bit(row, bit, 1) * width
                    for state in range(states):
                        _merge(lists, seen, row * width + state, noise + state, 0.0, speech + state, 0.0)

    seen = _leave_chains(graph, lists, 0, numbers, seen)
    lists.sizes[0] = 0
    for node in range(len(graph.log_final)):
        _merge(lists, seen, 0, 0, 0.0, states + node, graph.log_final[node])
    parents = np.empty((len(numbers), 2), np.int64)
    for (parent, word), number in numbers.items():
        parents[number, 0], parents[number, 1] = parent, word
    return lists.scores[0, : lists.sizes[0]].copy(), lists.strings[0, : lists.sizes[0]].copy(), parents, pruned


@kernel
def _leave_chains(graph: Graph, lists: _Lists, first: int, numbers: Any, seen: np.ndarray) -> np.ndarray:
    """Fill one labelling's nodes, where each string gains the word that it has finished. Returns `seen`, grown."""
    first_node, spare, last = first + len(graph.model_state), len(lists.sizes) - 2, lists.scores.shape[1] - 1
    lists.sizes[first_node : first_node + len(graph.log_final)] = 0
    for chain in range(len(graph.exit_state)):
        source, node = first + graph.exit_state[chain], first_node + graph.exit_node[chain]
        word = graph.word[chain] if graph.exit_node[chain] < graph.grammar_nodes else PAUSE
        least, size = lists.scores[node, last] if lists.sizes[node] > last else -np.inf, 0
        while size < lists.sizes[source] and lists.scores[source, size] + graph.log_exit[chain] > least:
            string = np.int64(lists.strings[source, size])
            if word != PAUSE:
                string = numbers.setdefault((string, word), len(numbers))
            lists.scores[spare, size], lists.strings[spare, size], size = lists.scores[source, size], string, size + 1
        if size:
            if len(seen) < len(numbers):
                seen = np.zeros(2 * len(numbers), np.bool_)
            lists.sizes[spare] = size
            _merge(lists, seen, node, node, 0.0, spare, graph.log_exit[chain])
    return seen


@inner
def _merge(lists: _Lists, seen: np.ndarray, target: int, a: int, log_a: float, b: int, log_b: float) -> None:
    """The best tokens of two lists, each raised by its weight, with each string once. `seen` is left all false."""
    sizes, scores, strings = lists
    spare, i, j, size = len(sizes) - 1, 0, 0, 0
    while size < scores.shape[1]:
        from_a = scores[a, i] + log_a if i < sizes[a] else -np.inf
        from_b = scores[b, j] + log_b if j < sizes[b] else -np.inf
        if from_b > from_a:
            score, string, j = from_b, strings[b, j], j + 1
        elif from_a > -np.inf:
            score, string, i = from_a, strings[a, i], i + 1
        else:
            break
        if not seen[string]:
            seen[string], scores[spare, size], strings[spare, size], size = True, score, string, size + 1
    sizes[target] = size
    for k in range(size):
        scores[target, k], strings[target, k], seen[strings[spare, k]] = scores[spare, k], strings[spare, k], False


@inner
def _add_scores(graph: Graph, lists: _Lists, width: int, scores: np.ndarray, beam: float) -> bool:
    """Add a frame's acoustic scores, prune to the beam, and return whether any token was pruned."""
    best, pruned = -np.inf, False
    for row in range(len(scores)):
        for state in range(len(graph.model_state)):
            here = row * width + state
            for k in range(lists.sizes[here]):
                lists.scores[here, k] += scores[row, graph.model_state[state]]
                best = max(best, lists.scores[here, k])
    for row in range(len(scores)):
        for here in range(row * width, row * width + len(graph.model_state)):
            while lists.sizes[here] and lists.scores[here, lists.sizes[here] - 1] < best - beam:
                lists.sizes[here], pruned = lists.sizes[here] - 1, True
    return pruned
