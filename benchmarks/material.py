"""The audio that every benchmark uses."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fragdec.acoustic.fast import FastScorer
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import marginal_cells, plain_features
from fragdec.corpora import catalogue
from fragdec.corpora.mixing import mix
from fragdec.corpora.noises import noise_tracks
from fragdec.corpora.strings import Speech, digit_strings, read_speech, seeded
from fragdec.decoding.explanation import Explanation
from fragdec.evaluation.alignment import WordErrors, count_errors
from fragdec.experiments.bench import with_references
from fragdec.experiments.trials.talkers import GROUPS, TwoTalkerCondition
from fragdec.formats.transcripts.word_maps import DIGIT_WORD_MAP
from fragdec.formats.utterances import find_utterances
from fragdec.fragments.regions import NO_FRAGMENT
from fragdec.fragments.schedule import Schedule, make_schedule
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.waveform import mono_at_rate

RATE, WIDE_RATE = 8000, 16000
COMMANDS = ("down", "go", "left", "no", "right", "stop", "up", "yes")
_NOISES = ("steady", "events", "babble", "talker")


class Clip(NamedTuple):
    """A recording in memory with its transcript."""

    samples: np.ndarray  # int16, which every system takes as it is
    words: tuple[str, ...]
    rate: int = RATE


def load_recordings(audio: Path | None, reference: Path | None) -> list[Clip]:
    """The user's recordings, or else the test strings in four noises at 10, 5 and 0 dB."""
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
            for noise in _NOISES
            for snr_db in (10, 5, 0)
        ]
    return [_recording(*pair) for pair in pairs]


def spoken_commands(count: int, rate: int = RATE) -> list[Speech]:
    typed = [one for one in catalogue.speech("speech-commands", "test") if one.words[0] in COMMANDS]
    return [read_speech(typed[k], rate) for k in seeded(0, "commands").permutation(len(typed))[:count]]


def command_recordings() -> list[Clip]:
    """Spoken commands, clean and in four noises at 5 dB. They are at 16 kHz, which PocketSphinx needs."""
    noises = [[], *(noise_tracks(noise, "test", WIDE_RATE, 0) for noise in _NOISES)]
    return [
        _recording(mix(speech, noises[k % len(noises)], 5, seeded(0, speech.id)).samples, speech.words, WIDE_RATE)
        for k, speech in enumerate(spoken_commands(300, WIDE_RATE))
    ]


def two_talker_recordings() -> list[Clip]:
    """Mixtures of two talkers. Their words are left out, since no one string is right."""
    conditions = (TwoTalkerCondition("test", corpus, group, 3, 25) for corpus in GROUPS for group in GROUPS[corpus])
    return [_recording(trial.mixture.samples, ()) for condition in conditions for trial in condition]


def _recording(samples: np.ndarray, words: tuple[str, ...], rate: int = RATE) -> Clip:
    return Clip(np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16), words, rate)


def duration_s(recordings: Sequence[Clip]) -> float:
    return sum(len(recording.samples) / recording.rate for recording in recordings)


def joined(recordings: Sequence[Clip], seconds: float) -> np.ndarray:
    """The recordings end to end, cut or repeated to last `seconds`."""
    return np.resize(np.concatenate([recording.samples for recording in recordings]), round(seconds * RATE))


def wer_percent(recognise: Callable[[Clip], str], recordings: Sequence[Clip]) -> float:
    counts = (count_errors(one.words, recognise(one).split(), DIGIT_WORD_MAP) for one in recordings)
    return sum(counts, WordErrors()).rate_percent


def marginals_alone(explanation: Explanation) -> tuple[FastScorer, Schedule]:
    """A scorer of the spectral stream under the chosen mask, with no fragments."""
    seen_db, schedule = explanation.seen_db, make_schedule(len(explanation.seen_db))
    outside, masks = np.full(seen_db.shape, NO_FRAGMENT, np.int32), np.stack([explanation.mask] * 2)
    streams = marginal_cells(seen_db, outside, masks, "bounded", 10.0), plain_features(cepstral_features(seen_db))
    acoustic = explanation.acoustic
    return FastScorer(acoustic.spectral, acoustic.cepstral, *streams, schedule, Scoring()), schedule
