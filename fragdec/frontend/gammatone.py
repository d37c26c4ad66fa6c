"""A fourth-order gammatone filterbank: four complex one-pole filters in a row, sixteen channels at a time."""

from functools import cache
from typing import NamedTuple

import numpy as np

from fragdec.frontend.grid import FRAMES_PER_S, FrontEnd
from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import LANES, Lanes, load, padded, splat, sqrt, store, where_negative

WAVE_RATE = 4000
WAVE_HOP = WAVE_RATE // FRAMES_PER_S
_STEPS_PER_FRAME = 2
_WINDOW = np.array([1, 3, 4, 4, 3, 1], np.float32) / 16  # Over steps of 5 ms.
_MARGIN_FRAMES = 4  # Room after the end for the window, the filters' delay and the correlogram.
_UNRESOLVED_HZ = 900.0  # Above this a channel holds several harmonics, and its envelope beats at the pitch.
_DC_CUTOFF_HZ = 15.0
_ENVELOPE_CUTOFF_HZ = 50.0


class Filtered(NamedTuple):
    power: np.ndarray  # (frames, channels)
    waves: np.ndarray  # (samples at WAVE_RATE, padded channels): fine structure, or the envelope's ripple


def filter_samples(samples: np.ndarray, front_end: FrontEnd) -> Filtered:
    """Each channel's power, with the filters' delays taken out, and the waves that carry its periodicity."""
    design, delays = _design(front_end)
    frame_count = len(samples) // front_end.hop
    extended = np.empty((frame_count + _MARGIN_FRAMES) * front_end.hop, np.float32)
    extended[: len(samples)] = samples
    extended[len(samples) :] = samples[-1] if len(samples) else 0.0
    _remove_dc(extended, 1 - 2 * np.pi * _DC_CUTOFF_HZ / front_end.sample_rate)
    steps, waves = _filter(extended, design, front_end.sample_rate // WAVE_RATE)
    return Filtered(_frame_power(steps, delays, frame_count), waves)


@cache
def _design(front_end: FrontEnd) -> tuple[np.ndarray, np.ndarray]:
    centres_hz = front_end.centres_hz
    bandwidths_hz = 1.019 * 24.7 * (1 + 0.00437 * centres_hz)
    poles = np.exp(2 * np.pi * (1j * centres_hz - bandwidths_hz) / front_end.sample_rate)
    gains = np.sqrt(2) * (1 - np.abs(poles)) ** 4  # A tone at the centre keeps its power.
    delays = np.round(3 / (2 * np.pi * bandwidths_hz) * FRAMES_PER_S * _STEPS_PER_FRAME).astype(np.int64)
    return padded(np.stack([poles.real, poles.imag, gains, centres_hz - _UNRESOLVED_HZ])), delays


@kernel
def _remove_dc(samples: np.ndarray, decay: float) -> None:
    previous, output = samples[0], 0.0
    for n in range(len(samples)):
        # The small constant keeps digital silence from decaying into slow subnormal numbers.
        output = decay * output + (samples[n] - previous + 1e-12)
        previous = samples[n]
        samples[n] = output


@inner
def _one_pole(x: tuple[Lanes, Lanes], y: tuple[Lanes, Lanes], pole: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    return x[0] + pole[0] * y[0] - pole[1] * y[1], x[1] + pole[0] * y[1] + pole[1] * y[0]


@kernel
def _filter(samples: np.ndarray, design: np.ndarray, decimation: int) -> tuple[np.ndarray, np.ndarray]:
    waves_per_step = WAVE_HOP // _STEPS_PER_FRAME
    waves = np.empty((len(samples) // decimation, design.shape[1]), np.float32)
    steps = np.empty((len(waves) // waves_per_step, design.shape[1]), np.float32)
    zero = splat(0.0)
    for c in range(0, design.shape[1], LANES):
        pole, gain, unresolved = (
            (load(design, (0, c)), load(design, (1, c))),
            load(design, (2, c)),
            load(design, (3, c)),
        )
        first = second = third = fourth = (zero, zero)
        slow_envelope = zero
        for step in range(len(steps)):
            energy = zero
            for w in range(step * waves_per_step, (step + 1) * waves_per_step):
                power = zero
                for n in range(w * decimation, (w + 1) * decimation):
                    first = _one_pole((gain * samples[n], zero), first, pole)
                    second = _one_pole(first, second, pole)
                    third = _one_pole(second, third, pole)
                    fourth = _one_pole(third, fourth, pole)
                    power += fourth[0] * fourth[0] + fourth[1] * fourth[1] + 1e-24
                energy += power
                ripple = sqrt(power) - slow_envelope
                slow_envelope += ripple * (2 * np.pi * _ENVELOPE_CUTOFF_HZ / WAVE_RATE)
                store(waves, (w, c), where_negative(unresolved, fourth[0], ripple))
            store(steps, (step, c), energy / (waves_per_step * decimation))
    return steps, waves


@kernel
def _frame_power(steps: np.ndarray, delays: np.ndarray, frame_count: int) -> np.ndarray:
    power = np.zeros((frame_count, len(delays)), np.float32)
    for t in range(frame_count):
        for k in range(len(_WINDOW)):
            step = _STEPS_PER_FRAME * (t - 1) + k
            for c in range(len(delays)):
                power[t, c] += _WINDOW[k] * steps[max(step + delays[c], 0), c]
    return power
