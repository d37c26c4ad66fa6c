"""One stretch of one recording, and what is known about it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fragdec.errors import FragdecError
from fragdec.formats.audio import AudioReader, RawFormat, Samples, open_audio

Sex = Literal["f", "m"]


@dataclass(frozen=True)
class Utterance:
    """Where some audio is. Nothing is opened until it is read, so a bad file costs a batch only itself.

    `words` is None without a transcript, and empty when nothing was said. With a `command`, the audio is that
    shell command's output, and `path` is the file that holds the command.
    """

    id: str
    path: Path
    words: tuple[str, ...] | None = None
    speaker: str | None = None
    start_s: float = 0.0
    end_s: float | None = None
    sex: Sex | None = None
    raw: RawFormat | None = None
    command: str | None = None

    def read(self) -> tuple[Samples, int]:
        """The samples and the sample rate."""
        with self.open() as audio:
            return audio.read(0, audio.sample_count), audio.sample_rate

    @contextmanager
    def open(self) -> Iterator[AudioReader]:
        """Open the audio, to be read in blocks."""
        with ExitStack() as stack:
            path, name = self.path, str(self.path)
            if self.command is not None:
                name = f"{self.path}: the output of `{self.command}`"
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "output")
                self._run(self.command, path)
            yield stack.enter_context(open_audio(path, start_s=self.start_s, end_s=self.end_s, raw=self.raw, name=name))

    def _run(self, command: str, output: Path) -> None:
        with output.open("wb") as sink:
            process = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=sink, stderr=subprocess.PIPE)
        if process.returncode:
            last_complaint = process.stderr.decode(errors="replace").strip().splitlines()[-1:]
            cause = ": ".join([f"status {process.returncode}", *last_complaint])
            raise FragdecError(f"{self.path}: `{command}` failed with {cause}")


def locate_audio(written: str, *folders: Path) -> Path:
    """A path as a list of recordings gives it, from the first of `folders` that holds it, or else from the first."""
    path = Path(written.replace("\\", "/"))
    candidates = [(folder / path).absolute() for folder in folders]
    if written.startswith("~/"):
        candidates = [path.expanduser()]
    return next((candidate for candidate in candidates if os.path.lexists(candidate)), candidates[0])
