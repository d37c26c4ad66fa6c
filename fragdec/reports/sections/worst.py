"""Each system's worst utterances, with their alignments, and pictures and sound for the very worst."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragdec.errors import FragdecError
from fragdec.evaluation.alignment import Step
from fragdec.evaluation.results import Times
from fragdec.evaluation.scoresheet import Scoresheet
from fragdec.formats.fields import without_folders
from fragdec.reports.cells import Number
from fragdec.reports.exhibits import Illustrator, Media, encoded

_ROWS, _FEWEST_ROWS_A_SYSTEM = 100, 5
_EXHIBITS, _FEWEST_EXHIBITS_A_SYSTEM = 8, 2
_MOST_MEDIA_BYTES = 8_000_000
_MOST_STEPS = 300


class WordLabel(NamedTuple):
    """Across a picture, in percent of its width."""

    text: str
    left: float
    width: float


class Worst(NamedTuple):
    id: str
    system: str
    conditions: str
    words: int
    errors: int
    rate: Number
    steps: Sequence[Step]
    remarks: list[str]
    media: Media | None
    labels: dict[str, list[WordLabel]]


def worst_utterances(sheet: Scoresheet, illustrate: Illustrator | None) -> list[Worst]:
    """Those with the most errors, and then the highest rate. The systems take turns at the room for media."""
    systems = len(sheet.labels)
    listed, shown = max(_ROWS // systems, _FEWEST_ROWS_A_SYSTEM), max(_EXHIBITS // systems, _FEWEST_EXHIBITS_A_SYSTEM)
    rankings = np.array([np.lexsort((sheet.words, -errors))[:listed] for errors in sheet.errors])
    rows, spent_bytes = [], 0
    for (rank, system), index in np.ndenumerate(rankings.T):
        if sheet.errors[system, index]:
            has_room = rank < shown and spent_bytes < _MOST_MEDIA_BYTES
            rows.append(row := _worst(sheet, system, int(index), illustrate if has_room else None))
            spent_bytes += sum(map(len, [*row.media.pictures.values(), *row.media.sounds.values()])) if row.media else 0
    return sorted(rows, key=lambda row: (not row.media, -row.errors))


def _worst(sheet: Scoresheet, system: int, index: int, illustrate: Illustrator | None) -> Worst:
    item, outcome = sheet.items[index], sheet.results.systems[system].outcomes[index]
    steps, remarks, media, labels = sheet.alignments[system][index], [outcome.failure], None, {}
    if illustrate and not outcome.failure:
        try:
            media = encoded(illustrate(system, index))
        except FragdecError as error:
            remarks.append(f"No audio: {error}")
    if media:
        labels["said"] = _labels(item.words, item.times_s, media.seconds)
        labels["heard"] = _labels(outcome.words, outcome.times_s, media.seconds)
        remarks += [f"Only the first {media.seconds:g} s are drawn and played."] * media.is_cut
    remarks += [f"Only the first {_MOST_STEPS} words are shown."] * (len(steps) > _MOST_STEPS)
    return Worst(
        item.id,
        sheet.labels[system],
        ", ".join(f"{name}: {factor.levels[factor.codes[index]]}" for name, factor in sheet.factors.items()),
        int(sheet.own_words[system, index]),
        int(sheet.errors[system, index]),
        Number(sheet.rates_percent[system, index]),
        steps[:_MOST_STEPS],
        without_folders(list(filter(None, remarks))),
        media,
        {name: own for name, own in labels.items() if own},
    )


def _labels(words: Sequence[str], times_s: Times | None, seconds: float) -> list[WordLabel]:
    if not times_s or len(times_s) != len(words):
        return []
    return [
        WordLabel(word, 100 * start_s / seconds, 100 * (min(end_s, seconds) - start_s) / seconds)
        for word, (start_s, end_s) in zip(words, times_s, strict=True)
        if start_s < seconds
    ]
