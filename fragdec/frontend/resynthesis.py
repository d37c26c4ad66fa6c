"""Apply a gain for each cell to a signal, through a short-time Fourier transform."""

import numpy as np

from fragdec.frontend.adapters import regrid_channels
from fragdec.frontend.settings import FRAMES_PER_S

_WINDOW_S = 0.032


def apply_gains(samples: np.ndarray, sample_rate: int, gains: np.ndarray, centres_hz: np.ndarray) -> np.ndarray:
    """`gains` is (frames, channels), on amplitudes. The result has the length of `samples`, and no delay."""
    import librosa

    hop = round(_WINDOW_S * sample_rate / 4)
    spectrum = librosa.stft(np.pad(samples, (0, 4 * hop)), n_fft=4 * hop, hop_length=hop)
    places = np.clip(np.arange(spectrum.shape[1]) * hop / sample_rate * FRAMES_PER_S - 0.5, 0, len(gains) - 1)
    before, share = places.astype(int), (places % 1).astype(np.float32)[:, None]
    in_time = (1 - share) * gains[before] + share * gains[np.minimum(before + 1, len(gains) - 1)]
    by_bin = regrid_channels(in_time, centres_hz, np.fft.rfftfreq(4 * hop, 1 / sample_rate))
    return librosa.istft(spectrum * by_bin.T, n_fft=4 * hop, hop_length=hop, length=len(samples))
