"""From the paths that a user names to a list of utterances."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from fragdec.errors import FragdecError
from fragdec.formats.audio import AUDIO_SUFFIXES, RawFormat
from fragdec.formats.fields import as_id, index_by_id
from fragdec.formats.kaldi import is_data_directory, read_data_directory
from fragdec.formats.manifests import is_manifest, read_manifest
from fragdec.formats.utterance import Utterance

__all__ = ["Utterance", "find_utterances", "utterances_in_folder"]


def find_utterances(
    paths: str | Path | Iterable[str | Path], *, allow_pipes: bool = False, raw: RawFormat | None = None
) -> list[Utterance]:
    """The utterances of audio files, folders, Kaldi data directories and manifests, each with its own id.

    An id is a file's stem, or inside a folder its relative path without the extension, with "_" for white space.
    `allow_pipes` lets the commands in a wav.scp run, and `raw` describes any audio that has no header.
    """
    sources = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    found = [utterance for source in sources for utterance in _utterances_of(source, allow_pipes)]
    index_by_id((str(utterance.path), utterance.id, None) for utterance in found)
    return [replace(utterance, raw=utterance.raw or raw) for utterance in found] if raw else found


def utterances_in_folder(folder: Path) -> list[Utterance]:
    """The audio files at any depth, sorted by id. Links are followed, and hidden files and folders are left out."""
    names = [path.relative_to(folder) for path in _walk(folder, frozenset()) if _is_audio(path)]
    stem_counts = Counter(name.with_suffix("") for name in names)
    # Only their extensions tell a.wav from a.flac.
    ids = [name if stem_counts[name.with_suffix("")] > 1 else name.with_suffix("") for name in names]
    found = (Utterance(_printable_id(id.as_posix()), folder / name) for id, name in zip(ids, names, strict=True))
    return sorted(found, key=lambda utterance: utterance.id)


def _utterances_of(source: Path, allow_pipes: bool) -> list[Utterance]:
    if source.name == "wav.scp" and source.is_file():
        source = source.parent
    if is_data_directory(source):
        utterances = read_data_directory(source, allow_pipes=allow_pipes)
    elif source.is_dir():
        utterances = utterances_in_folder(source)
    elif is_manifest(source):
        utterances = read_manifest(source)
    else:
        return [Utterance(_printable_id(source.stem), source)]
    if not utterances:
        raise FragdecError(f"{source}: holds no recordings")
    return utterances


def _printable_id(file_name: str) -> str:
    return as_id(os.fsencode(file_name).decode(errors="backslashreplace")) or "_"


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in ancestors:
        return
    for path in folder.iterdir():
        if not path.name.startswith("."):
            yield from _walk(path, ancestors | {real}) if path.is_dir() else [path]


def _is_audio(path: Path) -> bool:
    if path.suffix.lower() == ".mat" and path.is_file():  # Most are masks. libsndfile's name their samples "wavedata".
        with path.open("rb") as file:
            return b"wavedata" in file.read(512)
    return path.suffix.lower() in AUDIO_SUFFIXES
