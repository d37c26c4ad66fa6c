"""How well a path agrees with the phones and the states that the general network hears."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import softmax

from fragdec.acoustic.densities import Densities, best_log_densities, pack_for_densities
from fragdec.acoustic.posteriors import NO_PHONE, network_scores, phone_classes
from fragdec.decoding.explanation import Explanation
from fragdec.frontend.grid import frames_in
from fragdec.kernels.sliding import sliding_mean, sliding_min
from fragdec.masks.evidence import PHONE_CLASSES
from fragdec.models.model import Model

_ACOUSTIC_SCALE = 0.3
_LEAST_POSTERIOR = 1e-3
_WORST_LAG = 12.0  # Nats.
_MANY_WORDS = 1000  # The verifier meets few larger vocabularies in training.
_PHONE, _SYLLABLE = frames_in(0.05), frames_in(0.21)


@dataclass(frozen=True, eq=False)
class Phones:
    """The English phone models, used as a garbage model."""

    model: Model

    @cached_property
    def packed(self) -> Densities:
        assert self.model.cepstral
        return pack_for_densities(self.model.cepstral, rounded=True)

    @cached_property
    def classes(self) -> np.ndarray:
        return phone_classes(self.model)


def phone_measures(explanation: Explanation, in_word: np.ndarray, phones: Phones) -> np.ndarray:
    """Seven measures of each frame, from the network's phone posteriors.

    In a word they are the posterior of the path's phone, its logarithm, that again if the states are English phones,
    the highest posterior, the posterior of speech, and whether the states are English phones. In a pause, the seventh
    is the posterior of speech.
    """
    assert explanation.evidence.phones is not None
    posteriors, (shares, is_english) = np.exp(explanation.evidence.phones), _shares(explanation.acoustic.model, phones)
    own, best = np.einsum("tp,tp->t", posteriors, shares[explanation.states]), posteriors.max(axis=1)
    log_own, speech = np.log(own + _LEAST_POSTERIOR) / 5, 1 - posteriors[:, 0]
    of_words = np.array([own, log_own, is_english * (log_own + 0.5), best, speech, np.full(len(own), is_english)])
    return np.vstack([of_words * in_word, speech * ~in_word]).T


def state_measures(explanation: Explanation, in_word: np.ndarray) -> np.ndarray:
    """Ten measures of each frame, from the network's posteriors of a phone model's own states.

    In a word, four say how far the path's state lags the best of all English, and one how far it lags the best of the
    model's. Then come the posterior of its phone, its logarithm and the highest posterior, and the vocabulary's size.
    In a pause, the tenth is the posterior of speech.
    """
    evidence, model, frames = explanation.evidence, explanation.acoustic.model, np.arange(len(in_word))
    scores, garbage = network_scores(evidence, model, slice(None))
    assert scores is not None and garbage is not None and evidence.phones is not None
    among_words = np.minimum(scores.max(axis=1) - scores[frames, explanation.states], _WORST_LAG) * in_word
    lag = np.minimum(among_words + garbage, _WORST_LAG) * in_word
    worst = -sliding_min(-sliding_mean(lag, _PHONE), _SYLLABLE)
    log_own = evidence.phones[frames, _classes_of(model)[explanation.states]]
    of_words = [lag / 5, np.minimum(lag, 2), lag > _WORST_LAG / 2, worst / 5, among_words / 5]
    of_words += [
        np.exp(log_own),
        np.maximum(log_own, np.log(_LEAST_POSTERIOR)) / 5,
        np.exp(evidence.phones.max(axis=1)),
    ]
    of_words += [np.full(len(frames), np.log10(min(len(model.topology.words), _MANY_WORDS)))]
    return np.vstack([np.array(of_words) * in_word, -np.expm1(evidence.phones[:, 0]) * ~in_word]).T


_classes_of = lru_cache(8)(phone_classes)


@lru_cache(8)
def _shares(model: Model, phones: Phones) -> tuple[np.ndarray, bool]:
    """Each state's distribution over PHONE_CLASSES, and whether the states are English phones.

    A state of a whole word gets the phones that its mean sounds like.
    """
    one_hot = np.eye(len(PHONE_CLASSES), dtype=np.float32)
    if ((classes := phone_classes(model)) != NO_PHONE).all():
        return one_hot[classes], True
    assert model.cepstral
    means = np.einsum("sg,sgf->sf", model.cepstral.weights, model.cepstral.means).astype(np.float32)
    return softmax(_ACOUSTIC_SCALE * best_log_densities(phones.packed, means), axis=1) @ one_hot[phones.classes], False
