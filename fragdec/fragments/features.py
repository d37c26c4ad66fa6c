"""What tells a fragment of speech from one of noise: its mask, its periodicity and its onsets."""

import numpy as np

from fragdec.fragments.regions import Fragments
from fragdec.frontend.grid import frames_in
from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import LANES, load_within, maximum, minimum, splat, store_within
from fragdec.kernels.sliding import sliding_mean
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
_OF_CELLS = (  # In the order of `_describe_cells`.
    "mask log odds",
    "mask",
    "level",
    "loud",
    "height",
    "periodic",
    "second voice",
    "pitch unlike the target's",
    "higher than a voice",
    "onset",
    "offset",
    "abrupt onset",
    "frequency",
)


def fragment_features(scene: Scene, mask: np.ndarray, fragments: Fragments) -> Features:
    """Each fragment's means of its cells' features, and its extent."""
    mask, (pitch_hz, strength, agreement) = np.ascontiguousarray(mask, np.float32), scene.periodicity
    octaves = np.log2(pitch_hz[0])
    target_voicing = np.einsum("tc,tc->t", mask, np.maximum(agreement[0], 0)) * strength[0] ** 2 + 1e-6
    target_octaves = sliding_mean(target_voicing * octaves, _NEARBY) / sliding_mean(target_voicing, _NEARBY)
    unlike = np.minimum(2 * np.abs(octaves - target_octaves), 1) * strength[0]
    cells, channels = np.empty((len(_OF_CELLS), *scene.shape), np.float32), scene.shape[1]
    levels = scene.ratemap, scene.reference_db, scene.floor_db, scene.change_db
    _describe_cells(logit(mask), mask, *levels, agreement, pitch_hz[0], unlike, cells)
    cells[-1] = np.arange(1 - channels, channels, 2, dtype=np.float32) / (channels - 1)
    features = dict(zip(_OF_CELLS, fragments.means_of(cells), strict=True))
    return features | {"size": np.log(fragments.sizes / 100), "length": np.log((fragments.stop - fragments.start) / 10)}


@kernel
def _describe_cells(
    log_odds: np.ndarray,
    mask: np.ndarray,
    ratemap: np.ndarray,
    reference_db: np.ndarray,
    floor_db: np.ndarray,
    change_db: np.ndarray,
    agreement: np.ndarray,
    pitch_hz: np.ndarray,
    unlike: np.ndarray,
    cells: np.ndarray,
) -> None:
    for t in range(len(mask)):
        for c in range(0, mask.shape[1], LANES):
            level_db, rise_db = load_within(ratemap, (t, c), 0.0), load_within(change_db, (t, c), 0.0)
            level, onset = (level_db - reference_db[t, 0]) * 0.05, maximum(rise_db, 0.0) * 0.2
            periodic = load_within(agreement, (0, t, c), 0.0)
            features = (
                load_within(log_odds, (t, c), 0.0) * 0.25,
                load_within(mask, (t, c), 0.0),
                level,
                maximum(level, -1.0),
                minimum(level_db - load_within(floor_db, (t, c), 0.0), 30.0) * 0.05,
                periodic,
                maximum(load_within(agreement, (1, t, c), 0.0) - periodic, 0.0),
                periodic * unlike[t],
                splat(min(max(pitch_hz[t] / 100 - 2.5, 0.0), 1.0)),
                onset,
                minimum(rise_db, 0.0) * -0.2,
                onset * onset * 0.25,
            )
            for k in range(len(features)):
                store_within(cells, (k, t, c), features[k])
