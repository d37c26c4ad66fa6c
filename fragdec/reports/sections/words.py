"""Word errors: their rates and kinds, overall and by condition, and which words are taken for which."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple

import numpy as np

from fragdec.evaluation.alignment import Step
from fragdec.evaluation.intervals import FEWEST_UNITS
from fragdec.evaluation.scoresheet import EVERY_ITEM, Kept, Scoresheet
from fragdec.reports.cells import Cell, Number
from fragdec.reports.tables import Table, rates, wer_table

MOST_COLUMNS = 12
_MOST_CONFUSED = 16
_NOTHING, _OTHER = "(no word)", "(other words)"  # No word holds a space, so these are never taken for one.
_COUNTS = ("words", "substitutions", "deletions", "insertions", "string accuracy (%)")


def summary_table(whole: Scoresheet) -> Table:
    sheet = whole.in_noise
    title = f"{sheet.measure} over all {len(sheet.items):,} utterances" + " in noise" * (sheet is not whole)
    return Table(title, [["system", f"{sheet.measure} (%)", *_COUNTS], *_counted(sheet, EVERY_ITEM)])


def about_intervals(sheet: Scoresheet) -> str:
    units = sheet.units
    if np.count_nonzero(sheet.pooled(units.codes)[1].any(axis=0)) < FEWEST_UNITS:
        return f"There is too little data for intervals, which need {FEWEST_UNITS} separate utterances with words."
    text = f"The 95% intervals resample {units.size:,} whole {units.name}."
    if len({item.string for item in sheet.items}) < len(sheet.items):
        text += " Whatever was made from one string stays together."
    if units.name == "speakers":
        return text
    if any(item.speaker for item in sheet.items):
        return f"{text} There are too few separate speakers to resample, so they hold for these speakers alone."
    return f"{text} No speakers are named. If several utterances share one, the intervals are too narrow."


def _counted(sheet: Scoresheet, kept: Kept) -> Iterator[list[Cell]]:
    for system, (label, rate) in enumerate(zip(sheet.labels, rates(sheet, kept), strict=True)):
        accuracy = Number(100 * float(np.mean(sheet.errors[system, kept] == 0)))
        yield [label, rate, *astuple(sheet.total(system, kept)), accuracy]


def level_table(sheet: Scoresheet, name: str, groups: dict[str, np.ndarray]) -> Table:
    return wer_table(sheet, f"{sheet.measure} in percent by {name}", groups)


def level_counts_table(sheet: Scoresheet, name: str, groups: dict[str, np.ndarray]) -> Table:
    rows = [[level, *row] for level, kept in groups.items() for row in _counted(sheet, kept)]
    return Table(f"Word errors by {name}", [[name, "system", f"{sheet.measure} (%)", *_COUNTS], *rows])


def confusion_table(sheet: Scoresheet, system: int, kept: Kept = EVERY_ITEM, where: str = "") -> Table:
    """The words with the most errors get their own row and column."""
    confusions, involved = sheet.confusions(system, kept), Counter[str]()
    for step, count in confusions.items():
        involved.update({word: count * (step.kind != "correct") for word in step if word is not None})
    shown = sorted(sorted(involved, key=lambda word: (-involved[word], word))[:_MOST_CONFUSED])
    names = [*shown, *[_OTHER] * (len(involved) > len(shown)), _NOTHING]
    cells = Counter[tuple[str, ...]]()
    for step, count in confusions.items():
        if step.kind != "correct" or step.said in shown:  # Among the other words, only errors are counted.
            cells[tuple(_NOTHING if word is None else word if word in shown else _OTHER for word in step)] += count
    rows: list[list[Cell]] = [[said, *(cells[said, heard] for heard in names)] for said in names]
    return Table(
        f"Confusions of {sheet.labels[system]}{where}: rows were said, columns heard", [["said", *names], *rows]
    )


def alignment_table(sheet: Scoresheet) -> Table:
    rows: list[list[Cell]] = [
        [item.id, label, int(sheet.errors[system, index]), " ".join(map(_marked, sheet.alignments[system][index]))]
        for system, label in enumerate(sheet.labels)
        for index, item in enumerate(sheet.items)
    ]
    return Table("Alignments, with each error as [said > heard]", [["id", "system", "errors", "alignment"], *rows])


def _marked(step: Step) -> str:
    return str(step.said) if step.kind == "correct" else f"[{' '.join(filter(None, [step.said, '>', step.heard]))}]"
