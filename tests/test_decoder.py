from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import soxr

from fragdec import Decoder, FragdecError, FrontEnd, Scene
from fragdec.corpora import catalogue
from fragdec.decoding import blocks
from fragdec.fragments.prior import uniform_prior
from fragdec.models.grammar import word_sequence
from fragdec.runtime.stages import Stopwatch

RNG = np.random.default_rng(0)


def test_words_come_with_times_and_fragments_with_labels(decoder, spoken):
    result = decoder.decode(spoken[0], 8000)
    assert result.text == spoken[1]
    times_s = [time_s for word in result.words for time_s in (word.start_s, word.end_s)]
    assert times_s == sorted(times_s)
    assert 0.25 < times_s[0] < times_s[-1] < result.duration_s == len(spoken[0]) / 8000
    assert {fragment.speech for fragment in result.fragments} == {True, False}


@pytest.mark.parametrize("settings", [{}, {"mask": "cues"}, {"method": "fixed"}])
@pytest.mark.parametrize(
    "samples",
    [np.zeros(0), np.zeros(40), np.zeros(90), np.zeros(16000), np.full(16000, 0.3), RNG.normal(0, 0.1, 40000)],
    ids=["empty", "half a frame", "one frame", "digital silence", "constant", "hiss"],
)
def test_silence_gives_no_words(settings, samples):
    result = Decoder(**settings).decode(samples, 8000)
    assert result.words == ()
    assert np.isfinite(result.log_score)


@pytest.mark.parametrize("gain", [1e-4, 30])
def test_the_level_is_estimated_blind(decoder, spoken, gain):
    assert decoder.decode(spoken[0] * gain, 8000).text == spoken[1]


def test_exact_agrees_with_the_default_and_says_that_it_is_exact(decoder, spoken):
    exact, fast = (one.decode(spoken[0][:6200], 8000) for one in (Decoder(exact=True), decoder))
    assert exact.text == fast.text != ""
    assert (exact.exact, fast.exact) == (True, False)


def test_thousands_of_fragments_at_once_stay_bounded_and_say_so(decoder, spoken):
    def every_cell(scene, mask):
        return np.arange(mask.size).reshape(mask.shape)

    crowded = Decoder(fragments=every_cell, prior=uniform_prior)
    result = crowded.decode(spoken[0], 8000)
    assert len(result.fragments) > 5000
    assert result.crowded and not result.exact
    fragments, _, searched = crowded.explain(spoken[0], 8000).proposal
    assert np.bincount(fragments.start[searched]).max() == decoder.pipeline.settings.most_open


def test_with_rejection_off_a_grammar_is_obeyed_even_when_the_beam_loses_it(spoken):
    forced = Decoder(grammar=word_sequence(["two"] * 9), beam=5, min_confidence=0)
    assert forced.decode(spoken[0], 8000).text == " ".join(["two"] * 9)


@pytest.mark.parametrize("rate", [8000, 22050])
@pytest.mark.parametrize("own_mask", [False, True])
def test_no_word_is_lost_or_doubled_at_a_blocks_edge(decoder, spoken, monkeypatch, rate, own_mask):
    samples = soxr.resample(np.tile(spoken[0], 8), 8000, rate)
    if own_mask:
        lengths, learned = [], decoder.pipeline.mask
        decoder = Decoder(
            mask=lambda scene: lengths.append(len(scene.samples)) or learned(scene).by_source()[0],
            settings=decoder.pipeline.settings,
        )
    whole = decoder.decode(samples, rate)
    monkeypatch.setattr(blocks, "BLOCK_S", 3)
    pieces = decoder.decode(samples, rate)
    assert pieces.text == whole.text == " ".join([spoken[1]] * 8)
    assert [word.start_s for word in pieces.words] == pytest.approx([word.start_s for word in whole.words], abs=0.03)
    assert not own_mask or lengths == [len(samples)] * 2


def test_tightly_trimmed_words_are_heard_within_their_own_times(corpora, decoder):
    utterances = catalogue.speech("fsdd", "dev")
    results = [decoder.decode(utterance) for utterance in utterances]
    assert sum(result.text == one.words[0] for result, one in zip(results, utterances, strict=True)) >= 0.96 * 300
    assert all(0 <= word.start_s < word.end_s <= result.duration_s for result in results for word in result.words)


