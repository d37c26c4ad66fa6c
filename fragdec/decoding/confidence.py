"""How sure the decoder is of each frame's word."""

import numpy as np

from fragdec.decoding.engine import Engine, Explanation
from fragdec.frontend.cepstra import cepstral_features
from fragdec.models.topology import SILENCE
from fragdec.search.fast import best_log_densities

_ACOUSTIC_SCALE = 0.3


def frame_confidences(engine: Engine, explanation: Explanation) -> np.ndarray:
    """(frames,): the posterior of the chosen word's states together, from each repaired frame alone."""
    spoken = explanation.states != SILENCE
    repaired_db = explanation.repaired_db
    features = repaired_db if engine.model.cepstral is None else cepstral_features(repaired_db)
    scores = _ACOUSTIC_SCALE * best_log_densities(engine.whole_frames, features[spoken])
    posteriors = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    word_of_state = engine.model.topology.word_of_state
    own = word_of_state == word_of_state[explanation.states[spoken], None]
    confidences = np.ones(len(spoken))
    confidences[spoken] = np.minimum((posteriors * own).sum(axis=1) / posteriors.sum(axis=1), 1)
    return confidences
