"""Audio files and arrays, as float32 samples in full-scale units, shaped (samples,) or (samples, microphones)."""

import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile
from numpy.typing import ArrayLike, NDArray

from fragdec.errors import FragdecError
from fragdec.progress import log

Samples = NDArray[np.float32]

MAX_MICROPHONES = 64
# Times in a segments file are often rounded up. Kaldi allows this much too.
MAX_OVERSHOOT_S = 0.5

FORMAT_OF_SUFFIX = {f".{name.lower()}": name for name in soundfile.available_formats() if name != "RAW"} | {
    ".aif": "AIFF",
    ".aifc": "AIFF",
    ".bwf": "WAV",
    ".iff": "SVX",
    ".8svx": "SVX",
    ".mp2": "MP3",
    ".mpc": "MPC2K",
    ".oga": "OGG",
    ".opus": "OGG",
    ".sf": "IRCAM",
    ".snd": "AU",
    ".sph": "NIST",
    ".wave": "WAV",
    ".wv1": "NIST",
    ".wv2": "NIST",
}
_HEADERLESS_SUFFIXES = frozenset({".raw", ".pcm", ".08", ".16"})
_UNREADABLE_SUFFIXES = frozenset({".aac", ".amr", ".m4a", ".shn", ".webm", ".wma"})
# Unreadable kinds count as audio, so that a folder's recordings are refused by name and never passed over.
AUDIO_SUFFIXES = frozenset(FORMAT_OF_SUFFIX) | _HEADERLESS_SUFFIXES | _UNREADABLE_SUFFIXES
_COMMON_HEADERS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"NIST_1A", b"fLaC", b"OggS", b"FORM", b"caff", b".snd")
BLOCK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class RawFormat:
    """What a headerless file of 16-bit PCM cannot say about itself. A file that has a header ignores this."""

    sample_rate: int
    byte_order: Literal["little", "big"]
    microphones: int = 1

    def __post_init__(self) -> None:
        if self.byte_order not in ("little", "big"):
            raise FragdecError(f"headerless audio: the byte order must be little or big, not {self.byte_order!r}")
        if self.sample_rate < 1 or self.microphones < 1:
            raise FragdecError("headerless audio: the sample rate and the number of microphones must be positive")


class AudioReader:
    """A stretch of an open recording. Positions count samples from the start of the stretch."""

    def __init__(self, file: soundfile.SoundFile, name: str, start_s: float, end_s: float | None) -> None:
        self._file = file
        self._name = name
        self.sample_rate: int = file.samplerate
        duration_s = file.frames / file.samplerate
        end_s = duration_s if end_s is None else end_s
        if start_s > duration_s or end_s > duration_s + MAX_OVERSHOOT_S:
            raise FragdecError(f"{name}: lasts {duration_s:g} s, so it has no stretch from {start_s:g} to {end_s:g} s")
        if not 0 <= start_s <= end_s:
            raise FragdecError(f"{name}: {start_s:g} to {end_s:g} s is not a stretch of time")
        self._first = round(start_s * file.samplerate)
        self.sample_count: int = min(round(end_s * file.samplerate), file.frames) - self._first

    def read(self, start: int, stop: int) -> Samples:
        """The samples from `start` up to `stop`, as far as the stretch holds them."""
        start = min(max(start, 0), self.sample_count)
        count = max(min(stop, self.sample_count) - start, 0)
        try:
            if count and self._file.tell() != self._first + start:
                self._file.seek(self._first + start)
            samples = self._file.read(count, dtype="float32")
        except soundfile.LibsndfileError as error:
            raise FragdecError(f"{self._name}: damaged or cut short ({error.error_string})") from None
        if len(samples) < count:
            raise FragdecError(f"{self._name}: damaged or cut short")
        if not np.isfinite(samples).all():
            raise FragdecError(f"{self._name}: holds NaN or infinite samples")
        return samples


def read_audio(
    path: str | Path, *, start_s: float = 0.0, end_s: float | None = None, raw: RawFormat | None = None
) -> tuple[Samples, int]:
    """The samples and the sample rate of a recording, or of a stretch of it."""
    with open_audio(path, start_s=start_s, end_s=end_s, raw=raw) as audio:
        return audio.read(0, audio.sample_count), audio.sample_rate


@contextmanager
def open_audio(
    path: str | Path,
    *,
    start_s: float = 0.0,
    end_s: float | None = None,
    raw: RawFormat | None = None,
    name: str | None = None,
) -> Iterator[AudioReader]:
    """Open a recording, or a stretch of it, to be read in blocks. Messages call it `name`, or else `path`."""
    name = name or str(path)
    with ExitStack() as stack:
        file = stack.enter_context(_open_sound_file(Path(path), name, raw))
        # Seeking in these is inexact or impossible, and an MP3's length is only an estimate.
        if file.format in ("MP3", "OGG") or not file.seekable():
            file = stack.enter_context(_decoded_copy(file, name, math.inf if end_s is None else end_s))
        yield AudioReader(file, name, start_s, end_s)


def is_shortened(path: Path) -> bool:
    """Whether a file is compressed with shorten, as TIDIGITS is on disc. libsndfile cannot read it."""
    return _announces_shorten(_read_head(path, str(path)))


