"""Any audio that a decoder takes, behind one way of reading it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fragdec.errors import FragdecError
from fragdec.formats.audio import as_float_samples
from fragdec.formats.utterance import Utterance
from fragdec.frontend.grid import FrontEnd
from fragdec.scene import Scene

Audio = str | os.PathLike[str] | np.ndarray | Scene | Utterance

_ONE_WORD_S = (0.1, 0.8)
_PAUSE_S = 0.3


class Recording(NamedTuple):
    id: str
    name: str  # For messages.
    sample_rate: int
    sample_count: int
    read: Callable[[int, int], np.ndarray]
    speaker: str = ""
    pause_s: float = 0.0  # The silence that is put before and after it, when it is heard as a Scene.

    @property
    def duration_s(self) -> float:
        return self.sample_count / self.sample_rate

    @property
    def pause_samples(self) -> int:
        return round(self.pause_s * self.sample_rate)

    def between_pauses(self) -> "Recording":
        """A tightly trimmed word has no rise and no fall, so a mask would take it for steady noise."""
        return self._replace(pause_s=_PAUSE_S * (_ONE_WORD_S[0] <= self.duration_s < _ONE_WORD_S[1]))

    def scene(self, front_end: FrontEnd, start_s: int = 0, end_s: int | None = None) -> Scene:
        rate, count = self.sample_rate, self.sample_count
        samples = self.read(start_s * rate, count if end_s is None else min(end_s * rate, count))
        if pause := self.pause_samples:
            samples = np.pad(samples - samples.mean(axis=0), [(pause, pause), (0, 0)][: samples.ndim])
        return Scene(samples, rate, front_end, self.id, self.speaker)


@contextmanager
def open_recording(audio: Audio, sample_rate: int | None = None) -> Iterator[Recording]:
    """Errors that arise while it is open are given its name."""
    if isinstance(audio, str | os.PathLike):
        audio = Utterance(Path(audio).stem, Path(audio))
    if isinstance(audio, Utterance | Scene) and sample_rate is not None:
        raise FragdecError("sample_rate is for arrays only: a file or a Scene knows its own")
    if isinstance(audio, Utterance):
        with audio.open() as reader:
            try:
                yield Recording(
                    audio.id, str(audio.path), reader.sample_rate, reader.sample_count, reader.read, audio.speaker or ""
                )
            except FragdecError as error:
                raise (
                    error if str(error).startswith(str(audio.path)) else FragdecError(f"{audio.path}: {error}")
                ) from None
        return
    id, samples, rate = (
        (audio.id, audio.samples, audio.sample_rate)
        if isinstance(audio, Scene)
        else ("", as_float_samples(audio), sample_rate)
    )
    if rate is None or not rate >= 1 or rate % 1:
        raise FragdecError(
            "an array of samples needs its sample rate in whole hertz: decode(samples, sample_rate=16000)"
        )
    speaker = audio.speaker if isinstance(audio, Scene) else ""
    yield Recording(id, id or "Decoding", int(rate), len(samples), lambda start, stop: samples[start:stop], speaker)
