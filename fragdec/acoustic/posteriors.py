"""A network's posteriors in the search: as scaled likelihoods of a model's states, and as a garbage model."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import LANES, load_within, maximum, store_within
from fragdec.masks.evidence import OTHER_SPEECH, PHONE_CLASSES, WORD_CLASSES, Evidence
from fragdec.models.model import Model

NO_PHONE = -1
_PRIOR_POWER = 0.7
_SUREST = 8.0  # Nats. A network that errs for a few frames must not push a word out of the beam.


class NetworkScores(NamedTuple):
    """What a network says about each frame, as far as it knows the model."""

    states: np.ndarray | None = None  # (frames, states), log [P(state | Y) / P(state)]
    garbage: np.ndarray | None = None  # (frames,), the nats by which other speech fits better than the model's words


NO_NETWORK = NetworkScores()


def network_scores(evidence: Evidence, model: Model, frames: slice) -> NetworkScores:
    """For phone models, other speech is the best of all English states. For digits, it is a class of their network."""
    states = garbage = None
    if (posteriors := evidence.states) and (columns := state_columns(posteriors.names, model)) is not None:
        rows, priors = posteriors.rows[frames].copy(), np.float32(_PRIOR_POWER) * posteriors.log_priors
        states, leads = np.empty((len(rows), len(columns)), np.float32), np.empty(len(rows), np.float32)
        english = len(posteriors.names[0]) if model.topology.tied is not None else 0
        _divide_by_priors(posteriors.log_posteriors, rows, priors, columns, english, states, leads)
        garbage = leads if english else None
    if has_word_posteriors(evidence, model):
        other = np.exp(evidence.words[frames, OTHER_SPEECH])  # type: ignore[index]
        garbage = np.log((other + 1e-6) / (1 + 1e-6 - other))
    return NetworkScores(states, None if garbage is None else np.minimum(garbage, _SUREST))


@kernel
def _divide_by_priors(
    table: np.ndarray,
    rows: np.ndarray,
    log_priors: np.ndarray,
    columns: np.ndarray,
    english: int,
    states: np.ndarray,
    leads: np.ndarray,
) -> None:
    """Each frame's ratios in the `columns`, and how far the best of the first `english` leads their best."""
    for t in range(len(rows)):
        if t and rows[t] == rows[t - 1]:
            for s in range(0, len(columns), LANES):
                store_within(states, (t, s), load_within(states, (t - 1, s), 0.0))
            leads[t] = leads[t - 1]
            continue
        best = other = np.float32(-np.inf)
        for s in range(len(columns)):
            states[t, s] = table[rows[t], np.uint32(columns[s])] - log_priors[np.uint32(columns[s])]
            best = maximum(best, states[t, s])
        for column in range(english):
            other = maximum(other, table[rows[t], column] - log_priors[column])
        leads[t] = other - best


def has_word_posteriors(evidence: Evidence, model: Model) -> bool:
    return evidence.words is not None and set(WORD_CLASSES).issuperset(model.topology.words)


@lru_cache(16)
def state_columns(names: tuple[tuple[str, ...], ...], model: Model) -> np.ndarray | None:
    """Phone models may have been cut down to some of their states. Whole words must have all of theirs."""
    first = 0
    for own in names:
        columns = {name: first + k for k, name in enumerate(own)}
        if model.state_names == own or (model.topology.tied is not None and columns.keys() >= set(model.state_names)):
            return np.array([columns[name] for name in model.state_names])
        first += len(own)
    return None


def phone_classes(model: Model) -> np.ndarray:
    """Each state's index in PHONE_CLASSES, or NO_PHONE."""
    numbers = {phone: number for number, phone in enumerate(PHONE_CLASSES)}
    return np.array([numbers.get(name.partition("/")[0], NO_PHONE) for name in model.state_names])
