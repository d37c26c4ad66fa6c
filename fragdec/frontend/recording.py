"""Any audio that a decoder takes, behind one way of reading it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fragdec.errors import FragdecError
from fragdec.formats.audio.reading import as_float_samples
from fragdec.formats.utterance import Utterance
from fragdec.frontend.grid import FrontEnd
from fragdec.frontend.scene import OracleScene, Scene

Audio = str | os.PathLike[str] | np.ndarray | Scene | Utterance


class Recording(NamedTuple):
    """Audio of any length, which is read a stretch at a time."""

    id: str
    name: str  # For messages.
    sample_rate: int
    sample_count: int
    read: Callable[[int, int], np.ndarray]
    speaker: str = ""
    given: Scene | None = None  # If it came as a Scene, whose analyses may have been made already.

    @property
    def duration_s(self) -> float:
        return self.sample_count / self.sample_rate

    def scene(self, front_end: FrontEnd, start_s: float = 0, end_s: int | None = None, pause_s: float = 0.0) -> Scene:
        """A stretch of it, with `pause_s` of silence before and after."""
        rate, count, given = self.sample_rate, self.sample_count, self.given
        start, stop = round(start_s * rate), count if end_s is None else min(end_s * rate, count)
        if given and (given.front_end, given.speaker, stop - start, pause_s) == (front_end, self.speaker, count, 0):
            return given
        samples = self.read(start, stop)
        if pause := round(pause_s * rate):
            samples = np.pad(samples - samples.mean(axis=0), [(pause, pause), (0, 0)][: samples.ndim])
        scene = Scene(samples, rate, front_end, self.id, self.speaker)
        if isinstance(given, OracleScene):
            return OracleScene(
                scene, (_of_scene(own).scene(front_end, start_s, end_s, pause_s) for own in given.sources)
            )
        return scene


@contextmanager
def open_recording(audio: Audio, sample_rate: int | None = None) -> Iterator[Recording]:
    """Open a file, an utterance, a Scene or an array. Errors that arise while it is open are given its name."""
    if isinstance(audio, str | os.PathLike):
        audio = Utterance(Path(audio).stem, Path(audio))
    if isinstance(audio, Utterance | Scene) and sample_rate is not None:
        raise FragdecError("sample_rate is for arrays only: a file or a Scene knows its own")
    if isinstance(audio, Utterance):
        with audio.open() as reader:
            name = str(audio.path)
            try:
                yield Recording(
                    audio.id, name, reader.sample_rate, reader.sample_count, reader.read, audio.speaker or ""
                )
            except FragdecError as error:
                raise (error if str(error).startswith(name) else FragdecError(f"{name}: {error}")) from None
    elif isinstance(audio, Scene):
        yield _of_scene(audio)
    else:
        rate = whole_hertz(sample_rate, "decode(samples, sample_rate=16000)")
        yield _of_samples(as_float_samples(audio), rate)


def whole_hertz(sample_rate: int | None, example: str) -> int:
    if sample_rate is None or isinstance(sample_rate, str) or not sample_rate >= 1 or sample_rate % 1:
        raise FragdecError(f"an array of samples needs its sample rate in whole hertz: {example}")
    return int(sample_rate)


def _of_samples(samples: np.ndarray, sample_rate: int, id: str = "") -> Recording:
    return Recording(id, id or "Decoding", int(sample_rate), len(samples), lambda start, stop: samples[start:stop])


def _of_scene(scene: Scene) -> Recording:
    return _of_samples(scene.samples, scene.sample_rate, scene.id)._replace(speaker=scene.speaker, given=scene)
