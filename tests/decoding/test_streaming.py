import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import fragdec
from fragdec import FragdecError
from fragdec.masks.estimators import find_estimator
from fragdec.resources import DEMO

RATE = 8000
SECOND = np.zeros(RATE, np.float32)


def streamed(decoder, samples, piece=800, rate=RATE, **options):
    stream = decoder.stream(rate, **options)
    ended = [result for k in range(0, len(samples), piece) for result in stream.feed(samples[k : k + piece])]
    return ended + stream.finish()


def texts(results):
    return [result.text for result in results]


@pytest.fixture(scope="module")
def twice(spoken):
    return np.concatenate([spoken[0], SECOND, spoken[0]])


@pytest.fixture(scope="module")
def words(decoder, spoken):
    """Each word's samples."""
    timed = decoder.decode(spoken[0], RATE).words
    return [spoken[0][round(word.start_s * RATE) : round(word.end_s * RATE)] for word in timed]


def test_utterances_are_timed_from_the_start_of_the_stream(decoder, spoken, twice):
    results, whole = streamed(decoder, twice), decoder.decode(twice, RATE)
    assert texts(results) == [spoken[1]] * 2
    starts_s = [word.start_s for result in results for word in result.words]
    assert starts_s == pytest.approx([word.start_s for word in whole.words], abs=0.1)
    assert min(fragment.start_s for fragment in results[1].fragments) >= results[0].words[-1].end_s
    assert 0.5 < results[0].duration_s - results[0].words[-1].end_s < 1.0


@pytest.mark.parametrize("piece", [1, 137, 3200, 10**9])
def test_the_size_of_the_pieces_changes_nothing(decoder, twice, piece):
    assert streamed(decoder, twice, piece) == streamed(decoder, twice)


def test_partial_grows_and_then_empties(decoder, spoken):
    stream, seen = decoder.stream(RATE), []
    for piece in np.array_split(np.concatenate([spoken[0], SECOND]), 50):
        seen.append((texts(stream.feed(piece)), stream.partial))
    assert seen[0] == seen[-1] == ([], "")
    assert len({partial for _, partial in seen}) > 4
    assert seen[seen.index(([spoken[1]], "")) - 1] == ([], spoken[1])
    assert stream.finish() == []


@pytest.mark.parametrize(
    ("rate", "convert"),
    [
        (11025, lambda x: (x * 32767).astype(np.int16)),
        (16000, lambda x: x.astype(float)[:, None]),
        (44100, lambda x: np.stack([x, x / 2], axis=1)),
        (48000, lambda x: (x * 2**28).astype(np.int32)),
    ],
)
def test_any_rate_and_type(decoder, spoken, twice, rate, convert):
    samples = convert(soxr.resample(twice, RATE, rate))
    results = streamed(decoder, samples, 50, rate)
    assert texts(results) == [spoken[1]] * 2
    assert results == streamed(decoder, samples, len(samples), rate)


