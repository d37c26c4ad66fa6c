"""Masks that were made elsewhere: a file for each recording, and perhaps a masks.toml that says what they are."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from fragdec.errors import FragdecError
from fragdec.formats.audio.reading import read_audio
from fragdec.formats.audio.suffixes import AUDIO_SUFFIXES
from fragdec.formats.fields import as_id
from fragdec.formats.mask_files import ARRAY_SUFFIXES, read_array
from fragdec.formats.toml_tables import checked_table, read_toml
from fragdec.frontend.scene import Scene
from fragdec.masks.adapters import MelGrid, StftGrid, mask_from_waveform
from fragdec.masks.checks import checked_mask

DESCRIPTION = "masks.toml"
_OTHER_FRAMES = f"its frames are not 10 ms apart (give its grid in {DESCRIPTION}), or it is another recording's"
_OTHER_CHANNELS = f"it is on other frequencies, so give its STFT or mel grid in {DESCRIPTION}"


@dataclass(frozen=True)
class _Waveform:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    sample_rate: int

    def adapt(self, scene: Scene, samples: np.ndarray) -> np.ndarray:
        return mask_from_waveform(scene, np.atleast_1d(samples.squeeze()), self.sample_rate)


@dataclass(frozen=True)
class Description:
    """What a folder's masks.toml says about its files."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    stft: StftGrid | None = None
    mel: MelGrid | None = None
    waveform: _Waveform | None = None
    layout: Literal["frames-first", "frames-last"] = "frames-first"
    variable: str | None = None
    oracle: bool = False

    def __post_init__(self) -> None:
        if sum(grid is not None for grid in (self.stft, self.mel, self.waveform)) > 1:
            raise FragdecError("give only one of [stft], [mel] and [waveform]")


class MaskFolder:
    """A mask function that reads each recording's mask from a file.

    Args:
        folder: It holds ID.npy or ID.mat, or else enhanced speech such as ID.wav. A masks.toml there may give the
            masks' grid and layout, as docs/masks.md describes.
    """

    def __init__(self, folder: str | os.PathLike[str]):
        self.folder = Path(folder).absolute()
        if not self.folder.is_dir():
            raise FragdecError(f"{folder}: no such folder of masks")
        path = self.folder / DESCRIPTION
        self.description = checked_table(Description, read_toml(path) if path.exists() else {}, path)
        paths = sorted(self.folder.rglob("*"))
        # Masks are often saved beside their recordings, which must not then be taken for enhanced speech.
        arrays = [path for path in paths if path.suffix.lower() in ARRAY_SUFFIXES]
        self._holds_arrays = bool(arrays)
        self.files: dict[str, list[Path]] = {}
        for path in arrays or [path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES]:
            self.files.setdefault(as_id(path.relative_to(self.folder).with_suffix("").as_posix()), []).append(path)
        if not self.files:
            raise FragdecError(f"{folder}: holds no .npy, .mat or audio files")

    @property
    def is_ideal(self) -> bool:
        """Whether the masks were made with the clean speech, and so suit the oracle's settings."""
        return self.description.oracle

    def __call__(self, scene: Scene) -> np.ndarray:
        if scene.id not in self.files:
            raise FragdecError(f"{self.folder}: has no file for the id {scene.id!r}")
        path, *others = self.files[scene.id]
        if others:
            raise FragdecError(f"{path}: {others[0].name} has the same id; remove one")
        values, rate = (read_array(path, self.description.variable), 0) if self._holds_arrays else read_audio(path)
        try:
            return self._adapt(scene, values) if self._holds_arrays else mask_from_waveform(scene, values, rate)
        except FragdecError as error:
            raise FragdecError(f"{path}: {error}") from None

    def _adapt(self, scene: Scene, values: np.ndarray) -> np.ndarray:
        if values.ndim == 3 and len(values) == 2:  # One for each of two talkers.
            return np.stack([self._adapt(scene, own) for own in values])
        described = self.description
        values = values.T if described.layout == "frames-last" else values
        if grid := described.stft or described.mel or described.waveform:
            return grid.adapt(scene, values)
        return checked_mask(values, scene.shape, _OTHER_FRAMES, _OTHER_CHANNELS)
