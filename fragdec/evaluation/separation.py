"""How near a separated signal is to the clean one."""

import numpy as np


def si_sdr_db(reference: np.ndarray, estimate: np.ndarray) -> float:
    """The scale-invariant signal-to-distortion ratio. A silent estimate scores minus infinity."""
    reference, estimate = (signal - signal.mean(dtype=float) for signal in (reference, estimate))
    target = reference * (estimate @ reference) / (reference @ reference)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(target @ target / np.square(estimate - target).sum())) if target.any() else -np.inf
