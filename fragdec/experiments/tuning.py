"""Choose systems' settings on dev."""

from collections.abc import Sequence

from fragdec.evaluation.results import errors_of
from fragdec.experiments.jobs import Job, run_jobs
from fragdec.experiments.recognition import SystemConfig
from fragdec.experiments.run import Run
from fragdec.experiments.trials import Condition
from fragdec.progress import log


def tune(run: Run, configs: Sequence[SystemConfig], conditions: Sequence[Condition]) -> list[SystemConfig]:
    """Try each listed value of each setting in turn, and keep those that make fewer errors."""
    best = list(configs)
    for step in range(max(len(config.system.tune) for config in configs)):
        candidates = [
            (index, config._replace(settings=config.settings | change))
            for index, config in enumerate(best)
            for name, values in list(config.system.tune.items())[step : step + 1]
            for change in [{}, *({name: value} for value in values)]
        ]
        log.info("Tuning on dev: %d candidates", len(candidates))
        tried = [config for _, config in candidates]
        results, fewest = run_jobs(run, [Job(one, tried) for one in conditions], "Tuning"), dict[int, int]()
        for (index, config), system in zip(candidates, results.systems, strict=True):
            errors = errors_of(results.items, system.outcomes).errors
            if errors < fewest.get(index, errors + 1):
                best[index], fewest[index] = config, errors
    return best
