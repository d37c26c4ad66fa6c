"""Everyday sound: what gives no words, and what loses none."""

import json

import numpy as np
import pytest
import soundfile
from scipy import signal

from fragdec import DEMO, Decoder, FragdecError, TwoTalkerDecoder
from fragdec.corpora import catalogue
from fragdec.corpora.strings import digit_strings, read_speech
from fragdec.decoding import blocks
from fragdec.evaluation.alignment import WordErrors, count_errors
from fragdec.formats.transcripts.word_maps import DIGITS
from fragdec.models.english import BUNDLED_DICTIONARY
from fragdec.models.grammar import Arc, Grammar, word_sequence
from fragdec.models.lexicon import read_pronunciations
from fragdec.result import confidence_of

RATE = 8000
HISS = np.random.default_rng(0).normal(0, 0.02, 3 * RATE)


def digits(count):
    return Grammar(tuple(Arc(node, node + 1, word) for node in range(count) for word in sorted(DIGITS)), {count: 0.0})


def melody(seed):
    rng, times_s = np.random.default_rng(seed), np.arange(int(0.35 * RATE)) / RATE
    pitches_hz = rng.choice([110, 220]) * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 12], 16) / 12)
    notes = (sum(np.sin(2 * np.pi * k * hz * times_s) / k for k in range(1, 8)) for hz in pitches_hz)
    return 0.05 * np.concatenate([note * np.sin(np.pi * times_s / 0.35) ** 0.5 for note in notes])


@pytest.fixture(scope="module")
def strings(corpora):
    return [(0.003 * one.samples, one.words) for one in digit_strings("dev", RATE, 0)]


@pytest.fixture(scope="module")
def talk(corpora):
    """Dev speakers who spell names and give commands."""
    own = [one for one in catalogue.speech("an4", "dev") if (DIGITS | {"o"}).isdisjoint(one.words)]
    return [0.003 * read_speech(one, RATE).samples for one in own[::2]]


def wer_percent(decoder, strings, change=lambda samples: samples):
    heard = (count_errors(words, decoder.decode(change(samples), RATE).text.split()) for samples, words in strings)
    return sum(heard, WordErrors()).rate_percent


@pytest.mark.parametrize("mask", ["learned", "cues"])
def test_music_gives_no_words(mask):
    assert [Decoder(mask=mask).decode(melody(seed), RATE).text for seed in range(5)] == [""] * 5


def test_other_talk_gives_few_words_and_a_threshold_of_zero_keeps_them_all(decoder, talk):
    kept, found = (
        [one.decode(samples, RATE).words for samples in talk] for one in (decoder, Decoder(min_confidence=0))
    )
    assert all(confidence_of(words) >= decoder.pipeline.settings.min_confidence for words in kept if words)
    assert sum(map(len, kept)) <= 0.25 * sum(map(len, found))


@pytest.mark.parametrize("grammar", [None, digits(4)], ids=["any digits", "four digits"])
def test_digits_amid_other_talk_are_found(strings, talk, grammar):
    four = [one for one in strings if len(one[1]) == 4]
    amid = [(np.concatenate([talk[k], samples, talk[-k - 1]]), words) for k, (samples, words) in enumerate(four)]
    assert len(amid) >= 5 and wer_percent(Decoder(grammar=grammar), amid) <= 25


@pytest.mark.parametrize("options", [{}, {"mask": "cues"}, {"method": "none"}])
@pytest.mark.parametrize("samples", [0 * HISS, HISS, melody(0)], ids=["silence", "hiss", "music"])
def test_a_grammar_forces_no_words(options, samples):
    result = Decoder(grammar=digits(4), **options).decode(samples, RATE)
    assert (result.text, result.fits_grammar) == ("", False)


def test_a_grammar_forces_no_words_on_two_talkers():
    assert [own.text for own in TwoTalkerDecoder(grammar=digits(4)).decode(HISS, RATE)] == ["", ""]


@pytest.mark.parametrize("count", [5, 6, 9])
def test_too_few_words_for_the_grammar_are_given_as_they_were_said(spoken, count):
    result = Decoder(grammar=digits(count)).decode(spoken[0], RATE)
    assert (result.text, result.fits_grammar) == (spoken[1], count == 5)


