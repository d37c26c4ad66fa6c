"""Boosted maximum mutual information: move the Gaussians so that each transcript beats every other word string."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from fragdec.acoustic.gaussians import best_log_densities, pack_for_densities
from fragdec.batch import ALONE, Workers
from fragdec.models.gmm import GMMs
from fragdec.models.grammar import word_loop, word_sequence
from fragdec.models.topology import Topology
from fragdec.progress import track
from fragdec.search.graph import compile_graph
from fragdec.search.posteriors import state_posteriors
from fragdec.training.example import Example
from fragdec.training.gmm import Statistics, statistics
from fragdec.training.hmms import variance_floor

_ACOUSTIC_SCALE = 0.05
_BOOST = 0.1  # Nats a frame given to the wrong words, which asks for a margin.
_SMOOTHING_FRAMES = 50.0
_INERTIA = 4.0  # With half as much, the updates overshoot.
_EXAMPLES_PER_ROUND = 1000
_NEGLIGIBLE = 0.01


def discriminate(
    topology: Topology, mixtures: GMMs, examples: Sequence[Example], rounds: int, workers: Workers = ALONE
) -> GMMs:
    """Each round learns from a share of the examples, and the shares take turns."""
    floor = variance_floor(np.concatenate([example.features for example in examples]))
    shares = max(len(examples) // _EXAMPLES_PER_ROUND, 1)
    for turn in track(range(rounds), "Discriminative training", rounds):
        share = examples[turn % shares :: shares]
        chunks = workers.chunked(partial(_disagreements, topology, mixtures), share)
        frames, state, excess = (np.concatenate(column) for column in zip(*chain(*chunks), strict=True))
        means, variances = mixtures.means.copy(), mixtures.variances.copy()
        for s in np.unique(state):
            own, weights = frames[state == s], excess[state == s]
            wanted, unwanted = (statistics(mixtures[s : s + 1], own, np.maximum(sign * weights, 0)) for sign in (1, -1))
            means[s], variances[s] = _extended_baum_welch(means[s], variances[s], wanted, unwanted)
        mixtures = GMMs(mixtures.weights, means, np.maximum(variances, floor))
    return mixtures


def _disagreements(topology: Topology, mixtures: GMMs, examples: Sequence[Example]) -> list[tuple[np.ndarray, ...]]:
    """Frames, states, and how much likelier the state is there with the transcript than without."""
    packed, loop = pack_for_densities(mixtures), compile_graph(topology, word_loop(topology.words))
    membership = np.eye(1 + len(topology.words))[topology.word_of_state]
    found: list[tuple[np.ndarray, ...]] = []
    for example in examples:
        if len(example.features) >= max(sum(topology.state_counts[word] for word in example.words), 1):
            scores = _ACOUSTIC_SCALE * best_log_densities(packed, example.features)
            right = state_posteriors(compile_graph(topology, word_sequence(example.words)), scores)
            excess = right - state_posteriors(loop, scores - _BOOST * right @ membership @ membership.T)
            frame, state = np.nonzero(np.abs(excess) > _NEGLIGIBLE)
            found.append((example.features[frame], state, excess[frame, state]))
    return found


def _extended_baum_welch(
    means: np.ndarray, variances: np.ndarray, wanted: Statistics, unwanted: Statistics
) -> tuple[np.ndarray, np.ndarray]:
    inertia = (_INERTIA * (wanted.counts + unwanted.counts) + _SMOOTHING_FRAMES)[:, None]
    counts = (wanted.counts - unwanted.counts)[:, None] + inertia
    new_means = (wanted.sums - unwanted.sums + inertia * means) / counts
    new_variances = (wanted.squares - unwanted.squares + inertia * (variances + means**2)) / counts - new_means**2
    return new_means, np.maximum(new_variances, variances / 2)
