"""Streams beside whole files: errors, cost, and the wait for each utterance."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import soxr
from material import COMMANDS, RATE, spoken_commands
from threadpoolctl import threadpool_limits

from fragdec import Decoder, Result
from fragdec.corpora.mixing import mix
from fragdec.corpora.noises import noise_tracks
from fragdec.corpora.strings import Speech, digit_strings, seeded
from fragdec.evaluation.alignment import count_errors
from fragdec.formats.transcripts.word_maps import DIGIT_WORD_MAP
from fragdec.reports.tables import Table

_PIECES_PER_S = 10
_AT_ONE_LEVEL = 8  # So many strings share a stretch of noise.


def streamed(decoder: Decoder, samples: np.ndarray, rate: int) -> tuple[list[Result], list[float]]:
    """The utterances, and for those that ended before the audio did, the seconds of audio since their last word."""
    stream, piece, results, waits_s = decoder.stream(rate), rate // _PIECES_PER_S, [], []
    for stop in range(piece, len(samples) + piece, piece):
        ended = stream.feed(samples[stop - piece : stop])
        results += ended
        waits_s += [stop / rate - result.words[-1].end_s for result in ended]
    return results + stream.finish(), waits_s


def _in_noise(strings: Sequence[Speech], noise: str, snr_db: float) -> np.ndarray:
    """A second apart. The noise goes on between them."""
    tracks, parts = noise_tracks(noise, "test", RATE, 0) if noise else [], []
    for k in range(0, len(strings), _AT_ONE_LEVEL):
        spaced = np.concatenate([np.pad(one.samples, (0, RATE)) for one in strings[k : k + _AT_ONE_LEVEL]])
        parts.append(mix(replace(strings[k], samples=spaced), tracks, snr_db, seeded(0, noise, k)).samples)
    return np.concatenate(parts)


def against_whole_files() -> Table:
    digits = digit_strings("test", RATE, 0)
    commands = spoken_commands(300)
    cases = {
        "digits, clean": (Decoder(), digits, "", 0, RATE),
        "events at 10 dB": (Decoder(), digits, "events", 10, RATE),
        "the same at 48 kHz": (Decoder(), digits, "events", 10, 48000),
        "the same with cues": (Decoder(mask="cues"), digits, "events", 10, RATE),
        "steady noise at 5 dB": (Decoder(), digits, "steady", 5, RATE),
        "a talker at 5 dB": (Decoder(), digits, "talker", 5, RATE),
        "eight typed commands, clean": (Decoder(words=COMMANDS), commands, "", 0, RATE),
        "the same, events at 10 dB": (Decoder(words=COMMANDS), commands, "events", 10, RATE),
    }
    rows = [["speech", "words", "whole WER %", "streamed WER %", "% of a core", "times the file's"]]
    rows[0] += ["median wait, s", "90% of waits, s"]
    for name, (decoder, strings, noise, snr_db, rate) in cases.items():
        samples = soxr.resample(_in_noise(strings, noise, snr_db), RATE, rate)
        said = [word for one in strings for word in one.words]
        streamed(decoder, samples[: 10 * rate], rate), decoder.decode(samples[: 10 * rate], rate)
        with threadpool_limits(1):
            started, whole, between = time.process_time(), decoder.decode(samples, rate).text, time.process_time()
            results, waits_s = streamed(decoder, samples, rate)
            taken_s = time.process_time() - between
        costs = f"{100 * taken_s * rate / len(samples):.1f}", f"{taken_s / (between - started):.1f}"
        texts = whole, " ".join(result.text for result in results)
        rates = [f"{count_errors(said, text.split(), DIGIT_WORD_MAP).rate_percent:.1f}" for text in texts]
        waits = [f"{wait_s:.2f}" for wait_s in np.percentile(waits_s, [50, 90])]
        rows.append([name, str(len(said)), *rates, *costs, *waits])
    return Table("Streamed in pieces of 0.1 s, and decoded as one file", rows)
