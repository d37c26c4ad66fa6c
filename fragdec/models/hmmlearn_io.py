"""Word models to and from hmmlearn's GMMHMM."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fragdec.errors import FragdecError
from fragdec.models.gmm import GMMs
from fragdec.models.topology import SILENCE, Topology


def to_hmmlearn(topology: Topology, mixtures: GMMs) -> tuple[dict[str, Any], Any]:
    """A GMMHMM for each word, and one for silence. hmmlearn's paths never leave, so a last state always stays."""
    try:
        from hmmlearn.hmm import GMMHMM
    except ImportError:
        raise FragdecError("exporting needs hmmlearn: pip install hmmlearn, which may need a C++ compiler") from None

    def export(states: np.ndarray) -> Any:
        hmm = GMMHMM(len(states), mixtures.weights.shape[1], init_params="")
        stay = np.append(topology.stay[states[:-1]], 1.0)
        hmm.startprob_, hmm.transmat_ = np.eye(len(states))[0], np.diag(stay) + np.diag(1 - stay[:-1], 1)
        own = mixtures[states]
        hmm.weights_, hmm.means_, hmm.covars_, hmm.n_features = (
            own.weights,
            own.means,
            own.variances,
            own.means.shape[2],
        )
        return hmm

    return {word: export(states) for word, states in topology.states.items()}, export(np.array([SILENCE]))


def from_hmmlearn(
    words: Mapping[str, Any], silence: Any, last_stay: float = 0.7, silence_stay: float = 0.95
) -> tuple[Topology, GMMs]:
    """From left-to-right GaussianHMMs or GMMHMMs with diagonal covariances, and a silence model of one state.

    hmmlearn keeps no probability of leaving a model, so `last_stay` and `silence_stay` supply it.
    """
    if silence.n_components != 1:
        raise FragdecError("the silence model must have one state")
    stays, states = [[silence_stay]], _states("silence", silence)
    for word, hmm in words.items():
        stay = np.diag(hmm.transmat_)
        if not np.allclose(stay[:-1] + np.diag(hmm.transmat_, 1), 1) or not np.isclose(hmm.startprob_[0], 1):
            raise FragdecError(f"{word}: the model must start in its first state, and go left to right with no skips")
        stays.append([*np.clip(stay[:-1], 1e-6, 1 - 1e-6), last_stay])
        states += _states(word, hmm)
    weights = np.zeros((len(states), max(len(own) for own, _, _ in states)))
    means, variances = (np.ones((*weights.shape, states[0][1].shape[1])) for _ in range(2))
    for state, parts in enumerate(states):
        for array, part in zip((weights, means, variances), parts, strict=True):
            array[state, : len(part)] = part
    topology = Topology({word.lower(): hmm.n_components for word, hmm in words.items()}, np.concatenate(stays))
    return topology, GMMs(weights, means, variances)


def _states(name: str, hmm: Any) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    if hmm.covariance_type != "diag":
        raise FragdecError(f"{name}: only diagonal covariances can be marginalised, not {hmm.covariance_type!r}")
    if hasattr(hmm, "weights_"):
        return list(zip(hmm.weights_, hmm.means_, hmm.covars_, strict=True))
    return [
        (np.ones(1), mean[None], np.diag(covariance)[None])
        for mean, covariance in zip(hmm.means_, hmm.covars_, strict=True)
    ]
