"""The joint Viterbi search over HMM states and fragment labels.

Every hypothesis splits in two when a fragment starts. When it ends, the two that differ only in its label merge, and
the better survives. With an infinite beam, the result is the best path under the best of all labellings. With no
fragments, this is ordinary Viterbi. The search sees a graph and scores, never audio.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.fast import FastScorer, score_frame
from fragdec.fragments.schedule import Schedule
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import aligned_zeros
from fragdec.search.graph import NO_NODE, Graph

AT_THE_START = -1


class BestPath(NamedTuple):
    states: np.ndarray  # (frames,), states of the graph
    labels: np.ndarray  # (fragments,), True for speech
    log_score: float
    complete: bool  # Whether it ends where the grammar allows. If no path does, this is the best that there is.


class SharedTable(NamedTuple):
    """Row r of the schedule scores `scores[rows[r]] + offsets[r]`."""

    scores: np.ndarray
    rows: np.ndarray
    offsets: np.ndarray


class _Trail(NamedTuple):
    moved: np.ndarray  # (rows, states): whether the state was entered in this frame
    node_from: np.ndarray  # (rows, nodes): the state that the node was reached from
    kept_speech: np.ndarray  # (rows, states): for each merge in turn, whether the speech label survived


def search(
    graph: Graph,
    scorer: FastScorer | ScoreTable | SharedTable,
    schedule: Schedule,
    log_odds: np.ndarray | None = None,
    beam: float = np.inf,
    previous_state: int = AT_THE_START,
    must_end: bool = True,
) -> BestPath:
    """`log_odds` is each fragment's prior for speech. `previous_state` carries on from an earlier block's path."""
    if len(schedule.first_row) == 1:
        return BestPath(np.zeros(0, np.int64), np.zeros(0, bool), 0.0, bool(graph.log_final[0] > -np.inf))
    rows, widest = int(schedule.first_row[-1]), int(np.diff(schedule.first_row).max(initial=1))
    states, nodes = len(graph.model_state), len(graph.log_final)
    trail = _Trail(np.empty((rows, states), bool), np.empty((rows, nodes), np.int32), np.empty((rows, states), bool))
    tokens = np.full((widest, states), -np.inf)
    if previous_state != AT_THE_START:
        tokens[0, previous_state] = 0.0
    if isinstance(scorer, FastScorer):
        scores = aligned_zeros(widest, len(scorer.log_state_priors))
    else:
        scores = np.zeros((widest, scorer.scores.shape[1]))
    log_odds = np.zeros(len(schedule.start)) if log_odds is None else np.asarray(log_odds, float)
    merge_rows = _forward(
        graph, scorer, schedule, log_odds, float(beam), previous_state == AT_THE_START, tokens, scores, trail
    )

    endings = tokens[0] + graph.log_endings
    complete = bool(must_end and endings.max() > -np.inf)
    totals = endings if complete else tokens[0]
    last = int(totals.argmax())
    return BestPath(*_trace_back(graph, schedule, trail, merge_rows, last), float(totals[last]), complete)


def advance(graph: Graph, tokens: np.ndarray, at_the_start: bool) -> tuple[np.ndarray, np.ndarray]:
    """Move tokens of (..., states) on by a frame, in place. Returns a trail's `moved` and `node_from`.

    At the start, the token in state 0 stands for the grammar's first node.
    """
    rows = tokens.reshape(-1, tokens.shape[-1])
    moved, node_from = np.empty(rows.shape, bool), np.empty((len(rows), len(graph.log_final)), np.int32)
    _advance(graph, rows, at_the_start, _Trail(moved, node_from, moved))
    return moved.reshape(tokens.shape), node_from.reshape(*tokens.shape[:-1], -1)


@kernel
def _advance(graph: Graph, tokens: np.ndarray, at_the_start: bool, trail: _Trail) -> None:
    node_scores, live_states = np.empty(len(graph.log_final)), np.zeros(graph.model_state.max() + 1, np.bool_)
    for row in range(len(tokens)):
        start_score = -np.inf
        if at_the_start:
            start_score, tokens[row, 0] = tokens[row, 0], -np.inf
        _leave_chains(graph, tokens, row, start_score, node_scores, trail, row)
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
def _forward(
    graph: Graph,
    scorer: Any,
    schedule: Schedule,
    log_odds: np.ndarray,
    beam: float,
    at_the_start: bool,
    tokens: np.ndarray,
    scores: np.ndarray,
    trail: _Trail,
) -> int:
    node_scores = np.empty(len(graph.log_final))
    live_states, live_rows = np.empty(scores.shape[1], np.bool_), np.empty(len(tokens), np.bool_)
    merge_rows, threshold = 0, -np.inf
    for t in range(len(schedule.first_row) - 1):
        first_piece = schedule.first_piece[t]
        open_count = schedule.first_piece[t + 1] - first_piece
        for state in range(len(live_states)):
            live_states[state] = False
        # Fragments that start here hold the top bits. They split after the move, which both labels share.
        old_count = 0
        while old_count < open_count and schedule.start[schedule.fragment[first_piece + old_count]] < t:
            old_count += 1
        for row in range(1 << old_count):
            start_score = 0.0 if at_the_start and t == 0 else -np.inf
            _leave_chains(graph, tokens, row, start_score, node_scores, trail, schedule.first_row[t] + row)
            live_rows[row] = _move(
                graph, tokens, row, node_scores, threshold, live_states, trail, schedule.first_row[t] + row
            )
        for bit in range(old_count, open_count):
            _split(tokens, live_rows, bit, log_odds[schedule.fragment[first_piece + bit]])

        _score(scorer, schedule, t, live_states, live_rows, scores)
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
    return merge_rows


@inner
def _leave_chains(
    graph: Graph,
    tokens: np.ndarray,
    row: int,
    start_score: float,
    node_scores: np.ndarray,
    trail: _Trail,
    trail_row: int,
) -> None:
    for node in range(len(node_scores)):
        node_scores[node] = -np.inf if node else start_score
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
    trail: _Trail,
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
def _merge(tokens: np.ndarray, bit: int, open_count: int, trail: _Trail, trail_row: int) -> None:
    for row in range(1 << open_count):
        noise, speech = _with_bit(row, bit, 0), _with_bit(row, bit, 1)
        for state in range(tokens.shape[1]):
            trail.kept_speech[trail_row + row, state] = tokens[speech, state] > tokens[noise, state]
            tokens[row, state] = max(tokens[speech, state], tokens[noise, state])


@kernel
def _trace_back(
    graph: Graph, schedule: Schedule, trail: _Trail, merge_rows: int, state: int
) -> tuple[np.ndarray, np.ndarray]:
    states, labels = np.empty(len(schedule.first_row) - 1, np.int64), np.empty(len(schedule.start), np.bool_)
    row = open_count = 0
    for t in range(len(states) - 1, -1, -1):
        first_piece = schedule.first_piece[t]
        for bit in range(schedule.first_piece[t + 1] - first_piece):
            fragment = schedule.fragment[first_piece + bit]
            if schedule.stop[fragment] == t + 1:
                merge_rows -= 1 << open_count
                labels[fragment] = trail.kept_speech[merge_rows + row, state]
                row = _with_bit(row, bit, int(labels[fragment]))
                open_count += 1
        while open_count and schedule.start[schedule.fragment[first_piece + open_count - 1]] == t:
            open_count -= 1
        row &= (1 << open_count) - 1
        states[t] = state
        if trail.moved[schedule.first_row[t] + row, state]:
            node = graph.entry_node[state]
            state = state - 1 if node == NO_NODE else trail.node_from[schedule.first_row[t] + row, node]
    return states, labels
