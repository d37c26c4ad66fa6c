"""The copies of the corpora on this machine: finding, downloading and checking them."""

import os
import tempfile
import time
import zipfile
import zlib
from pathlib import Path

from fragdec.corpora.manifest import CorpusManifest, checksum
from fragdec.errors import FragdecError
from fragdec.formats.files import write_atomically
from fragdec.progress import log, track

_TIMEOUT_S = 60
_WAITS_S = (1, 4, 15)  # Before each further try.
_SECONDS_BETWEEN_LINES = 5.0


def data_folder() -> Path:
    """The folder that holds the corpora: FRAGDEC_DATA, or else the user's cache."""
    if named := os.environ.get("FRAGDEC_DATA"):
        return Path(named).expanduser().absolute()
    import pooch

    return Path(pooch.os_cache("fragdec"))


def corpus_folder(manifest: CorpusManifest) -> Path:
    """The folder of a corpus, after a download if any of its files is missing."""
    folder = data_folder() / manifest.name
    return folder if all((folder / name).is_file() for name in manifest.checksums) else fetch(manifest)


def verify(manifest: CorpusManifest) -> Path:
    """The folder of a corpus, if it holds every file unchanged."""
    folder = data_folder() / manifest.name
    if faulty := _faulty_files(manifest, folder):
        fault = "differs" if (folder / faulty[0]).exists() else "is missing"
        raise FragdecError(
            f"{folder}: {len(faulty)} of {len(manifest.checksums)} files are missing or changed ({faulty[0]} {fault});"
            f" run `fragdec data fetch {manifest.name}`"
        )
    return folder


def fetch(manifest: CorpusManifest) -> Path:
    """Download a corpus, unless it is already whole. Only the missing and changed files are written."""
    folder = data_folder() / manifest.name
    wanted = _faulty_files(manifest, folder)
    if not wanted:
        return folder
    mirror = os.environ.get("FRAGDEC_MIRROR")
    url = f"{mirror.rstrip('/')}/{manifest.name}.zip" if mirror else manifest.archive_url
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent)
    except OSError as error:
        raise FragdecError(
            f"{folder.parent}: cannot save {manifest.name} here ({error.strerror}); set FRAGDEC_DATA to another folder"
        ) from None
    with scratch:
        log.info("Downloading %s (%s) from %s into %s", manifest.title, manifest.licence, url, folder)
        archive = Path(scratch.name, "archive.zip")
        _download(url, archive)
        contents = _read_checked(archive, {name: manifest.checksums[name] for name in wanted}, url)
    for name, content in track(contents.items(), f"Unpacking {manifest.name}", len(contents)):
        with write_atomically(folder / name) as temporary:
            temporary.write_bytes(content)
    return folder


def _faulty_files(manifest: CorpusManifest, folder: Path) -> list[str]:
    return [
        name
        for name, expected in manifest.checksums.items()
        if not (folder / name).is_file() or checksum((folder / name).read_bytes()) != expected
    ]


class _DownloadProgress:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self) -> None:
        self._received = 0
        self._reported = time.monotonic()

    def update(self, byte_count: int) -> None:
        self._received += byte_count
        if time.monotonic() - self._reported >= _SECONDS_BETWEEN_LINES:
            self._reported = time.monotonic()
            log.info("Downloaded %.0f MB", self._received / 1e6)

    def reset(self) -> None:
        self._reported = time.monotonic()

    close = reset


def _download(url: str, archive: Path) -> None:
    import pooch
    import requests

    for wait_s in (*_WAITS_S, None):
        try:
            pooch.HTTPDownloader(progressbar=_DownloadProgress(), timeout=_TIMEOUT_S)(url, str(archive), None)
            return
        except requests.RequestException as error:
            may_pass = not isinstance(error, ValueError)  # Which a malformed address raises.
            if error.response is not None:
                status = error.response.status_code
                cause, may_pass = f"the server answered {status}", status >= 500 or status in (408, 429)
            elif isinstance(error, requests.exceptions.ChunkedEncodingError):
                cause = "the reply was cut short"
            else:
                cause = type(error).__name__
        if wait_s is None or not may_pass:
            raise FragdecError(f"{url}: download failed ({cause}); try again, or point FRAGDEC_DATA at a copy")
        log.info("The download failed (%s). Trying again in %d s", cause, wait_s)
        time.sleep(wait_s)


def _read_checked(archive: Path, checksums: dict[str, str], url: str) -> dict[str, bytes]:
    """The listed files of a zip with one top folder. They are checked, as the zip's own bytes may change."""
    contents = {}
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = {member.partition("/")[2]: member for member in zipped.namelist()}
            for name, expected in checksums.items():
                if name not in members:
                    raise FragdecError(f"{url}: the archive lacks {name}")
                contents[name] = zipped.read(members[name])
                if checksum(contents[name]) != expected:
                    raise FragdecError(f"{url}: {name} in the archive does not match its checksum")
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError):
        raise FragdecError(f"{url}: the archive is corrupt or cut short; try again") from None
    return contents
