"""Training mixtures for masks, with the truth about each cell. They are made from training splits alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from fragdec.corpora.noises import CLASSES, recorded_clips
from fragdec.corpora.strings import Speech, corpus_speech, seeded
from fragdec.formats.word_maps import DIGITS
from fragdec.frontend.cepstra import cepstral_features
from fragdec.models.model import Model
from fragdec.models.topology import SILENCE
from fragdec.scene import Scene
from fragdec.search.recogniser import Recogniser
from fragdec.training.digit_strings import StringMaker
from fragdec.training.hmms import align
from fragdec.training.interference import Interference
from fragdec.training.perturbation import perturb
from fragdec.training.word_models import clean_levels_db

UNKNOWN_STATE = -1
_SHARES = {
    "other words": 0.07,
    "no speech": 0.03,
    "clean": 0.08,
    "second noise": 0.2,
    "joined": 0.18,
    "trimmed": 0.12,
    "padded": 0.06,
}
_VOICES = ("talker", "digits", "backwards", "babble")


@dataclass(frozen=True, eq=False)
class TrainingScene:
    speech: np.ndarray
    noise: np.ndarray
    states: np.ndarray  # (frames,), or UNKNOWN_STATE for words that the model lacks
    words: tuple[str, ...] = ()

    def scenes(self, model: Model) -> tuple[Scene, Scene, Scene]:
        """The mixture, the speech and the noise."""
        rate, front_end = model.front_end.sample_rate, model.front_end
        return (
            Scene(self.speech + self.noise, rate, front_end),
            Scene(self.speech, rate, front_end),
            Scene(self.noise, rate, front_end),
        )


class SceneMaker:
    """Endless scenes. Each depends only on the seed and its index."""

    def __init__(self, model: Model, tokens: Sequence[Speech], seed: int, without_noises: Collection[str] = ()):
        assert model.cepstral
        rate, rng = model.front_end.sample_rate, seeded(seed, "interference")
        self.model, self._seed = model, seed
        self._recogniser, self._strings = Recogniser(model.cepstral), StringMaker(tokens, seed + 1)
        self.other_words = [one for one in corpus_speech("an4", "train", rate) if not DIGITS.issuperset(one.words)]
        talk = [one for one in self.other_words if (DIGITS | {"o"}).isdisjoint(one.words)]
        clips = [clip for name in CLASSES if name not in without_noises for clip in recorded_clips(name, "train", rate)]
        self.interference = Interference(clips, talk, tokens, rng)

    def scene(self, index: int) -> TrainingScene:
        rng = seeded(self._seed, "training scene", index)
        hop = self.model.front_end.hop
        parts = [self._one_string(rng) for _ in range(2 if rng.random() < _SHARES["joined"] else 1)]
        if rng.random() < _SHARES["padded"]:
            silence = np.zeros(hop * rng.integers(10, 80), np.float32)
            nothing = TrainingScene(silence, silence, np.full(len(silence) // hop, SILENCE))
            parts = [nothing, *parts, nothing]
        speech, noise, states = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("speech", "noise", "states")
        )
        return TrainingScene(speech, noise, states, sum((part.words for part in parts), ()))

    def _one_string(self, rng: np.random.Generator) -> TrainingScene:
        speech, states, words = self._target(rng)
        noise = np.zeros_like(speech)
        if rng.random() >= _SHARES["clean"]:
            for quieter_db in [0, rng.uniform(0, 20)][: 1 + (rng.random() < _SHARES["second noise"])]:
                kind, sound = self.interference.draw(len(speech), rng)
                snr_db = rng.uniform(-3, 12) if rng.random() < 0.8 else rng.uniform(-6, 30)
                if kind == "digits" or (kind in _VOICES and states[0] == UNKNOWN_STATE):
                    snr_db = max(snr_db, 0) + 8  # Only its level can tell such a voice from the target.
                noise += sound * 10 ** (-(snr_db + quieter_db) / 20)
            if rng.random() < _SHARES["no speech"] and kind not in _VOICES[:3]:
                speech, states, words = np.zeros_like(speech), np.full_like(states, SILENCE), ()
        gain = np.float32(10 ** (rng.uniform(-38, -20) / 20))
        return TrainingScene(gain * speech, gain * noise, states, words)

    def _target(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
        front_end, hop = self.model.front_end, self.model.front_end.hop
        if rng.random() < _SHARES["other words"]:  # Users bring other vocabularies, whose words must pass the mask.
            samples = perturb(self.other_words[rng.integers(len(self.other_words))], rng).samples
            return samples[: len(samples) // hop * hop], np.full(len(samples) // hop, UNKNOWN_STATE), ()
        string = self._strings.string(int(rng.integers(2**31)))
        alignment = align(
            self.model.topology, self._recogniser, cepstral_features(clean_levels_db(string, front_end)), string.words
        )
        if alignment is None:
            return self._target(rng)
        states = alignment.states
        start, stop = (
            np.flatnonzero(states != SILENCE)[[0, -1]] + [0, 1]
            if rng.random() < _SHARES["trimmed"]
            else (0, len(states))
        )
        return string.samples[start * hop : stop * hop], states[start:stop], string.words
