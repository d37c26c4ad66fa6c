"""Sounds as listeners get them: equally loud, and with nothing but their sound to tell them apart."""

import io
from collections.abc import Sequence

import numpy as np
import soundfile
import soxr
from scipy import signal

_TARGET_LUFS = -26.0
_PEAK = 0.98
_RATE = 48000
_K_WEIGHTING = (  # ITU-R BS.1770's two sections, at 48 kHz.
    (1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585),
    (1, -2, 1, 1, -1.99004745483398, 0.99007225036621),
)


def loudness_lufs(samples: np.ndarray, sample_rate: int) -> float:
    """BS.1770's, except that silence is 50 dB below the loudest block, as a file may come at any level."""
    power = signal.sosfilt(np.array(_K_WEIGHTING), soxr.resample(samples, sample_rate, _RATE)) ** 2
    length = min(len(power), _RATE * 4 // 10)
    blocks = np.lib.stride_tricks.sliding_window_view(power, length)[:: _RATE // 10].mean(axis=1) + 1e-30
    blocks = blocks[blocks > blocks.max() / 1e5]
    return float(10 * np.log10(blocks[blocks > blocks.mean() / 10].mean()) - 0.691)


def low_passed(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """MUSHRA's 3.5 kHz would take nothing from narrowband speech."""
    return signal.sosfilt(signal.butter(10, min(3500, sample_rate / 8), fs=sample_rate, output="sos"), samples)


def as_wavs(sounds: Sequence[tuple[np.ndarray, int]], rng: np.random.Generator) -> list[bytes]:
    """If one would clip, all are turned down. Dither gives the hidden reference other bytes than the open one's."""
    centred = [(samples - samples.mean(), rate) for samples, rate in sounds]
    matched = [own * 10 ** ((_TARGET_LUFS - loudness_lufs(own, rate)) / 20) for own, rate in centred]
    gain = _PEAK / max(_PEAK, *(np.abs(own).max() for own in matched))
    wavs = []
    for own, (_, rate) in zip(matched, sounds, strict=True):
        dithered = np.rint(own * gain * 2**15 + rng.triangular(-1, 0, 1, len(own))).astype(np.int16)
        soundfile.write(file := io.BytesIO(), dithered, rate, format="WAV")
        wavs.append(file.getvalue())
    return wavs
