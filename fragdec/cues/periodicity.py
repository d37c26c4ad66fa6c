"""Two pitch tracks at a time, and the channels that agree with each."""

from typing import NamedTuple

import numpy as np

from fragdec.cues.correlogram import FIRST_LAG, LAG_COUNT, correlogram
from fragdec.frontend.gammatone import WAVE_HOP, WAVE_RATE
from fragdec.kernels.jit import kernel
from fragdec.kernels.lanes import LANES, load, maximum, padded, splat, store, total

_LAGS = (FIRST_LAG + np.arange(LAG_COUNT)).astype(np.float32)
# Every multiple of a period correlates, so shorter lags are favoured.
_PREFERENCE = (1 - 0.07 * np.log2(_LAGS / FIRST_LAG)).astype(np.float32)
_GLIDE_COST = 0.6  # For a change of the whole lag; a frame's salience is at most 1.
_JUMP_COST = 0.3
_LARGEST_GLIDE = 3
_STRETCH = 1000  # Frames.
_OVERLAP = 50


class Periodicity(NamedTuple):
    """The first track is the stronger. The second counts only the correlation that the first leaves unexplained."""

    pitch_hz: np.ndarray  # (2, frames); meaningful only where the track is strong
    strength: np.ndarray  # (2, frames), from 0 to 1; a voice gives about 0.6 in the first track, 0.2 in the second
    agreement: np.ndarray  # (2, frames, channels), each channel's autocorrelation at the track's period


def track_pitches(waves: np.ndarray, ratemap: np.ndarray, floor_db: np.ndarray) -> Periodicity:
    """A long recording is tracked in overlapping stretches, since its correlogram would not fit the cache."""
    parts = []
    for start in range(0, max(len(ratemap), 1), _STRETCH):
        first, stop = max(start - _OVERLAP, 0), min(start + _STRETCH + _OVERLAP, len(ratemap))
        tracks = _track_two(
            correlogram(waves[first * WAVE_HOP :], stop - first), ratemap[first:stop], floor_db[first:stop]
        )
        parts.append([values[:, start - first :][:, :_STRETCH] for values in tracks])
    return Periodicity(*(np.concatenate(values, axis=1) for values in zip(*parts, strict=True)))


def _track_two(correlogram: np.ndarray, ratemap: np.ndarray, floor_db: np.ndarray) -> Periodicity:
    channels = ratemap.shape[1]
    above_floor = np.clip((ratemap - floor_db) / 10, 0.1, 1)
    near_the_peak = np.clip((ratemap - ratemap.max(axis=1, keepdims=True)) / 40 + 1, 0.1, 1)
    weights = padded(above_floor * near_the_peak)
    first = _track(correlogram, weights, np.zeros_like(weights))
    second = _track(correlogram, weights, np.maximum(first[2], 0))
    pitch_hz, strength, agreement = (np.stack(pair) for pair in zip(first, second, strict=True))
    return Periodicity(pitch_hz, strength, agreement[..., :channels])


@kernel
def _track(
    correlogram: np.ndarray, weights: np.ndarray, explained: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    summary = _summarise(correlogram, weights, explained)
    pitch_hz, strength = np.empty(len(summary), np.float32), np.empty(len(summary), np.float32)
    agreement = np.empty(weights.shape, np.float32)
    for t, k in enumerate(_best_path(summary)):
        # A parabola through the peak finds the period between two lags.
        before, at, after = summary[t, k - 1], summary[t, k], summary[t, k + 1]
        shift = min(max(0.5 * (after - before) / max(2 * at - before - after, 1e-3), -0.5), 0.5)
        pitch_hz[t], strength[t] = WAVE_RATE / (_LAGS[k] + shift), at
        for c in range(0, weights.shape[1], LANES):
            value = load(correlogram, (t, k, c)) * (1 - shift * shift)
            value += load(correlogram, (t, k - 1, c)) * (shift * (shift - 1) / 2)
            store(agreement, (t, c), value + load(correlogram, (t, k + 1, c)) * (shift * (shift + 1) / 2))
    return pitch_hz, strength, agreement


@kernel
def _summarise(correlogram: np.ndarray, weights: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """The channels' mean correlation at each lag, beyond what is explained already."""
    summary = np.empty((len(weights), LAG_COUNT), np.float32)
    for t in range(len(weights)):
        scale = 1 / weights[t].sum()
        for k in range(LAG_COUNT):
            weighted = splat(0.0)
            for c in range(0, weights.shape[1], LANES):
                weighted += maximum(load(correlogram, (t, k, c)) - load(explained, (t, c)), 0.0) * load(weights, (t, c))
            summary[t, k] = total(weighted) * scale
    return summary


@kernel
def _best_path(summary: np.ndarray) -> np.ndarray:
    """Viterbi over the inner lags: a pitch glides cheaply, and jumps at a fixed cost."""
    scores = np.full((len(summary) + 1, LAG_COUNT + 2 * _LARGEST_GLIDE), -np.inf, np.float32)
    scores[0] = 0
    step_costs = np.float32(_GLIDE_COST) / _LAGS
    jump = np.float32(_JUMP_COST)
    for t in range(len(summary)):
        before, now = scores[t], scores[t + 1]
        peak = before.max()
        for k in range(1, LAG_COUNT - 1):
            best = peak - jump
            for glide in range(2 * _LARGEST_GLIDE + 1):
                best = max(best, before[k + glide] - np.float32(abs(glide - _LARGEST_GLIDE)) * step_costs[k])
            now[k + _LARGEST_GLIDE] = best - peak + summary[t, k] * _PREFERENCE[k]
    path = np.empty(len(summary), np.int64)
    for t in range(len(summary) - 1, -1, -1):
        now = scores[t + 1]
        path[t] = now.argmax() - _LARGEST_GLIDE
        if t + 1 < len(summary):
            k, best = path[t + 1], now[path[t] + _LARGEST_GLIDE] - jump
            for glide in range(2 * _LARGEST_GLIDE + 1):
                score = now[k + glide] - np.float32(abs(glide - _LARGEST_GLIDE)) * step_costs[k]
                if score > best:
                    best, path[t] = score, k + glide - _LARGEST_GLIDE
    return path
