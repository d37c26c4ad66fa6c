"""One recording, and its analyses on demand."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from fragdec.errors import FragdecError
from fragdec.formats.audio.reading import as_float_samples
from fragdec.frontend.cues.correlogram import correlogram
from fragdec.frontend.cues.floor import noise_floor_db
from fragdec.frontend.cues.level import reference_db
from fragdec.frontend.cues.microphones import MicrophoneDifferences, are_two_microphones, compare_microphones
from fragdec.frontend.cues.periodicity import Periodicity, track_pitches
from fragdec.frontend.decibels import to_db
from fragdec.frontend.gammatone import Filtered, filter_samples
from fragdec.frontend.grid import FRAMES_PER_S, FrontEnd, frame_times_s
from fragdec.frontend.mel import mel_power
from fragdec.frontend.waveform import mono_at_rate
from fragdec.runtime.stages import stage

_LARGEST_CHANGE_DB = 30.0
_BY_FRAME = "power", "ratemap", "floor_db", "reference_db"


class Scene:
    """A recording on the decoder's grid of 10 ms frames and frequency channels. A mask function is given one.

    Each analysis is made when it is first asked for. All are read-only, because several systems may share one Scene.

    Args:
        samples: (samples,) or (samples, microphones), of integers, or of floats with a full scale of 1.
        sample_rate: The rate of `samples`, in Hz.
        front_end: The filterbank. The default is the bundled models'.
        id: The recording's id, if it has one.
        speaker: Who speaks, if that is known.

    Attributes:
        samples: The audio at its own rate and with its own channels, as floats with a full scale of 1.
        waveform: One channel, at the front end's rate.
        shape: (frames, channels), which every mask must have.

    Example:
        >>> scene = fragdec.Scene(numpy.random.default_rng(0).normal(0, 0.1, 16000), 16000)
        >>> (scene.ratemap > scene.floor_db + 6).shape
        (100, 32)
    """

    @stage("front end")
    def __init__(
        self, samples: np.ndarray, sample_rate: int, front_end: FrontEnd | None = None, id: str = "", speaker: str = ""
    ):
        front_end = front_end or FrontEnd()
        samples = as_float_samples(samples)
        waveform = mono_at_rate(samples, sample_rate, front_end.sample_rate)
        vars(self).update(
            id=id,
            speaker=speaker,
            samples=_read_only(samples),
            sample_rate=sample_rate,
            front_end=front_end,
            waveform=_read_only(waveform),
            shape=(len(waveform) // front_end.hop, front_end.channels),
        )

    id: str
    speaker: str
    samples: np.ndarray
    sample_rate: int
    front_end: FrontEnd
    waveform: np.ndarray
    shape: tuple[int, int]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Scene is read-only, so {name} cannot be set")

    def on(self, front_end: FrontEnd) -> "Scene":
        """Analyse the same recording through another filterbank.

        Args:
            front_end: The filterbank.

        Returns:
            A new Scene of as many frames, or this one if it already has that front end.
        """
        if front_end == self.front_end:
            return self
        other = Scene(self.samples, self.sample_rate, front_end, self.id, self.speaker)
        if other.shape[0] != self.shape[0]:  # Resampling rounds the length, which can add or lose the last frame.
            waveform = np.pad(other.waveform, (0, front_end.hop), "edge")[: self.shape[0] * front_end.hop]
            vars(other).update(waveform=_read_only(waveform), shape=(self.shape[0], front_end.channels))
        return other

    def drop_waves(self) -> None:
        """Free the filterbank's output, which is most of a Scene's memory. It is made again if it is needed."""
        vars(self).pop("_filtered", None)

    @cached_property
    def times_s(self) -> np.ndarray:
        """(frames,), the time of each frame's centre."""
        return _read_only(frame_times_s(self.shape[0]))

    @cached_property
    def centres_hz(self) -> np.ndarray:
        """(channels,), each channel's centre frequency."""
        return _read_only(self.front_end.centres_hz)

    @cached_property
    @stage("front end")
    def power(self) -> np.ndarray:
        """(frames, channels), each cell's power, in units of full scale squared."""
        if self.front_end.kind == "mel":
            return _read_only(mel_power(self.waveform, self.front_end))
        return _read_only(self._filtered.power)

    @cached_property
    @stage("front end")
    def ratemap(self) -> np.ndarray:
        """(frames, channels), the auditory spectrogram: each cell's level, in dB relative to full scale."""
        return _read_only(to_db(self.power))

    @cached_property
    @stage("cues")
    def floor_db(self) -> np.ndarray:
        """(frames, channels), the noise floor: the level of the steady background."""
        hop = self.front_end.hop
        return _read_only(noise_floor_db(self.ratemap, self.waveform[: self.shape[0] * hop].reshape(-1, hop)))

    @cached_property
    @stage("cues")
    def reference_db(self) -> np.ndarray:
        """(frames, 1), the level of the loudest sound within about two seconds."""
        return _read_only(reference_db(self.power))

    @cached_property
    @stage("cues")
    def change_db(self) -> np.ndarray:
        """(frames, channels), the rise in level over 20 ms, of whatever is above the floor. It is within 30 dB of 0."""
        audible = np.maximum(self.ratemap, self.floor_db)
        extended = np.concatenate([audible[:1], audible, audible[-1:]])
        return _read_only((extended[2:] - extended[:-2]).clip(-_LARGEST_CHANGE_DB, _LARGEST_CHANGE_DB))

    @cached_property
    def onsets_db(self) -> np.ndarray:
        """(frames, channels), the rises of `change_db`, and 0 elsewhere."""
        return _read_only(np.maximum(self.change_db, 0))

    @cached_property
    def offsets_db(self) -> np.ndarray:
        """(frames, channels), the falls of `change_db` as positive numbers, and 0 elsewhere."""
        return _read_only(np.maximum(-self.change_db, 0))

    @property
    def correlogram(self) -> np.ndarray:
        """(frames, channels, lags), each channel's normalised autocorrelation. It is large, so it is not kept.

        The lags are `fragdec.frontend.cues.correlogram.LAGS_S`.
        """
        blocks = correlogram(self._filtered.waves, range(self.shape[0]))
        return np.concatenate(blocks.swapaxes(2, 3), axis=1)[:, : self.shape[1]]

    @cached_property
    @stage("cues")
    def periodicity(self) -> Periodicity:
        """Two pitch tracks, with `pitch_hz` and `strength` by frame, and each cell's `agreement` with each."""
        tracks = track_pitches(self._filtered.waves, self.ratemap, self.floor_db)
        return Periodicity(*map(_read_only, tracks))

    @property
    def microphone_count(self) -> int:
        """The number of audio channels in `samples`."""
        return self.samples.shape[1] if self.samples.ndim == 2 else 1

    @cached_property
    def has_two_microphones(self) -> bool:
        """Whether it is stereo, and not just one signal stored as stereo."""
        return are_two_microphones(self.samples)

    @cached_property
    def stereo(self) -> np.ndarray:
        """(samples, 2), both sides at the front end's rate. Audio that is not stereo raises a FragdecError."""
        if (count := self.microphone_count) != 2:
            raise FragdecError(f"the differences between microphones need audio with 2 channels, and this has {count}")
        sides = [mono_at_rate(own, self.sample_rate, self.front_end.sample_rate) for own in self.samples.T]
        # A stream's Scene is joined from pieces, so its waveform may be a sample longer or shorter.
        return _read_only(np.stack(sides, axis=1).take(np.arange(len(self.waveform)), axis=0, mode="clip"))

    @cached_property
    @stage("cues")
    def microphones(self) -> MicrophoneDifferences:
        """The differences of level and time between the two sides of a stereo recording."""
        return MicrophoneDifferences(*map(_read_only, compare_microphones(self.stereo, self.front_end)))

    @cached_property
    @stage("front end")
    def _filtered(self) -> Filtered:
        return filter_samples(self.waveform, self.front_end)


