"""Test a recipe's classifiers in the room, beside its other systems there, and write what was found."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from fragdec.evaluation.mask_errors import MaskCounts, count_cells
from fragdec.evaluation.results import Item, Outcome, Results, SystemResults
from fragdec.evaluation.scoresheet import Scoresheet
from fragdec.experiments.classifiers import Classifiers, reliable_cells
from fragdec.experiments.measurement import exhibit_of, outcome_of
from fragdec.experiments.room_trials import RoomTrials
from fragdec.experiments.store import digest, file_digest, read_json, write_json
from fragdec.experiments.study import Written
from fragdec.experiments.systems import Hearing, Plan, build_system, plan_system
from fragdec.explanation import Engine
from fragdec.formats.files import write_atomically, write_lines
from fragdec.masks.classifier import Classifier
from fragdec.masks.classifier_features import Enrolment, joined, measure
from fragdec.masks.evidence import Evidence
from fragdec.models.jsgf import read_jsgf
from fragdec.models.model import Model
from fragdec.reports.classifiers import Scored, accuracy_tables, cell_counts_csv, curve_figure, masks_figure
from fragdec.reports.page import Chapter
from fragdec.reports.plots import save_figure
from fragdec.reports.sections import Plot
from fragdec.reports.tables import counts_csv, summary_tables
from fragdec.settings import settings_for


class _Setup(NamedTuple):
    trials: RoomTrials
    paths: list[Path]  # The rows' classifiers, and then the learning curve's, which decode nothing.
    decoded: int
    plans: list[Plan]
    model: Path
    grammar: Path | None


class _Examiner:
    """Measures each mixture once, for all the classifiers."""

    def __init__(self, setup: _Setup):
        self.setup, self.classifiers = setup, list(map(Classifier.load, setup.paths))
        self.features = {feature for classifier in self.classifiers for feature in classifier.features}
        # They learnt from the same mixtures, so all that know the speakers or the place agree on them.
        speakers, cancellers = zip(*(classifier.enrolment for classifier in self.classifiers), strict=True)
        self.enrolment = Enrolment(max(speakers, key=len), max(cancellers, key=len))
        self.systems = list(map(build_system, setup.plans))
        grammar = read_jsgf(setup.grammar) if setup.grammar else None
        model = Model.load(setup.model)
        self.engine = Engine(model, settings_for(model, "other", "fixed"), None, grammar)

    def examine(self, index: int) -> tuple[Item, list[MaskCounts], list[Outcome]]:
        trial = self.setup.trials.trial(index)
        scene, reliable = trial.scene, reliable_cells(trial)
        measurements = measure(scene, self.features, self.enrolment)
        margins = [own.margins(joined(measurements, own.features)) for own in self.classifiers]
        masks = (Classifier.mask_from(own, scene) for own in margins[: self.setup.decoded])
        outcomes = [outcome_of(Hearing.of(self.engine.explain(scene, Evidence(mask))), trial) for mask in masks]
        outcomes += [outcome_of(system(trial), trial) for system in self.systems]
        return trial.item, [count_cells(reliable, own > 0) for own in margins], outcomes


class Findings:
    """Making one does the training and the testing, or reads them from the store."""

    def __init__(self, classifiers: Classifiers):
        study, materials = classifiers.study, classifiers.materials
        self.study, self.rows = study, [*study.rows, *study.curve_rows]
        trials = classifiers.trials(study.split)
        plans = [plan_system(system, materials, trials.trial(0)) for system in study.systems]
        paths, grammar = list(map(classifiers.path, self.rows)), materials.recipe.grammar
        self.setup = _Setup(trials, paths, len(study.rows), plans, materials.model_path, grammar)

        def test(path: Path) -> None:
            make_examiner, indices = partial(_Examiner, self.setup), range(study.test_mixtures)
            write_json(path, list(materials.workers.map(make_examiner, _Examiner.examine, indices, "Testing")))

        files = [file_digest(path) for path in (materials.model_path, grammar) if path]
        depends_on = [trials, study, [path.name for path in paths], files, [plan.identity for plan in plans]]
        self.examined: list[Any] = read_json(materials.store.file("room.json", depends_on, test))
        self.identity = digest(self.examined)

    def write(self, folder: Path) -> Written:
        results, decoded = self._results(), self.setup.decoded
        cells = np.array([counts for _, counts, _ in self.examined])
        scored = [
            Scored(row.name, Classifier.load(path).provenance, cells[:, index])
            for index, (row, path) in enumerate(zip(self.rows, self.setup.paths, strict=True))
        ]
        for row, path in zip(self.study.rows, self.setup.paths, strict=False):
            with write_atomically(folder / "classifiers" / f"{row.name}.npz") as temporary:
                shutil.copyfile(path, temporary)
        results.save(folder / "room-results.json")
        write_lines(folder / "room-counts.csv", counts_csv(results).splitlines())
        write_lines(folder / "cell-counts.csv", cell_counts_csv(scored, results.items).splitlines())
        featured = self.rows.index(self.study.featured_row)
        plots = {
            "learning-curve.png": Plot(curve_figure([*scored[decoded:], scored[featured]]), "The learning curve."),
            "masks.png": Plot(self._masks_figure(scored[featured], self.setup.paths[featured]), "A typical mask."),
        }
        for name, plot in plots.items():
            save_figure(plot.figure, folder / name)
        room = self.setup.trials.room
        about = f"microphones {100 * room.spacing_m:g} cm apart, measured RT60 {room.measured_reverberation_s():.2f} s"
        words = [table._replace(title=f"In the room. {table.title}") for table in summary_tables(results)]
        accuracy = accuracy_tables(scored[:decoded], results, about)
        chapter = Chapter(
            Scoresheet.of(results),
            [*accuracy, *plots.values()],
            lambda _, item: exhibit_of(None, self.setup.trials.trial(item)),
            title="In the room",
            note=f"The room is simulated: {about}.",
        )
        return Written([*accuracy, *words], chapter)

    def _results(self) -> Results:
        items = [Item(id, tuple(words), *rest) for (id, words, *rest), _, _ in self.examined]
        named: list[tuple[str, bool, dict[str, Any]]] = [(row.name, False, {}) for row in self.study.rows]
        named += [(plan.system.name, plan.is_oracle, plan.settings) for plan in self.setup.plans]
        return Results(
            items,
            [
                SystemResults(*system, [Outcome.from_json(outcomes[index]) for _, _, outcomes in self.examined])
                for index, system in enumerate(named)
            ],
        )

    def _masks_figure(self, scored: Scored, path: Path) -> Figure:
        """The mixture of median accuracy, among the longer half."""
        counts = [MaskCounts(*own) for own in scored.cells]
        longer = sorted(range(len(counts)), key=lambda index: sum(counts[index]))[len(counts) // 2 :]
        trial = self.setup.trials.trial(sorted(longer, key=lambda i: counts[i].accuracy_percent)[len(longer) // 2])
        classifier, item = Classifier.load(path), trial.item
        margins = classifier.margins(classifier.inputs(trial.scene))
        title = f'{scored.name}: "{" ".join(item.words)}" in {item.noise} at {item.snr_db:g} dB'
        return masks_figure(reliable_cells(trial), margins > 0, title)
