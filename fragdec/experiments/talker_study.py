"""Test a recipe's systems on one corpus's mixtures of two talkers."""

import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from fragdec.corpora import catalogue
from fragdec.corpora.strings import Speech
from fragdec.evaluation.results import Item, Outcome, Results, SystemResults
from fragdec.evaluation.versions import versions
from fragdec.experiments.materials import Materials
from fragdec.experiments.measurement import described, exhibit_of, outcome_of
from fragdec.experiments.store import file_digest, read_json, write_json
from fragdec.experiments.study import Written, save_results
from fragdec.experiments.systems import Hearing
from fragdec.experiments.talker_systems import Listener, build_talker_system
from fragdec.experiments.talker_tables import TalkerSystem
from fragdec.experiments.talker_trials import GROUPS, Pairing, pairs_of, talker_trials
from fragdec.formats.files import write_atomically
from fragdec.frontend.grid import FrontEnd
from fragdec.models.model import BUNDLED_MODEL, Model
from fragdec.reports.exhibits import Exhibit
from fragdec.reports.page import Chapter
from fragdec.reports.tables import Table, having, snrs_db, wer_table
from fragdec.training.corpus import adapt_to_utterances

_FRONT_END = FrontEnd()
_NOTE = (
    "Each mixture counts as two utterances, one for each talker, under the pairing of hypotheses that makes the fewest "
    "errors. An utterance's noise is the other talker, and its SNR is its level over the other's."
)


class TalkerStudy:
    def __init__(self, materials: Materials, corpus: str):
        recipe, table = materials.recipe, materials.recipe.two_talkers
        assert table
        self.corpus, self.systems = corpus, table.systems_for(corpus)
        adapts = any(system.models == "speakers" for system in self.systems)
        self.models = _speaker_models(materials, table.adaptation_utterances) if adapts else {}
        pairings = [
            Pairing(table.split, corpus, group, level_db, table.pairs, recipe.seed)
            for group in GROUPS[corpus]
            for level_db in dict.fromkeys(table.levels_db)
        ]
        # Each system in each pairing is stored as soon as it is done.
        model_names = [path.name for path in self.models.values()]
        paths = {
            (index, pairing): materials.store.path(
                "talkers.json", system.model_dump(exclude={"name"}), model_names, pairing, table.measured
            )
            for index, system in enumerate(self.systems)
            for pairing in pairings
        }
        jobs = [job for job, path in paths.items() if not path.exists()]
        build, decode = partial(_build, self.systems, self.models), partial(_decode, table.measured)
        for job, rows in zip(jobs, materials.workers.map(build, decode, jobs, "Decoding"), strict=True):
            write_json(paths[job], rows)

        self.mixtures = [
            (pairing, *numbered)
            for pairing in pairings
            for numbered in enumerate(pairs_of(pairing, _FRONT_END.sample_rate))
        ]
        model_digest = file_digest(BUNDLED_MODEL)
        items = [item for mixture in self.mixtures for item in _items(*mixture, model_digest)]
        systems, self.names = [], {}
        for index, system in enumerate(self.systems):
            stored = [row for pairing in pairings for row in read_json(paths[index, pairing])]
            outcomes = [Outcome.from_json(outcome) for outcome, _ in stored]
            systems.append(SystemResults(system.name, system.is_oracle, system.settings, outcomes))
            if system.models == "speakers" and system.method != "independent":
                self.names[systems[-1].label] = [name for _, name in stored]
        about = {"recipe": recipe.model_dump(mode="json"), "versions": versions()}
        self.results = Results(items, systems, about, "cpWER")

    @property
    def identity(self) -> Results:
        return self.results

    def write(self, folder: Path) -> Written:
        for speaker, path in self.models.items():
            with write_atomically(folder / "speakers" / f"{speaker}.npz") as temporary:
                shutil.copyfile(path, temporary)
        results, title = self.results, self.corpus.upper()
        tables = [
            wer_table(
                results,
                f"{title}, {group}: cpWER in percent, by a talker's level over the other",
                {f"{db:+g} dB".replace("+0 ", "0 "): having(noise=group, snr_db=db) for db in snrs_db(results)}
                | {"all": having(noise=group)},
            )
            for group in GROUPS[self.corpus]
        ]
        tables += _naming_tables(results.items, self.names, GROUPS[self.corpus])
        sheet = save_results(results, folder / self.corpus)
        return Written(tables, Chapter(sheet, tables, self._exhibit, title, _NOTE))

    def _exhibit(self, system: int, item: int) -> Exhibit:
        trials = talker_trials(*self.mixtures[item // 2], _FRONT_END)
        heard = build_talker_system(self.systems[system], self.models)(trials)
        return exhibit_of(Hearing.of(heard[item % 2]), trials[item % 2])


def _speaker_models(materials: Materials, count: int | None) -> dict[str, Path]:
    utterances = catalogue.speech("fsdd", "train")

    def adapt(speaker: str, path: Path) -> None:
        own = [utterance for utterance in utterances if utterance.speaker == speaker]
        kept = min(count or len(own), len(own))
        chosen = [own[index * len(own) // kept] for index in range(kept)]
        adapt_to_utterances(Model.load(), chosen, speaker, materials.workers, materials.seed).save(path)

    return {
        speaker: materials.store.file(f"{speaker}.npz", [materials.seed, count], partial(adapt, speaker))
        for speaker in sorted({str(utterance.speaker) for utterance in utterances})
    }


def _build(systems: Sequence[TalkerSystem], models: Mapping[str, Path]) -> list[Listener]:
    return [build_talker_system(system, models) for system in systems]


def _items(pairing: Pairing, number: int, pair: tuple[Speech, Speech], model_digest: str) -> list[Item]:
    duration_s = max(len(one.samples) for one in pair) / _FRONT_END.sample_rate
    return [
        described(trial, None, speech, BUNDLED_MODEL, model_digest)._replace(duration_s=duration_s)
        for trial, speech in zip(talker_trials(pairing, number, pair, _FRONT_END), pair, strict=True)
    ]


def _decode(measured: int, listeners: Sequence[Listener], job: tuple[int, Pairing]) -> list[tuple[Outcome, str]]:
    """For each talker, what was heard, and who was taken to be speaking."""
    listen, pairing, rows = listeners[job[0]], job[1], []
    for number, pair in enumerate(pairs_of(pairing, _FRONT_END.sample_rate)):
        trials = talker_trials(pairing, number, pair, _FRONT_END)
        for trial, heard in zip(trials, listen(trials), strict=True):
            rows.append((outcome_of(Hearing.of(heard), trial, number < measured), heard.speaker))
    return rows


def _naming_tables(items: Sequence[Item], names: Mapping[str, Sequence[str]], groups: Sequence[str]) -> list[Table]:
    def percent(own: Sequence[str], group: str) -> str:
        right = [name == item.speaker for item, name in zip(items, own, strict=True) if item.noise == group]
        return f"{100 * sum(right) / len(right):.1f}"

    rows = [[label, *(percent(own, group) for group in groups)] for label, own in names.items()]
    return [Table("The percentage of talkers who are named rightly", [["system", *groups], *rows])] if rows else []
