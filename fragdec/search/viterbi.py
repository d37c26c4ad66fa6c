"""The Viterbi search over HMM states and fragment labels, for one talker.

Every hypothesis splits in two when a fragment starts. When it ends, the two that differ only in its label merge, and
the better survives. With an infinite beam, the result is the best path under the best of all labellings, however the
frames were divided among the calls to `advance`. With no fragments, this is ordinary Viterbi.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from fragdec.fragments.schedule import Schedule
from fragdec.search.backpointers import Backpointers, origins, trace_back
from fragdec.search.graph import START, Graph
from fragdec.search.recursion import Scorer, forward

# In a large graph thousands of states lie within any beam, so a beam also limits their number.
_STATES_PER_NAT, _FEWEST_STATES = 25.0, 1000.0

Token = tuple[int, int]  # A labelling of the open fragments, and a state of the graph.


class BestPath(NamedTuple):
    """The best path through some frames: its states, its arcs and its fragments' labels."""

    states: np.ndarray  # (frames,), states of the graph
    arcs: np.ndarray  # (frames,), the output label of the arc taken into each frame
    labels: np.ndarray  # Of the fragments that start in these frames. True is speech.
    log_score: float  # From the start of the search to its latest frame.
    complete: bool  # Whether the search has finished where the grammar allows.


class _Step(NamedTuple):
    """One call to `advance`, with its backpointers."""

    scorer: Scorer
    schedule: Schedule
    log_odds: np.ndarray
    frames: range
    pointers: Backpointers


class Search:
    """An online Viterbi decoder: `advance` it by any frames, ask for its `best_path` at any time, and `finish` it.

    It keeps every frame's backpointers until `settle` fixes that part of the path and returns it.
    """

    def __init__(self, graph: Graph, tokens: np.ndarray | None = None):
        """`tokens` are the scores of the graph's states to start from, in place of its start state."""
        if tokens is None:
            tokens = np.where(np.arange(len(graph.model_state)) == START, 0.0, -np.inf)
        self.graph, self.tokens = graph, np.array([tokens], float)
        self._settled_tokens, self._pruned, self._complete = self.tokens, False, False
        self._steps: list[_Step] = []

    def advance(
        self,
        scorer: Scorer,
        schedule: Schedule,
        log_odds: np.ndarray | None = None,
        beam: float = np.inf,
        frames: range | None = None,
    ) -> None:
        """Search `frames` of the schedule, or all. `log_odds` is each fragment's prior for speech.

        The fragments that are open before the first of them must be those that the last call left open.
        """
        frames = range(schedule.frame_count) if frames is None else frames
        log_odds = np.zeros(len(schedule.start)) if log_odds is None else np.ascontiguousarray(log_odds, float)
        self._steps.append(self._run(scorer, schedule, log_odds, frames, float(beam)))
        self._pruned |= beam < np.inf

    def copy(self) -> "Search":
        """A search that goes on from here, and leaves this one as it is."""
        other = copy(self)
        other._steps = list(self._steps)
        return other

    def best_path(self) -> BestPath:
        """Trace the best token back through the frames that are not settled. It need not be in a final state."""
        return self._trace(self._steps, self._best())[0]

    def finish(self) -> BestPath:
        """The best path that ends where the grammar allows. If none does, it is the best that there is."""
        self.end()
        return self.best_path()

    def end(self) -> None:
        """Add the final weights, if any token is in a final state.

        If the beam has pruned all such tokens, the frames that are not settled are searched again with no beam.
        """
        endings = self.graph.log_endings
        if self._pruned and (self.tokens + endings).max() == -np.inf:  # The beam has lost them all.
            self.tokens = self._settled_tokens
            self._steps = [self._run(*step[:-1], np.inf) for step in self._steps]
        if (ended := self.tokens + endings).max() > -np.inf:
            self.tokens, self._complete = ended, True

    def settle(self) -> BestPath:
        """Fix the best path up to the latest `advance`, and return that part. Tokens on other paths are dropped."""
        *older, latest = self._steps
        later, origin = self._trace([latest], self._best())
        self.tokens, live = self.tokens.copy(), np.ascontiguousarray(np.argwhere(self.tokens > -np.inf))
        came_from = origins(self.graph, latest.schedule, latest.frames.start, latest.frames.stop, latest.pointers, live)
        self.tokens[tuple(live[(came_from != origin).any(axis=1)].T)] = -np.inf
        self._steps, self._settled_tokens = [latest], np.full_like(self._before_latest, -np.inf)
        self._settled_tokens[origin] = self._before_latest[origin]
        path = self._trace(older, origin)[0]
        # Its last word may still be in a prefix tree, and is then known only from the later frames.
        arcs = self.graph.labelled(np.append(path.states, later.states), np.append(path.arcs, later.arcs))
        return path._replace(arcs=arcs[: len(path.arcs)])

    def _run(self, scorer: Scorer, schedule: Schedule, log_odds: np.ndarray, frames: range, beam: float) -> _Step:
        self._before_latest, pruning = self.tokens, (beam, max(_STATES_PER_NAT * beam, _FEWEST_STATES))
        self.tokens, pointers = forward(self.graph, scorer, schedule, frames, log_odds, pruning, self.tokens)
        return _Step(scorer, schedule, log_odds, frames, pointers)

    def _best(self) -> Token:
        return divmod(int(self.tokens.argmax()), self.tokens.shape[1])

    def _trace(self, steps: list[_Step], token: Token) -> tuple[BestPath, Token]:
        """The path that leads to `token`, and the token that it came from."""
        parts = [] if steps else [(np.zeros(0, int), np.zeros(0, int), np.zeros(0, bool))]
        for step in reversed(steps):
            states, arcs, labels, row, state = trace_back(
                self.graph, step.schedule, step.frames.start, step.frames.stop, step.pointers, *token
            )
            parts.append((states, arcs, labels))
            token = row, state
        states, arcs, labels = (np.concatenate(column[::-1]) for column in zip(*parts, strict=True))
        return BestPath(
            states, self.graph.labelled(states, arcs), labels, float(self.tokens.max()), self._complete
        ), token


def viterbi(
    graph: Graph, scorer: Scorer, schedule: Schedule, log_odds: np.ndarray | None = None, beam: float = np.inf
) -> BestPath:
    """Search all of a schedule's frames, and return the best path."""
    search = Search(graph)
    search.advance(scorer, schedule, log_odds, beam)
    return search.finish()