def scene_like(scene: Scene, samples: np.ndarray, waveform: np.ndarray, **analyses: Any) -> Scene:
    """A Scene of other audio from the same source, some of whose `analyses` have been made already."""
    other, known = object.__new__(Scene), analyses | {"samples": samples, "waveform": waveform}
    vars(other).update({name: vars(scene)[name] for name in ("id", "speaker", "sample_rate", "front_end")})
    vars(other).update({name: _read_only(own) if isinstance(own, np.ndarray) else own for name, own in known.items()})
    vars(other).update(shape=(len(waveform) // scene.front_end.hop, scene.front_end.channels))
    return other


def scene_from(scene: Scene, frame: int) -> Scene:
    """The rest of a Scene. Its floor, its reference and its pitch are still those that the whole gave."""
    known: dict[str, Any] = {name: getattr(scene, name)[frame:] for name in _BY_FRAME}
    if "periodicity" in vars(scene):
        known["periodicity"] = Periodicity(*(_read_only(own[:, frame:].copy()) for own in scene.periodicity))
    samples = scene.samples[round(frame * scene.sample_rate / FRAMES_PER_S) :]
    return scene_like(scene, samples, scene.waveform[frame * scene.front_end.hop :], **known)


class OracleScene(Scene):
    """A mixture together with the signals that were added to make it, which only an oracle is given.

    Args:
        mixture: The Scene that is decoded.
        sources: The speech and the noise, or two talkers.
    """

    sources: tuple[Scene, ...]

    def __init__(self, mixture: Scene, sources: Iterable[Scene]):
        vars(self).update(vars(mixture), sources=tuple(sources))


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
