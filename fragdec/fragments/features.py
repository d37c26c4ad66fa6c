"""What tells a fragment of speech from one of noise: its mask, its periodicity and its onsets."""

import numpy as np
from scipy import ndimage

from fragdec.fragments.regions import Fragments
from fragdec.frontend.grid import frames_in
from fragdec.masks.cue_features import Features
from fragdec.masks.evidence import logit
from fragdec.scene import Scene

# With those of voices.py.
PERIODICITY = (
    "periodic",
    "second voice",
    "pitch unlike the target's",
    "higher than a voice",
    "periodic voice",
    "pitch carries on",
    "pitch of the phrase",
)
ONSETS = ("onset", "offset", "abrupt onset", "voice's onsets", "onset after a swap", "offset before a swap")
_NEARBY = frames_in(5.01)


def fragment_features(scene: Scene, mask: np.ndarray, fragments: Fragments) -> Features:
    pitch_hz, strength, agreement = scene.periodicity
    octaves = np.log2(pitch_hz[0])
    target_voicing = (mask * np.maximum(agreement[0], 0)).sum(axis=1) * strength[0] ** 2 + 1e-6
    target_octaves = ndimage.uniform_filter1d(target_voicing * octaves, _NEARBY) / ndimage.uniform_filter1d(
        target_voicing, _NEARBY
    )
    level_db = scene.ratemap - scene.reference_db
    by_cell = {
        "mask log odds": logit(mask) / 4,
        "mask": mask,
        "level": level_db / 20,
        "loud": np.maximum(level_db / 20, -1),
        "height": np.minimum(scene.ratemap - scene.floor_db, 30) / 20,
        "frequency": np.linspace(-1, 1, scene.shape[1]),
        "periodic": agreement[0],
        "second voice": np.maximum(agreement[1] - agreement[0], 0),
        "pitch unlike the target's": agreement[0]
        * (np.minimum(2 * np.abs(octaves - target_octaves), 1) * strength[0])[:, None],
        "higher than a voice": np.clip(pitch_hz[0, :, None] / 100 - 2.5, 0, 1),
        "onset": scene.onsets_db / 5,
        "offset": scene.offsets_db / 5,
        "abrupt onset": np.square(scene.onsets_db / 10),
    }
    features = {name: fragments.means(values) for name, values in by_cell.items()}
    return features | {"size": np.log(fragments.sizes / 100), "length": np.log((fragments.stop - fragments.start) / 10)}
