"""The kernels of the Viterbi search: forward through the frames, and back.

Tokens are scores of (labellings of the open fragments, states of the graph).
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.fast import FastScorer, score_frame
from fragdec.fragments.schedule import Schedule
from fragdec.kernels.clock import read_clock
from fragdec.kernels.jit import inner, kernel
from fragdec.search.graph import EPSILON, NO_NODE, Graph


class SharedTable(NamedTuple):
    """Row r of the schedule scores `scores[rows[r]] + offsets[r]`."""

    scores: np.ndarray
    rows: np.ndarray
    offsets: np.ndarray


Scorer = FastScorer | ScoreTable | SharedTable


class Trail(NamedTuple):
    moved: np.ndarray  # (rows, states): whether the state was entered in this frame
    node_from: np.ndarray  # (rows, nodes): the state that the node was reached from
    kept_speech: np.ndarray  # (rows, states): for each merge in turn, whether the speech label survived

    @classmethod
    def empty(cls, graph: Graph, rows: int) -> "Trail":
        states, nodes = (rows, len(graph.model_state)), (rows, len(graph.log_final))
        return cls(np.empty(states, bool), np.empty(nodes, np.int32), np.empty(states, bool))


@kernel
def transitions(graph: Graph, tokens: np.ndarray, trail: Trail) -> None:
    """Move `tokens` on by a frame, in place, and score nothing."""
    node_scores, live_states = np.empty(len(graph.log_final)), np.zeros(graph.model_state.max() + 1, np.bool_)
    for row in range(len(tokens)):
        _leave_chains(graph, tokens, row, node_scores, trail, row)
        _move(graph, tokens, row, node_scores, -np.inf, live_states, trail, row)


def _score(scorer: Any, schedule: Any, t: Any, live_states: Any, live_rows: Any, scores: Any) -> None:
    """Fill `scores[labelling, model state]`, in compiled code, from any kind of scorer."""


@overload(_score)
def _(scorer: Any, schedule: Any, t: Any, live_states: Any, live_rows: Any, scores: Any) -> Any:
    def look_up(scorer: Any, schedule: Any, t: Any, live_states: Any, live_rows: Any, scores: Any) -> None:
        for row in range(schedule.first_row[t + 1] - schedule.first_row[t]):
            for state in range(scores.shape[1]):
                scores[row, state] = scorer.scores[schedule.first_row[t] + row, state]

    def look_up_shared(scorer: Any, schedule: Any, t: Any, live_states: Any, live_rows: Any, scores: Any) -> None:
        for row in range(schedule.first_row[t + 1] - schedule.first_row[t]):
            source, offset = scorer.rows[schedule.first_row[t] + row], scorer.offsets[schedule.first_row[t] + row]
            if live_rows[row]:
                for state in range(scores.shape[1]):
                    scores[row, state] = scorer.scores[source, state] + offset

    def compute(scorer: Any, schedule: Any, t: Any, live_states: Any, live_rows: Any, scores: Any) -> None:
        score_frame(scorer, schedule, t, live_states, live_rows, scores)

    return {ScoreTable: look_up, SharedTable: look_up_shared, FastScorer: compute}[scorer.instance_class]


@kernel
def forward(
    graph: Graph,
    scorer: Any,
    schedule: Schedule,
    first: int,
    stop: int,
    log_odds: np.ndarray,
    beam: float,
    tokens: np.ndarray,
    scores: np.ndarray,
    trail: Trail,
    clock: int,
) -> tuple[int, float]:
    """Move `tokens` through the frames. Returns how many rows the merges filled, and the seconds spent scoring."""
    node_scores = np.empty(len(graph.log_final))
    live_states, live_rows = np.empty(scores.shape[1], np.bool_), np.empty(len(tokens), np.bool_)
    merge_rows, threshold, scoring_s = 0, tokens.max() - beam, 0.0
    for t in range(first, stop):
        first_piece, first_row = schedule.first_piece[t], schedule.first_row[t] - schedule.first_row[first]
        open_count = schedule.first_piece[t + 1] - first_piece
        for state in range(len(live_states)):
            live_states[state] = False
        # Fragments that start here hold the top bits. They split after the move, which both labels share.
        old_count = 0
        while old_count < open_count and schedule.start[schedule.fragment[first_piece + old_count]] < t:
            old_count += 1
        for row in range(1 << old_count):
            _leave_chains(graph, tokens, row, node_scores, trail, first_row + row)
            live_rows[row] = _move(graph, tokens, row, node_scores, threshold, live_states, trail, first_row + row)
        for bit in range(old_count, open_count):
            _split(tokens, live_rows, bit, log_odds[schedule.fragment[first_piece + bit]])
        if clock:
            scoring_s -= read_clock(clock)
        _score(scorer, schedule, t, live_states, live_rows, scores)
        if clock:
            scoring_s += read_clock(clock)
        best = -np.inf
        for row in range(1 << open_count):
            if live_rows[row]:
                for state in range(tokens.shape[1]):
                    tokens[row, state] += scores[row, np.uint64(graph.model_state[state])]
                    best = max(best, tokens[row, state])
        threshold = best - beam
        for bit in range(open_count - 1, -1, -1):
            if schedule.stop[schedule.fragment[first_piece + bit]] == t + 1:
                open_count -= 1
                _merge(tokens, bit, open_count, trail, merge_rows)
                merge_rows += 1 << open_count
    return merge_rows, scoring_s


@inner
def _leave_chains(
    graph: Graph, tokens: np.ndarray, row: int, node_scores: np.ndarray, trail: Trail, trail_row: int
) -> None:
    for node in range(len(node_scores)):
        node_scores[node] = -np.inf
        trail.node_from[trail_row, node] = 0
    for chain in range(len(graph.exit_state)):
        score, node = tokens[row, graph.exit_state[chain]] + graph.log_exit[chain], graph.exit_node[chain]
        if score > node_scores[node]:
            node_scores[node] = score
            trail.node_from[trail_row, node] = graph.exit_state[chain]


@inner
def _move(
    graph: Graph,
    tokens: np.ndarray,
    row: int,
    node_scores: np.ndarray,
    threshold: float,
    live_states: np.ndarray,
    trail: Trail,
    trail_row: int,
) -> bool:
    """Stay or advance, from the tokens that are within the beam. Returns whether any is."""
    any_live, before = False, -np.inf
    for state in range(tokens.shape[1]):
        node, here = graph.entry_node[state], tokens[row, state]
        source = before if node == NO_NODE else node_scores[node]
        stay, enter = here + graph.log_stay[state], source + graph.log_enter[state]
        live = max(here, source) > threshold
        tokens[row, state] = max(stay, enter) if live else -np.inf
        trail.moved[trail_row, state] = enter > stay
        live_states[np.uint64(graph.model_state[state])] |= live
        any_live |= live
        before = here
    return any_live


@inner
def _split(tokens: np.ndarray, live_rows: np.ndarray, bit: int, log_odds: float) -> None:
    for row in range(1 << bit):
        live_rows[(1 << bit) + row] = live_rows[row]
        for state in range(tokens.shape[1]):
            tokens[(1 << bit) + row, state] = tokens[row, state] + log_odds


@inner
def _with_bit(row: int, bit: int, label: int) -> int:
    return (row >> bit << (bit + 1)) | (label << bit) | (row & ((1 << bit) - 1))


@inner
def _merge(tokens: np.ndarray, bit: int, open_count: int, trail: Trail, trail_row: int) -> None:
    for row in range(1 << open_count):
        noise, speech = _with_bit(row, bit, 0), _with_bit(row, bit, 1)
        for state in range(tokens.shape[1]):
            trail.kept_speech[trail_row + row, state] = tokens[speech, state] > tokens[noise, state]
            tokens[row, state] = max(tokens[speech, state], tokens[noise, state])


@kernel
def trace_back(
    graph: Graph, schedule: Schedule, first: int, stop: int, trail: Trail, merge_rows: int, row: int, state: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Follow one token back through the frames.

    Returns its states, the output labels of the arcs that it took, the labels of the fragments that start in those
    frames, and the row and state that it came from.
    """
    states, arcs = np.empty(stop - first, np.int64), np.full(stop - first, EPSILON)
    labels, earliest, count = np.empty(len(schedule.start), np.bool_), len(schedule.start), 0
    for t in range(stop - 1, first - 1, -1):
        first_piece, open_count = schedule.first_piece[t], schedule.first_piece[t + 1] - schedule.first_piece[t]
        unmerged = 0
        for bit in range(open_count):
            unmerged += schedule.stop[schedule.fragment[first_piece + bit]] > t + 1
        for bit in range(open_count):
            if schedule.stop[schedule.fragment[first_piece + bit]] == t + 1:
                merge_rows -= 1 << unmerged
                row = _with_bit(row, bit, int(trail.kept_speech[merge_rows + row, state]))
                unmerged += 1
        while open_count and schedule.start[schedule.fragment[first_piece + open_count - 1]] == t:
            open_count -= 1
            earliest, count = schedule.fragment[first_piece + open_count], count + 1
            labels[earliest] = row >> open_count & 1
        row &= (1 << open_count) - 1
        states[t - first], trail_row = state, schedule.first_row[t] - schedule.first_row[first] + row
        if trail.moved[trail_row, state]:
            arcs[t - first], node = graph.output[state], graph.entry_node[state]
            state = state - 1 if node == NO_NODE else trail.node_from[trail_row, node]
    return states, arcs, labels[earliest : earliest + count], row, state
