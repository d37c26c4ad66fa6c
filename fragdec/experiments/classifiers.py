"""The classifiers that a recipe trains. Each is made once, and then read from the store."""

import time
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from fragdec.corpora.rooms import Room
from fragdec.corpora.strings import seeded
from fragdec.experiments.classifier_tables import ClassifierRow, ClassifierStudy
from fragdec.experiments.materials import Materials
from fragdec.experiments.recipe_tables import Mixing
from fragdec.experiments.room_trials import RoomTrials
from fragdec.experiments.trials import Trial
from fragdec.masks.classifier import Classifier
from fragdec.masks.classifier_features import FRONT_END, Enrolment, Feature, Inputs, Measurements, joined, measure
from fragdec.masks.simple import ideal_binary_mask
from fragdec.progress import log
from fragdec.training.canceller import fit_canceller
from fragdec.training.classifier import Frames, Parameters, choose_parameters, fit_machines

_CANCELLER_UTTERANCES = 100
_NOT_FOR_TRAINING = {"split", "test_mixtures", "talker_shift_m", "rows", "systems", "featured", "curve"}
_Sample = tuple[Measurements, np.ndarray, np.ndarray]  # Some frames' measurements, labels and folds.


def reliable_cells(trial: Trial) -> np.ndarray:
    """The oracle's mask, on the classifiers' channels."""
    speech, noise = trial.truth
    return ideal_binary_mask(speech.on(FRONT_END), noise.on(FRONT_END))


@dataclass(frozen=True)
class Classifiers:
    study: ClassifierStudy
    materials: Materials

    def trials(self, split: str) -> RoomTrials:
        study = self.study
        mixing = Mixing(split=study.split, noises=study.noises, snrs_db=study.snrs_db, clean=False)
        conditions = tuple(self.materials.supplies.conditions(mixing, split))
        shift_m = 0 if split == "train" else study.talker_shift_m
        room = Room(study.reverberation_s, study.spacing_m, study.talker_distance_m, conditions[0].sample_rate, shift_m)
        return RoomTrials(conditions, room, study.places, self.materials.recipe.front_end)

    @cached_property
    def _familiar(self) -> Enrolment:
        trials, count = self.trials("train"), min(self.study.training_mixtures, _CANCELLER_UTTERANCES)
        talk = (trials.trial(index).truth[0].on(FRONT_END).stereo for index in range(count))
        return Enrolment(tuple(sorted({speech.speaker for speech in trials.strings})), fit_canceller(talk))

    def path(self, row: ClassifierRow) -> Path:
        settings = self.study.model_dump(exclude=_NOT_FOR_TRAINING)
        depends_on = [self.trials("train"), settings, row.model_dump(exclude={"name"})]
        return self.materials.store.file("classifier.npz", depends_on, partial(self._train, row))

    @cached_property
    def _sample(self) -> _Sample:
        study, trials = self.study, self.trials("train")
        count = -(-study.frames // study.training_mixtures)
        work = partial(_sample_frames, study.features, self._familiar, count)
        measured, reliable, folds = zip(
            *self.materials.workers.map(lambda: trials, work, range(study.training_mixtures), "Mixing in the room"),
            strict=True,
        )
        order = seeded(self.materials.seed, "frames").permutation(sum(map(len, folds)))[: study.frames]
        measurements = {
            name: Inputs(*map(np.concatenate, zip(*(one[name] for one in measured), strict=True))).rows(order)
            for name in measured[0]
        }
        return measurements, np.concatenate(reliable)[order], np.concatenate(folds)[order]

    def _train(self, row: ClassifierRow, path: Path) -> None:
        study, seed = self.study, self.materials.seed
        measurements, reliable, folds = self._sample
        frames = Frames(joined(measurements, row.features), reliable, folds).rows(slice(row.frames))
        log.info("Training the classifier %r on %d frames", row.name, len(frames.folds))
        started = time.process_time()
        candidates = [
            Parameters(row.kernel, cost, gamma, study.landmarks)
            for cost in (study.linear_costs if row.kernel == "linear" else study.kernel_costs)
            for gamma in ([0.0] if row.kernel == "linear" else study.gammas)
        ]
        chosen, accuracy = choose_parameters(
            frames.rows(slice(study.validation_frames)), row.features, candidates, seed
        )
        machines = tuple(fit_machines(frames, row.features, chosen, seed))
        provenance = {
            "fragdec": version("fragdec"),
            "parameters": chosen._asdict(),
            "frames": len(frames.folds),
            "validated_accuracy": accuracy,
            "training_s": time.process_time() - started,
        }
        Classifier(tuple(row.features), self._familiar.needed_by(row.features), machines, provenance).save(path)


def _sample_frames(features: set[Feature], enrolment: Enrolment, count: int, trials: RoomTrials, index: int) -> _Sample:
    """Neighbouring frames are much alike, so a few from each of many mixtures teach more."""
    trial = trials.trial(index)
    frames = seeded(trials.conditions[0].seed, "frames", index).permutation(trial.scene.shape[0])[:count]
    measured = {name: inputs.rows(frames) for name, inputs in measure(trial.scene, features, enrolment).items()}
    return measured, reliable_cells(trial)[frames], np.full(len(frames), trials.fold(index))
