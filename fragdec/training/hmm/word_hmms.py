"""Embedded Viterbi training of whole-word HMMs, on any features, from transcripts with no times."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fragdec.acoustic.densities import best_log_densities, pack_for_densities
from fragdec.errors import FragdecError
from fragdec.models.gmm import GMMs
from fragdec.models.grammar import word_sequence
from fragdec.models.topology import SILENCE, Topology
from fragdec.runtime.progress import track
from fragdec.runtime.workers import ALONE, Workers
from fragdec.search.graph import compile_graph
from fragdec.search.posteriors import state_posteriors
from fragdec.search.recogniser import Recogniser
from fragdec.training.hmm.alignment import Alignment, Example, align, aligned_frames, report_skipped, stay_probabilities
from fragdec.training.hmm.gmm import fit_states, variance_floor

FRAMES_PER_STATE = 2.6
_FIRST_STATES = 6
_STATE_RANGE = (4, 20)
_FIRST_EXAMPLES = 30
_BAUM_WELCH_ROUNDS = 10
_ACOUSTIC_SCALE = 0.15  # It keeps the first alignments soft.
_LOUD = 0.3
_STAY = 0.8


class TrainedHmms(NamedTuple):
    topology: Topology
    mixtures: GMMs
    alignments: list[Alignment | None]  # None where an example is too short for its words.


def train_hmms(
    examples: Sequence[Example],
    gaussians: int,
    states: int | None = None,
    workers: Workers = ALONE,
    frames_per_state: float = FRAMES_PER_STATE,
) -> TrainedHmms:
    """Train an HMM for each word. With no `states`, it gets one for each `frames_per_state` of its mean length."""
    floor = variance_floor(np.concatenate([example.features for example in examples]))

    def realigned(topology: Topology, mixtures: GMMs) -> TrainedHmms:
        chunks = workers.chunked(partial(_align_all, topology, mixtures), examples)
        return TrainedHmms(topology, mixtures, [path for chunk in chunks for path in chunk])

    def reestimated(topology: Topology, paths: list[Alignment | None], size: int, start: GMMs | None) -> TrainedHmms:
        (frames, aligned), count = aligned_frames(examples, paths), len(topology.stay)
        occupied = np.bincount(aligned, minlength=count)
        _refuse_unheard([word for word, own in topology.states.items() if not occupied[own].any()])
        topology = Topology(topology.state_counts, stay_probabilities(aligned, count))
        return realigned(topology, fit_states(frames, aligned, count, size, floor, start))

    hmms = realigned(*flat_start(examples, min(states or _FIRST_STATES, _FIRST_STATES), floor))
    for size in (1, 1, 2, 2):
        hmms = reestimated(hmms.topology, hmms.alignments, min(size, gaussians), hmms.mixtures)
    hmms = reestimated(*_resized(hmms, states, frames_per_state), 1, None)
    sizes = [min(2**doublings, gaussians) for doublings in range(int(np.ceil(np.log2(gaussians))) + 1)]
    for size in track([*sizes, gaussians], "Growing the mixtures", len(sizes) + 1):
        hmms = reestimated(hmms.topology, hmms.alignments, size, hmms.mixtures)
    report_skipped(examples, hmms.alignments)
    return hmms


def _align_all(topology: Topology, mixtures: GMMs, examples: Sequence[Example]) -> list[Alignment | None]:
    recogniser = Recogniser(mixtures, rounded=True)
    return [align(topology, recogniser, features, words) for _, features, words in examples]


def _refuse_unheard(words: Sequence[str]) -> None:
    if words:
        raise FragdecError(f"no example is long enough to train: {', '.join(words)}")


def _resized(hmms: TrainedHmms, states: int | None, frames_per_state: float) -> tuple[Topology, list[Alignment | None]]:
    """The final number of states for each word, spread evenly over its aligned examples."""
    lengths = defaultdict(list)
    for span in (span for path in hmms.alignments if path for span in path.spans):
        lengths[span.word].append(span.stop - span.start)
    counts = {
        word: states or int(np.clip(round(np.mean(lengths[word]) / frames_per_state), *_STATE_RANGE))
        for word in hmms.topology.words
    }
    topology = Topology(counts, np.full(1 + sum(counts.values()), 0.5))

    def spread(path: Alignment) -> Alignment:
        frames = np.full_like(path.states, SILENCE)
        for word, start, stop in path.spans:
            frames[start:stop] = topology.states[word][np.arange(stop - start) * counts[word] // (stop - start)]
        return path._replace(states=frames)

    return topology, [path and spread(path) for path in hmms.alignments]


def flat_start(examples: Sequence[Example], states: int, floor: np.ndarray) -> tuple[Topology, GMMs]:
    """One Gaussian a state, by embedded Baum-Welch from the mean of all the loud frames.

    Soft alignments and one variance for all speech keep a rare word from settling on the wrong stretch of a sentence,
    which Viterbi training would never undo.
    """
    words, counts, chosen = sorted({word for example in examples for word in example.words}), Counter[str](), []
    for example in sorted(examples, key=lambda example: len(example.words)):  # Short strings divide best.
        is_wanted = any(counts[word] < _FIRST_EXAMPLES for word in example.words)
        if is_wanted and len(example.features) >= states * len(example.words):
            counts.update(example.words)
            chosen.append(example)
    _refuse_unheard([word for word in words if not counts[word]])

    topology = Topology(dict.fromkeys(words, states), np.full(1 + states * len(words), _STAY))
    frames = np.concatenate([example.features for example in chosen]).astype(float)
    height = np.concatenate([_heights(example.features[:, 0]) for example in chosen])
    kinds = frames[height <= _LOUD], frames[height >= min(_LOUD, height.max())]
    kind = (np.arange(len(topology.stay)) != SILENCE).astype(int)
    means = first_means = np.array([own.mean(axis=0) for own in kinds])[kind]
    variances = np.array([own.var(axis=0) for own in kinds])[kind]
    graphs = [compile_graph(topology, word_sequence(example.words)) for example in chosen]

    def mixtures() -> GMMs:
        return GMMs(np.ones((len(means), 1)), means[:, None], np.maximum(variances, floor)[:, None])

    for _ in track(range(_BAUM_WELCH_ROUNDS), "First estimates", _BAUM_WELCH_ROUNDS):
        densities = pack_for_densities(mixtures())
        occupancy, sums, squares = np.ones((len(means), 1)), first_means.copy(), first_means**2  # A prior of one frame.
        for (_, features, _), graph in zip(chosen, graphs, strict=True):
            used = np.unique(graph.model_state)
            posteriors = state_posteriors(graph, _ACOUSTIC_SCALE * best_log_densities(densities, features)).T[used]
            occupancy[used, 0] += posteriors.sum(axis=1)
            sums[used] += posteriors @ features
            squares[used] += posteriors @ features**2
        means = sums / occupancy
        scatter = squares - sums * means
        variances = np.array([scatter[kind == k].sum(axis=0) / occupancy[kind == k].sum() for k in (0, 1)])[kind]
    return topology, mixtures()


def _heights(loudness: np.ndarray) -> np.ndarray:
    """From 0 in an example's quietest frame to 1 in its loudest."""
    return (loudness - loudness.min()) / max(np.ptp(loudness), 1e-9)
