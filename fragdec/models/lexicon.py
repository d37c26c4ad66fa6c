"""Pronunciations, in the format of the CMU Pronouncing Dictionary."""

import re
from pathlib import Path

from fragdec.formats.text import read_lines

Pronunciations = dict[str, list[tuple[str, ...]]]  # Each word's, with the usual one first.


def read_pronunciations(path: Path) -> Pronunciations:
    """From lines such as "zero(2) Z IY1 R OW0". Stress is dropped."""
    pronunciations: Pronunciations = {}
    for _, line in read_lines(path):
        word, *stressed = line.partition(" #")[0].split()
        phones = tuple(phone.rstrip("012") for phone in stressed)
        if phones not in (known := pronunciations.setdefault(re.sub(r"\(\d+\)$", "", word).lower(), [])):
            known.append(phones)
    return pronunciations
