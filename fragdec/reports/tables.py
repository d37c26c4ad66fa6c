"""A recipe's results as tables."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple
from typing import NamedTuple

from fragdec.evaluation.intervals import error_reduction
from fragdec.evaluation.results import CLEAN, Item, Results, errors_of
from fragdec.evaluation.word_errors import WordErrors

Selection = Callable[[Item], bool]


class Table(NamedTuple):
    title: str
    rows: list[list[str]]  # The first holds the headings.

    def markdown(self) -> str:
        rows = [[cell.replace("|", "\\|").replace("<", "\\<") for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
        lines = [" | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
        return f"{self.title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def having(**wanted: object) -> Selection:
    return lambda item: all(getattr(item, name) == value for name, value in wanted.items())


def _among(noises: Sequence[str], corpora: Sequence[str]) -> Selection:
    return lambda item: item.noise in noises and item.corpus in corpora


def is_noisy(item: Item) -> bool:
    return item.noise != CLEAN


def snrs_db(results: Results) -> list[float]:
    return sorted({item.snr_db for item in results.items if item.snr_db is not None}, reverse=True)


def wer_table(results: Results, title: str, columns: dict[str, Selection]) -> Table:
    columns = {name: keep for name, keep in columns.items() if any(map(keep, results.items))}
    rows = [
        [system.label, *(f"{results.errors(system, keep).rate_percent:.1f}" for keep in columns.values())]
        for system in results.systems
    ]
    return Table(title, [["system", *columns], *rows])


def summary_tables(results: Results) -> list[Table]:
    noises = dict.fromkeys(item.noise for item in results.items)
    by_noise = {noise: having(noise=noise) for noise in noises} | {"all noise": is_noisy}
    corpora, noisy = sorted({item.corpus for item in results.items}), [noise for noise in noises if noise != CLEAN]
    by_corpus = {f"{corpus} in noise": _among(noisy, [corpus]) for corpus in corpora}
    by_snr = {f"{snr_db:g} dB": having(snr_db=snr_db) for snr_db in snrs_db(results)}
    tables = [wer_table(results, "WER in percent by noise, over all SNRs", by_noise)]
    if by_snr and len(corpora) > 1:
        tables.append(wer_table(results, "WER in percent by SNR and corpus, over all noises", by_snr | by_corpus))
    elif by_snr:
        tables.append(wer_table(results, "WER in percent by SNR, over all noises", by_snr))
    purities = [
        [system.label, f"{100 * sum(outcome.pure_cells for outcome in system.outcomes) / cells:.1f}"]
        for system in results.systems
        if (cells := sum(outcome.fragment_cells for outcome in system.outcomes))
    ]
    title = "Fragment purity: the percentage of cells that agree with their fragment's majority in the oracle mask"
    return [*tables, Table(title, [["system", "purity"], *purities])] if purities else tables


def comparison_table(results: Results, pairs: Iterable[tuple[str, str, Sequence[str]]]) -> Table:
    """Each pair is a system, its baseline, and the noises to compare them in."""
    systems, corpora = (
        {system.name: system for system in results.systems},
        sorted({item.corpus for item in results.items}),
    )
    rows = [["comparison", "all", *corpora]]
    for system, baseline, noises in pairs:
        rows.append([f"{systems[system].label} against {systems[baseline].label}, in {' and '.join(noises)}"])
        for kept in (corpora, *([corpus] for corpus in corpora)):
            found = error_reduction(results, systems[system], systems[baseline], _among(noises, kept))
            rows[-1].append("{:.1f} ({:.1f} to {:.1f})".format(*found))
    return Table("Percent fewer errors, with paired 95% intervals that resample strings", rows)


def counts_csv(results: Results) -> str:
    """The raw counts behind every table."""
    rows: list[list[object]] = [
        ["system", "noise", "snr_db", "corpus", "words", "substitutions", "deletions", "insertions"]
    ]
    for system in results.systems:
        counts: dict[tuple[object, ...], WordErrors] = defaultdict(WordErrors)
        for item, outcome in zip(results.items, system.outcomes, strict=True):
            counts[item.noise, item.snr_db, item.corpus] += errors_of([item], [outcome])
        rows += [[system.label, *cell, *astuple(errors)] for cell, errors in counts.items()]
    return as_csv(rows)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe first."""
    text = io.StringIO()
    for row in rows:
        cells = [f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
        csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()
