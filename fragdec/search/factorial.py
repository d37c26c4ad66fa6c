"""The search of a factorial HMM: two talkers' words, and the owner of each fragment.

Given the owners, each talker's match is its own affair. Only P(S | Y) ties the two together.

`alternate` holds one talker's states still, and searches the other's states with all the owners. That is the search of
`viterbi.py`, once each fragment is written as two claims, one by each talker, of which P(S | Y) forbids making
both. No turn can lower the score, but the turns can settle short of the best, so they start in several ways.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fragdec.fragments.owners import LogPrior
from fragdec.fragments.schedule import Schedule, make_schedule
from fragdec.search.graph import Graph
from fragdec.search.recursion import SharedTable
from fragdec.search.viterbi import BestPath, Search

_LEAST_GAIN = 1e-6


class Source(NamedTuple):
    graph: Graph
    scores: np.ndarray  # (rows, model states), by which of the open fragments it owns
    tokens: np.ndarray  # (states,), from the frames before


class JointPath(NamedTuple):
    states: tuple[np.ndarray, np.ndarray]  # (frames,) each, of the talker's graph
    owners: np.ndarray  # (fragments,): 0 for neither talker, 1 for the first and 2 for the second
    log_score: float


class Claims:
    """The schedule of claims. A row's digits in base four are the open fragments' owners, with 3 for both."""

    def __init__(self, schedule: Schedule, prior: LogPrior):
        frame_count = schedule.frame_count
        self.schedule = make_schedule(frame_count, schedule.start.repeat(2), schedule.stop.repeat(2))
        first_row = self.schedule.first_row
        self.frame_of_row = np.arange(frame_count).repeat(np.diff(first_row))
        digits = np.arange(np.diff(first_row).max(initial=1))[:, None] >> 2 * np.arange(schedule.most_open) & 3
        within = np.arange(first_row[-1]) - first_row[self.frame_of_row]
        # For each talker, the row of its own scores.
        self.own_rows = [
            schedule.first_row[self.frame_of_row] + ((digits >> k & 1) @ (1 << np.arange(digits.shape[1])))[within]
            for k in range(2)
        ]
        self.log_prior = np.zeros(first_row[-1])
        for t, places, terms in prior_terms(schedule, prior):
            rows = self.log_prior[first_row[t] : first_row[t + 1]]
            rows += np.pad(terms, (0, 1), constant_values=-np.inf)[tuple(digits[: len(rows), places].T)]

    def rows_under(self, owners: np.ndarray) -> np.ndarray:
        """(frames,)."""
        return self.schedule.rows_under((owners[:, None] == [1, 2]).ravel())


def prior_terms(schedule: Schedule, prior: LogPrior) -> Iterator[tuple[int, list[int], np.ndarray]]:
    """Each term, the frame where it falls due, and its one or two fragments' places among those open there."""
    singles = (([fragment], terms) for fragment, terms in enumerate(prior.singles))
    for fragments, terms in (*singles, *zip(prior.pairs.tolist(), prior.pair_terms, strict=True)):
        t = int(schedule.start[fragments[-1]])
        open_there = schedule.fragment[schedule.first_piece[t] : schedule.first_piece[t + 1]].tolist()
        yield t, [open_there.index(fragment) for fragment in fragments], terms


def alternate(talkers: tuple[Source, Source], schedule: Schedule, prior: LogPrior, must_end: bool = True) -> JointPath:
    claims = Claims(schedule, prior)
    answers: dict[tuple[int, bytes], tuple[BestPath, float]] = {}

    def best_against(k: int, others_scores: np.ndarray) -> tuple[BestPath, float]:
        """Talker k's best path, and the part of its score that its transitions make."""
        graph, scores, tokens = talkers[k]
        table = SharedTable(scores, claims.own_rows[k], claims.log_prior + others_scores)
        search = Search(graph, tokens)
        search.advance(table, claims.schedule)
        path = search.finish() if must_end else search.best_path()
        rows = claims.schedule.rows_under(path.labels)
        frames_score = scores[table.rows[rows], graph.model_state[path.states]].sum() + table.offsets[rows].sum()
        return path, path.log_score - frames_score

    def answer(k: int, others_states: np.ndarray) -> tuple[BestPath, float]:
        if (key := (k, others_states.tobytes())) not in answers:  # Restarts soon meet, and then cost nothing.
            other = talkers[1 - k]
            states = other.graph.model_state[others_states][claims.frame_of_row]
            answers[key] = best_against(k, other.scores[claims.own_rows[1 - k], states])
        return answers[key]

    def settle(k: int, guess: np.ndarray) -> JointPath:
        """From a `guess` at the other talker's score in each row."""
        (held, transitions), best = best_against(k, guess), None
        while True:
            k = 1 - k
            path, own_transitions = answer(k, held.states)
            states = (held.states, path.states) if k else (path.states, held.states)
            found = JointPath(states, _owners(path), path.log_score + transitions)
            if best and not found.log_score > best.log_score + _LEAST_GAIN:
                return best
            held, transitions, best = path, own_transitions, found

    # The other talker is first taken to be in whichever state suits it, and then the owners to be the likeliest.
    free = [talker.scores.max(axis=1)[rows] for talker, rows in zip(talkers, claims.own_rows, strict=True)]
    likeliest = np.full(len(claims.log_prior), -np.inf)
    likeliest[claims.rows_under(prior.singles.argmax(axis=1))] = 0
    found = [settle(k, guess) for k in range(2) for guess in (free[1 - k], likeliest)]
    return max(found, key=lambda path: path.log_score)


def _owners(path: BestPath) -> np.ndarray:
    return path.labels[::2] + 2 * path.labels[1::2]
