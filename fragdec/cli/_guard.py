"""The check on every command's outputs, which runs before the work starts."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fragdec.errors import FragdecError
from fragdec.formats.files import followed, is_stream, nearest_existing

if TYPE_CHECKING:
    from fragdec.formats.utterance import Utterance

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace files that this command did not write. An input is never replaced."
)


def guard(
    outputs: Iterable[Path | None],
    is_own: Callable[[Path], bool],
    overwrite: bool,
    utterances: Iterable["Utterance"] | None = None,
    others: Any = (),
) -> None:
    """Refuse an output that cannot be written, that is an input, or that is some other file of the user's.

    `is_own` knows this command's earlier output. The inputs are the options that are paths or plug-ins, `others`,
    and all that those lead to.
    """
    paths = [path for path in outputs if path and not is_stream(path)]
    for folder in dict.fromkeys(followed(path).parent for path in paths):
        guard_folder(folder)
    existing = {identity: path for path in paths if (identity := _identity(path))}
    if not existing:
        return
    from fragdec.cli._input_files import input_files

    for source in input_files(utterances, others):
        if (identity := _identity(source)) in existing:
            raise FragdecError(f"{existing[identity]}: is an input, so it will not be overwritten")
    for path in existing.values():
        if path.is_dir():
            raise FragdecError(f"{path}: is a folder; give a file name")
        if not overwrite and path.stat().st_size and not is_own(path):
            command = click.get_current_context().command.name
            raise FragdecError(f"{path}: exists, and is not known as {command}'s own; to replace it, pass --overwrite")


def guard_folder(folder: Path, must_be_empty: bool = False) -> None:
    """Only writing tells whether a folder can be written in. Files from an earlier run would pass for this one's."""
    place = nearest_existing(folder)
    try:
        tempfile.NamedTemporaryFile(prefix=".fragdec-", dir=place).close()
    except OSError as error:
        raise FragdecError(f"{place}: cannot write there: {error.strerror}") from None
    if must_be_empty and folder.exists() and any(folder.iterdir()):
        raise FragdecError(f"{folder}: is not empty; name another folder, or pass --overwrite")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same through links of either kind, and under another letter case."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