@pytest.mark.parametrize("rate", [8000, 11025])
def test_every_method_hears_a_trimmed_word_alike_and_keeps_its_length(corpora, decoder, rate):
    for utterance in catalogue.speech("fsdd", "dev")[::10]:
        samples = soxr.resample(utterance.read()[0], 8000, rate)
        result, explanation = decoder.decode(samples, rate), decoder.explain(samples, rate)
        separation, shape = decoder.separate(samples, rate), Scene(samples, rate).shape
        assert separation.result == result and separation.speech.shape == samples.shape
        assert explanation.spans == [
            (word.text, round(100 * word.start_s), round(100 * word.end_s)) for word in result.words
        ]
        assert explanation.mask.shape == explanation.proposal.fragments.ids.shape == explanation.scene.shape == shape


def test_a_long_recording_is_explained_as_it_is_decoded(decoder, spoken, monkeypatch):
    samples = np.tile(spoken[0], 6)
    whole = decoder.explain(samples, 8000)
    monkeypatch.setattr(blocks, "BLOCK_S", 3)
    joined = decoder.explain(samples, 8000)
    assert joined.words == decoder.decode(samples, 8000).text.split() == whole.words
    assert np.abs(joined.mask - whole.mask).mean() < 0.01
    painted = [one.proposal.fragments.paint(one.labels) for one in (joined, whole)]
    assert np.mean(painted[0] == painted[1]) > 0.97


def test_a_mapping_changes_only_the_settings_that_it_names():
    tuned = Decoder(mask="cues").pipeline.settings
    assert Decoder(mask="cues", settings={"beam": 70}).pipeline.settings == replace(tuned, beam=70) != tuned
    for settings, cause in [({"bean": 70}, "no setting 'bean'"), ({"marginal": "plane"}, "not 'plane'")]:
        with pytest.raises(FragdecError, match=cause):
            Decoder(settings=settings)


def test_every_stage_times_itself(decoder, spoken):
    with Stopwatch() as stopwatch:
        timed = decoder.decode(spoken[0], 8000)
    assert timed == decoder.decode(spoken[0], 8000)
    assert all(stopwatch.seconds.values())


def test_threads_share_a_decoder(decoder, spoken):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: decoder.decode(spoken[0], 8000), range(8))) == {decoder.decode(spoken[0], 8000)}


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (lambda scene: np.ones(scene.shape).T, "transposed"),
        (lambda scene: np.ones(scene.shape)[1:], "10 ms"),
        (lambda scene: np.ones((scene.shape[0], 129)), "other frequencies"),
        (lambda scene: np.full(scene.shape, np.nan), "NaN"),
        (lambda scene: scene.ratemap, "sigmoid"),
        (lambda scene: None, "return one array"),
    ],
)
def test_a_bad_mask_gets_the_expected_shape_and_the_likely_cause(mask, cause):
    with pytest.raises(FragdecError, match=rf"{cause}.*\(100, 32\)"):
        Decoder(mask=mask).decode(RNG.normal(size=8000), 8000)


def test_bad_arguments_are_refused(decoder):
    with pytest.raises(FragdecError, match="sample rate"):
        decoder.decode(np.zeros(100))
    with pytest.raises(FragdecError, match="too low"):
        decoder.decode(np.zeros(100), 4000)
    with pytest.raises(FragdecError, match="there is no mask 'lerned'"):
        Decoder(mask="lerned")
    with pytest.raises(FragdecError, match="most_open"):
        replace(decoder.pipeline.settings, most_open=30)
    with pytest.raises(FragdecError, match='lacks "ten"'):
        Decoder("digits", grammar=word_sequence(["ten"]))


@pytest.mark.parametrize("rate", [16000, 25000, 44100])
def test_a_scene_has_the_same_frames_at_either_rate(rate):
    for count in range(rate // 10 - 6, rate // 10 + 2):
        narrow = Scene(np.random.default_rng(0).normal(0, 0.1, count), rate)
        wide = Scene(narrow.samples, rate, FrontEnd(sample_rate=16000, high_hz=7200))
        assert wide.on(narrow.front_end).ratemap.shape == wide.shape
        assert narrow.on(wide.front_end).ratemap.shape == narrow.shape
