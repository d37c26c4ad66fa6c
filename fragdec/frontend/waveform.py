"""One channel at the front end's rate, from a recording as it came."""

import numpy as np
import soxr

from fragdec.errors import FragdecError


def mono_at_rate(samples: np.ndarray, sample_rate: float, target_rate: int) -> np.ndarray:
    if sample_rate < target_rate:
        raise FragdecError(f"the sample rate of {sample_rate:g} Hz is too low: the model needs {target_rate} Hz")
    mono = samples if samples.ndim == 1 else _mix_down(samples)
    if sample_rate != target_rate and len(mono):
        # A DC offset would ring at both ends.
        return soxr.resample(mono - mono.mean(), sample_rate, target_rate).astype(np.float32, copy=False)
    return np.ascontiguousarray(mono, np.float32)


def _mix_down(samples: np.ndarray) -> np.ndarray:
    """The mean of the microphones, after turning over any that is wired in opposite phase and would cancel."""
    if not len(samples):
        return samples[:, 0]
    covariance = np.atleast_2d(np.cov(samples.T, bias=True))
    power = covariance.diagonal()
    loudest = power.argmax()
    opposed = covariance[loudest] < -0.8 * np.sqrt(power * power[loudest])
    return samples @ (np.where(opposed, -1, 1) / len(power)).astype(np.float32)