def test_the_caller_may_fill_its_buffer_again(decoder, spoken):
    stream, buffer, results = decoder.stream(RATE), np.empty(400, np.float32), []
    for piece in spoken[0][: len(spoken[0]) // 400 * 400].reshape(-1, 400):
        buffer[:] = piece
        results += stream.feed(buffer) + stream.feed([])
    assert texts(results + stream.finish()) == [spoken[1]]


def test_an_utterance_ends_while_the_noise_goes_on(decoder, spoken, twice):
    samples = np.concatenate([twice, SECOND])
    noise = np.random.default_rng(0).normal(0, samples.std() / 4, len(samples))
    assert texts(decoder.stream(RATE).feed(samples + noise)) == [spoken[1]] * 2


def test_a_longer_pause_joins_utterances(decoder, spoken, twice):
    assert texts(streamed(decoder, twice, pause_s=5)) == [f"{spoken[1]} {spoken[1]}"]


def test_a_short_stream_is_decoded_as_a_file_is(decoder, words):
    assert streamed(decoder, words[1]) == [decoder.decode(words[1], RATE)]
    assert streamed(decoder, words[1][:0]) == streamed(decoder, words[1][:70]) == []


def test_unbroken_talk_is_cut_between_words(decoder, spoken, words):
    results = streamed(decoder, np.tile(np.concatenate(words), 16))
    assert len(results) == 2 and results[0].duration_s < 31
    assert " ".join(texts(results)) == " ".join([spoken[1]] * 16)


def test_memory_is_flat(decoder, spoken):
    stream, kept = decoder.stream(RATE), []
    noise = np.random.default_rng(0).normal(0, 0.01, 5 * RATE).astype(np.float32)
    samples = np.concatenate([spoken[0], SECOND, noise])
    stream.feed(samples)
    tracemalloc.start()
    for _ in range(4):
        stream.feed(samples)
        gc.collect()
        kept.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert kept[-1] - kept[0] < samples.nbytes / 2


def test_each_utterance_is_a_sentence_and_may_hold_a_hesitation(spoken, words, text_file):
    digit = "(zero | one | two | three | four | five | six | seven | eight | nine)"
    decoder = fragdec.Decoder(grammar=text_file("g.jsgf", f"#JSGF V1.0; grammar g; public <s> = {digit * 5};"))
    gaps = [SECOND, *words[:2], SECOND, *words[2:], SECOND, spoken[0], SECOND, *words[:2], *[SECOND] * 3]
    results = decoder.stream(RATE).feed(np.concatenate(gaps))
    assert texts(results) == [spoken[1], spoken[1], " ".join(spoken[1].split()[:2])]
    assert [result.fits_grammar for result in results] == [True, True, False]


@pytest.mark.parametrize(
    "arguments",
    [
        {"mask": "cues"},
        {"mask": lambda scene: find_estimator("learned")(scene).speech[0]},
        {"model": "english", "words": "four seven one nine three yes no"},
    ],
    ids=["cues", "function", "english"],
)
def test_other_masks_and_words(spoken, words, arguments):
    said = np.concatenate([SECOND, *words[:2], SECOND])
    decoder, samples = fragdec.Decoder(**arguments), np.tile(said, 2)
    samples += np.random.default_rng(0).normal(0, 1e-4, len(samples))
    assert texts(streamed(decoder, samples)) == [" ".join(spoken[1].split()[:2])] * 2


def test_streams_share_a_decoder(decoder, twice):
    sources = [twice, twice[RATE:], twice[::-1], twice / 10]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda samples: streamed(decoder, samples), sources))
    assert together == [streamed(decoder, samples) for samples in sources]


def test_a_bad_piece_is_refused_and_the_stream_goes_on(decoder, spoken):
    stream = decoder.stream(RATE)
    results = stream.feed(spoken[0][:RATE])
    bad = {"NaN": [*SECOND, np.nan], "2 microphones": np.zeros((9, 2)), "transpose": [SECOND], "floats": b"\0\0"}
    for message, piece in bad.items():
        with pytest.raises(FragdecError, match=message):
            stream.feed(piece)
    assert results + stream.feed(spoken[0][RATE:]) + stream.finish() == streamed(decoder, spoken[0])
    assert (stream.finish(), stream.partial) == ([], "")
    with pytest.raises(FragdecError, match="has finished"):
        stream.feed(SECOND)


def test_what_cannot_stream_is_refused_at_once(decoder, tmp_path):
    np.save(tmp_path / "one.npy", np.ones((5, 32)))
    for message, start in {
        "whole hertz": lambda: decoder.stream(8000.5),
        "too low": lambda: decoder.stream(4000),
        "the pause must": lambda: decoder.stream(RATE, pause_s=0),
        "whole recordings": lambda: fragdec.Decoder(mask=fragdec.MaskFolder(tmp_path)).stream(RATE),
        "is an oracle": lambda: fragdec.Decoder(mask="oracle", allow_oracles=True).stream(RATE),
    }.items():
        with pytest.raises(FragdecError, match=message):
            start()


@pytest.mark.parametrize("pause_s", [0.5, 0.6])
def test_a_word_that_begins_unnoticed_in_a_pause_is_kept_whole(decoder, pause_s):
    """Another talker hides the start of "three", so the utterance before it may end while it is being said."""
    paths = DEMO / "knocks.flac", Path(__file__).with_name("hidden_onset.flac")  # Made by scripts/make_demo_audio.py.
    parts = [np.pad(soundfile.read(path)[0], (0, RATE)) for path in paths]
    results = streamed(decoder, soxr.resample(np.concatenate(parts), RATE, 44100), rate=44100, pause_s=pause_s)
    assert " ".join(texts(results)[1:]).split()[:-1] == ["nine", "three", "five", "one"]