def as_float_samples(array: ArrayLike) -> Samples:
    """Check an array of samples and bring it to full-scale units. Integers are scaled by the range of their type."""
    try:
        samples = np.asarray(array)
    except ValueError:
        raise FragdecError("audio array: its rows differ in length") from None
    if samples.dtype.kind not in "iuf":
        raise FragdecError(f"audio array: expected integers or floats, not {samples.dtype}")
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and not 1 <= samples.shape[1] <= MAX_MICROPHONES):
        hint = "; transpose it" if samples.ndim == 2 and 1 <= len(samples) <= MAX_MICROPHONES else ""
        raise FragdecError(f"audio array: expected (samples,) or (samples, microphones), not {samples.shape}{hint}")
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            samples = samples.astype(np.float32, copy=False)
        if not np.isfinite(samples).all():
            raise FragdecError("audio array: holds NaN or infinite samples")
        return samples
    bits = 8 * samples.dtype.itemsize
    if bits > 16 and samples.dtype.kind == "i" and samples.size and -(2**15) <= samples.min() <= samples.max() < 2**15:
        bits = 16  # Lists and sums widen 16-bit samples without scaling them.
    elif bits == 64:
        bits = 32
    half_range = 2.0 ** (bits - 1)
    centre = half_range if samples.dtype.kind == "u" else 0.0
    return (samples.astype(np.float32) - centre) / half_range


class _ForwardSoundFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile seeks after every read, which restarts a lossy decoder with a click.
        return self.format not in ("MP3", "OGG") and super().seekable()


@contextmanager
def _decoded_copy(file: soundfile.SoundFile, name: str, end_s: float) -> Iterator[soundfile.SoundFile]:
    """`file` from its start to at least `end_s`, decoded in one pass onto the disk."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "decoded.w64")
        try:
            with soundfile.SoundFile(copy, "w", file.samplerate, file.channels, "FLOAT") as sink:
                while sink.frames <= end_s * file.samplerate and len(
                    block := file.read(BLOCK_SAMPLES, dtype="float32")
                ):
                    sink.write(block)
        except soundfile.LibsndfileError as error:
            raise FragdecError(f"{name}: damaged or cut short ({error.error_string})") from None
        with soundfile.SoundFile(copy) as decoded:
            yield decoded


def _open_sound_file(path: Path, name: str, raw: RawFormat | None) -> soundfile.SoundFile:
    head = _read_head(path, name)
    suffix = path.suffix.lower()
    if _announces_shorten(head):
        raise FragdecError(f"{name}: compressed with shorten; convert it with `sph2pipe -f wav`")
    # libsndfile is not asked whether there is a header, as it takes some plain samples for MP3 frames.
    may_be_headerless = not head.startswith(_COMMON_HEADERS) and (suffix == ".wav" or suffix not in FORMAT_OF_SUFFIX)
    if may_be_headerless and suffix in _UNREADABLE_SUFFIXES:
        raise FragdecError(f"{name}: cannot read {suffix} audio; convert it to WAV or FLAC")
    if may_be_headerless and raw:
        if path.stat().st_size % (2 * raw.microphones):
            raise FragdecError(f"{name}: its size is not a whole number of 16-bit samples")
        return soundfile.SoundFile(path, "r", raw.sample_rate, raw.microphones, "PCM_16", raw.byte_order, "RAW")
    if may_be_headerless and suffix in _HEADERLESS_SUFFIXES:
        raise FragdecError(f"{name}: headerless audio; give its sample rate and byte order")
    if suffix == ".raw":
        raise FragdecError(f"{name}: has a header, so give it its format's suffix in place of .raw")
    if not head:
        raise FragdecError(f"{name}: the file is empty")
    try:
        file = _ForwardSoundFile(path)
    except soundfile.LibsndfileError as error:
        hint = "; if it is headerless PCM, give its sample rate and byte order" if may_be_headerless else ""
        raise FragdecError(f"{name}: not readable as audio ({error.error_string.rstrip('.')}){hint}") from None
    _warn_if_cut_short(file, name)
    return file


def _read_head(path: Path, name: str) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise FragdecError(f"{name}: not a file, but a folder, pipe or device")
        with path.open("rb") as file:
            return file.read(1024)
    except OSError as error:
        raise FragdecError(f"{name}: {error.strerror}") from None


def _announces_shorten(head: bytes) -> bool:
    return head.startswith(b"ajkg") or (head.startswith(b"NIST_1A") and b"embedded-shorten" in head)


def _warn_if_cut_short(file: soundfile.SoundFile, name: str) -> None:
    sizes = re.search(r"^ ?(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
    # A program that streams a WAV file cannot know its size, and promises about 2 or 4 GB.
    if sizes and int(sizes[2]) < int(sizes[1]) < 0x7FFF0000:
        log.warning("%s: cut short: it holds %s of the %s bytes that its header promises", name, sizes[2], sizes[1])
    elif "Last page lacks an end-of-stream bit" in file.extra_info:
        log.warning("%s: may be cut short: its last Ogg page does not end the stream", name)
