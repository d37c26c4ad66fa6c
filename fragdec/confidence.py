"""How likely each word is to be right."""

import numpy as np

from fragdec.acoustic.gaussians import best_log_densities
from fragdec.explanation import Explanation
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.decibels import to_power
from fragdec.masks.evidence import sigmoid
from fragdec.models.topology import SILENCE
from fragdec.stages import stage

_STRIDE = 3  # Neighbouring frames say much the same, and scoring every state is the main cost.
# A logistic regression, fitted on noisy digits of the dev split.
_FIT_WEIGHT, _MARGIN_WEIGHT, _SHARE_WEIGHT, _BIAS = 0.27, 0.46, 3.9, -1.55


@stage("search")
def frame_confidences(explanation: Explanation) -> np.ndarray:
    """(frames,): the confidence of each frame's word, and 1 in silence.

    It weighs how near the chosen states come to each frame's best, the word's lead over its closest rival, and the
    share of its power that the mask took for speech before any word was known.
    """
    model, spans = explanation.acoustic.model, explanation.spans
    confidences = np.ones(len(explanation.states))
    if not spans:
        return confidences
    sampled = [np.arange(start, stop, _STRIDE) for _, start, stop in spans]
    frames, counts = np.concatenate(sampled), np.array([len(own) for own in sampled])

    def word_means(values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values, np.cumsum(counts) - counts).T / counts).T

    repaired_db, states = explanation.repaired_db, explanation.states[frames]
    features = repaired_db if model.cepstral is None else cepstral_features(repaired_db)
    scores = best_log_densities(explanation.acoustic.whole_frames, features[frames])
    chains = [np.array([SILENCE]), *model.topology.states.values()]
    by_word = np.maximum.reduceat(scores[:, np.concatenate(chains)], np.cumsum([0, *map(len, chains[:-1])]), axis=1)
    fit = word_means(scores[np.arange(len(frames)), states] - by_word.max(axis=1))

    means = word_means(by_word)
    chosen = np.arange(means.shape[1]) == np.array([[1 + model.topology.words.index(span.word)] for span in spans])
    margin = means[chosen] - np.where(chosen, -np.inf, means).max(axis=1)

    power = to_power(repaired_db[frames])
    share = word_means((power * explanation.evidence.speech[frames]).sum(axis=1)) / word_means(power.sum(axis=1))
    log_odds = _FIT_WEIGHT * fit + _MARGIN_WEIGHT * margin + _SHARE_WEIGHT * share + _BIAS
    for (_, start, stop), confidence in zip(spans, sigmoid(log_odds), strict=True):
        confidences[start:stop] = confidence
    return confidences
