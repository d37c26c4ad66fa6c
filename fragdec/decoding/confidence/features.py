"""What the verifier reads: measures of each frame along the best path, averaged over a word and around it."""

import math
from collections.abc import Sequence
from enum import Enum

import numpy as np

from fragdec.acoustic.posteriors import has_word_posteriors, state_columns
from fragdec.decoding.confidence.measures import sound_measures, window_means
from fragdec.decoding.confidence.path_scores import posterior_measures, score_measures
from fragdec.decoding.confidence.phones import Phones, phone_measures, state_measures
from fragdec.decoding.explanation import Explanation
from fragdec.frontend.grid import FrontEnd, frames_in
from fragdec.models.topology import Topology
from fragdec.search.graph import PAUSE, Span

_JUST_BEFORE, _BEFORE, _AFTER = frames_in(0.4), frames_in(1.5), frames_in(0.5)  # A stream can wait no longer.
_WINDOWS, _LENGTHS = 5, 3
_OF_PHONE_MODELS = 2  # Measures. They come last.


class GarbageModel(Enum):
    """The model of all other speech that the verifier weighs a word against."""

    NETWORK = "network"  # The head of the digits' mask network.
    STATES = "states"  # The head of the general network, which knows the states of the model's typed words.
    GENERAL = "general"  # For any other model, that head's phones beside the phone models.
    PHONES = "phones"  # The phone models, if they can score the model's cepstra.
    NONE = "none"


def garbage_model_for(explanation: Explanation) -> GarbageModel:
    """The best garbage model that the mask's evidence and the model's features allow."""
    model, states = explanation.acoustic.model, explanation.evidence.states
    if has_word_posteriors(explanation.evidence, model):
        return GarbageModel.NETWORK
    if states and model.topology.tied is not None and state_columns(states.names, model) is not None:
        return GarbageModel.STATES
    if not model.cepstral or model.front_end != FrontEnd():
        return GarbageModel.NONE
    return GarbageModel.PHONES if explanation.evidence.phones is None else GarbageModel.GENERAL


def frame_measures(
    explanation: Explanation, words: np.ndarray, garbage: GarbageModel, phones: Phones | None
) -> np.ndarray:
    """The verifier's measures, (frames, measures), given each frame's word number or PAUSE in `words`.

    The first says whether the frame was scored. All are 0 in silence, so that a recording's ends look like a pause.
    """
    in_word = words != PAUSE
    scores = score_measures(explanation, words, phones.packed if phones else None)
    parts = [scores[:, :4], sound_measures(explanation, in_word), scores[:, 4:]]
    if garbage is GarbageModel.NETWORK:
        parts.append(posterior_measures(explanation, words))
    if garbage is GarbageModel.STATES:
        parts.append(state_measures(explanation, in_word))
    if phones and garbage is GarbageModel.GENERAL:
        parts.append(phone_measures(explanation, in_word, phones))
    return np.concatenate(parts, axis=1, dtype=np.float32)


def word_features(measures: np.ndarray, spans: Sequence[Span], topology: Topology) -> np.ndarray:
    """The verifier's input, (words, features): the measures' means over each half of a word and around it."""
    firsts, stops, lengths = [], [], []
    for word, start, stop in spans:
        middle, states = (start + stop) // 2, len(topology.states[word])
        firsts += [start, middle, start - _JUST_BEFORE, start - _BEFORE, stop]
        stops += [middle, stop, start, start, stop + _AFTER]
        stretch = math.log((stop - start) / topology.mean_frames[word])
        lengths.append((min(stretch, 0), max(stretch, 0), math.log(min(states, 16))))
    features = np.empty((len(spans), _WINDOWS * measures.shape[1] + _LENGTHS), np.float32)
    features[:, :-_LENGTHS] = window_means(measures, np.array(firsts), np.array(stops)).reshape(len(spans), -1)
    features[:, -_LENGTHS:] = lengths
    return features


def without_phone_models(features: np.ndarray) -> np.ndarray:
    """The features for no garbage model, from those for the phone models."""
    by_window = features[:, :-_LENGTHS].reshape(len(features), _WINDOWS, -1)[..., :-_OF_PHONE_MODELS]
    return np.hstack([by_window.reshape(len(features), -1), features[:, -_LENGTHS:]])
