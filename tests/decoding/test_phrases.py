from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import expit, logit

from fragdec import Result, Word
from fragdec.decoding.confidence.phrases import accepted
from fragdec.models.grammar import NO_WORD, Arc, Grammar, any_of, word_loop


def said(*confidences, gap_s=0.0, start_s=0.0):
    starts_s = start_s + (0.3 + gap_s) * np.arange(len(confidences))
    return tuple(Word("a", start_s, start_s + 0.3, one) for start_s, one in zip(starts_s, confidences, strict=True))


@pytest.mark.parametrize("seed", range(20))
def test_the_accepted_words_are_the_best_of_every_choice(seed):
    rng = np.random.default_rng(seed)
    starts_s, confidences = np.cumsum(0.3 + rng.exponential(0.5, 8)), rng.uniform(0.01, 0.99, 8) ** 2 + 0.006
    words = [Word("a", start_s, start_s + 0.3, one) for start_s, one in zip(starts_s, confidences, strict=True)]
    costs = [2.5 * np.exp((one.end_s - after.start_s) / 0.5) for one, after in pairwise(words)]
    best = max(
        product([0, 1], repeat=8),
        key=lambda kept: (logit(confidences) - logit(0.3)) @ kept - np.abs(np.diff(kept)) @ costs,
    )
    assert accepted(words, 0.3) == tuple(word for word, kept in zip(words, best, strict=True) if kept)


def test_a_doubtful_word_stays_among_sure_ones_and_goes_alone():
    assert accepted(close := said(0.9, 0.02, 0.9), 0.2) == close
    assert accepted(apart := said(0.9, 0.02, 0.9, gap_s=3), 0.2) == apart[::2]
    assert accepted(apart, 0) == apart


def test_a_sentence_is_kept_or_dropped_whole():
    grammar = any_of(["aaaaaa", "aa"])
    assert accepted(words := said(0.99, 0.01, 0.01, 0.01, 0.01, 0.99), 0.1, grammar) == words
    assert accepted(words, 0.5, grammar) == ()
    assert accepted(words := said(0.99, 0.99, 0.99) + said(0.1, 0.1, 0.1, start_s=5), 0.2, grammar) == words


def test_sentences_that_stand_apart_are_judged_apart():
    assert accepted((first := said(0.9, 0.1)) + said(0.1, 0.1, start_s=5), 0.2, word_loop("a")) == first


def test_a_results_confidence_has_the_mean_log_odds_of_its_words():
    results = [Result(words, (), 0.0, False, False, 1.0) for words in (said(0.9, 0.3), ())]
    assert [one.confidence for one in results] == pytest.approx([expit(logit([0.9, 0.3]).mean()), 0], abs=1e-3)


def test_a_grammar_with_exits_takes_any_string_of_its_words_but_a_loop_needs_none():
    grammar = any_of(["ab"]).with_exits(30, 10)
    assert all(grammar.accepts(words) for words in ("ab", ["a", NO_WORD], [NO_WORD, *"bba"], [*"ab", NO_WORD, "a"]))
    some = Grammar(tuple(Arc(node, 1, word) for node in (0, 1) for word in "ab"), {1: 0.0})
    assert some.with_exits(30, 10) == Grammar(some.arcs, {0: -30, 1: 0.0})
    assert word_loop("ab").with_exits(30, 10) == word_loop("ab")
