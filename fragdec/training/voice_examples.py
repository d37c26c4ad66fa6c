"""Training scenes of two talkers, with the truth about each. They are made from training splits alone."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from fragdec.corpora.strings import Speech, seeded
from fragdec.cues.level import speech_level_db
from fragdec.frontend.decibels import SILENT_DB, to_db, to_power
from fragdec.masks.network import FRONT_END, network_inputs
from fragdec.models.model import Model
from fragdec.models.topology import SILENCE
from fragdec.scene import Scene
from fragdec.training.digit_strings import StringMaker
from fragdec.training.network_examples import spoken_db
from fragdec.training.perturbation import perturb
from fragdec.training.scenes import SceneMaker
from fragdec.training.training_scene import UNKNOWN_STATE
from fragdec.training.word_models import align_speech

_SHARES = {
    "perturbed": 0.7,
    "other words": 0.12,
    "alone": 0.12,
    "late": 0.35,
    "unequal": 0.15,
    "noisy": 0.2,
    "noisy alone": 0.6,
    "trimmed": 0.08,
    "nobody": 0.04,
    "long pause": 0.06,
    "padded": 0.06,
}
_VOICELESS_NOISES = ("recorded", "recorded", "recorded", "hiss", "hiss", "tones", "knocks")
_NOISES = (*_VOICELESS_NOISES, "babble")
_SCENES_PER_STRING = 6  # A string costs more to make than a scene does, and meets another partner each time.
_LONGEST_FRAMES = 400


class VoiceExample(NamedTuple):
    inputs: np.ndarray  # (frames, inputs)
    seen_db: np.ndarray  # (frames, 2, channels), the mixture relative to each talker's level
    clean_db: np.ndarray  # Each talker alone, likewise.
    source: np.ndarray  # (frames, channels), the loudest: either talker, or 2 for the background
    states: np.ndarray  # (frames, 2)


class _Voice(NamedTuple):
    samples: np.ndarray
    power: np.ndarray  # (frames, channels), of its words
    rest: np.ndarray  # Of what lies between them.
    states: np.ndarray
    speaker: str

    def placed(self, start: int, frame_count: int, gain: float) -> "_Voice":
        """From frame `start`, which may be negative, in a scene of `frame_count` frames."""

        def moved(values: np.ndarray, step: int = 1) -> np.ndarray:
            kept = values[max(-start, 0) * step : (frame_count - start) * step]
            result = np.zeros((frame_count * step, *values.shape[1:]), values.dtype)
            result[max(start, 0) * step :][: len(kept)] = kept
            return result

        power, rest = (moved(own) * gain**2 for own in (self.power, self.rest))
        states = moved(self.states) if gain else np.full(frame_count, SILENCE)
        return _Voice(moved(self.samples, FRONT_END.hop) * gain, power, rest, states, self.speaker)


class VoiceSceneMaker:
    """Each scene depends only on the seed, the number of scenes and its index."""

    def __init__(self, scenes: SceneMaker, seed: int, scene_count: int):
        self._scenes, self._seed = scenes, seed
        self._strings = StringMaker(scenes.material.digits.cut, seed + 2, _SHARES["perturbed"])
        self._other_words = [one for one, _ in scenes.material.sentences if one.corpus == "an4"]
        self._voice_count = scene_count // _SCENES_PER_STRING + 2
        self._voice = cache(self._make_voice)

    def example(self, index: int) -> VoiceExample:
        rng = seeded(self._seed, "two talkers", index)
        voices, alone = self._pair(rng)
        paused = 0
        if nobody := rng.random() < _SHARES["nobody"]:
            voices = [voices[0].placed(0, int(rng.integers(20, _LONGEST_FRAMES)), 0.0)] * 2
        elif paused := (rng.random() < _SHARES["long pause"]) * int(rng.integers(100, 300)):
            start = int(rng.integers(2)) * paused
            voices = [voice.placed(start, len(voice.states) + paused, 1.0) for voice in voices]
        noise = np.zeros_like(voices[0].samples)
        if rng.random() < (0.9 if nobody else _SHARES["noisy alone" if alone or paused else "noisy"]):
            kinds = _VOICELESS_NOISES if nobody else _NOISES  # Babble alone would be talkers.
            kind = kinds[rng.integers(len(kinds))]
            snr_db = rng.uniform(-2 if alone else 6, 25) + 6 * (kind == "babble")
            noise = self._scenes.interference.draw(len(noise), rng, kind)[1] * 10 ** (-snr_db / 20)
        if rng.random() < (0.3 if nobody else _SHARES["padded"]):
            pad = int(rng.integers(10, 80))
            voices = [voice.placed(pad, len(voice.states) + 2 * pad, 1.0) for voice in voices]
            noise = np.pad(noise, pad * FRONT_END.hop)
        rest = voices[0].rest + voices[1].rest + (Scene(noise, FRONT_END.sample_rate).power if noise.any() else 0)
        mixture = Scene(voices[0].samples + voices[1].samples + noise, FRONT_END.sample_rate)
        levels_db = np.stack([speech_level_db(voice.power, mixture.power, mixture.floor_db) for voice in voices], 1)
        return VoiceExample(
            network_inputs(mixture, 2).astype(np.float32),
            mixture.ratemap[:, None] - levels_db,
            to_db(np.stack([voice.power for voice in voices], 1)) - levels_db,
            np.argmax([voices[0].power, voices[1].power, rest + 10 ** (SILENT_DB / 20)], axis=0),
            np.stack([voice.states for voice in voices], 1),
        )

    def _pair(self, rng: np.random.Generator) -> tuple[list[_Voice], bool]:
        first, second = (self._voice(int(index)) for index in rng.choice(self._voice_count, 2, replace=False))
        alone = rng.random() < _SHARES["alone"]
        # One speaker taking turns with themselves would be one talker.
        late = rng.random() < _SHARES["late"] and first.speaker != second.speaker
        delay = int(rng.integers(len(first.states))) if late else 0
        frame_count = len(first.states) if alone else max(len(first.states), delay + len(second.states))
        gain = 10 ** (rng.uniform(-1, 1) * (15 if rng.random() < _SHARES["unequal"] else 7) / 20)
        voices = [first.placed(0, frame_count, 1.0), second.placed(delay, frame_count, 0.0 if alone else gain)]
        if rng.random() < _SHARES["trimmed"]:
            start, last = np.flatnonzero(voices[0].states | voices[1].states)[[0, -1]]
            voices = [voice.placed(-start, max(last + 1 - start, 16), 1.0) for voice in voices]
        return voices, alone

    def _make_voice(self, index: int) -> _Voice:
        rng, model, hop = seeded(self._seed, "voice", index), self._scenes.model, FRONT_END.hop
        if rng.random() < _SHARES["other words"]:
            speech = perturb(self._other_words[rng.integers(len(self._other_words))], rng)
            states = np.full(min(len(speech.samples) // hop, _LONGEST_FRAMES), UNKNOWN_STATE)
        else:
            speech, states = _aligned_string(model, self._strings, rng)
        scene = Scene(speech.samples[: len(states) * hop], speech.sample_rate)
        power = to_power(spoken_db(scene, states)).astype(np.float32)
        return _Voice(scene.samples, power, np.maximum(scene.power - power, 0), states, speech.speaker)


def voice_examples(make_scenes: Callable[[], SceneMaker], seed: int, scene_count: int) -> Callable[[int], VoiceExample]:
    return VoiceSceneMaker(make_scenes(), seed, scene_count).example


def _aligned_string(model: Model, strings: StringMaker, rng: np.random.Generator) -> tuple[Speech, np.ndarray]:
    speech, alignment = next(align_speech(model, (strings.string(int(rng.integers(2**31))) for _ in iter(int, 1))))
    return speech, alignment.states
