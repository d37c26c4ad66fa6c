"""Boosted maximum mutual information: move the Gaussians so that each transcript beats every other word string."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from fragdec.acoustic.densities import best_log_densities, pack_for_densities
from fragdec.models.gmm import GMMs
from fragdec.models.grammar import Arc, Grammar, word_loop, word_sequence
from fragdec.models.lexicon import Pronunciations, numbered
from fragdec.models.topology import SILENCE, Topology
from fragdec.runtime.progress import track
from fragdec.runtime.workers import ALONE, Workers
from fragdec.search.graph import compile_graph
from fragdec.search.posteriors import state_posteriors
from fragdec.training.hmm.alignment import Example
from fragdec.training.hmm.gmm import statistics, variance_floor
from fragdec.training.hmm.phone_hmms import PhoneHmms


class _MmiSettings(NamedTuple):
    boost: float  # Nats a frame given to the wrong words, which asks for a margin.
    inertia: float  # Extended Baum-Welch's constant D, as a multiple of a Gaussian's counts.
    smoothing_frames: float
    weight_step: float


_WHOLE_WORDS = _MmiSettings(0.1, 4.0, 50.0, 0.0)  # With half as much inertia, the updates overshoot.
_PHONES = _MmiSettings(0.15, 4.0, 25.0, 0.5)
_MANY_WORDS = 3000  # A tied state is then in few of a round's words, and half the inertia is enough.
_SETTLING_FRAMES = 4.0  # More smoothing in each round, for phones.
_ACOUSTIC_SCALE = 0.05
_EXAMPLES_PER_ROUND = 1000
_WORDS_PER_ROUND = 4000
_MOST_PHONES = 6  # A longer word is seldom mistaken, so it teaches little.
_COMPETITORS = 84
_NEGLIGIBLE = 0.01

# Frames, their states, and each state's numerator posterior less its denominator posterior.
Disagreement = tuple[np.ndarray, np.ndarray, np.ndarray]


def discriminate(
    topology: Topology, mixtures: GMMs, examples: Sequence[Example], rounds: int, workers: Workers = ALONE
) -> GMMs:
    """Train whole words against a word loop. Each round learns from the next share of the examples."""
    floor = variance_floor(np.concatenate([example.features for example in examples]))
    loop, shares = word_loop(topology.words), max(len(examples) // _EXAMPLES_PER_ROUND, 1)
    for turn in track(range(rounds), "Discriminative training", rounds):
        work = partial(_disagreements, topology, mixtures, loop, topology.word_of_state, _WHOLE_WORDS.boost)
        found = chain(*workers.chunked(work, examples[turn % shares :: shares]))
        mixtures = _updated(mixtures, found, _WHOLE_WORDS, floor)
    return mixtures


def discriminate_phones(
    hmms: PhoneHmms,
    lexicon: Pronunciations,
    tokens: Sequence[Example],
    rounds: int,
    floor: np.ndarray,
    workers: Workers = ALONE,
) -> GMMs:
    """Train phones on examples of one word each. Each word competes with a few dozen others, drawn at random."""
    tokens = [token for token in tokens if len(lexicon[token.words[0]][0]) <= _MOST_PHONES]
    inertia = _PHONES.inertia / (2 if len(lexicon) > _MANY_WORDS else 1)
    rng, shares = np.random.default_rng(0), max(len(tokens) // _WORDS_PER_ROUND, 1)
    for turn in track(range(rounds), "Discriminative training", rounds):
        share = tokens[turn % shares :: shares]
        share = [share[k] for k in rng.permutation(len(share))]
        found = chain(*workers.chunked(partial(_among_competitors, hmms, lexicon), share))
        smoothing_frames = _PHONES.smoothing_frames + turn * _SETTLING_FRAMES
        settings = _PHONES._replace(inertia=inertia, smoothing_frames=smoothing_frames)
        hmms = hmms._replace(mixtures=_updated(hmms.mixtures, found, settings, floor))
    return hmms.mixtures


def _among_competitors(hmms: PhoneHmms, lexicon: Pronunciations, tokens: Sequence[Example]) -> list[Disagreement]:
    phone_of_state, found = np.zeros(len(hmms.stay), int), []
    for number in range(1 + len(hmms.triphones.phones)):
        phone_of_state[hmms.triphones.states[:, number]] = number
    for start in range(0, len(tokens), _COMPETITORS):
        some = tokens[start : start + _COMPETITORS]
        words = {word: lexicon[word] for token in some for word in token.words}
        spelt = {name: hmms.triphones.spell(phones) for name, phones in numbered(words).items()}
        used, tied = np.unique(np.concatenate([[SILENCE], *spelt.values()]), return_inverse=True)
        topology = Topology({name: len(states) for name, states in spelt.items()}, hmms.stay[used], tied[1:])
        competitors = Grammar(tuple(Arc(0, 1, word) for word in words), {1: 0.0})
        own = _disagreements(topology, hmms.mixtures[used], competitors, phone_of_state[used], _PHONES.boost, some)
        found += [(frames, used[states], excess) for frames, states, excess in own]
    return found


def _disagreements(
    topology: Topology,
    mixtures: GMMs,
    competitors: Grammar,
    unit_of_state: np.ndarray,
    boost: float,
    examples: Sequence[Example],
) -> list[Disagreement]:
    """Where the numerator and denominator posteriors differ. States of another word or phone are boosted."""
    packed, graph = pack_for_densities(mixtures, rounded=True), compile_graph(topology, competitors)
    membership = np.eye(1 + unit_of_state.max())[unit_of_state]
    found = []
    for example in examples:
        shortest = sum(min(map(len, topology.chains[word])) for word in example.words)
        if len(example.features) >= max(shortest, 1):
            scores = _ACOUSTIC_SCALE * best_log_densities(packed, example.features)
            right = state_posteriors(compile_graph(topology, word_sequence(example.words)), scores)
            excess = right - state_posteriors(graph, scores - (boost * right @ membership)[:, unit_of_state])
            frame, state = np.divmod(np.flatnonzero(np.abs(excess) > _NEGLIGIBLE), excess.shape[1])
            found.append((example.features[frame], state, excess[frame, state]))
    return found


def _updated(mixtures: GMMs, found: Iterable[Disagreement], settings: _MmiSettings, floor: np.ndarray) -> GMMs:
    """One step of extended Baum-Welch."""
    if not (found := [one for one in found if len(one[0])]):
        return mixtures
    frames, states, excess = (np.concatenate(column) for column in zip(*found, strict=True))
    weights, means, variances = mixtures.weights.copy(), mixtures.means.copy(), mixtures.variances.copy()
    order = np.argsort(states, kind="stable")
    for own in np.split(order, 1 + np.flatnonzero(np.diff(states[order]))):
        s = states[own[0]]
        numerator, denominator = (
            statistics(mixtures[s : s + 1], frames[part], np.abs(excess[part]))
            for part in (own[excess[own] > 0], own[excess[own] < 0])
        )
        held = (settings.inertia * (numerator.counts + denominator.counts) + settings.smoothing_frames)[:, None]
        counts = (numerator.counts - denominator.counts)[:, None] + held
        squares = (numerator.squares - denominator.squares + held * (variances[s] + means[s] ** 2)) / counts
        means[s] = (numerator.sums - denominator.sums + held * means[s]) / counts
        variances[s] = np.maximum(squares - means[s] ** 2, variances[s] / 2)
        odds = (numerator.counts + settings.smoothing_frames) / (denominator.counts + settings.smoothing_frames)
        weights[s] *= odds**settings.weight_step
    return GMMs(weights / weights.sum(axis=1, keepdims=True), means, np.maximum(variances, floor))
