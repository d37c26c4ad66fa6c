"""Tables, and those that a recipe prints."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np

from fragdec.evaluation.intervals import reduction_interval
from fragdec.evaluation.results import CLEAN, Results
from fragdec.evaluation.scoresheet import Scoresheet
from fragdec.reports.cells import Cell, Number, numbers
from fragdec.reports.exports import Rows, as_csv, as_latex, as_values

_FIGURES = re.compile(r"[-+]?\d.*")


class Table(NamedTuple):
    title: str
    rows: Rows

    @property
    def wordy_columns(self) -> list[bool]:
        """Which columns hold words and no figures, and so are set to the left."""
        return [
            all(isinstance(cell, str) and not _FIGURES.fullmatch(cell) for cell in column[1:])
            for column in zip(*self.rows, strict=True)
        ]

    @property
    def file_stem(self) -> str:
        return "-".join(re.findall("[a-z0-9]+", self.title.lower())[:8])

    def markdown(self) -> str:
        rows = [[re.sub(r"\||<(?! )", r"\\\g<0>", str(cell)) for cell in row] for row in self.rows]
        widths = [max(2, *map(len, column)) for column in zip(*rows, strict=True)]
        lefts = [True, *self.wordy_columns[1:]]
        rows.insert(1, ["-" * (width - 1) + ("-" if left else ":") for width, left in zip(widths, lefts, strict=True)])
        pads = [str.ljust if left else str.rjust for left in lefts]
        lines = [" | ".join(map(operator.call, pads, row, widths)) for row in rows]
        return f"{self.title}\n\n" + "".join(f"| {line} |\n" for line in lines)

    def csv(self) -> str:
        return as_csv(as_values(self.rows))

    def record(self) -> dict[str, Any]:
        """For JSON."""
        columns, *rows = as_values(self.rows)
        return {"title": self.title, "columns": columns, "rows": rows}

    def latex(self) -> str:
        return as_latex(self.title, self.rows)


def having(sheet: Scoresheet, **wanted: object) -> np.ndarray:
    """The positions of the items that have these values. A list stands for any of its own."""
    choices = {name: value if isinstance(value, list) else [value] for name, value in wanted.items()}
    return np.flatnonzero([all(getattr(item, name) in own for name, own in choices.items()) for item in sheet.items])


def noises_of(sheet: Scoresheet) -> list[str]:
    return list(dict.fromkeys(item.noise for item in sheet.items if item.noise != CLEAN))


def snrs_db(results: Results) -> list[float]:
    return sorted({item.snr_db for item in results.items if item.snr_db is not None}, reverse=True)


def wer_table(sheet: Scoresheet, title: str, columns: dict[str, np.ndarray]) -> Table:
    columns = {name: kept for name, kept in columns.items() if len(kept)}
    rows: list[list[Cell]] = [
        [label, *numbers(sheet.total(system, kept).rate_percent for kept in columns.values())]
        for system, label in enumerate(sheet.labels)
    ]
    return Table(title, [["system", *columns], *rows])


def summary_tables(sheet: Scoresheet) -> list[Table]:
    results, noises, corpora = sheet.results, noises_of(sheet), sorted({item.corpus for item in sheet.items})
    by_noise = {noise: having(sheet, noise=noise) for noise in [CLEAN, *noises]}
    by_noise["all noise"] = having(sheet, noise=noises)
    by_corpus = {f"{corpus} in noise": having(sheet, noise=noises, corpus=corpus) for corpus in corpora}
    tables = [wer_table(sheet, f"{sheet.measure} in percent by noise, over all SNRs", by_noise)]
    if by_snr := {f"{snr_db:g} dB": having(sheet, snr_db=snr_db) for snr_db in snrs_db(results)}:
        factors, columns = ("SNR and corpus", by_snr | by_corpus) if len(corpora) > 1 else ("SNR", by_snr)
        tables.append(wer_table(sheet, f"{sheet.measure} in percent by {factors}, over all noises", columns))
    purities = [
        [system.label, f"{100 * sum(outcome.pure_cells for outcome in system.outcomes) / cells:.1f}"]
        for system in results.systems
        if (cells := sum(outcome.fragment_cells for outcome in system.outcomes))
    ]
    title = "Fragment purity: the percentage of cells that agree with their fragment's majority in the oracle mask"
    return [*tables, Table(title, [["system", "purity"], *purities])] if purities else tables


def comparison_table(sheet: Scoresheet, pairs: Iterable[tuple[str, str, list[str]]]) -> Table:
    """Each pair is a system, its baseline, and the noises to compare them in. With none named, it is all of them."""
    names, corpora = [system.name for system in sheet.results.systems], sorted({item.corpus for item in sheet.items})
    rows: list[list[Cell]] = [["comparison", "all", *corpora]]
    for system, baseline, noises in pairs:
        ours, theirs, where = names.index(system), names.index(baseline), " and ".join(noises) or "all noises"
        rows.append([f"{sheet.labels[ours]} against {sheet.labels[theirs]}, in {where}"])
        for corpus in (corpora, *corpora):
            errors = sheet.pooled(sheet.units.codes, having(sheet, noise=noises or noises_of(sheet), corpus=corpus))[0]
            rows[-1].append(Number(*reduction_interval(errors[ours], errors[theirs])))
    return Table(f"Percent fewer errors, with paired 95% intervals that resample {sheet.units.name}", rows)


def counts_csv(sheet: Scoresheet) -> str:
    """The raw counts behind every table."""
    factors = list(dict.fromkeys(name for item in sheet.items for name in item.factors))
    cells = defaultdict(list)
    for index, item in enumerate(sheet.items):
        cells[item.noise, item.snr_db, item.corpus, *map(item.factors.get, factors)].append(index)
    headings = ["system", "noise", "snr_db", "corpus", *factors, "words", "substitutions", "deletions", "insertions"]
    rows: list[Sequence[object]] = [
        [label, *cell, *astuple(sheet.total(system, np.array(kept)))]
        for system, label in enumerate(sheet.labels)
        for cell, kept in cells.items()
    ]
    return as_csv([headings, *rows])
