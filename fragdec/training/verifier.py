"""Fit the verifier on speakers whom no model has heard, and calibrate it on dev. It serves any model and mask."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fragdec.corpora.strings import seeded
from fragdec.decoder import BaseDecoder, Decoder, TwoTalkerDecoder
from fragdec.decoding.bundle import bundle_for
from fragdec.decoding.confidence.features import GarbageModel, without_phone_models
from fragdec.decoding.confidence.phones import Phones
from fragdec.decoding.confidence.verifier import Perceptron, Verifier, standardised
from fragdec.decoding.transcription import Transcription
from fragdec.formats.transcripts.word_maps import DIGIT_WORD_MAP
from fragdec.frontend.recording import open_recording
from fragdec.frontend.scene import OracleScene
from fragdec.masks.estimators import find_estimator
from fragdec.masks.network import Network
from fragdec.masks.weights import CueWeights
from fragdec.models.grammar import Arc, Grammar
from fragdec.models.lexicon import Pronunciations
from fragdec.models.model import Model
from fragdec.runtime.progress import track
from fragdec.runtime.workers import ALONE, Workers
from fragdec.search.graph import Span
from fragdec.settings import BUNDLED_SETTINGS
from fragdec.training.simulation.scene_material import SceneMaterial
from fragdec.training.simulation.scenes import SceneMaker, through_a_channel
from fragdec.training.simulation.training_scene import TrainingScene
from fragdec.training.simulation.typed_scenes import TypedScenes
from fragdec.training.small_models import small_digit_model, small_word_model

# Shares of the scenes, by the model and the mask that decode them.
_SYSTEMS = {
    ("digits", "learned"): 0.31,
    ("small", "learned"): 0.04,
    ("typed", "general"): 0.3,
    ("words", "general"): 0.05,
    ("small", "general"): 0.03,
    ("digits", "general"): 0.03,
    ("digits", "cues"): 0.05,
    ("small", "cues"): 0.03,
    ("words", "cues"): 0.03,
    ("typed", "cues"): 0.02,
    ("typed", "none"): 0.02,
    ("digits", "oracle"): 0.015,
    ("digits", "soft"): 0.01,
    ("digits", "none"): 0.015,
    ("digits", "voices"): 0.05,
}
_MOST_WORD_MODELS = 5
_FIXED_SHARE, _FORCED_SHARE, _SILENT_SHARE, _SENTENCE_SHARE = 0.2, 0.06, 0.005, 0.1
_PAIR_SHARE = 0.55  # Of the scenes that are decoded for two talkers.
_TELEPHONE_SHARE = 0.15  # Beyond those that the scenes have already.
_NO_SPEECH_SHARE, _NO_SPEECH = 0.05, ("music", "music", "tones", "recorded", "hiss")
_UNITS, _MEMBERS, _EPOCHS, _WEIGHT_DECAY = 16, 4, 40, 1.0


class Parts(NamedTuple):
    """The trained files that the verifier will be used with."""

    model: Model
    networks: dict[str, Network]
    weights: CueWeights
    phones: Model
    lexicon: Pronunciations
    settings: Path = BUNDLED_SETTINGS


class LabelledWords(NamedTuple):
    features: np.ndarray  # (words, features)
    said: np.ndarray  # (words,)


def train_verifier(
    parts: Parts, materials: Sequence[SceneMaterial], scenes: int, seed: int, workers: Workers = ALONE
) -> Verifier:
    """Decode so many `scenes` of unseen speakers, and a quarter as many of dev, and fit the verifier to their words.

    The `materials` are those that small models are trained on, the unseen speakers' and dev's.
    """
    heard, unseen, dev = materials
    models = small_models(parts, heard, seed, 1 + min(scenes // 4000, _MOST_WORD_MODELS - 1))
    labelled = (label_words(parts, models, *own, seed, workers) for own in [(unseen, scenes), (dev, scenes // 4)])
    return fit_verifier(next(labelled), next(labelled), seed)


def small_models(parts: Parts, material: SceneMaterial, seed: int, count: int) -> dict[str, list[Model]]:
    """Models such as users have, by kind: `count` of other words, twice as many of digits, and the bundled ones."""
    rngs = (seeded(seed, "small model", k) for k in track(range(3 * count), "Training small models", 3 * count))
    small = [small_digit_model(material.digits.cut, next(rngs)) for _ in range(2 * count)]
    words = [small_word_model(material.sentences, rng) for rng in rngs]
    return {"digits": [parts.model], "small": small, "words": words, "typed": [parts.phones]}


def label_words(
    parts: Parts, models: dict[str, list[Model]], material: SceneMaterial, count: int, seed: int, workers: Workers
) -> dict[GarbageModel, LabelledWords]:
    """Decode `count` scenes, and label each word that is heard by whether it was said."""
    make_labeller, rows = partial(_Labeller, parts, models, material, seed), dict[GarbageModel, list[LabelledWords]]()
    for garbage, labelled in chain(
        *workers.map(make_labeller, _Labeller.__call__, range(count), "Decoding for the verifier")
    ):
        rows.setdefault(garbage, []).append(labelled)
    return {garbage: LabelledWords(*map(np.concatenate, zip(*own, strict=True))) for garbage, own in rows.items()}


class _Labeller:
    def __init__(self, parts: Parts, models: dict[str, list[Model]], material: SceneMaterial, seed: int):
        self._parts, self._models, self._seed = parts, models, seed
        self._maker, self._phones = SceneMaker(parts.model, material, seed + 7), Phones(parts.phones)
        self._decoder = cache(self._forcing_decoder)
        self._typed = TypedScenes(self._maker)

    def __call__(self, index: int) -> list[tuple[GarbageModel, LabelledWords]]:
        rng = seeded(self._seed, "verifier", index)
        kind, mask = list(_SYSTEMS)[rng.choice(len(_SYSTEMS), p=list(_SYSTEMS.values()))]
        model = self._models[kind][rng.integers(len(self._models[kind]))]
        is_fixed = rng.random() < _FIXED_SHARE
        if kind == "typed":
            task = self._typed.task(rng)
            scene, model = self._no_speech(mask, rng) or task.scene, task.model(model, self._parts.lexicon)
            pipeline = self._make_decoder(model, mask, is_fixed, task.grammar).pipeline
        else:
            scene = self._no_speech(mask, rng) or self._scene(index, kind, mask, model, rng)
            is_forced = kind != "words" and rng.random() < (_FORCED_SHARE if scene.speech.any() else 0.3)
            pipeline = self._decoder(model, mask, is_fixed, int(rng.choice([1, 3, 6])) * is_forced).pipeline
        mixture, *sources = scene.scenes(model)
        with open_recording(OracleScene(mixture, sources) if mask == "oracle" else mixture) as recording:
            bundle = pipeline.bundle._replace(garbage_phones=lambda: self._phones)
            transcription = Transcription(replace(pipeline, bundle=bundle), recording.duration_s)
            for decoded in pipeline.run(recording):
                transcription.add(decoded)
        unclaimed = list(scene.spans)
        return [
            (
                one.garbage,
                LabelledWords(one.features.astype(np.float32), np.array(list(_were_said(one.spans, unclaimed)))),
            )
            for one in transcription.hypotheses()
            if one.spans
        ]

    def _no_speech(self, mask: str, rng: np.random.Generator) -> TrainingScene | None:
        """Now and then, a scene of silence or of a sound alone."""
        if rng.random() < _SILENT_SHARE:
            return TrainingScene.silent(int(rng.integers(50, 300)))
        if rng.random() > _NO_SPEECH_SHARE * (1 if mask in ("learned", "general") else 2):
            return None
        silent = TrainingScene.silent(int(rng.integers(150, 500)))
        sound = self._maker.interference.draw(len(silent.noise), rng, _NO_SPEECH[rng.integers(len(_NO_SPEECH))])[1]
        return replace(silent, noise=sound).louder(-30)

    def _scene(self, index: int, kind: str, mask: str, model: Model, rng: np.random.Generator) -> TrainingScene:
        if kind == "words" or rng.random() < _SENTENCE_SHARE:
            return self._typed.sentence_with(model.topology.words * (kind == "words" and rng.random() < 0.8), rng)
        if mask == "voices" and rng.random() < _PAIR_SHARE:
            return _together(self._maker.scene(index), self._maker.scene(index + 1))
        scene = self._maker.scene(index)
        if rng.random() > _TELEPHONE_SHARE or scene.codec:
            return scene
        return through_a_channel(scene.louder(30), ["narrow"], rng).louder(-30)  # Its hiss suits speech at unit level.

    def _forcing_decoder(self, model: Model, mask: str, fixed: bool, count: int) -> BaseDecoder:
        """With a `count`, its grammar asks for just so many words."""
        arcs = tuple(Arc(node, node + 1, word) for node in range(count) for word in model.topology.words)
        return self._make_decoder(model, mask, fixed, Grammar(arcs, {count: 0.0}) if count else None)

    def _make_decoder(self, model: Model, mask: str, fixed: bool, grammar: Grammar | None) -> BaseDecoder:
        method: Any = "fixed" if fixed or mask in ("oracle", "soft", "none") else "fragments"
        estimator = find_estimator(self._parts.networks.get(mask, mask), 1 + (mask == "voices"), self._parts.weights)
        settings = bundle_for(model.topology.words).settings(model, estimator, method, self._parts.settings)
        options = {"mask": estimator, "method": method, "grammar": grammar}
        if mask == "voices":
            return TwoTalkerDecoder(model, settings=settings, **options)
        return Decoder(model, settings=settings, weights=self._parts.weights, allow_oracles=True, **options)


def fit_verifier(
    train: dict[GarbageModel, LabelledWords], dev: dict[GarbageModel, LabelledWords], seed: int
) -> Verifier:
    """Fit a perceptron for each garbage model on train, and calibrate it on dev."""
    train, dev = (
        own | {GarbageModel.NONE: LabelledWords(without_phone_models(features), said)}
        for own in (train, dev)
        for features, said in [own[GarbageModel.PHONES]]
    )
    return Verifier({garbage: _calibrated(_fit(train[garbage], seed), dev[garbage]) for garbage in GarbageModel})


def _together(first: TrainingScene, second: TrainingScene) -> TrainingScene:
    """Two talkers at one level. The second's background is left out."""
    second = second.cut(0, len(first.states))
    voice = np.pad(second.speech, (0, len(first.speech) - len(second.speech)))
    voice *= first.speech.std() / (second.speech.std() + 1e-9)
    return replace(first, speech=first.speech + voice, noise=first.noise / 4, spans=first.spans + second.spans)


