"""The speech and the noise of each split: train, dev or test."""

from collections.abc import Iterator
from pathlib import Path

from fragdec.corpora.manifest import CorpusManifest, load_manifest
from fragdec.corpora.store import corpus_folder
from fragdec.errors import FragdecError
from fragdec.formats.transcripts import read_transcripts
from fragdec.formats.utterance import Utterance
from fragdec.formats.word_maps import DIGIT_WORD_MAP

# In the order of the numbers that start ESC-10's folder names.
NOISE_CLASSES = ("dog", "rain", "sea", "baby", "clock", "sneeze", "helicopter", "chainsaw", "rooster", "fire")


def speech(name: str, split: str) -> list[Utterance]:
    """The utterances of "fsdd" or "an4", sorted by id, with their words, speaker and the speaker's sex."""
    readers = {"an4": _an4, "fsdd": _fsdd}
    if name not in readers:
        raise FragdecError(f"there is no speech corpus {name!r}; choose from {', '.join(readers)}")
    manifest = load_manifest(name)
    return sorted(readers[name](manifest, manifest.members_of(split)), key=lambda utterance: utterance.id)


def noise_clips(split: str, fold: int | None = None) -> dict[str, list[Path]]:
    """ESC-10's five-second clips, sorted, for each of NOISE_CLASSES. Clips of one recording share a `fold`."""
    manifest = load_manifest("esc10")
    folds = sorted(manifest.members_of(split))
    folds = folds if fold is None else [folds[fold]]
    clips: dict[str, list[Path]] = {kind: [] for kind in NOISE_CLASSES}
    for path in _files(manifest, ".ogg"):
        if path.name.partition("-")[0] in folds:
            clips[NOISE_CLASSES[int(path.parent.name[:3]) - 1]].append(path)
    return clips


def _files(manifest: CorpusManifest, suffix: str) -> list[Path]:
    folder = corpus_folder(manifest)
    return [folder / name for name in sorted(manifest.checksums) if name.endswith(suffix)]


def _fsdd(manifest: CorpusManifest, takes: set[str]) -> Iterator[Utterance]:
    for path in _files(manifest, ".wav"):
        digit, speaker, take = path.stem.split("_")
        if take in takes:
            yield Utterance(path.stem, path, DIGIT_WORD_MAP[digit], speaker, sex="m")


def _an4(manifest: CorpusManifest, speakers: set[str]) -> Iterator[Utterance]:
    listings = map(read_transcripts, _files(manifest, ".transcription"))
    words = {id: transcript.words for listing in listings for id, transcript in listing.items()}
    for path in _files(manifest, ".wav"):
        speaker = path.parent.name  # The speaker's sex, and then their initials.
        if speaker in speakers:
            yield Utterance(path.stem, path, words[path.stem], speaker, sex="f" if speaker[0] == "f" else "m")
