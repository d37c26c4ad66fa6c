"""A training scene as the network's inputs and targets, small enough to keep tens of hours in memory."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fragdec.frontend.decibels import SILENT_DB
from fragdec.masks.network import network_inputs
from fragdec.models.topology import SILENCE
from fragdec.scene import Scene
from fragdec.training.scenes import SceneMaker

INPUT_STEP = 1 / 32
LEVEL_STEP_DB = 0.5
LOWEST_DB = -110.0


class NetworkExample(NamedTuple):
    inputs: np.ndarray  # (frames, inputs), int8 in steps of INPUT_STEP
    levels: np.ndarray  # (frames, 3, channels), uint8 steps above LOWEST_DB: the mixture, its floor, and the speech
    dominant: np.ndarray  # (frames, channels), whether the speech is louder than the noise
    states: np.ndarray


def network_example(maker: SceneMaker, index: int) -> NetworkExample:
    made = maker.scene(index)
    mixture, speech, noise = made.scenes(maker.model)
    speech_db = spoken_db(speech, made.states)
    levels_db = np.stack([mixture.ratemap, mixture.floor_db, speech_db], axis=1) - mixture.reference_db[:, None]
    inputs = np.clip(np.round(network_inputs(mixture, 1) / INPUT_STEP), -127, 127).astype(np.int8)
    levels = np.clip(np.round((levels_db - LOWEST_DB) / LEVEL_STEP_DB), 0, 255).astype(np.uint8)
    return NetworkExample(inputs, levels, speech_db > noise.ratemap, made.states.astype(np.int16))


def spoken_db(speech: Scene, states: np.ndarray) -> np.ndarray:
    """Between words a clean recording holds only breath and hiss, which a mask should treat as noise."""
    return np.where(ndimage.maximum_filter1d(states != SILENCE, 7)[:, None], speech.ratemap, SILENT_DB)
