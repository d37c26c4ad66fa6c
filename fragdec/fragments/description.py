"""What the trees of P(S | Y) know of a fragment: its own sound, its surroundings, and the voice that is heard nearby.

Levels are in dB below the loudest sound nearby, and frequencies in octaves, so any gain and any filterbank will do.
"""

import numpy as np

from fragdec.fragments.regions import Fragments
from fragdec.frontend.decibels import to_db, to_power, total_power
from fragdec.frontend.grid import frames_in
from fragdec.frontend.scene import Scene
from fragdec.kernels.jit import kernel
from fragdec.kernels.sliding import sliding_max, sliding_mean, sliding_min
from fragdec.masks.activations import logit
from fragdec.masks.cue_features import Features
from fragdec.masks.evidence import sigmoid

_BAND_EDGES_HZ = (200, 400, 800, 1400, 2300)
_HIGHEST_VOICE_HZ = 300
_FIRST_TRACKS_LEAD = 0.15  # With one voice, the second track often runs an octave under it, and agrees as well.
_EDGE = frames_in(0.08)
_PHONE, _SYLLABLE, _WORD, _PHRASE, _NEARBY = map(frames_in, (0.05, 0.21, 0.41, 2.01, 3.01))
_TINY = 1e-12


class Description:
    """The features of a scene's fragments. Each one's name starts with its cue, so that a cue can be left out."""

    def __init__(self, scene: Scene, mask: np.ndarray, fragments: Fragments):
        self._scene, self._fragments = scene, fragments
        self._level_db = scene.ratemap - scene.reference_db
        self._power = to_power(self._level_db) + _TINY
        pitch_hz, _, agreement = scene.periodicity
        octaves = np.log2(pitch_hz / 100)[:, :, None]
        self._octaves = np.where(agreement[0] + _FIRST_TRACKS_LEAD >= agreement[1], *octaves)  # Each cell's track's.
        self._voicing = np.maximum(np.maximum(*agreement), 0.01) ** 2
        bands = np.searchsorted(_BAND_EDGES_HZ, scene.centres_hz)[:, None] == np.arange(len(_BAND_EDGES_HZ) + 1)
        self._bands = (bands / np.maximum(bands.sum(axis=0), 1)).astype(np.float32)
        self.features = self._levels() | self._periodicity() | self._onsets() | self._of_mask(mask)

    def in_context(self, log_odds: np.ndarray) -> Features:
        """The features, and how each fragment compares with the speech and the noise that these first odds make out."""
        fragments, own, speech = self._fragments, self.features, sigmoid(log_odds)
        counts = total_power(fragments.paint(speech)), total_power(fragments.paint(np.ones(len(speech))))
        of_frames = {
            f"context: speech within {size}": sliding_mean(counts[0] + 0.05, size) / sliding_mean(counts[1] + 0.1, size)
            for size in (1, _SYLLABLE, 3 * _SYLLABLE, _NEARBY)
        }
        features = own | {"context: first odds": log_odds} | self._over_spans(of_frames)
        for source, share in (("speech", speech), ("noise", 1 - speech)):
            cells = fragments.paint(share**2)
            level_db, voicing = to_db(sliding_mean(total_power(cells * self._power), 11)), cells * self._voicing
            voicing *= np.sqrt(self._power)
            octaves, weight = (sliding_mean(total_power(one), _NEARBY) for one in (voicing * self._octaves, voicing))
            theirs = {"now": level_db, "peak": sliding_max(level_db, _NEARBY), "pitch": octaves / (weight + _TINY)}
            theirs, present = self._over_spans(theirs), sliding_mean(cells, _NEARBY)
            usual_db = (sliding_mean(cells * self._level_db, _NEARBY) - 0.5) / (present + 0.01)
            features |= {
                f"context: over the {source} now": own["level: whole"] - theirs["now"],
                f"context: over the {source} nearby": own["level: whole"] - theirs["peak"],
                f"context: frame over the {source} nearby": own["level: frame"] - theirs["peak"],
                f"context: over the {source} in its channels": own["level: cell"] - fragments.means(usual_db),
                f"context: {source} in its channels": fragments.means(present),
                f"periodicity: over the pitch of the {source}": own["periodicity: pitch"] - theirs["pitch"],
            }
        return features

    def _levels(self) -> Features:
        scene, fragments, level_db = self._scene, self._fragments, self._level_db
        smooth_db, floor_db = sliding_mean(level_db, _PHONE), scene.floor_db - scene.reference_db
        excess_db, frame_db = level_db - sliding_mean(level_db, _PHRASE), to_db(total_power(self._power))
        octaves, lengths = np.log2(scene.centres_hz), fragments.stop - fragments.start
        of_cells = {
            "cell": level_db,
            "floor": floor_db,
            "over the floor": level_db - floor_db,
            "over the phrase": excess_db,
            "over the word": level_db - sliding_mean(level_db, _WORD),
            "over the trough": level_db - sliding_min(smooth_db, _WORD),
            "under the peak": sliding_max(smooth_db, _PHRASE) - level_db,
            "range": sliding_mean(np.abs(excess_db), _PHRASE),
            "ripple": np.abs(level_db - np.concatenate([level_db[:, :1], level_db[:, :-1]], axis=1)),
            "frequency": octaves,
        }
        of_frames = {
            "frame": frame_db,
            "syllable": sliding_max(frame_db, _SYLLABLE),
            "frame's floor": to_db(total_power(to_power(floor_db))),
            **self._by_band("band", level_db),
            **self._by_band("over the phrase in band", excess_db),
        }
        extent = {
            "whole": to_db(fragments.sums(self._power) / lengths),
            "lowest": octaves[fragments.lowest],
            "highest": octaves[fragments.highest],
            "length": lengths,
            "width": fragments.sizes / lengths / scene.shape[1],
        }
        return _of_cue("level", self._over_cells(of_cells) | self._over_spans(of_frames) | extent)

    def _periodicity(self) -> Features:
        (pitch_hz, strength, agreement), fragments = self._scene.periodicity, self._fragments
        steps = np.abs(np.log2(pitch_hz[0] / np.roll(pitch_hz[0], 1)))
        voicing, weighted = fragments.sums(self._voicing), self._voicing * self._octaves
        pitch = fragments.sums(weighted) / voicing
        own = {
            "voicing": voicing / fragments.sizes,
            "pitch": pitch,
            "pitch spread": fragments.sums(weighted * self._octaves) / voicing - pitch**2,
        }
        of_cells = {"first track": agreement[0], "second track": np.maximum(agreement[1] - agreement[0], 0)}
        of_frames = {
            "frame's pitch": pitch_hz[0],
            "strength": strength[0],
            "second strength": strength[1],
            "glide": np.minimum(steps, 0.05),
            "jumps": steps > 0.1,
            "voice nearby": sliding_max(strength[0] * (pitch_hz[0] < _HIGHEST_VOICE_HZ), _SYLLABLE),
            **self._by_band("band", agreement[0]),
        }
        return _of_cue("periodicity", own | self._over_cells(of_cells) | self._over_spans(of_frames))

    def _onsets(self) -> Features:
        scene, fragments, level_db = self._scene, self._fragments, self._level_db
        frames, change_db = np.arange(len(level_db)), total_power(scene.change_db) / scene.shape[1]
        since = frames[:, None].astype(np.float32) - fragments.paint(fragments.start)
        attack = fragments.sums(self._power * since) / fragments.sums(self._power)  # To its centre of energy.
        flutter_db = np.abs(level_db - sliding_mean(level_db, _PHONE))
        of_cells = {
            "onset": scene.onsets_db,
            "offset": scene.offsets_db,
            "rise": level_db - level_db.take(frames - _EDGE, axis=0, mode="clip"),
            "fall": level_db - level_db.take(frames + _EDGE, axis=0, mode="clip"),
            "flutter": flutter_db,
            "flutter nearby": sliding_mean(flutter_db, _PHRASE),
        }
        of_frames = {
            "common onset": sliding_max(change_db, _SYLLABLE),
            "common offset": sliding_min(change_db, _SYLLABLE),
        }
        own = {"attack": attack, "decay": fragments.stop - fragments.start - attack}
        return _of_cue("onsets", own | self._over_cells(of_cells) | self._over_spans(of_frames))

    def _of_mask(self, mask: np.ndarray) -> Features:
        """What the mask says, and how far to trust it: one that only follows the noise floor knows of no voice."""
        scene = self._scene
        above = np.clip((scene.ratemap - scene.floor_db - 6) / 10, 0, 1)
        count = sliding_mean(total_power(above), _NEARBY) + 0.01
        of_frames = {
            "frame": total_power(mask * self._power) / total_power(self._power),
            "removed nearby": sliding_mean(total_power(above * (1 - mask)), _NEARBY) / count,
            "doubt nearby": sliding_mean(total_power(mask * (1 - mask)), _NEARBY) / scene.shape[1],
            "kept at the floor": sliding_mean(total_power(mask * (scene.ratemap < scene.floor_db + 3)), _NEARBY)
            / scene.shape[1],
        }
        return _of_cue("mask", self._over_cells({"mean": mask, "log odds": logit(mask)}) | self._over_spans(of_frames))

    def _by_band(self, name: str, values: np.ndarray) -> Features:
        return {f"{name} {k}": own for k, own in enumerate(self._bands.T @ values.T, 1)}

    def _over_cells(self, features: Features) -> Features:
        return {name: self._fragments.means(values) for name, values in features.items()}

    def _over_spans(self, features: Features) -> Features:
        """Each series' mean over the frames of each fragment."""
        series = np.array(list(features.values()), np.float32)
        return dict(zip(features, _span_means(series, self._fragments.start, self._fragments.stop), strict=True))


@kernel
def _span_means(series: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    means, sums = np.empty((len(series), len(start))), np.zeros(series.shape[1] + 1)
    for k in range(len(series)):
        so_far = 0.0
        for t in range(series.shape[1]):
            sums[t + 1] = so_far = so_far + series[k, t]
        for f in range(len(start)):
            means[k, f] = (sums[stop[f]] - sums[start[f]]) / (stop[f] - start[f])
    return means


def _of_cue(cue: str, features: Features) -> Features:
    return {f"{cue}: {name}": values for name, values in features.items()}
