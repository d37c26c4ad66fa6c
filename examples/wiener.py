"""A Wiener gain on a short-time Fourier transform, used as a mask."""

import librosa
import numpy as np

import fragdec


def mask(scene: fragdec.Scene) -> np.ndarray:
    samples, rate = scene.waveform, scene.front_end.sample_rate
    grid = fragdec.StftGrid(sample_rate=rate, hop=rate // 125, fft_size=4 * rate // 125)
    power = np.abs(librosa.stft(samples, n_fft=grid.fft_size, hop_length=grid.hop).T) ** 2 + 1e-12
    noise = 4 * np.median(power, axis=0)
    return grid.adapt(scene, np.maximum(1 - noise / power, 0))
