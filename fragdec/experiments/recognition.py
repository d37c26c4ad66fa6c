"""Tune systems on dev, and run them on mixtures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fragdec.batch import Workers
from fragdec.corpora.strings import seeded
from fragdec.errors import FragdecError
from fragdec.evaluation.results import Item, Outcome, errors_of
from fragdec.evaluation.separation import installed_libraries
from fragdec.experiments.measurement import described, outcome_of
from fragdec.experiments.store import Store, file_digest, read_json, write_json
from fragdec.experiments.systems import Hearing, Plan, build_system
from fragdec.experiments.trials import Condition, Trial, item_of, make_trial, speech_of
from fragdec.frontend.grid import FrontEnd
from fragdec.progress import log


@dataclass(frozen=True)
class Laboratory:
    store: Store
    workers: Workers
    front_end: FrontEnd

    def items(self, conditions: Sequence[Condition]) -> list[Item]:
        return [item_of(condition, speech) for condition in conditions for speech in speech_of(condition)]

    def described(self, conditions: Sequence[Condition], model: Path) -> list[Item]:
        """The items, with the times of their words and the measures of their mixtures."""
        tool = self.front_end, model, file_digest(model)
        paths = {condition: self.store.path("items.json", tool[2], condition) for condition in conditions}
        missing = [condition for condition, path in paths.items() if not path.exists()]
        for condition, rows in zip(missing, self.workers.map(lambda: tool, _describe, missing, "Mixing"), strict=True):
            write_json(paths[condition], rows)
        return [Item.from_json(row) for path in paths.values() for row in read_json(path)]

    def probe(self, conditions: Sequence[Condition]) -> Trial:
        """One mixture, with noise if any has it, to try plug-ins on."""
        return make_trial(conditions[-1], speech_of(conditions[-1])[0], self.front_end)

    def outcomes(
        self, plans: Sequence[Plan], conditions: Sequence[Condition], description: str, measured: int = 0
    ) -> list[list[Outcome]]:
        """For each plan, the outcome of each item. A condition is stored as soon as it is done.

        The masks and signals of `measured` noisy mixtures are measured, the same ones for every plan.
        """
        identities = [[plan.identity, installed_libraries() if measured else None] for plan in plans]
        samples = _sample(conditions, measured)
        paths = {
            condition: [
                self.store.path("outcomes.json", identity, condition, samples[condition]) for identity in identities
            ]
            for condition in conditions
        }
        missing = {
            condition: {path: plan for path, plan in zip(own, plans, strict=True) if not path.exists()}
            for condition, own in paths.items()
        }
        jobs = [(condition, list(own.values()), samples[condition]) for condition, own in missing.items() if own]
        front_end = self.front_end
        for (condition, *_), by_plan in zip(
            jobs, self.workers.map(lambda: front_end, _run_condition, jobs, description), strict=True
        ):
            for path, outcomes in zip(missing[condition], by_plan, strict=True):
                write_json(path, outcomes)
        return [
            [Outcome.from_json(row) for own in paths.values() for row in read_json(own[index])]
            for index in range(len(plans))
        ]

    def tune(self, plans: Sequence[Plan], conditions: Sequence[Condition]) -> list[Plan]:
        """Try each listed value of each setting in turn, and keep those that make fewer errors."""
        best, items = list(plans), self.items(conditions)
        for step in range(max(len(plan.system.tune) for plan in plans)):
            candidates = []
            for index, plan in enumerate(best):
                for name, values in list(plan.system.tune.items())[step : step + 1]:
                    candidates += [
                        (index, plan),
                        *((index, plan._replace(settings=plan.settings | {name: value})) for value in values),
                    ]
            log.info("Tuning on dev: %d candidates", len(candidates))
            outcomes = self.outcomes([plan for _, plan in candidates], conditions, "Tuning")
            fewest: dict[int, int] = {}
            for (index, plan), own in zip(candidates, outcomes, strict=True):
                errors = errors_of(items, own).errors
                if errors < fewest.get(index, errors + 1):
                    best[index], fewest[index] = plan, errors
        return best


def _sample(conditions: Sequence[Condition], count: int) -> dict[Condition, list[int]]:
    """Which strings to measure in each condition. The noisy conditions share `count` evenly."""
    noisy = [condition for condition in conditions if condition.snr_db is not None]
    samples: dict[Condition, list[int]] = {condition: [] for condition in conditions}
    # In a random order, because an even step through the conditions could always land on one SNR.
    for turn, index in enumerate(seeded(conditions[0].seed, "measured").permutation(len(noisy))):
        condition, share = noisy[index], count // len(noisy) + (turn < count % len(noisy))
        order = seeded(condition.seed, "measured", condition.name, condition.repeat).permutation(
            len(speech_of(condition))
        )
        samples[condition] = sorted(order[:share].tolist())
    return samples


def _describe(tool: tuple[FrontEnd, Path, str], condition: Condition) -> list[dict[str, Any]]:
    front_end, model, model_digest = tool
    return [
        described(make_trial(condition, speech, front_end), condition.placement, speech, model, model_digest)._asdict()
        for speech in speech_of(condition)
    ]


def _run_condition(front_end: FrontEnd, job: tuple[Condition, list[Plan], list[int]]) -> list[tuple[Outcome, ...]]:
    condition, plans, measured = job
    systems = [build_system(plan) for plan in plans]
    trials = enumerate(make_trial(condition, speech, front_end) for speech in speech_of(condition))
    by_trial = ([_attempt(system, trial, number in measured) for system in systems] for number, trial in trials)
    by_plan = list(zip(*by_trial, strict=True))
    for plan, outcomes in zip(plans, by_plan, strict=True):
        if all(outcome.failure for outcome in outcomes):
            raise FragdecError(f"{plan.system.name}: {outcomes[0].failure}")
    return by_plan


def _attempt(system: Callable[[Trial], Hearing], trial: Trial, measured: bool) -> Outcome:
    """One bad mask costs only its mixture."""
    try:
        return outcome_of(system(trial), trial, measured)
    except FragdecError as error:
        return Outcome((), failure=str(error))
