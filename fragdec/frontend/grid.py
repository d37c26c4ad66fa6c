"""The time-frequency grid that models and masks share."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from fragdec.errors import FragdecError

FRAMES_PER_S = 100


def frames_in(seconds: float) -> int:
    return round(seconds * FRAMES_PER_S)


def frame_times_s(frame_count: int) -> np.ndarray:
    """The frames' centres. Frame `t` stands for the time from `t` to `t + 1` hundredths of a second."""
    return (np.arange(frame_count) + 0.5) / FRAMES_PER_S


def erb_rate(frequency_hz: np.ndarray | float) -> np.ndarray:
    """Glasberg and Moore's count of auditory bandwidths below a frequency."""
    return 21.4 * np.log10(1 + 0.00437 * np.asarray(frequency_hz))


@dataclass(frozen=True)
class FrontEnd:
    """A filterbank. `low_hz` and `high_hz` are its first and last centres, or the outer edges of mel filters."""

    kind: Literal["gammatone", "mel"] = "gammatone"
    sample_rate: int = 8000
    channels: int = 32
    low_hz: float = 80.0
    high_hz: float = 3750.0

    def __post_init__(self) -> None:
        if self.kind not in ("gammatone", "mel"):
            raise FragdecError(f"the front end is gammatone or mel, not {self.kind!r}")
        if self.sample_rate not in (8000, 16000):
            raise FragdecError(f"a front end works at 8000 or 16000 Hz, not {self.sample_rate}")
        if not 16 <= self.channels <= 64:
            raise FragdecError(f"a front end has 16 to 64 channels, not {self.channels}")
        if not 0 < self.low_hz < self.high_hz <= self.sample_rate / 2:
            raise FragdecError(f"the band {self.low_hz} to {self.high_hz} Hz does not fit {self.sample_rate} Hz audio")

    @property
    def hop(self) -> int:
        return self.sample_rate // FRAMES_PER_S

    @property
    def centres_hz(self) -> np.ndarray:
        return _centres_hz(self).copy()


@cache
def _centres_hz(front_end: FrontEnd) -> np.ndarray:
    if front_end.kind == "mel":
        import librosa

        return librosa.mel_frequencies(front_end.channels + 2, fmin=front_end.low_hz, fmax=front_end.high_hz, htk=True)[
            1:-1
        ]
    rates = np.linspace(erb_rate(front_end.low_hz), erb_rate(front_end.high_hz), front_end.channels)
    return (10 ** (rates / 21.4) - 1) / 0.00437


def standard_front_end(kind: Literal["gammatone", "mel"] = "gammatone", sample_rate: int = 8000) -> FrontEnd:
    """At 16 kHz, eight more channels cover the extra octave."""
    return FrontEnd(kind) if sample_rate == 8000 else FrontEnd(kind, sample_rate, 40, 80.0, 7200.0)


def mel_front_end(sample_rate: int) -> FrontEnd:
    """What MFCCs are made from."""
    return FrontEnd("mel", sample_rate, 26, 60.0, sample_rate / 2 - 100.0)
