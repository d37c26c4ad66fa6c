"""Is the difference real?"""

from collections.abc import Iterator
from itertools import combinations

from fragdec.evaluation.comparisons import FEWEST_RANKED, SIGNIFICANCE, friedman, holm, wilcoxon
from fragdec.evaluation.intervals import FEWEST_UNITS, difference_interval
from fragdec.evaluation.scoresheet import Scoresheet
from fragdec.reports.cells import Cell, Number, Probability
from fragdec.reports.plots import box_figure
from fragdec.reports.sections import Part, Plot
from fragdec.reports.tables import Table

ONE_SYSTEM = "There is one system, and so nothing to compare."
_MOST_FOR_ALL_PAIRS = 15


def comparisons(sheet: Scoresheet) -> Iterator[Part]:
    unit_rates, units = sheet.pooled_rates_percent(sheet.units.codes), sheet.units.name
    if unit_rates.shape[1] >= FEWEST_UNITS:
        caption = f"Boxes hold the middle half of the {units}, and whiskers the middle 90%."
        figure = box_figure(sheet, unit_rates)
        yield Plot(figure, f"{caption} Diamonds give the {sheet.measure} over all words, with its 95% interval.")
    if len(sheet.labels) < 2:
        yield ONE_SYSTEM
        return
    yield from comparison_tables(sheet)
    yield (
        f"“A better” is the number of {units} for which it is. "
        f"A difference counts every word alike, and a rank test counts all the {units} alike, so the two can disagree. "
        f"Only p is corrected for the number of pairs. A rank test needs {FEWEST_RANKED} {units} that differ."
    )


def comparison_tables(sheet: Scoresheet) -> list[Table]:
    return [_friedman_table(sheet), _pair_table(sheet)] if len(sheet.labels) > 2 else [_pair_table(sheet)]


def _friedman_table(sheet: Scoresheet) -> Table:
    unit_rates = sheet.pooled_rates_percent(sheet.units.codes)
    found: list[Cell] = ["", "", "too little data"]
    if test := friedman(unit_rates):
        verdict = "they differ" if test.p < SIGNIFICANCE else "no clear difference"
        found = [Number(test.statistic), Probability(test.p), verdict]
    headings = ["systems", sheet.units.name, "chi-squared", "p", "finding"]
    return Table("Friedman test: do the systems differ at all?", [headings, [*unit_rates.shape, *found]])


def _pair_table(sheet: Scoresheet) -> Table:
    errors, words = sheet.pooled(sheet.units.codes)
    unit_rates, count = sheet.pooled_rates_percent(sheet.units.codes), len(sheet.labels)
    pairs = [pair for pair in combinations(range(count), 2) if count <= _MOST_FOR_ALL_PAIRS or pair[0] == 0]
    differences = {(a, b): unit_rates[a] - unit_rates[b] for a, b in pairs}
    tests = {pair: test for pair, own in differences.items() if (test := wilcoxon(own))}
    corrected = dict(zip(tests, holm([test.p for test in tests.values()]), strict=True))
    rows: list[list[Cell]] = [["A", "B", "A minus B (points)", "A better", "B better", "p", "corrected p", "finding"]]
    for (a, b), own in differences.items():
        # Alternatives may give B another number of words, so its errors are scaled to A's.
        others = errors[b] * (words[a].sum() / max(words[b].sum(), 1))
        row: list[Cell] = [sheet.labels[a], sheet.labels[b], Number(*difference_interval(errors[a], others, words[a]))]
        row += [int((own < 0).sum()), int((own > 0).sum())]
        if test := tests.get((a, b)):
            better = "A is better" if test.statistic < 0 else "B is better"
            verdict = better if corrected[a, b] < SIGNIFICANCE else "no clear difference"
            rows.append([*row, Probability(test.p), Probability(corrected[a, b]), verdict])
        else:
            rows.append([*row, "", "", "too little data"])
    title = f"Paired differences in {sheet.measure}, and Wilcoxon tests over {sheet.units.name} with Holm's correction"
    return Table(title, rows)
