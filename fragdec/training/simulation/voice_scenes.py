"""Training mixtures of up to two voices, for the networks of two voices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fragdec.acoustic.posteriors import phone_classes
from fragdec.corpora.strings import active_rms, seeded
from fragdec.models.lexicon import Pronunciations
from fragdec.models.model import Model
from fragdec.training.simulation.channels import narrowed
from fragdec.training.simulation.interference import Interference
from fragdec.training.simulation.perturbation import PERTURBED_SHARE, with_another_microphone
from fragdec.training.simulation.scene_material import SceneMaterial
from fragdec.training.simulation.scenes import through_a_channel, with_hiss, with_loud_sound
from fragdec.training.simulation.training_scene import RATE, TrainingScene
from fragdec.training.simulation.voices import ANY_WORDS, MOSTLY_DIGITS, Voice, Voices

_NOISES = {"recorded": 0.42, "babble": 0.27, "music": 0.09, "hiss": 0.09, "tones": 0.07, "knocks": 0.06}
_SHARES = {
    "nobody": 0.025,
    "one microphone": 0.55,
    "like voices": 0.5,
    "overlapped": 0.6,
    "late": 0.3,
    "unequal": 0.15,
    "noisy pair": 0.2,
    "noisy alone": 0.7,
    "trimmed": 0.08,
    "long pause": 0.04,
    "padded": 0.06,
    "loud sound": 0.04,
    "room": 0.12,
    "narrow": 0.14,
    "clipped": 0.04,
    "coded": 0.02,
}
_LIKE_CANDIDATES = 4
# Each voice of a block leads one scene, and may be the second voice in others. Sounds cost more, so they are fewer.
_BLOCK_SCENES, _BLOCK_SOUNDS = 400, 60
_SOUND_S = 6


class Cast(NamedTuple):
    """What the voices say, and how often they are alone."""

    kinds: dict[str, float]
    alone_shares: tuple[float, float]  # Of the voices that say other words, and of those that say digits.


CASTS = {"general": Cast(ANY_WORDS, (0.7, 0.25)), "voices": Cast(MOSTLY_DIGITS, (0.7, 0.14))}


class VoiceSceneMaker:
    """Endless scenes, each of which depends only on the seed and its index."""

    def __init__(
        self,
        english: Model,
        digits: Model,
        lexicon: Pronunciations,
        material: SceneMaterial,
        seed: int,
        cast: Cast = CASTS["general"],
    ):
        self.model, self._seed, self._cast = english, seed, cast
        self._voices, self._interference = Voices(english, digits, lexicon, material, seed), Interference(material)
        self.phone_of_state = phone_classes(english)
        self._voice, self._sound = (
            lru_cache(_BLOCK_SCENES)(self._draw_voice),
            lru_cache(_BLOCK_SOUNDS)(self._draw_sound),
        )

    def scene(self, index: int) -> tuple[TrainingScene, TrainingScene]:
        """The two voices, at one length. The first holds all the noise, and a lone talker is always the first."""
        rng, block = seeded(self._seed, "two voices", index), index // _BLOCK_SCENES
        has = {name for name, share in _SHARES.items() if rng.random() < share}
        voice, (kind, sound) = self._voice(index), self._sound(block, int(rng.integers(_BLOCK_SOUNDS)))
        if "nobody" in has and kind != "babble":  # Babble alone would be talkers.
            pair, snr_db = [TrainingScene.silent(int(rng.integers(40, 400)))] * 2, 0.0
        elif rng.random() < self._cast.alone_shares[voice.says_digits]:
            first = _recorded(voice, rng)
            first = first.trimmed() if "trimmed" in has else first.padded(*rng.integers(0, 30, 2))
            first = with_loud_sound(first, self._interference.loud_sound(rng), rng) if "loud sound" in has else first
            snr_db = rng.uniform(-1, 13) if rng.random() < 0.7 else rng.uniform(-5, 35)
            pair = [first, TrainingScene.silent(len(first.states))]
            snr_db = snr_db + 2 * (kind == "babble") if "noisy alone" in has else np.inf
        else:
            pair = self._pair(voice, [self._voice(block * _BLOCK_SCENES + k) for k in range(_BLOCK_SCENES)], has, rng)
            snr_db = rng.uniform(6, 25) + 6 * (kind == "babble") if "noisy pair" in has else np.inf
        if "long pause" in has:
            edges = rng.permutation([0, int(rng.integers(100, 300))])
            pair = [own.padded(*edges) for own in pair]
        pair[0] = with_hiss(pair[0].with_noise(sound, snr_db, rng), rng)
        if not pair[1].speech.any():
            pair[0] = through_a_channel(pair[0], has, rng)
        elif "narrow" in has and rng.random() < 0.5:
            speech_a, speech_b, noise = narrowed(np.stack([pair[0].speech, pair[1].speech, pair[0].noise]), RATE, rng)
            pair = [replace(pair[0], speech=speech_a, noise=noise), replace(pair[1], speech=speech_b)]
        pad = int(rng.integers(20, 80)) * ("padded" in has or len(pair[0].states) < 40)
        return pair[0].padded(pad, pad).louder(-30), pair[1].padded(pad, pad).louder(-30)

    def _pair(
        self, first: Voice, block: Sequence[Voice], has: set[str], rng: np.random.Generator
    ) -> list[TrainingScene]:
        """Digits are paired with digits, as two talkers are tested. Other words meet any voice that is long enough."""
        others = [one for one in block if one is not first]
        others = [
            one for one in others if (one.says_digits if first.says_digits else len(one.scene.states) > 120)
        ] or others
        if "one microphone" in has:
            others = [one for one in others if one.source.corpus == first.source.corpus] or others
        drawn = [others[k] for k in rng.integers(len(others), size=_LIKE_CANDIDATES if "like voices" in has else 1)]
        second = min(drawn, key=lambda one: abs(np.log(one.pitch_hz / first.pitch_hz)))
        seeds = [rng.integers(2**31)] * 2 if "one microphone" in has else list(rng.integers(2**31, size=2))
        scenes = [_recorded(one, np.random.default_rng(seed)) for one, seed in zip((first, second), seeds, strict=True)]
        shorter, longer = sorted(scenes, key=lambda scene: len(scene.states))
        if "overlapped" in has and not first.says_digits:  # A few words, in the midst of another's talk.
            length = min(len(shorter.states) + int(rng.integers(0, 120)), len(longer.states))
            start = int(rng.integers(len(longer.states) - length + 1))
            longer, delay = longer.cut(start, start + length), int(rng.integers(length - len(shorter.states) + 1))
        else:  # One speaker who starts as another stops would be a lone talker.
            delay = int(rng.integers(len(longer.states))) * (
                "late" in has and first.source.speaker != second.source.speaker
            )
        spare, gain_db = (
            len(longer.states) - delay - len(shorter.states),
            rng.uniform(-1, 1) * (15 if "unequal" in has else 7),
        )
        return [shorter.padded(delay, max(spare, 0)), longer.padded(0, max(-spare, 0)).louder(gain_db)]

    def _draw_voice(self, index: int) -> Voice:
        return self._voices.draw(self._cast.kinds, seeded(self._seed, "voice", index))

    def _draw_sound(self, block: int, number: int) -> tuple[str, np.ndarray]:
        rng = seeded(self._seed, "sound behind voices", block, number)
        return self._interference.draw(_SOUND_S * RATE, rng, rng.choice(list(_NOISES), p=list(_NOISES.values())))


def _recorded(voice: Voice, rng: np.random.Generator) -> TrainingScene:
    """Usually through another microphone."""
    if rng.random() > PERTURBED_SHARE:
        return voice.scene
    samples = with_another_microphone(replace(voice.source, samples=voice.scene.speech), rng).samples
    return replace(voice.scene, speech=samples / active_rms(samples, RATE))
