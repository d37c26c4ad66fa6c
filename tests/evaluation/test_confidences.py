import math

import numpy as np
import pytest

from fragdec.evaluation.confidences import area_under_roc, labelled_confidences, missed_percent, words_a_minute
from fragdec.evaluation.results import Candidate, Item, Outcome


def heard(said, times_s, *candidates, duration_s=10):
    item = Item("a", tuple(said.split()), "a", "", "", "", None, duration_s=duration_s, times_s=times_s)
    return item, Outcome((), candidates=tuple(Candidate(*word) for word in candidates))


def test_a_threshold_keeps_the_phrases_that_reach_it():
    words = ("one", 0, 1, 0.9), ("zero", 11, 12, 0.55), ("ten", 22, 23, 0.99), ("six", 33, 34, 0.99)
    assert missed_percent([heard("one oh two six", None, *words)], [0, 0.5, 0.6, 0.95]).tolist() == [25, 25, 50, 75]
    nothing = [heard("", (), ("one", 0, 1, 0.1), ("two", 8, 9, 0.55)), heard("", (), duration_s=20)]
    assert words_a_minute(nothing, [0, 0.5, 0.6]).tolist() == [4, 2, 0]


def test_a_word_was_said_only_at_its_own_time_and_only_once():
    elsewhere, first, again = ("two", 0.1, 0.5, 0.1), ("two", 3.0, 3.2, 0.9), ("two", 3.2, 3.5, 0.3)
    timed = heard("two oh", ((3.0, 3.5), (3.5, 4.0)), elsewhere, first, again, ("zero", 3.5, 4.1, 0.2))
    confidences, said = labelled_confidences([timed, heard("two", None, first), heard("", (), first)])
    assert confidences.tolist() == [0.1, 0.9, 0.3, 0.2, 0.9]
    assert said.tolist() == [False, True, False, True, False]


def test_the_area_is_the_share_of_pairs_in_the_right_order():
    rng = np.random.default_rng(0)
    confidences = rng.random(50)
    said = rng.random(50) < confidences
    assert area_under_roc(confidences, said) == pytest.approx(np.mean(confidences[said, None] > confidences[~said]))
    assert math.isnan(area_under_roc(confidences, said | True))
    assert math.isnan(area_under_roc(*labelled_confidences([])))
