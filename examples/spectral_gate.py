"""An enhancer's output as a mask. This one is the noisereduce package: pip install noisereduce."""

import noisereduce
import numpy as np

import fragdec


def mask(scene: fragdec.Scene) -> np.ndarray:
    samples, rate = scene.waveform, scene.front_end.sample_rate
    enhanced = noisereduce.reduce_noise(samples, rate, n_fft=4 * rate // 125)
    return fragdec.mask_from_waveform(scene, np.nan_to_num(enhanced), rate)  # It gives NaN on digital silence.
