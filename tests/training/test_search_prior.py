from types import SimpleNamespace

import numpy as np
import pytest

from fragdec import Settings
from fragdec.decoding.talkers import Talker
from fragdec.decoding.voices import Slices, TwoVoices
from fragdec.models.grammar import word_loop
from fragdec.models.topology import Topology
from fragdec.search.graph import compile_graph, word_spans
from fragdec.training.search_prior import Case, train_through_search

TOPOLOGY = Topology({"a": 2, "b": 2}, np.full(5, 0.7))
GRAPH = compile_graph(TOPOLOGY, word_loop("ab"), 1.0)
TALKER = Talker(SimpleNamespace(model=SimpleNamespace(topology=TOPOLOGY), settings=Settings(word_penalty=1.0)), GRAPH)
START = {"cue": 0.0, "chance": 0.5, "swap": -20.0}


def made_up_case(rng):
    """Each voice says one word as clearly as the other does, so only the cue tells which is the target's."""
    target, said = rng.integers(2), rng.permutation(["a", "b"])
    scores = rng.normal(-4, 0.3, (2, 12, 5))
    for voice, word in enumerate(said):
        scores[voice, np.arange(12), TOPOLOGY.states[word].repeat(6)] += 4
    choice = {"cue": 2 * target - 1 + rng.normal(0, 0.3, 2), "chance": rng.normal(0, 1, 2)}
    voices = TwoVoices(Slices.of(12), np.concatenate(scores), choice, {"swap": np.ones(2)})
    return Case(
        TALKER,
        voices.scores,
        np.tile(np.arange(12), 2),
        [said[target]],
        lambda graph, scores, weights: voices._replace(scores=scores).best_path(graph, weights),
        [voices.choice, voices.swap],
        lambda labels: [labels, np.diff(labels, prepend=labels[0])],
    )


@pytest.mark.parametrize(("without", "low", "high"), [((), 0.95, 1), (("cue",), 0.3, 0.7)])
def test_a_planted_cue_is_learnt_from_the_words_alone(without, low, high):
    rng = np.random.default_rng(0)
    weights = train_through_search([made_up_case(rng) for _ in range(600)], START, 0, without)
    fresh = [made_up_case(rng) for _ in range(100)]
    heard = ([span.word for span in word_spans("ab", one.search(GRAPH, one.scores, weights).arcs)] for one in fresh)
    assert low <= np.mean([words == one.words for words, one in zip(heard, fresh, strict=True)]) <= high
    assert (weights["cue"] == 0) == bool(without)
