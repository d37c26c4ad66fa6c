"""The [everyday] experiment: each system on four sets, at its own threshold and at every other."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product

import numpy as np

from fragdec.evaluation.confidences import Heard, area_under_roc, labelled_confidences, missed_percent, words_a_minute
from fragdec.evaluation.results import CLEAN, SystemResults
from fragdec.evaluation.scoresheet import Scoresheet
from fragdec.experiments.designs import Experiment, Summary, plan_jobs
from fragdec.experiments.designs.typed_words import typed_word_table
from fragdec.experiments.run import Run
from fragdec.experiments.schema.tables import Everyday
from fragdec.experiments.trials.everyday import AMID, NOTHING, SENTENCES, SET, STRANGERS, VOICES, EverydayCondition
from fragdec.reports.cells import Cell, numbers
from fragdec.reports.plots import trade_off_figure
from fragdec.reports.sections import Part, Plot
from fragdec.reports.tables import Table, having, snrs_db, wer_table

_WITH_DIGITS = (STRANGERS, SENTENCES, AMID)
_TALK_AROUND = "talk before and after"
_PLOTTED = np.arange(100) / 100
_LISTED = (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_NOTE = (
    "Some of these recordings hold no digits. A WER over all the recordings counts every word heard in those as an "
    "insertion, so go by the recipe's own findings, which keep the sets apart."
)


def plan(run: Run, table: Everyday) -> Experiment:
    recipe = run.recipe
    condition = partial(
        EverydayCondition,
        table.split,
        most_strings=table.recordings,
        talk=table.talk,
        seed=run.seed,
        sample_rate=recipe.sample_rate or recipe.front_end.sample_rate,
        front_end=recipe.front_end,
    )
    cells = [(CLEAN, None), *product(table.noises, table.snrs_db)]
    conditions = [
        *(condition(*cell, corpus=corpus, set=STRANGERS) for corpus in table.strangers for cell in cells),
        *(condition(*cell, set=SENTENCES) for cell in product(VOICES, table.snrs_db)),
        condition(_TALK_AROUND, set=AMID),
        *(condition(source, set=NOTHING) for source in table.nothing),
    ]
    jobs = plan_jobs(run, recipe.systems, list(dict.fromkeys(conditions)), run.dataset.tuning_conditions())
    return Experiment(jobs, partial(_summarise, [typed_word_table(run, table)] if table.typed_minutes else []))


def _summarise(typed: list[Table], sheet: Scoresheet) -> Summary:
    sets, systems = sheet.column(SET).groups, sheet.results.systems
    tables = [*_wer_tables(sheet, sets), _false_word_table(sheet, sets[NOTHING]), _ranking_table(sheet, sets)]
    curves = []
    for system in systems:
        heard = {name: _heard(sheet, system, kept) for name, kept in sets.items()}
        tables += [_threshold_table(system.label, heard), _calibration_table(sheet, system)]
        curves.append(_swept(heard, [system.min_confidence, *_PLOTTED]))
    figure = trade_off_figure(sheet, _WITH_DIGITS, np.array(curves))
    caption = "Missed words against false words, as the threshold moves from 0 to 0.99. A marker is the one in force."
    parts: list[Part] = [*tables[:4], Plot(figure, caption), *tables[4:], *typed]
    return Summary(tables + typed, parts, {"trade-off.png": figure}, note=_NOTE)


def _heard(sheet: Scoresheet, system: SystemResults, kept: np.ndarray) -> Heard:
    return [(sheet.items[index], system.outcomes[index]) for index in kept]


def _swept(heard: dict[str, Heard], thresholds: list[float]) -> np.ndarray:
    """(thresholds, 1 + sets): the false words a minute, and then the percentage that each set with digits misses."""
    missed = (missed_percent(heard[name], thresholds) for name in _WITH_DIGITS)
    return np.stack([words_a_minute(heard[NOTHING], thresholds), *missed], axis=1)


def _wer_tables(sheet: Scoresheet, sets: dict[str, np.ndarray]) -> Iterator[Table]:
    def among(name: str, **wanted: object) -> np.ndarray:
        return np.intersect1d(sets[name], having(sheet, **wanted))

    levels = {CLEAN: None} | {f"{snr_db:g} dB": snr_db for snr_db in snrs_db(sheet.results)}
    corpora = list(dict.fromkeys(sheet.items[index].corpus for index in sets[STRANGERS]))
    for title, name, key, values in [
        ("Strangers: WER in percent", STRANGERS, "corpus", corpora),
        ("Sentences: WER in percent, against talkers who say them", SENTENCES, "noise", list(VOICES)),
    ]:
        columns = {
            f"{value}, {level}": among(name, snr_db=levels[level], **{key: value})
            for value, level in product(values, levels)
        }
        yield wer_table(sheet, title, columns)
    yield wer_table(sheet, "Amid other talk: WER in percent, with the false words", {AMID: sets[AMID]})


def _false_word_table(sheet: Scoresheet, nothing: np.ndarray) -> Table:
    sources = dict.fromkeys(sheet.items[index].noise for index in nothing)
    columns = {source: having(sheet, noise=source) for source in sources} | {"all": nothing}
    rows: list[list[Cell]] = [
        [
            one.label,
            *numbers(words_a_minute(_heard(sheet, one, kept), [one.min_confidence])[0] for kept in columns.values()),
        ]
        for one in sheet.results.systems
    ]
    return Table("Nothing: false words a minute, in recordings with no digits", [["system", *columns], *rows])


def _ranking_table(sheet: Scoresheet, sets: dict[str, np.ndarray]) -> Table:
    columns = {f"AUC, {name}": sets[name] for name in _WITH_DIGITS} | {"AUC, all sets": having(sheet)}
    rows: list[list[Cell]] = [
        [
            one.label,
            *numbers((area_under_roc(*labelled_confidences(_heard(sheet, one, kept))) for kept in columns.values()), 3),
        ]
        for one in sheet.results.systems
    ]
    return Table("How well the confidence tells words that were said from the rest", [["system", *columns], *rows])


def _threshold_table(label: str, heard: dict[str, Heard]) -> Table:
    headings = ["min_confidence", "false words a minute", *(f"missed in {name} (%)" for name in _WITH_DIGITS)]
    found = zip(_LISTED, _swept(heard, list(_LISTED)), strict=True)
    rows: list[list[Cell]] = [[f"{threshold:g}", *numbers(row)] for threshold, row in found]
    return Table(f"{label}: false and missed words at other thresholds", [headings, *rows])


def _calibration_table(sheet: Scoresheet, system: SystemResults) -> Table:
    confidences, said = labelled_confidences(_heard(sheet, system, having(sheet)))
    bands = np.digitize(confidences, _BANDS[1:-1])
    rows: list[list[Cell]] = [["confidence", "words", "mean confidence (%)", "really said (%)"]]
    for band, (low, high) in enumerate(pairwise(_BANDS)):
        inside = bands == band
        means = (100 * values[inside].mean() if inside.any() else math.nan for values in (confidences, said))
        rows.append([f"{low:g} to {high:g}", int(inside.sum()), *numbers(means)])
    return Table(f"{system.label}: calibration, over every word of the four sets before any is rejected", rows)
