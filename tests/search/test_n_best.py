"""The N best against every word string under every labelling, and the pruned search on a large graph."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from fragdec.acoustic.exact import ScoreTable
from fragdec.fragments.schedule import make_schedule
from fragdec.models.grammar import Arc, Grammar, word_loop
from fragdec.search.graph import compile_graph, word_spans
from fragdec.search.n_best import n_best_strings
from fragdec.search.viterbi import Search, viterbi

FRAMES, STATES, PENALTY = 9, 6, 0.3
CHAINS = {"a": [[1, 2]], "b": [[3, 4, 5], [3, 2]], "c": [[5, 1]]}
# It says "a" in two ways, at different weights.
BRANCHING = Grammar(
    (Arc(0, 1, "a", -1), Arc(0, 2, "a"), Arc(0, 1, "b"), Arc(1, 2, "b"), Arc(2, 1, "c", -0.2), Arc(2, 2, "a")),
    {1: -0.5, 2: 0},
)


def lexicon_of(chains, stay):
    return SimpleNamespace(chains={word: list(map(np.array, own)) for word, own in chains.items()}, stay=stay)


def weight_of(grammar, words, node=0):
    if not words:
        return grammar.final_log_weights.get(node, -np.inf)
    arcs = [arc for arc in grammar.arcs if (arc.source, arc.word) == (node, words[0])]
    return max((arc.log_weight + weight_of(grammar, words[1:], arc.target) for arc in arcs), default=-np.inf)


def forced_scores(chains, stay, scores):
    """Of one pronunciation of a string, with optional silences, for `scores` of (labellings, frames, states)."""
    frames, reached = scores.shape[1], np.full((len(scores), scores.shape[1] + 1), -np.inf)
    reached[:, 0] = 0

    def through(state, before):
        after, inside = np.full(before.shape, -np.inf), -np.inf
        log_stay = np.log(max(stay[state], 1 - stay[state]) if state == 0 else stay[state])  # Silence can re-enter.
        for t in range(frames):
            inside = np.maximum(inside + log_stay, before[:, t]) + scores[:, t, state]
            after[:, t + 1] = inside + np.log(1 - stay[state])
        return after

    for chain in [[], *chains]:
        for state in chain:
            reached = through(state, reached)
        reached = np.maximum(reached, through(0, reached))
    return reached[:, -1]


@pytest.mark.parametrize("seed", range(16))
def test_the_n_best_equal_trying_every_string_and_labelling(seed):
    rng = np.random.default_rng(seed)
    edges = np.array(sorted(sorted(rng.choice(FRAMES + 1, 2, replace=False)) for _ in range(seed % 5)), int)
    schedule = make_schedule(FRAMES, *np.ascontiguousarray(edges.reshape(-1, 2).T))
    scores, stay = rng.normal(0, 2, (schedule.first_row[-1], STATES)), rng.uniform(0.2, 0.8, STATES)
    log_odds, grammar = rng.normal(size=len(edges)), BRANCHING if seed % 2 else word_loop("abc")
    labellings = np.array(list(itertools.product([0, 1], repeat=len(edges))), int)
    by_labelling = np.stack([scores[schedule.rows_under(labels)] for labels in labellings])
    expected = []
    for words in (words for length in range(FRAMES // 2 + 1) for words in itertools.product("abc", repeat=length)):
        ways = itertools.product(*(CHAINS[word] for word in words))
        best = max((forced_scores(way, stay, by_labelling) + labellings @ log_odds).max() for way in ways)
        if (score := best + weight_of(grammar, words) - PENALTY * len(words)) > -np.inf:
            expected.append((score, words))
    expected.sort(reverse=True)

    graph = compile_graph(lexicon_of(CHAINS, stay), grammar, PENALTY)
    assert viterbi(graph, ScoreTable(scores), schedule, log_odds).log_score == pytest.approx(expected[0][0])
    for count, beam in [(1, np.inf), (5, np.inf), (12, 15.0), (500, np.inf), (500, 1.0)]:
        found = n_best_strings(graph, scores, schedule, log_odds, count, beam)
        assert [one.log_score for one in found] == pytest.approx([score for score, _ in expected[:count]])
        by_words = {words: score for score, words in expected}
        strings = [tuple("abc"[word] for word in one.words) for one in found]
        assert len(set(strings)) == len(strings)
        assert [by_words[words] for words in strings] == pytest.approx([one.log_score for one in found])


def test_under_a_beam_the_trail_of_a_large_vocabulary_holds_only_the_live_states():
    rng = np.random.default_rng(0)
    chains = {f"w{k}": [rng.integers(1, 200, 20)] for k in range(500)}
    graph, said = compile_graph(lexicon_of(chains, np.full(200, 0.5)), word_loop(chains)), ["w7", "w499", "w7", "w0"]
    states = np.concatenate([chains[word][0] for word in said]).repeat(3)
    scores, schedule = 10 * np.eye(200)[states] + rng.normal(size=(len(states), 200)), make_schedule(len(states))
    search = Search(graph)
    search.advance(ScoreTable(scores), schedule, beam=30)
    pruned, whole = search.finish(), viterbi(graph, ScoreTable(scores), schedule)
    assert [span.word for span in word_spans(list(chains), pruned.arcs)] == said
    assert (pruned.states.tolist(), pruned.log_score) == (whole.states.tolist(), pytest.approx(whole.log_score))
    assert search._steps[0].pointers.frames[:, 3].mean() < 0.05 * len(graph.model_state)


def _many_words(rng):
    """Sixty words over few states, so that many share a prefix, and some are said alike."""
    chains = {f"w{k}": [rng.integers(1, 4, rng.integers(1, 6))] for k in range(60)}
    arcs = [Arc(source, int(rng.integers(2)), word, -rng.random()) for source in (0, 1) for word in chains]
    return lexicon_of(chains, rng.uniform(0.3, 0.7, 4)), Grammar(tuple(arcs), {0: 0.0, 1: -1.0})


@pytest.mark.parametrize("seed", range(5))
def test_a_prefix_tree_gives_the_words_and_scores_of_separate_chains(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    (lexicon, grammar), scores = _many_words(rng), rng.normal(0, 3, (40, 4))
    tree = compile_graph(lexicon, grammar, PENALTY)
    monkeypatch.setattr("fragdec.search.graph._FEWEST_FOR_A_TREE", 1000)
    flat = compile_graph(lexicon, grammar, PENALTY)
    assert len(tree.model_state) < 0.8 * len(flat.model_state)

    shared, apart = (viterbi(graph, ScoreTable(scores), make_schedule(40)) for graph in (tree, flat))
    assert shared.log_score == pytest.approx(apart.log_score)
    assert shared.arcs.tolist() == apart.arcs.tolist()

    lists = [n_best_strings(graph, scores, make_schedule(40), np.zeros(0), 5) for graph in (tree, flat)]
    assert [one.log_score for one in lists[0]] == pytest.approx([one.log_score for one in lists[1]])
    assert lists[0][0].words == tuple(apart.arcs[apart.arcs >= 0])

    for cut in range(1, 30):  # A block may end inside a shared prefix.
        search = Search(tree)
        for part in np.split(scores, [cut]):
            search.advance(ScoreTable(part), make_schedule(len(part)))
        search.end()
        assert [*search.settle().arcs, *search.best_path().arcs] == apart.arcs.tolist()
