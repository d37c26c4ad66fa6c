"""What data_manifests/ says about each corpus: its source, licence, files and splits."""

import hashlib
import tomllib
from dataclasses import dataclass
from functools import cache

from fragdec.errors import FragdecError
from fragdec.formats.text import read_lines, read_text
from fragdec.resources import DATA_MANIFESTS

_CHECKSUM_DIGITS = 16


@dataclass(frozen=True)
class CorpusManifest:
    """`splits` lists each split's takes, speakers or folds. `checksums` is keyed by the path within the corpus."""

    name: str
    title: str
    source: str
    commit: str
    licence: str
    splits: dict[str, list[str]]
    checksums: dict[str, str]

    @property
    def archive_url(self) -> str:
        return f"{self.source}/archive/{self.commit}.zip"

    def members_of(self, split: str) -> set[str]:
        if split not in self.splits:
            raise FragdecError(f"{self.name} has no split {split!r}; choose from {', '.join(self.splits)}")
        return set(self.splits[split])


def corpus_names() -> list[str]:
    return sorted(path.stem for path in DATA_MANIFESTS.glob("*.toml"))


def checksum(content: bytes) -> str:
    """The first 64 bits of the SHA-256: short enough to list for every file, and ample to catch damage."""
    return hashlib.sha256(content).hexdigest()[:_CHECKSUM_DIGITS]


@cache
def load_manifest(name: str) -> CorpusManifest:
    if name not in corpus_names():
        raise FragdecError(f"there is no corpus {name!r}; choose from {', '.join(corpus_names())}")
    description = tomllib.loads(read_text(DATA_MANIFESTS / f"{name}.toml"))
    splits = {split: [str(member) for member in members] for split, members in description.pop("splits").items()}
    checksums, folder = {}, ""
    for _, line in read_lines(DATA_MANIFESTS / f"{name}.checksums"):
        if line.endswith("/"):
            folder = line
        else:
            digest, file_name = line.split(maxsplit=1)
            checksums[folder + file_name] = digest
    return CorpusManifest(name=name, splits=splits, checksums=checksums, **description)
