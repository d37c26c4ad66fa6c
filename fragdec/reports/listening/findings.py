"""What listeners' answers show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fragdec.evaluation.comparisons import FEWEST_RANKED, paired_tests
from fragdec.evaluation.correlations import numbers_of
from fragdec.evaluation.preferences import bradley_terry, mean_interval, passes_screening, spearman_within
from fragdec.evaluation.results import Outcome, Results, SystemResults
from fragdec.evaluation.scoresheet import Scoresheet
from fragdec.formats.fields import split_words
from fragdec.reports.cells import Cell, Number
from fragdec.reports.listening.records import CONTROLS, SCALES, Answers, Key, Task, Trial
from fragdec.reports.page import Chapter
from fragdec.reports.sections.comparisons import friedman_tables, pair_table
from fragdec.reports.sections.factors import correlation
from fragdec.reports.tables import Table, with_intervals

_SCREENING = "Whoever rates the hidden reference below 90 in over 15% of their trials is left out of every result."
_TYPED = (
    "Each answer counts as an utterance, and the recognisers are scored on the same mixtures as often. "
    "The intervals resample the recordings, so they hold for these listeners alone."
)


def chapters(key: Key, everyone: Sequence[Answers]) -> list[Chapter]:
    rows: list[list[Cell]] = [["listener", "answers", "hidden reference, mean", "WER (%)", "screening"]]
    kept = []
    for own in everyone:
        references = np.concatenate([_numbers(key, [own], scale)[0][:, len(key.systems)] for scale in SCALES])
        is_kept, sheet = passes_screening(references), _typed(key, [own])
        kept += [own] * is_kept
        figures = references.mean() if len(references) else np.nan, sheet.total(0).rate_percent if sheet else np.nan
        verdict = "left out" if not is_kept else "kept" if len(references) else "kept, with no ratings to go by"
        rows.append([own.name or own.listener, len(own.answers), *map(Number, figures), verdict])
    about = f"{len(kept)} of {len(everyone)} listeners are kept. The test has {len(key.trials)} trials"
    found = [Chapter(None, [Table(about, rows, _SCREENING)], title="Listeners")]
    parts = {f"Ratings of {scale}": list(_rating_tables(key, kept, scale)) for scale in SCALES}
    parts["The better of two"] = list(_pair_tables(key, kept))
    found += [Chapter(None, tables, title=title) for title, tables in parts.items() if tables]
    return [*found, Chapter(sheet, title="Typed words", note=_TYPED)] if (sheet := _typed(key, kept)) else found


def _answered(key: Key, listeners: Sequence[Answers], task: Task) -> list[tuple[int, Trial, Any]]:
    every = ((k, key.trials[n], answer) for k, own in enumerate(listeners) for n, answer in sorted(own.answers.items()))
    return [row for row in every if row[1].task == task]


def _typed(key: Key, listeners: Sequence[Answers]) -> Scoresheet | None:
    if not (answered := _answered(key, listeners, "words")):
        return None
    results = Results.from_json(key.results).only([trial.item for _, trial, _ in answered])
    names = (listeners[k].name or listeners[k].listener for k, _, _ in answered)
    items = [one._replace(id=f"{one.id} ({next(names)})", as_written=False) for one in results.items]
    heard = SystemResults("listeners", False, {}, [Outcome(split_words(row[2])) for row in answered], is_baseline=True)
    systems = [heard, *(system._replace(is_baseline=False) for system in results.systems)]
    return Scoresheet.of(replace(results, items=items, systems=systems))


def _numbers(key: Key, listeners: Sequence[Answers], task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(answers, systems and controls), with NaN for what was not heard. Then each answer's item, and its giver."""
    answered = _answered(key, listeners, task)
    values = np.full((len(answered), len(key.systems) + len(CONTROLS)), np.nan)
    for row, (_, trial, answer) in zip(values, answered, strict=True):
        row[trial.sounds] = answer
    return values, np.array([trial.item for _, trial, _ in answered]), np.array([k for k, _, _ in answered])


def _units(items: np.ndarray, givers: np.ndarray) -> tuple[np.ndarray, str, str]:
    """Each answer's unit, their name, and a caution."""
    if len(set(givers)) >= min(FEWEST_RANKED, len(set(items))):
        return givers, "listeners", ""
    return items, "mixtures", f"With fewer than {FEWEST_RANKED} listeners, this holds for these listeners alone."


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.array([values[groups == group].mean(axis=0) for group in np.unique(groups)])


def _rating_tables(key: Key, listeners: Sequence[Answers], scale: Task) -> Iterator[Table]:
    ratings, items, givers = _numbers(key, listeners, scale)
    if not len(ratings):
        return
    (codes, units, caution), count = _units(items, givers), len(key.systems)
    means = _means(ratings, codes).T
    cells = [Number(*np.clip(mean_interval(own), 0, 100)) for own in means]
    title = f"Ratings of {scale}, from 0 to 100 (best), {with_intervals(means.shape[1], units)}"
    yield Table(title, [["system", "mean"], *zip([*key.systems, *CONTROLS], cells, strict=True)], caution)
    yield from friedman_tables(means[:count], units)
    if gains := list(means[: count - 1] - means[count - 1]):
        names = [(name, key.systems[-1]) for name in key.systems[:-1]]
        differences = [Number(*mean_interval(own)) for own in gains]
        yield pair_table(scale, units, names, differences, paired_tests([-own for own in gains]))
    yield _prediction_table(scale, _means(ratings, items)[:, :count], [key.measures[k] for k in np.unique(items)])


def _prediction_table(scale: Task, ratings: np.ndarray, measures: list[list[Any]]) -> Table:
    """Both are (mixtures, systems)."""
    rows: list[list[Cell]] = [["measure", "outputs", "within a mixture", "across mixtures"]]
    for name in measures[0][0]:
        values = np.array([numbers_of(name, own) for own in measures])
        if known := int(np.isfinite(values).sum()):
            across = correlation(values.ravel(), ratings.ravel(), np.indices(values.shape)[0].ravel())
            rows.append([name, known, Number(*spearman_within(values, ratings), digits=2), across])
    note = "Within a mixture, it ranks the systems, and the mean over mixtures is given. Across, it ranks all outputs."
    return Table(f"How well each signal measure predicts the mean rating of {scale}: Spearman correlation", rows, note)


def _pair_tables(key: Key, listeners: Sequence[Answers]) -> Iterator[Table]:
    choices, items, givers = _numbers(key, listeners, "pairs")
    if not len(choices):
        return
    (codes, units, caution), choices = _units(items, givers), choices[:, : len(key.systems)]
    wins = np.array(
        [(choices[codes == unit] == 1).T @ (choices[codes == unit] == 0).astype(int) for unit in set(codes)]
    )
    scale = [Number(*own, digits=2) for own in bradley_terry(wins)]
    rows = zip(key.systems, scale, wins.sum(axis=(0, 2)).tolist(), wins.sum(axis=(0, 1)).tolist(), strict=True)
    note = f"The difference between two systems is the log odds that the higher is preferred. {caution}".rstrip()
    title = f"The Bradley-Terry scale, {with_intervals(len(wins), units)}"
    yield Table(title, [["system", "scale", "won", "lost"], *rows], note)