def _were_said(heard: Sequence[Span], unclaimed: list[Span]) -> Iterator[bool]:
    """A word was said if a true span of it overlaps half of the shorter of the two. Each true span serves once."""

    def matches(one: Span, other: Span) -> bool:
        overlap = min(one.stop, other.stop) - max(one.start, other.start)
        alike = DIGIT_WORD_MAP.get(one.word, one.word) == DIGIT_WORD_MAP.get(other.word, other.word)
        return alike and 2 * overlap >= min(one.stop - one.start, other.stop - other.start)

    for span in heard:
        if found := next((true for true in unclaimed if matches(span, true)), None):
            unclaimed.remove(found)
        yield found is not None


def _fit(train: LabelledWords, seed: int) -> Perceptron:
    """The mean of a few perceptrons' log odds, as one wider perceptron."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, deviation = train.features.mean(axis=0), train.features.std(axis=0) + 0.01
    inputs, members = standardised(train.features, mean, deviation), []
    for k in range(_MEMBERS):
        fitted = MLPClassifier(
            _UNITS, alpha=_WEIGHT_DECAY, learning_rate_init=0.002, max_iter=_EPOCHS, random_state=seed + k
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # The epochs are meant to run out.
            fitted.fit(inputs, train.said)
        members.append((fitted.coefs_[0], fitted.intercepts_[0], fitted.coefs_[1][:, 0], fitted.intercepts_[1]))
    hidden_weights, hidden_bias, weights, biases = map(np.hstack, zip(*members, strict=True))
    return Perceptron(mean, deviation, hidden_weights, hidden_bias, weights / _MEMBERS, biases.mean())


def _calibrated(perceptron: Perceptron, dev: LabelledWords) -> Perceptron:
    """Platt scaling: a slope for the log odds, and a bias."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression().fit(perceptron.log_odds(dev.features)[:, None], dev.said)
    slope = fitted.coef_[0, 0]
    return perceptron._replace(weights=slope * perceptron.weights, bias=slope * perceptron.bias + fitted.intercept_[0])
