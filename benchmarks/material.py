"""The audio that every benchmark uses."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fragdec.acoustic.fast import FastScorer
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import marginal_cells, plain_features
from fragdec.corpora.mixing import mix
from fragdec.corpora.noises import noise_tracks
from fragdec.corpora.strings import digit_strings, seeded
from fragdec.evaluation.word_errors import DIGIT_WORD_MAP, WordErrors, count_errors
from fragdec.explanation import Explanation
from fragdec.formats.utterances import find_utterances
from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.fragments.schedule import Schedule, make_schedule
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.waveform import mono_at_rate
from fragdec.speed.bench import with_references

RATE = 8000


class Recording(NamedTuple):
    samples: np.ndarray  # int16, which every entrant takes as it is
    words: tuple[str, ...]


def load_recordings(audio: Path | None, reference: Path | None) -> list[Recording]:
    if audio:
        utterances = with_references(find_utterances(audio), reference) if reference else find_utterances(audio)
        pairs = [(mono_at_rate(*utterance.read(), RATE), utterance.words or ()) for utterance in utterances]
    else:
        pairs = [
            (
                mix(speech, noise_tracks(noise, "test", RATE, 0), snr_db, seeded(0, noise, snr_db, speech.id)).samples,
                speech.words,
            )
            for speech in digit_strings("test", RATE, 0)
            for noise in ("steady", "events", "babble", "talker")
            for snr_db in (10, 5, 0)
        ]
    return [
        Recording(np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16), words) for samples, words in pairs
    ]


def duration_s(recordings: Sequence[Recording]) -> float:
    return sum(len(recording.samples) for recording in recordings) / RATE


def joined(recordings: Sequence[Recording], seconds: float) -> np.ndarray:
    return np.resize(np.concatenate([recording.samples for recording in recordings]), round(seconds * RATE))


def wer_percent(recognise: Callable[[Recording], str], recordings: Sequence[Recording]) -> float:
    counts = (count_errors(one.words, recognise(one).split(), DIGIT_WORD_MAP) for one in recordings)
    return sum(counts, WordErrors()).rate_percent


def marginals_alone(explanation: Explanation) -> tuple[FastScorer, Schedule]:
    """A scorer of the spectral stream under the chosen mask, with no fragments."""
    seen_db, schedule = explanation.seen_db, make_schedule(len(explanation.seen_db))
    outside, masks = np.full(seen_db.shape, NO_FRAGMENT, np.int32), np.stack([explanation.mask] * 2)
    streams = marginal_cells(seen_db, outside, masks, "bounded", 10.0), plain_features(cepstral_features(seen_db))
    acoustic = explanation.acoustic
    return FastScorer(acoustic.spectral, acoustic.cepstral, *streams, schedule, Scoring()), schedule
