"""Between power and dB."""

import numpy as np

SILENT_DB = -160.0


def to_db(power: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(power, 10 ** (SILENT_DB / 10))) * float(10 / np.log(10))


def to_power(level_db: np.ndarray) -> np.ndarray:
    return np.exp(level_db * float(np.log(10) / 10))
