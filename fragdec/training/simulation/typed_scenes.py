"""Scenes for words that a user has typed, each with the vocabulary or the grammar that it is decoded under."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from fragdec.corpora.strings import Speech
from fragdec.frontend.grid import frames_in
from fragdec.models.grammar import Grammar, any_of, word_loop
from fragdec.models.lexicon import Pronunciations
from fragdec.models.model import Model
from fragdec.search.graph import Span
from fragdec.training.simulation.perturbation import choose
from fragdec.training.simulation.scene_material import Aligned
from fragdec.training.simulation.scenes import SceneMaker, through_a_channel, with_hiss
from fragdec.training.simulation.training_scene import HOP, RATE, UNKNOWN_STATE, TrainingScene

_TASKS = {"sentences": 0.15, "keywords": 0.33, "commands": 0.27, "phrases": 0.25}
_CORPORA = {"librispeech": 0.5, "speechocean762": 0.25, "an4": 0.25}
_CHANNELS = {"narrow": 0.2, "room": 0.1}
_NOISY_SHARE, _SAID_SHARE, _ONE_WORD_GRAMMAR_SHARE = 0.5, 0.7, 0.6
_KEYWORD_SAID_SHARE = 0.25  # Most talk holds none.
_LONGEST = frames_in(5)
_OTHER_SENTENCES = (1, 4, 15, 40, 40, 200, 1500)  # Their words are typed too.
_LETTERS_OF_A_KEYWORD = (4, 7, 7)


class Task(NamedTuple):
    scene: TrainingScene
    grammar: Grammar

    def model(self, phones: Model, lexicon: Pronunciations) -> Model:
        """The phone models, with the grammar's words."""
        return phones.with_words({arc.word: lexicon[arc.word][0] for arc in self.grammar.arcs})


class TypedScenes:
    """Sentences with all their words typed, keywords in other talk, single commands, and phrases under a grammar."""

    def __init__(self, maker: SceneMaker):
        self._maker, material = maker, maker.material
        self._sentences = {
            corpus: own
            for corpus in _CORPORA
            if (own := [one for one in material.sentences if one[0].corpus == corpus])
        }
        self._words = sorted({word for one, *_ in material.sentences for word in one.words})
        self._cut = [one for own in (material.digits, material.other_words) for one in own.cut if len(one.words) == 1]

    def task(self, rng: np.random.Generator) -> Task:
        chance, kind = rng.random(), choose(_TASKS, rng)
        is_said = chance < (_KEYWORD_SAID_SHARE if kind == "keywords" else _SAID_SHARE)
        if kind == "commands":
            scene = self._command(rng)
            others = [self._cut[k].words[0] for k in rng.integers(len(self._cut), size=rng.choice([1, 3, 7, 15, 30]))]
            words = [*scene.words * is_said, *others]
            grammar = any_of([[word] for word in words]) if rng.random() < _ONE_WORD_GRAMMAR_SHARE else word_loop(words)
        elif kind == "phrases":
            scene = self._phrase(rng) if is_said else self._excerpt(self._sentence(rng), rng)
            others = [self._phrase(rng).words for _ in range(rng.choice([3, 10, 30]))]
            grammar = any_of([*[scene.words] * is_said, *others])
        elif kind == "sentences":
            scene = self._excerpt(self._sentence(rng), rng)
            others = [word for _ in range(rng.choice(_OTHER_SENTENCES)) for word in self._sentence(rng).speech.words]
            grammar = word_loop(sorted({*scene.words, *others}))
        else:
            scene, letters = self._excerpt(self._sentence(rng), rng), rng.choice(_LETTERS_OF_A_KEYWORD)
            own, known = ([word for word in one if len(word) >= letters] for one in (scene.words, self._words))
            others = rng.permutation(known or self._words)[: rng.choice([1, 5, 12, 25, 40])].tolist()
            grammar = word_loop(sorted({*rng.permutation(own)[: int(is_said)].tolist(), *others}))
        return Task(self._recorded(scene, rng), grammar)

    def sentence_with(self, words: Collection[str], rng: np.random.Generator) -> TrainingScene:
        """One of AN4's sentences, which likely holds some of the `words`. With none, it is any sentence."""
        if not words:
            return self._recorded(self._excerpt(self._sentence(rng), rng), rng)
        own = self._sentences["an4"]
        shares = np.array([np.mean([span.word in words for span in spans]) + 1e-6 for _, spans, _ in own])
        return self._recorded(self._excerpt(own[rng.choice(len(own), p=shares / shares.sum())], rng), rng)

    def _sentence(self, rng: np.random.Generator) -> Aligned:
        own = self._sentences.get(choose(_CORPORA, rng)) or self._sentences["an4"]
        return own[rng.integers(len(own))]

    def _excerpt(self, sentence: Aligned, rng: np.random.Generator) -> TrainingScene:
        """At most a few seconds, which start and end between words."""
        scene, spans = _scene_of(sentence.speech, sentence.spans), sentence.spans
        if len(scene.states) <= _LONGEST:
            return scene
        start = spans[rng.integers(max(sum(span.start < len(scene.states) - _LONGEST for span in spans), 1))].start
        return scene.cut(start, max(span.stop for span in spans if span.start < start + _LONGEST))

    def _phrase(self, rng: np.random.Generator) -> TrainingScene:
        speech, spans, _ = self._sentence(rng)
        own = spans[rng.integers(max(len(spans) - 2, 1)) :][: rng.integers(2, 10)]
        return _scene_of(speech, own).cut(own[0].start, own[-1].stop)

    def _command(self, rng: np.random.Generator) -> TrainingScene:
        if (clips := self._maker.material.clips) and rng.random() < 0.5:
            return _scene_of(*clips[int(rng.integers(len(clips)))][:2])
        speech = self._cut[rng.integers(len(self._cut))]
        return _scene_of(speech, [Span(speech.words[0], 0, len(speech.samples) // HOP)])

    def _recorded(self, scene: TrainingScene, rng: np.random.Generator) -> TrainingScene:
        scene = scene.padded(*rng.integers(5, 50, 2))
        if rng.random() < _NOISY_SHARE:
            sound = self._maker.interference.draw(len(scene.speech) + RATE, rng)[1]
            scene = scene.with_noise(sound, rng.uniform(2, 18), rng)
        has = [name for name, share in _CHANNELS.items() if rng.random() < share]
        return through_a_channel(with_hiss(scene, rng), has, rng).louder(-30)


def _scene_of(speech: Speech, spans: Sequence[Span]) -> TrainingScene:
    return TrainingScene.clean(speech.samples, np.full(len(speech.samples) // HOP, UNKNOWN_STATE), spans)
