"""Forced alignment, the N best, the states' likelihoods, and settings on the command line."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from fragdec import Decoder, FragdecError
from fragdec.models.grammar import word_sequence
from fragdec.resources import DEMO

KNOCKS, SAID = DEMO / "knocks.flac", "four seven one nine three"


def edges(result):
    return np.array([(word.start_s, word.end_s) for word in result.words])


def test_aligning_the_words_that_were_heard_gives_their_times(decoder):
    aligned = decoder.align(KNOCKS, "Four, seven, 1 nine three.")
    assert aligned.text == "Four seven 1 nine three"
    np.testing.assert_allclose(edges(aligned), edges(decoder.decode(KNOCKS)), atol=0.05)


def test_noise_moves_few_edges_by_over_50_ms(decoder, spoken):
    samples, said = spoken
    hiss = np.random.default_rng(0).normal(0, 0.1 * samples.std(), len(samples))
    moved_s = np.abs(edges(decoder.align(samples + hiss, said, 8000)) - edges(decoder.align(samples, said, 8000)))
    assert np.mean(moved_s < 0.051) >= 0.9


def test_a_tightly_trimmed_word_is_aligned_within_its_own_times(decoder, spoken):
    word = decoder.decode(spoken[0], 8000).words[1]
    samples = spoken[0][int(8000 * word.start_s) : int(8000 * word.end_s)]
    ((start_s, end_s),) = edges(decoder.align(samples, word.text, 8000))
    assert 0 <= start_s < 0.08 and -0.1 < end_s - len(samples) / 8000 <= 0


def test_alignment_keeps_words_that_were_not_said_and_refuses_too_many(decoder, spoken):
    assert decoder.align(KNOCKS, "two two").text == "two two"
    assert decoder.align(KNOCKS, "").words == ()
    for samples in (spoken[0], spoken[0][:0]):
        with pytest.raises(FragdecError, match="100 words do not fit"):
            decoder.align(samples, ["seven"] * 100, 8000)


def test_a_lexicon_lets_any_words_be_aligned(decoder, text_file):
    entries = "vier F AO R\nsieben S EH V AH N\n" + "".join(f"w{k} W\n" for k in range(10_001))
    english = Decoder(lexicon=text_file("all.txt", entries), mask="learned")
    aligned = english.align(KNOCKS, "vier sieben one nine three")
    np.testing.assert_allclose(edges(aligned).mean(axis=1), edges(decoder.decode(KNOCKS)).mean(axis=1), atol=0.1)


def test_a_long_recording_is_aligned_across_its_blocks(decoder, spoken):
    samples, said = spoken[0][: len(spoken[0]) // 80 * 80], spoken[1]
    copies, once = 1 + 65 * 8000 // len(samples), edges(decoder.align(samples, said, 8000)).mean(axis=1)
    aligned = decoder.align(np.tile(samples, copies), [said] * copies, 8000)
    expected = once + np.arange(copies)[:, None] * len(samples) / 8000
    np.testing.assert_allclose(edges(aligned).mean(axis=1), expected.ravel(), atol=0.06)
    with pytest.raises(FragdecError, match="at most 60 s"):
        decoder.decode(np.tile(samples, copies), 8000, n_best=2)


def test_the_n_best_are_the_best_of_all_strings_forced_in_turn(spoken):
    samples, decoder = spoken[0][2400:9600], Decoder(words="one 0 six", min_confidence=0, beam=np.inf)
    strings = [words for length in range(4) for words in itertools.product(["one", "0", "six"], repeat=length)]
    forced = (replace(decoder, grammar=word_sequence(words)).decode(samples, 8000) for words in strings)
    expected = sorted(forced, key=lambda one: -one.log_score)[:6]
    found = decoder.decode(samples, 8000, n_best=6).alternatives
    assert [(one.text, one.fragments) for one in found] == [(one.text, one.fragments) for one in expected]
    assert [one.log_score for one in found] == pytest.approx([one.log_score for one in expected])


def test_the_n_best_keep_to_the_grammar_and_its_weights(text_file):
    rule = "public <a> = four seven one (/1/ nine | /{}/ five) three;"
    scores = []
    for weight in (1, 0.5):
        result = Decoder(grammar=text_file("a.jsgf", rule.format(weight))).decode(KNOCKS, n_best=5)
        assert [one.text for one in result.alternatives] == [result.text, "four seven one five three"]
        scores.append(result.alternatives[1].log_score)
    assert scores[1] - scores[0] == pytest.approx(np.log(0.5))


def test_the_command_gives_the_n_best_as_kaldi_does_and_in_json(fragdec_command):
    lines = fragdec_command("decode", KNOCKS, "--n-best", 3).stdout.splitlines()
    found = json.loads(fragdec_command("decode", KNOCKS, "--n-best", 3, "--format", "json").stdout)
    assert lines == [f"knocks-{k} {one['text']}" for k, one in enumerate(found["alternatives"], 1)]
    assert (len(set(lines)), lines[0], found["text"]) == (3, f"knocks-1 {SAID}", SAID)
    assert "one talker" in fragdec_command("decode", KNOCKS, "--n-best", 3, "--sources", 2).stderr


def test_the_align_command_names_what_it_cannot_align_and_does_the_rest(fragdec_command, text_file, tmp_path):
    soundfile.write(tmp_path / "short.wav", np.zeros(400), 8000)
    text_file("data/wav.scp", f"a {KNOCKS}\nb {tmp_path / 'short.wav'}\nc {KNOCKS}\n")
    outcome = fragdec_command("align", text_file("data/text", f"a {SAID}\nb {SAID}\n").parent)
    assert [line.split()[4] for line in outcome.stdout.splitlines()] == SAID.split()
    assert outcome.exit_code == 1
    assert "b: the transcript's 5 words do not fit" in outcome.stderr and "no transcript for c" in outcome.stderr
    assert fragdec_command("align", KNOCKS, "--text", "4 7", "--format", "text").stdout == "knocks 4 7\n"
    assert "has no transcripts" in fragdec_command("align", KNOCKS).stderr


@pytest.mark.parametrize("seconds", [0.5, 3])
def test_the_likelihoods_are_those_that_the_search_added(spoken, seconds):
    samples = spoken[0][2400 : 2400 + int(8000 * seconds)]
    explanation = Decoder(beam=np.inf, min_confidence=0).explain(samples, 8000)
    scores, names = explanation.log_likelihoods, explanation.state_names
    assert scores.shape == (explanation.scene.shape[0], len(set(names))) and np.isfinite(scores).all()
    for word, start, stop in explanation.spans:
        assert {names[state].split("/")[0] for state in explanation.states[start:stop]} == {word}
    assert np.median(scores.max(axis=1) - scores[np.arange(len(scores)), explanation.states]) < 1


def test_with_a_fixed_mask_plain_viterbi_on_the_likelihoods_gives_the_score():
    from fragdec.acoustic.exact import ScoreTable
    from fragdec.fragments.schedule import make_schedule
    from fragdec.search.viterbi import viterbi

    decoder = Decoder(method="fixed", exact=True)
    scores = decoder.explain(KNOCKS).log_likelihoods
    path = viterbi(decoder.pipeline.candidates[0].graph, ScoreTable(scores), make_schedule(len(scores)))
    assert path.log_score == pytest.approx(decoder.decode(KNOCKS).log_score)


def test_a_preset_comes_first_then_the_file_then_each_assignment(fragdec_command, text_file):
    file = text_file("mine.toml", 'marginal = "plain"\nword_penalty = 3\n')
    options = "--preset", "textbook", "--settings", file, "--set", "word_penalty=7", "--format", "json"
    decoder = Decoder(preset="textbook", settings={"marginal": "plain", "word_penalty": 7})
    assert (decoder.pipeline.settings.cepstral_weight, decoder.pipeline.settings.marginal) == (0, "plain")
    found = json.loads(fragdec_command("decode", KNOCKS, *options).stdout)
    assert found["log_score"] == pytest.approx(decoder.decode(KNOCKS).log_score)
    assert "is an input" in fragdec_command("decode", KNOCKS, *options, "-o", file, "--overwrite").stderr
    assert "did you mean 'beam'" in fragdec_command("decode", KNOCKS, "--set", "bean=3").stderr


@pytest.mark.parametrize("beam", [3, 10, 40])
def test_asking_for_the_n_best_never_changes_the_best(beam):
    decoder = Decoder(beam=beam, min_confidence=0)
    for path in DEMO.glob("*.flac"):
        plain, found = decoder.decode(path), decoder.decode(path, n_best=4).alternatives
        scores = [one.log_score for one in found]
        assert found[0] == plain and len({one.text for one in found}) == (len(found) if beam < 10 else 4)
        assert (np.diff(scores) < 0.01).all()
