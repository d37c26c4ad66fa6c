"""First word models, from transcripts with no times."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fragdec.errors import FragdecError
from fragdec.models.gmm import GMMs
from fragdec.models.topology import Topology
from fragdec.progress import track
from fragdec.training.example import Example

_FIRST_EXAMPLES = 30


def first_estimates(examples: Sequence[Example], states: int, floor: np.ndarray) -> tuple[Topology, GMMs]:
    """Share each example's loud frames evenly among its words, and let hmmlearn fit one Gaussian a state."""
    tokens, quiet = defaultdict(list), []
    for example in sorted(examples, key=lambda example: len(example.words)):  # Short strings divide best.
        loudness = example.features[:, 0]
        if len(loudness) < max(states * len(example.words), 1):
            continue
        loud = loudness >= loudness.min() + 0.3 * np.ptp(loudness)
        quiet.append(example.features[loudness <= np.quantile(loudness, 0.05 if example.words else 1)])
        speech = example.features[loud] if loud.sum() >= states * len(example.words) else example.features
        for word, token in zip(example.words, np.array_split(speech, max(len(example.words), 1)), strict=False):
            tokens[word].append(token)
    words = sorted({word for example in examples for word in example.words})
    if unheard := [word for word in words if word not in tokens]:
        raise FragdecError(f"no example is long enough to train: {', '.join(unheard)}")
    silence = np.concatenate(quiet).astype(float)
    parts = [(silence.mean(axis=0)[None], silence.var(axis=0)[None])]
    for word in track(words, "First estimates", len(words)):
        parts.append(_fit_word(tokens[word][:: 1 + len(tokens[word]) // _FIRST_EXAMPLES], states, floor))
    means, variances = (np.concatenate(part)[:, None] for part in zip(*parts, strict=True))
    mixtures = GMMs(np.ones((len(means), 1)), means, np.maximum(variances, floor))
    topology = Topology(dict.fromkeys(words, states), np.full(len(means), 0.8))
    return topology, mixtures


def _fit_word(tokens: list[np.ndarray], states: int, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    try:
        from hmmlearn.hmm import GaussianHMM
    except ImportError:
        raise FragdecError("training needs hmmlearn: pip install hmmlearn") from None

    frames = np.concatenate(tokens).astype(float)
    evenly = np.concatenate([np.arange(len(token)) * states // len(token) for token in tokens])
    means = np.stack([frames[evenly == state].mean(axis=0) for state in range(states)])
    variance = np.maximum(frames.var(axis=0), floor)
    # The priors keep a state finite when it gets few frames or none.
    hmm = GaussianHMM(
        states,
        n_iter=4,
        init_params="",
        params="mc",
        means_prior=means,
        means_weight=1,
        covars_prior=4 * variance,
        covars_weight=5,
    )
    hmm.startprob_ = np.eye(states)[0]
    hmm.transmat_ = 0.8 * np.eye(states) + 0.2 * np.eye(states, k=1)
    hmm.transmat_[-1, -1] = 1.0
    hmm.means_, hmm.covars_ = means, np.tile(variance, (states, 1))
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # It warns of scarce data, which the priors allow for.
    hmm.fit(frames, [len(token) for token in tokens])
    return hmm.means_, np.diagonal(hmm.covars_, axis1=1, axis2=2)
