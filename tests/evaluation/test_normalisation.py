import random

import pytest

from fragdec.evaluation.alignment import WordErrors, count_errors
from fragdec.evaluation.normalisation import normalise


@pytest.mark.parametrize(
    "text",
    [
        "Four, zero, one.",
        '"four" (zero) one?!',
        "\u201cFour\u201d \u2018zero\u2019 \u00ab one \u00bb",
        "``four'' 'zero' - one ...",
        "four,zero\u2014one\u2026",
        "four--oh...one\u200b",
        "four zero(2) one;",
        *("4 0 1", "401.", "4-0-1", "4\u20110\u20131", "4.01", "(40) 1", "4,01", "4/0/1", "\uff14\uff10\uff11\u3002"),
        *("four Oh, 1", "four-oh-one", "4-oh-1"),
    ],
)
def test_spellings_of_the_same_digits_score_alike(text):
    plain = ["four", "zero", "one"]
    assert count_errors(plain, text.split()) == count_errors(text.split(), plain) == WordErrors(3)
    assert count_errors(plain, text.split(), as_written=True).errors


@pytest.mark.parametrize(
    "word", ["we'll", "twenty-one", "mp3", "4th", "a.m", "<unk>", "[noise]", "c++", "at&t", "x\u00b2"]
)
def test_marks_that_belong_to_a_word_stay(word):
    assert normalise([word]) == normalise([f"\u201c{word},\u201d"]) == (word,)


def test_a_typographic_apostrophe_is_an_apostrophe():
    assert count_errors(["we'll", "we'll"], ["We\u2019ll", "well"]) == WordErrors(2, 1)


def test_the_word_map_comes_before_the_digits_and_after_them():
    word_map = {"21": ("twenty", "one"), "u.s.": ("us",), "uh": (), "zero": ("nought",)}
    assert normalise(["21,", "u.s.", "Uh...", "10"], word_map) == ("twenty", "one", "us", "one", "nought")


def test_alternatives_are_normalised_too():
    for heard, words in [("four oh", 2), ("forty", 1), ("", 0)]:
        assert count_errors(["{ 40, / Forty. / uh }"], heard.split(), {"uh": ()}) == WordErrors(words)


def test_normalising_twice_changes_nothing():
    rng = random.Random(0)
    for _ in range(2000):
        once = normalise("".join(rng.choices(["oh", "a", *"4 -.,'(/)\u2019"], k=8)).split())
        assert normalise(once) == once
