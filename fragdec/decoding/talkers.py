"""A talker's models, and the choice of the two talkers in a recording from among several speakers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.integral import AcousticModel
from fragdec.decoding.blocks import Blocks
from fragdec.decoding.voices import assign_voices, observe_voices, voice_scores
from fragdec.fragments.schedule import make_schedule
from fragdec.frontend.cues.normalisation import LEVEL_ONLY
from fragdec.frontend.scene import Scene
from fragdec.masks.evidence import Evidence
from fragdec.models.grammar import Grammar
from fragdec.runtime.stages import stage
from fragdec.search.graph import Graph, compile_graph
from fragdec.search.viterbi import Search

_WORD_FRAMES = 30


class Talker(NamedTuple):
    """One talker's acoustic model and decoding graph."""

    acoustic: AcousticModel  # P(X | M)
    graph: Graph  # P(M)

    @classmethod
    def of(cls, acoustic: AcousticModel, grammar: Grammar) -> "Talker":
        topology = acoustic.model.topology
        return cls(acoustic, compile_graph(topology, grammar, acoustic.settings.word_penalty))

    @classmethod
    def free_to_leave(cls, acoustic: AcousticModel, grammar: Grammar) -> "Talker":
        """A talker who may say something else than the grammar asks for, unless rejection is off."""
        settings = acoustic.settings
        if settings.min_confidence and settings.leaving_cost < np.inf:
            grammar = grammar.with_exits(settings.leaving_cost, settings.stray_word_cost)
        return cls.of(acoustic, grammar)


def choose_talkers(firsts: Sequence[Talker], seconds: Sequence[Talker], blocks: Blocks) -> list[Talker]:
    """The pair that best explains the recording. The two lists have the same speakers, each under its own grammar.

    All of the recording is scored, since the second talker may come in late.
    """
    if len(firsts) == 1:
        return [*firsts, *seconds]
    scores = np.sum([_pair_scores(firsts, seconds, block.scene, blocks.evidence(block)) for block in blocks], axis=0)
    first, second = divmod(scores.argmax(), len(scores))
    if firsts is seconds or first == second:
        return [firsts[first], seconds[second]]

    # Those scores leave out the grammars' costs, so they do not say which of the two speakers follows which.
    block = next(iter(blocks))
    evidence = blocks.evidence(block)

    def fit(talkers: list[Talker]) -> float:
        return assign_voices(block, evidence, talkers, [Search(one.graph).tokens[0] for one in talkers])[1]

    return max([firsts[first], seconds[second]], [firsts[second], seconds[first]], key=fit)


@stage("search")
def _pair_scores(firsts: Sequence[Talker], seconds: Sequence[Talker], scene: Scene, evidence: Evidence) -> np.ndarray:
    """How well each pair explains both voices, (firsts, seconds), if they may swap them from word to word."""
    if not scene.shape[0]:
        return np.zeros((len(firsts), len(seconds)))
    observations, found = observe_voices(firsts[0].acoustic.for_identification, scene, evidence, LEVEL_ONLY), []
    for first, second in zip(firsts, seconds, strict=True):
        tables = voice_scores(first.acoustic.for_identification, observations)
        as_first = [_word_scores(first.graph, table) for table in tables]
        found.append([as_first, as_first if second is first else [_word_scores(second.graph, one) for one in tables]])
    one, other = np.transpose(found, (1, 2, 0, 3))  # Each is (voices, speakers, stretches).
    return np.maximum(one[0, :, None] + other[1], one[1, :, None] + other[0]).sum(axis=2)


def _word_scores(graph: Graph, scores: np.ndarray) -> np.ndarray:
    """The best path's score in each stretch of about a word's length."""
    search, frames = Search(graph), np.arange(len(scores))
    search.advance(ScoreTable(scores), make_schedule(len(frames)))
    return np.add.reduceat(scores[frames, graph.model_state[search.best_path().states]], frames[::_WORD_FRAMES])
