"""The clean voices that the network of two voices learns from: phrases, lone words and digit strings."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fragdec.corpora.strings import Speech, active_rms
from fragdec.formats.transcripts.word_maps import DIGITS
from fragdec.models.lexicon import Pronunciations
from fragdec.models.model import Model
from fragdec.models.topology import SILENCE
from fragdec.models.vocabulary import vocabulary_of
from fragdec.training.hmm.alignment import with_pauses
from fragdec.training.phone_models import WORD_MARGIN
from fragdec.training.simulation.digit_strings import StringMaker
from fragdec.training.simulation.lone_words import lone_word_chances, slowed
from fragdec.training.simulation.perturbation import (
    PERTURBED_SHARE,
    as_child,
    choose,
    faded,
    in_another_voice,
    log_uniform,
    time_stretch,
    usual_pitch_hz,
)
from fragdec.training.simulation.scene_material import Aligned, SceneMaterial
from fragdec.training.simulation.training_scene import HOP, RATE, TrainingScene, end_to_end
from fragdec.training.word_models import Aligner

ANY_WORDS = {
    "librispeech": 0.36,
    "speechocean762": 0.07,
    "an4": 0.04,
    "word": 0.2,
    "words": 0.05,
    "clip": 0.05,
    "digits": 0.09,
    "small digits": 0.14,
}
MOSTLY_DIGITS = {"librispeech": 0.04, "an4": 0.02, "word": 0.02, "digits": 0.45, "small digits": 0.47}
_PHRASE_FRAMES = (120, 400)
_MARGIN_FRAMES = 30
_SLOWED_SHARE, _MOST_STRETCH = 0.3, 1.6  # Commands are said more slowly than books are read.
_CHILD_SHARE = 0.06


class Voice(NamedTuple):
    """A clean voice at unit level, through its corpus's own microphone."""

    scene: TrainingScene  # Its states are the phone models'.
    source: Speech
    says_digits: bool
    pitch_hz: float


class Voices:
    """Draws voices. Each is labelled as it was recorded, and its labels are stretched when it is perturbed."""

    def __init__(self, english: Model, digits: Model, lexicon: Pronunciations, material: SceneMaterial, seed: int):
        spelt = vocabulary_of(english, sorted(DIGITS)).model  # It has fewer states to score.
        self._tied = np.array([english.state_names.index(name) for name in spelt.state_names])
        self._aligners, self._lexicon, self._clips = (Aligner(spelt), Aligner(digits)), lexicon, material.clips
        self._strings = {
            "digits": StringMaker(material.digits.cut, seed),
            "small digits": StringMaker(material.small_corpora_digits, seed),
        }
        self._words = [(one, k) for one in material.sentences for k in range(len(one.spans))]
        self._chances = lone_word_chances([one[:2] for one in material.sentences], lexicon).cumsum()
        self._phrases = {
            corpus: [place for place in self._words if place[0].speech.corpus == corpus] or self._words
            for corpus in ("librispeech", "speechocean762", "an4")
        }

    def draw(self, kinds: dict[str, float], rng: np.random.Generator) -> Voice:
        kind = choose(kinds, rng)
        scene, source = self._digits(kind, rng) if kind in self._strings else self._other_words(kind, rng)
        speech = replace(source, samples=scene.speech)
        if rng.random() < PERTURBED_SHARE:
            speech = (as_child if rng.random() < _CHILD_SHARE else in_another_voice)(speech, rng)
        scene = scene.retimed(speech.samples / active_rms(speech.samples, RATE))
        if (scene.states == SILENCE).all():
            return self.draw(kinds, rng)
        return Voice(scene, source, kind in self._strings, usual_pitch_hz(scene.speech, RATE))

    def _digits(self, kind: str, rng: np.random.Generator) -> tuple[TrainingScene, Speech]:
        while True:
            string = self._strings[kind].joined(rng)
            by_phones, by_words = (align(string) for align in self._aligners)
            if by_phones and by_words:
                scene = TrainingScene.clean(string.samples, self._tied[by_phones.states])
                return replace(scene, digit_states=by_words.states), string

    def _other_words(self, kind: str, rng: np.random.Generator) -> tuple[TrainingScene, Speech]:
        if kind == "clip" and self._clips:
            clip = self._clips[int(rng.integers(len(self._clips)))]
            return _excerpt(clip, 0, len(clip.states)), clip.speech
        if kind in self._phrases:
            sentence, first = self._phrases[kind][int(rng.integers(len(self._phrases[kind])))]
            return self._phrase(sentence, first, rng), sentence.speech
        sentence, first = self._words[int(self._chances.searchsorted(rng.uniform(0, self._chances[-1])))]
        places = range(len(sentence.spans))[first:][: rng.integers(2, 6) if kind == "words" else 1]
        words = [self._lone_word(sentence, place, rng).padded(0, int(rng.integers(25))) for place in places]
        return end_to_end(*words).padded(*rng.integers(3, 25, 2)), sentence.speech

    def _phrase(self, sentence: Aligned, around: int, rng: np.random.Generator) -> TrainingScene:
        """Whole words of one sentence, around the given one."""
        spans, reach = sentence.spans, rng.integers(*_PHRASE_FRAMES) // 2
        near = [k for k, span in enumerate(spans) if abs(span.start - spans[around].start) <= reach]
        scene = _excerpt(sentence, *with_pauses(spans, near[0], near[-1], _MARGIN_FRAMES))
        samples = faded(scene.speech, HOP)
        if sentence.speech.corpus == "librispeech" and rng.random() < _SLOWED_SHARE:
            samples = time_stretch(samples, RATE, log_uniform(rng, 1, _MOST_STRETCH))
        return scene.retimed(samples)

    def _lone_word(self, sentence: Aligned, place: int, rng: np.random.Generator) -> TrainingScene:
        scene = _excerpt(sentence, *with_pauses(sentence.spans, place, place, WORD_MARGIN))
        word, start, stop = sentence.spans[place]
        return scene.retimed(slowed(scene.speech, RATE, len(self._lexicon[word][0]), stop - start, rng))


def _excerpt(aligned: Aligned, start: int, stop: int) -> TrainingScene:
    states = aligned.states[start:stop]
    return TrainingScene.clean(aligned.speech.samples[start * HOP :], states)
