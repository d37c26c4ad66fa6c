"""Training scenes as the networks' inputs and targets, quantised so that hours of them fit in memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fragdec.frontend.decibels import SILENT_DB, to_db, to_power
from fragdec.frontend.scene import Scene
from fragdec.masks.evidence import NOBODY, OTHER_SPEECH, WORD_CLASSES
from fragdec.masks.network_inputs import INPUT_STEP, network_inputs
from fragdec.models.model import Model
from fragdec.models.topology import SILENCE
from fragdec.training.simulation.scenes import SceneMaker
from fragdec.training.simulation.training_scene import RATE, TrainingScene
from fragdec.training.simulation.voice_scenes import VoiceSceneMaker

LEVEL_STEP_DB = 0.5
LOWEST_DB = -70.0
NO_DIGIT = -1  # Nobody or other speech, since a voice behind the digits may be as near as theirs.
_DEEPEST_LEVEL_DB = 45.0  # Under the loudest sound. With no speech, the level would sink as far as the floor does.
_REGION = (9, 7)  # Frames and channels.
_FAINTEST = 10 ** (SILENT_DB / 20)  # A voice under this power dominates nothing.


class NetworkExample(NamedTuple):
    """The inputs and targets of one scene, for a network of one voice."""

    inputs: np.ndarray  # (frames, inputs), int8 in steps of INPUT_STEP
    levels: np.ndarray  # (frames, 2, channels), uint8 steps above LOWEST_DB: the mixture and the speech, normalised
    dominant: np.ndarray  # (frames, channels), whether the speech is louder than the noise
    leaning: np.ndarray  # (frames, channels), int8: the percentage of the cells around that are dominant
    states: np.ndarray
    classes: np.ndarray  # (frames,), of WORD_CLASSES, or NO_DIGIT
    taught: np.ndarray  # (frames,), false where the frame trains only the word classes


class VoiceExample(NamedTuple):
    """The inputs and targets of one scene, for a network of two voices."""

    inputs: np.ndarray  # (frames, inputs), as a NetworkExample has them
    levels: np.ndarray  # (frames, voices, 2, channels), likewise
    source: np.ndarray  # (frames, channels), the loudest: either voice, or 2 for the background
    labels: np.ndarray  # (frames, voices, 3): the phone, the phone models' state, and the digits' or UNKNOWN_STATE


def network_example(maker: SceneMaker, index: int) -> NetworkExample:
    made = maker.scene(index)
    mixture, speech, noise = made.scenes(maker.model)
    speech_db = _spoken_db(speech, made.states)
    dominant = speech_db > (noise.ratemap if made.noise.any() else SILENT_DB)
    return NetworkExample(
        _quantised_inputs(mixture, 1),
        _quantised_levels(maker.model, mixture, speech_db),
        dominant,
        ndimage.uniform_filter(dominant * np.float32(100), _REGION).astype(np.int8),
        made.states.astype(np.int16),
        _word_classes(made),
        made.taught,
    )


def voice_example(maker: VoiceSceneMaker, index: int) -> VoiceExample:
    voices = first, second = maker.scene(index)
    mixture = Scene(replace(first, speech=first.speech + second.speech).samples, RATE)
    rest = (Scene(first.noise, RATE).power if first.noise.any() else np.zeros(mixture.shape)) + _FAINTEST
    spoken, states = np.full((2, *mixture.shape), SILENT_DB, np.float32), np.stack([first.states, second.states], 1)
    for k, voice in enumerate(voices):
        if voice.speech.any():
            spoken[k] = _spoken_db(alone := Scene(voice.speech, RATE), voice.states)
            rest = rest + np.maximum(alone.power - to_power(spoken[k]), 0)
    digit_states = np.stack([first.digit_states, second.digit_states], 1)
    return VoiceExample(
        _quantised_inputs(mixture, 2),
        np.stack([_quantised_levels(maker.model, mixture, own) for own in spoken], 1),
        np.argmax([*spoken, to_db(rest)], axis=0).astype(np.int8),
        np.stack([maker.phone_of_state[states], states, digit_states], 2, dtype=np.int16),
    )


def _quantised_inputs(mixture: Scene, voices: int) -> np.ndarray:
    return np.round(network_inputs(mixture, voices) / INPUT_STEP).astype(np.int8)


def _quantised_levels(model: Model, mixture: Scene, speech_db: np.ndarray) -> np.ndarray:
    level_db = model.normalisation(np.minimum(to_power(speech_db), mixture.power), mixture.power, mixture.floor_db)
    level_db = np.maximum(level_db, mixture.reference_db - _DEEPEST_LEVEL_DB)
    levels_db = np.stack([mixture.ratemap, speech_db], axis=1) - level_db[:, None]
    return np.clip(np.round((levels_db - LOWEST_DB) / LEVEL_STEP_DB), 0, 255).astype(np.uint8)


def _word_classes(scene: TrainingScene) -> np.ndarray:
    classes = np.select([scene.states != SILENCE, scene.talk_behind], [OTHER_SPEECH, NO_DIGIT], NOBODY).astype(np.int8)
    for word, start, stop in scene.spans:
        classes[start:stop] = WORD_CLASSES.index(word)
    return classes


def _spoken_db(speech: Scene, states: np.ndarray) -> np.ndarray:
    """The speech's ratemap, silenced between words, where it holds only breath and hiss that a mask should remove."""
    return np.where(ndimage.maximum_filter1d(states != SILENCE, 7)[:, None], speech.ratemap, SILENT_DB)
