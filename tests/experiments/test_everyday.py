import re
import runpy
from pathlib import Path

import jiwer
import numpy as np
import pytest

from fragdec import Decoder, FragdecError, Word
from fragdec.corpora.everyday import with_only_digits, without_digits
from fragdec.corpora.strings import active_rms
from fragdec.decoding.confidence.phrases import accepted
from fragdec.evaluation.results import Results
from fragdec.experiments.recipe import load_recipe
from fragdec.experiments.runner import run_recipe
from fragdec.experiments.trials.everyday import EverydayCondition
from fragdec.formats.transcripts.word_maps import DIGITS
from fragdec.runtime.workers import ALONE

ROOT = Path(__file__).parents[2]
SMALLEST = """
systems = [{ name = "ours" }]
everyday = { split = "dev", strangers = ["an4"], talk = "an4", nothing = ["music"] }
"""


def condition(set, *cell):
    return EverydayCondition("dev", *cell, set=set, most_strings=8, talk="an4")


@pytest.fixture(scope="module")
def quick(corpora, tmp_path_factory):
    return run_recipe(load_recipe("everyday", quick=True), "everyday", tmp_path_factory.mktemp("runs"), ALONE)


@pytest.fixture(scope="module")
def heard(quick):
    results = Results.load(quick.folder / "results.json")
    return {item.id: (item, outcome) for item, outcome in zip(results.items, results.systems[0].outcomes, strict=True)}


def row(tables, title, label):
    cells = re.search(rf"{title}.*?^\| {re.escape(label)} +\|(.*?)\|$", tables, re.DOTALL | re.MULTILINE)[1]
    return [float(cell) for cell in cells.split("|")]


def test_strangers_say_only_digits_and_other_talk_holds_none(corpora):
    digits, others = with_only_digits("an4", "dev", 8000, 1000), without_digits("an4", "dev", 8000)
    assert digits and all(one.words and set(one.words) <= DIGITS for one in digits)
    assert others and not {word for one in others for word in one.words} & {*DIGITS, "o"}


def test_sentences_lie_on_either_side_of_the_digits_at_their_level(corpora):
    amid = condition("amid", "talk before and after")
    for string, trial in zip(amid.strings, amid, strict=True):
        speech, talk = trial.mixture.speech, trial.mixture.noise
        first, last = np.flatnonzero(speech)[[0, -1]]
        assert trial.item.words == string.words and not talk[first:last].any()
        for sentence in (talk[:first], talk[last:]):
            assert 20 * np.log10(active_rms(sentence, 8000) / active_rms(speech, 8000)) == pytest.approx(0, abs=1)


@pytest.mark.parametrize(
    "cell",
    [("nothing", "an4"), ("nothing", "music"), ("amid", "talk before and after"), ("sentences", "one talker", 5.0)],
)
def test_one_decoding_gives_the_decoders_words_at_every_threshold(heard, decoder, cell):
    strict = Decoder(min_confidence=0.7)
    for trial in condition(*cell):
        item, outcome = heard[trial.item.id]
        assert bool(item.words) == (cell[0] != "nothing")
        assert " ".join(outcome.words) == decoder.decode(trial.mixture.samples, 8000).text
        kept = [word.text for word in accepted([Word(*one) for one in outcome.candidates], 0.7)]
        assert " ".join(kept) == strict.decode(trial.mixture.samples, 8000).text


def test_the_tables_follow_from_the_stored_words(quick, heard):
    nothing = [pair for pair in heard.values() if not pair[0].words]
    minutes = sum(item.duration_s for item, _ in nothing) / 60
    false = sum(len(outcome.words) for _, outcome in nothing)
    assert row(quick.tables, "Nothing:", "default (untuned)")[-1] == pytest.approx(false / minutes, abs=0.051)

    amid = [pair for id, pair in heard.items() if id.startswith("amid")]
    said = [" ".join(item.words).replace("oh", "zero") for item, _ in amid]
    every_word = [" ".join(word.text for word in outcome.candidates).replace("oh", "zero") for _, outcome in amid]
    counts, at_0 = jiwer.process_words(said, every_word), row(quick.tables, "other thresholds", "0")
    assert at_0[0] == pytest.approx(sum(len(outcome.candidates) for _, outcome in nothing) / minutes, abs=0.051)
    assert at_0[-1] == pytest.approx(100 - 100 * counts.hits / len(" ".join(said).split()), abs=0.051)

    likely = [word.confidence for _, outcome in heard.values() for word in outcome.candidates if word.confidence >= 0.9]
    words, mean, right = row(quick.tables, "calibration", "0.9 to 1")
    assert (words, mean) == (len(likely), pytest.approx(100 * np.mean(likely), abs=0.051)) and right > 85


def test_typed_words_are_heard_aligned_and_streamed(quick):
    def figure(label):
        return row(quick.tables, "Typed words", label)[0]

    assert figure("readers: WER (%)") < 50 and figure("chapters: words outside their sentence (%)") < 5
    assert figure("phrases, clean: right (%)") > 60 and figure("chatter: false commands an hour") == 0


def test_it_draws_the_trade_off(quick):
    assert (quick.folder / "trade-off.png").read_bytes().startswith(b"\x89PNG")
    assert "Missed words against false words" in (quick.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('"music"', '"jazz"', "everyday.nothing.0"),
        ("systems", 'testing = { split = "dev" }\nsystems', "takes no testing"),
        ('"ours"', '"ours", recogniser = "mfcc-clean"', "take no mask_dir or recogniser"),
        ('{ name = "ours" }', "", r"\[everyday\] and \[\[systems\]\] need each other"),
    ],
)
def test_what_it_cannot_run_is_refused_at_once(text_file, right, wrong, cause):
    with pytest.raises(FragdecError, match=cause):
        load_recipe(str(text_file("mine.toml", SMALLEST.replace(right, wrong))))


def test_the_hardships_are_as_hard_as_they_say(corpora):
    string = condition("amid", "talk before and after").strings[0]
    hard_versions = runpy.run_path(ROOT / "scripts/measure_on_dev.py")["_hard_versions"]
    versions = dict(hard_versions(string, ((0.3, 0.5),), np.random.default_rng(0)))
    for name in ("a beep just before", "a slam just after"):
        added = versions[name] - np.pad(string.samples, 8000)
        assert 20 * np.log10(active_rms(added, 8000)) == pytest.approx(30, abs=1.5)
        assert not added[8000 + 2400 : 8000 + 4000].any()
    assert np.allclose(versions["one word 25 dB louder"][2500:3900], string.samples[2500:3900] * 10**1.25)
    assert np.mean(versions["a tenth clipped"] != string.samples) == pytest.approx(0.1, abs=0.005)
