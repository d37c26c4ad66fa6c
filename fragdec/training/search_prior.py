"""Fit P(S | Y) through the search, by direct loss minimisation (McAllester, Hazan and Keshet, 2010).

Each scene is decoded freely, and again with a push towards the words of a decode that is forced to the right ones. The
weights move towards the features of the second's labels, and away from those of the first's. The push is finite, so
scenes that no labelling can put right do not drown the others.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.fast import all_scores
from fragdec.decoding.pipeline import Pipeline
from fragdec.decoding.talkers import Talker
from fragdec.decoding.voices import TwoVoices
from fragdec.fragments.features import fragment_features
from fragdec.fragments.voices import has_two_voices
from fragdec.frontend.recording import open_recording
from fragdec.frontend.scene import Scene
from fragdec.masks.cue_features import Features, weighted_sum
from fragdec.masks.weights import Weights
from fragdec.models.grammar import word_sequence
from fragdec.models.topology import SILENCE
from fragdec.search.graph import Graph, word_spans
from fragdec.search.viterbi import BestPath, viterbi

_EPOCHS, _BATCH, _RATE = 3, 16, 0.05
_PUSH = 1.5  # Nats for each frame of a wrong word.
_BEAM = 200.0
# The choice of voice starts from these: the louder voice is a little likelier, and a swap is dear.
FIRST_VOICE_WEIGHTS = {"second": -0.2, "far under the other": 1.0, "swap": -10.0, "masks differ": -15.0}


class Said(NamedTuple):
    """A training scene, the words in it, and the pipeline that decodes it."""

    pipeline: Pipeline
    scene: Scene
    words: Sequence[str]

    def with_weights(self, weights: Weights) -> "Said":
        return self._replace(pipeline=replace(self.pipeline, prior=replace(self.pipeline.prior, weights=weights)))


class Case(NamedTuple):
    """A training scene whose likelihoods are all known, so that searching it again costs little."""

    talker: Talker
    scores: np.ndarray  # (rows, model states)
    frames: np.ndarray  # (rows,)
    words: Sequence[str]
    search: Callable[[Graph, np.ndarray, Weights], BestPath]  # Through such scores.
    terms: Sequence[Features]  # Of each regression in P(S | Y).
    counted: Callable[[np.ndarray], Sequence[np.ndarray]]  # Which of each one's rows a path's labels add up.

    def features(self, path: BestPath) -> np.ndarray:
        pairs = zip(self.terms, self.counted(path.labels), strict=True)
        return np.array([values[rows].sum() for features, rows in pairs for values in features.values()])


def fragment_case(pipeline: Pipeline, scene: Scene, words: Sequence[str]) -> Case | None:
    """The case for the search over fragments, or None if no fragment is in doubt."""
    with open_recording(scene) as recording:
        block, segregations, (seen,), (scorer,) = next(pipeline.run(recording))[0]
    (fragments, _, searched), schedule, settings = seen.proposal, segregations.schedule, pipeline.settings
    if not searched.any():
        return None
    features = fragment_features(block.scene, seen.evidence.speech, fragments)
    bonus = settings.speech_bonus * fragments.sizes

    def search(graph: Graph, scores: np.ndarray, weights: Weights) -> BestPath:
        as_speech = settings.prior_weight * weighted_sum(features, weights) + bonus
        return viterbi(graph, ScoreTable(scores), schedule, as_speech[searched], _BEAM)

    frames = np.arange(schedule.frame_count).repeat(np.diff(schedule.first_row))
    terms = [features | {"bias": np.ones(len(fragments))}]
    talker, rows = pipeline.candidates[0], searched.nonzero()[0]
    return Case(talker, all_scores(scorer), frames, words, search, terms, lambda labels: [rows[labels]])


def voice_case(pipeline: Pipeline, scene: Scene, words: Sequence[str]) -> Case | None:
    """The case for the choice of voice, or None if there is only one."""
    evidence = pipeline.mask(scene)
    if len(evidence.speech) == 1 or not has_two_voices(scene, evidence):
        return None
    voices = TwoVoices.of(pipeline.candidates[0].acoustic, scene, evidence)
    return Case(
        pipeline.candidates[0],
        voices.scores,
        np.tile(np.arange(scene.shape[0]), 2),
        words,
        lambda graph, scores, weights: voices._replace(scores=scores).best_path(graph, weights, _BEAM),
        [voices.choice, voices.swap],
        lambda labels: [labels, np.diff(labels, prepend=labels[0])],
    )


def train_through_search(cases: Sequence[Case], weights: Weights, seed: int, without: Collection[str] = ()) -> Weights:
    """Train P(S | Y) on the cases, starting from `weights`. The features in `without` get a weight of 0."""
    rng, names = np.random.default_rng(seed), [name for own in cases[0].terms for name in own]
    weights = dict.fromkeys(names, 0.0) | weights
    wrong = [_wrong(one, weights) for one in cases]

    def gradient(index: int, now: Weights) -> np.ndarray:
        case, scores, free = cases[index], cases[index].scores, cases[index].talker.graph
        pushed = case.search(free, scores - np.float32(_PUSH) * wrong[index][case.frames], now)
        return case.features(pushed) - case.features(case.search(free, scores, now))

    kept = np.array([name not in without for name in names])
    vector, squares, history = _nearest_without(cases, weights, without), np.zeros(len(names)), []
    count = max(len(cases) // _BATCH, 1)
    batches = (own for _ in range(_EPOCHS) for own in np.array_split(rng.permutation(len(cases)), count))
    for step, batch in enumerate(batches, 1):  # RMSProp, with steps in proportion to the weights.
        now = weights | dict(zip(names, vector.tolist(), strict=True))
        change = np.mean([gradient(index, now) for index in batch], axis=0)
        squares += (change**2 - squares) / min(step, 100)
        vector = vector + _RATE * kept * change / (np.sqrt(squares) + 1e-9) * np.maximum(np.abs(vector), 1)
        history.append(vector)
    return weights | dict(zip(names, np.mean(history[len(history) // 2 :], axis=0).round(4).tolist(), strict=True))


def _wrong(case: Case, weights: Weights) -> np.ndarray:
    """(frames, model states): those that are not of the word which the forced decode has there."""
    acoustic = case.talker.acoustic
    topology, graph = acoustic.model.topology, Talker.of(acoustic, word_sequence(case.words)).graph
    forced = case.search(graph, case.scores, weights)
    wrong = np.ones((len(forced.states), case.scores.shape[1]), bool)
    wrong[graph.model_state[forced.states] == SILENCE, SILENCE] = False
    for word, start, stop in word_spans(topology.words, forced.arcs):
        wrong[start:stop, topology.states[word]] = False
    return wrong


def _nearest_without(cases: Sequence[Case], weights: Weights, without: Collection[str]) -> np.ndarray:
    """The weights with which the other features best stand in for those that are left out."""
    parts = []
    for k, names in enumerate(cases[0].terms):
        table = np.stack([np.concatenate([case.terms[k][name] for case in cases]) for name in names], axis=1)
        own, left_out = np.array([weights[name] for name in names], float), np.isin(list(names), list(without))
        own[~left_out] += np.linalg.lstsq(table[:, ~left_out], table[:, left_out] @ own[left_out], rcond=None)[0]
        parts.append(own * ~left_out)
    return np.concatenate(parts)
