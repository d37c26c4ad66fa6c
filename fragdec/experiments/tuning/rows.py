"""Tune a recipe's rows, each by the same search on the same mixtures of dev."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial

from fragdec.corpora.strings import seeded
from fragdec.decoding.pipeline import Pipeline
from fragdec.errors import FragdecError
from fragdec.evaluation.alignment import WordErrors, count_errors
from fragdec.evaluation.talkers import pair_talkers
from fragdec.experiments.cache import read_json, write_json
from fragdec.experiments.recognition import LoadedSystem, SharedMasks, SystemConfig
from fragdec.experiments.run import Run
from fragdec.experiments.trials import Condition, Trial
from fragdec.experiments.tuning.search import MOST_TRIALS, Values, best_listed, held_out_of, search
from fragdec.experiments.tuning.steps import MASKED_MFCCS, MFCC_STARTS, MFCCS, Steps, steps_for, without
from fragdec.formats.transcripts.word_maps import DIGIT_WORD_MAP, WordMap
from fragdec.runtime.progress import log
from fragdec.settings import PRESETS, TUNED_MASKS, Method, tuned_settings


class DevSet:
    """Dev trials in a random order. Each is mixed, analysed and masked once, for every row and every setting."""

    def __init__(
        self,
        conditions: Sequence[Condition],
        seed: int,
        most: int = MOST_TRIALS,
        keywords: Sequence[int] = (),
        word_map: WordMap | None = None,
    ):
        self._count = partial(count_errors, word_map=word_map or DIGIT_WORD_MAP, keywords=keywords)
        every = [(condition, number) for condition in conditions for number in range(len(condition))]
        self._chosen = [every[k] for k in seeded(seed, "tuning").permutation(len(every))[:most]]
        self.trial = cache(self._trial)
        self.masks = SharedMasks(2 * len(self))

    def __len__(self) -> int:
        return len(self._chosen)

    def score(self, system: LoadedSystem, values: Values, numbers: Sequence[int]) -> list[WordErrors]:
        changed = system.with_settings(values)
        return [self._errors(changed, self.trial(number)) for number in numbers]

    def failures(self, system: LoadedSystem, numbers: Sequence[int]) -> list[str]:
        """Why the system has no mask for some of them."""
        found = []
        for trial in map(self.trial, numbers):
            try:
                system.evidence(trial)
            except FragdecError as error:
                found.append(str(error))
            trial.drop_waves()
        return found

    def _trial(self, number: int) -> Trial:
        condition, own_number = self._chosen[number]
        return condition.trial(own_number)

    def _errors(self, system: LoadedSystem, trial: Trial) -> WordErrors:
        said = [one.item.words for one in trial.by_talker]
        try:
            heard = system.words(trial)
        except FragdecError:  # As in testing, a bad mask costs its mixture's words.
            heard = [()] * len(said)
        trial.drop_waves()
        pairs = zip(said, pair_talkers(said, heard, DIGIT_WORD_MAP), strict=True)
        return sum((self._count(*pair) for pair in pairs), WordErrors())


def tune(run: Run, configs: Sequence[SystemConfig], conditions: Sequence[Condition]) -> list[SystemConfig]:
    """The rows with their tuned settings. A row that cannot be tuned keeps those of `fragdec decode`."""
    tuned = dict[int, SystemConfig]()
    for noises in dict.fromkeys(config.system.tune_in for config in configs):
        rows = {k: config for k, config in enumerate(configs) if config.system.tune_in == noises}
        chosen = [one for one in conditions if not noises or getattr(one, "noise", None) in noises]
        if conditions and not chosen:
            raise FragdecError(f"tune_in names none of the noises that this recipe tunes in: {', '.join(noises)}")
        tuned.update(zip(rows, _tune_alike(run, list(rows.values()), chosen), strict=True))
    return [tuned[k] for k in range(len(configs))]


def _tune_alike(run: Run, configs: Sequence[SystemConfig], conditions: Sequence[Condition]) -> list[SystemConfig]:
    decodes, scoring = run.recipe.tuning.decodes, run.recipe.model_dump(include={"keywords", "word_map"})
    task = conditions, decodes, scoring
    paths = {
        k: run.cache.path("tuned.json", config.identity, config.system.held, config.system.tune, task)
        for k, config in enumerate(configs)
        if config.system.tune is not False and not config.system.has_own_recogniser and any(map(len, conditions))
    }
    waiting = {path: configs[k] for k, path in paths.items() if not path.exists()}
    if waiting:
        log.info("Tuning %d of the rows on dev", len(waiting))
    dev = partial(DevSet, conditions, run.seed, **scoring)
    for path, found in zip(
        waiting, run.workers.map(dev, partial(_tune_row, decodes), list(waiting.values()), "Tuning"), strict=True
    ):
        write_json(path, found)
    tuned = list(configs)
    for k, path in paths.items():
        if isinstance(found := read_json(path), str):
            log.warning("%s is not tuned, for want of masks on dev: %s", configs[k].system.name, found)
        else:
            tuned[k] = configs[k]._replace(settings=found, is_tuned=True)
    return tuned


def every_masks_settings(pipeline: Pipeline) -> list[Values]:
    """The settings of every bundled mask. Any row may start from them, so that no mask gains by being built in."""
    method: Method = "fragments" if pipeline.grouping else "fixed"
    return [asdict(tuned_settings(mask, method, pipeline.bundle.name)) for mask in (*TUNED_MASKS, *PRESETS)]


def _tune_row(decodes: int, dev: DevSet, config: SystemConfig) -> Values | str:
    """The row's tuned settings, or the reason why most of dev has no mask."""
    system, loaded, tried = config.system, LoadedSystem(config, dev.masks), held_out_of(len(dev), decodes)
    if 2 * len(failures := dev.failures(loaded, tried)) > len(tried):
        return failures[0]
    score = partial(dev.score, loaded)
    start = best_listed(score, len(dev), config.settings, system.lists)
    others = every_masks_settings(loaded.pipeline) if system.can_reject else [start | own for own in MFCC_STARTS]
    return search(score, len(dev), start, without(_steps(loaded), system.held), others, decodes).values


def _steps(loaded: LoadedSystem) -> Steps:
    system = loaded.system
    if system.recogniser == "fragdec":
        return steps_for(loaded.pipeline)
    return MFCCS | MASKED_MFCCS if system.is_masked and not system.imputation else MFCCS
