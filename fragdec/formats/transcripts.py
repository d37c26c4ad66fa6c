"""Transcripts."""

from pathlib import Path

from fragdec.formats.fields import as_id, index_by_id, split_words
from fragdec.formats.files import read_lines


def read_trn(path: Path) -> dict[str, tuple[str, ...]]:
    """The words of each id, from lines of "word word ... (id)"."""
    rows = ((place, *line.removesuffix(")").rpartition("(")) for place, line in read_lines(path))
    return index_by_id(
        (place, as_id(id), tuple(word for word in split_words(text) if word not in ("<s>", "</s>")))
        for place, text, _, id in rows
    )