def test_a_grammar_that_asks_for_one_word_more_seldom_gets_it(strings):
    decoders = {count: Decoder(grammar=digits(count + 1)) for count in {len(words) for _, words in strings}}
    assert sum(decoders[len(words)].decode(samples, RATE).fits_grammar for samples, words in strings[::2]) <= 2


def test_the_command_says_what_does_not_fit_the_grammar(fragdec_command, text_file, tmp_path):
    soundfile.write(tmp_path / "a.wav", HISS, RATE)
    arguments = (
        "decode",
        tmp_path / "a.wav",
        "--grammar",
        text_file("g.jsgf", "#JSGF V1.0; grammar g; public <s> = one two;"),
    )
    result = fragdec_command(*arguments, "--format", "json")
    assert result.exit_code == 0 and "a: what was heard does not fit the grammar" in result.stderr
    assert json.loads(result.stdout)["fits_grammar"] is False
    assert fragdec_command(*arguments, "--min-confidence", 0).stdout == "a one two\n"
    with pytest.raises(FragdecError, match="from 0 to 1"):
        Decoder(min_confidence=50)


def test_a_word_across_a_blocks_edge_keeps_its_confidence(decoder, spoken, monkeypatch):
    samples = np.tile(spoken[0], 8)
    whole = [word.confidence for word in decoder.decode(samples, RATE).words]
    monkeypatch.setattr(blocks, "BLOCK_S", 2)
    assert [word.confidence for word in decoder.decode(samples, RATE).words] == pytest.approx(whole, abs=0.05)


def test_words_that_were_not_said_get_less_confidence_than_those_that_were(spoken):
    said = spoken[1].split()
    forced = ["six" if word != "six" else "one" for word in said]
    right, wrong = (
        [
            word.confidence
            for word in Decoder(grammar=word_sequence(words), min_confidence=0).decode(spoken[0], RATE).words
        ]
        for words in (said, forced)
    )
    assert 0 <= min(wrong) <= np.mean(wrong) < 0.5 < np.mean(right) <= max(right) <= 1


def test_the_garbage_model_takes_other_talk_from_typed_keywords(talk):
    def count(**settings):
        decoder = Decoder(words="hospital yesterday window garden", min_confidence=1e-6, settings=settings)
        return sum(len(decoder.decode(samples, RATE).words) for samples in talk)

    assert 5 * count() < count(garbage_cost=np.inf)


def test_a_lone_talkers_sentence_survives_the_choice_of_voice_across_blocks(spoken, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_S", 3)
    decoder = Decoder("english", grammar=word_sequence(spoken[1].split() * 6))
    assert decoder.decode(np.tile(spoken[0], 6), RATE).text == " ".join([spoken[1]] * 6)


BEEP = 0.14 * np.sin(2 * np.pi * 1000 * np.arange(3000) / RATE)
SLAM = 20 * HISS[:3000] * np.exp(-np.arange(3000) / 500)
BAND = signal.butter(6, [500, 2800], "bandpass", fs=RATE, output="sos")
HARDSHIPS = {
    "a beep before": (lambda x: np.concatenate([BEEP, x]), 1),
    "a slam after": (lambda x: np.concatenate([x, SLAM]), 1),
    "a tenth clipped": (lambda x: x.clip(*np.quantile(np.abs(x), 0.9) * np.array([-1, 1])), 4),
    "a narrow band": (lambda x: signal.sosfilt(BAND, x), 5),
}


@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_a_hardship_costs_few_words(decoder, strings, hardship):
    change, points = HARDSHIPS[hardship]
    assert wer_percent(decoder, strings, change) <= wer_percent(decoder, strings) + points


@pytest.mark.parametrize("gain_db", [20, 25])
def test_one_loud_word_hides_no_other(decoder, spoken, gain_db):
    samples, word = spoken[0] / 100, decoder.decode(spoken[0], RATE).words[2]
    samples[round(word.start_s * RATE) : round(word.end_s * RATE)] *= 10 ** (gain_db / 20)
    assert decoder.decode(samples, RATE).text == spoken[1]


def test_a_vocabulary_of_thousands_of_words_is_not_rejected_for_its_size():
    words = ["four", "seven", "one", "nine", "three", *sorted(read_pronunciations(BUNDLED_DICTIONARY))[::25]]
    heard, unrejected = (
        Decoder(words=[word for word in words if word.isalpha()], min_confidence=one).decode(DEMO / "knocks.flac")
        for one in (None, 0)
    )
    assert len(heard.words) >= len(unrejected.words) - 1 >= 3
