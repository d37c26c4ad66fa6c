"""What each system heard in each mixture, and the file that keeps it."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fragdec.errors import FragdecError
from fragdec.evaluation.word_errors import DIGIT_WORD_MAP, WordErrors, count_errors
from fragdec.formats.files import write_lines
from fragdec.formats.text import read_text

FORMAT_VERSION = 3  # What earlier versions lack has defaults.
CLEAN = "clean"
MEASURED_SNR = "measured SNR (dB)"

Measure = float | str  # A number, or else why there is none, such as "too short".
Measures = dict[str, Measure]
Times = tuple[tuple[float, float], ...]  # Each word's start and end.


def _times(stored: Iterable[Sequence[float]] | None) -> Times | None:
    return None if stored is None else tuple((start_s, end_s) for start_s, end_s in stored)


class Item(NamedTuple):
    id: str
    words: tuple[str, ...]
    string: str  # The clean string, which several mixtures share.
    speaker: str
    corpus: str
    noise: str
    snr_db: float | None
    factors: Mapping[str, str] = {}  # Its other conditions, such as the room.
    duration_s: float | None = None
    times_s: Times | None = None
    measures: Mapping[str, Measure] = {}  # Of the recording.
    as_written: bool = False  # Whether only the digits' word map applies, as it did before version 3.

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> "Item":
        return cls(**row)._replace(words=tuple(row["words"]), times_s=_times(row.get("times_s")))


class Candidate(NamedTuple):
    """A word of the best path, whether or not it was rejected."""

    text: str
    start_s: float
    end_s: float
    confidence: float


class Outcome(NamedTuple):
    words: tuple[str, ...]
    pure_cells: int = 0  # Those that agree with their fragment's majority in the oracle mask.
    fragment_cells: int = 0
    failure: str = ""  # Why the system gave no words, such as a bad mask file.
    times_s: Times | None = None
    measures: Mapping[str, Measure] = {}  # Of the system's mask and its signal.
    speaker: str = ""  # Whom the system took to be talking, if it has speakers' models.
    candidates: tuple[Candidate, ...] = ()  # Only where the threshold is swept.

    @classmethod
    def from_json(cls, row: list[Any]) -> "Outcome":
        stored = cls(tuple(row[0]), *row[1:])
        candidates = tuple(Candidate(*word) for word in stored.candidates)
        return stored._replace(times_s=_times(stored.times_s), candidates=candidates)


class SystemResults(NamedTuple):
    name: str
    is_oracle: bool
    settings: dict[str, Any]
    outcomes: list[Outcome]  # One for each item.

    @property
    def label(self) -> str:
        return label_of(self.name, self.is_oracle)

    @property
    def min_confidence(self) -> float:
        """0 for a system that cannot reject."""
        return self.settings.get("min_confidence", 0.0)


def label_of(name: str, is_oracle: bool) -> str:
    """What every table calls a system."""
    return f"{name} (oracle)" if is_oracle and "oracle" not in name.lower().split() else name


def errors_of(items: Iterable[Item], outcomes: Iterable[Outcome]) -> WordErrors:
    pairs = zip(items, outcomes, strict=True)
    counts = (count_errors(item.words, own.words, DIGIT_WORD_MAP, as_written=item.as_written) for item, own in pairs)
    return sum(counts, WordErrors())


@dataclass(frozen=True)
class Results:
    items: Sequence[Item]
    systems: Sequence[SystemResults]
    about: dict[str, Any] = field(default_factory=dict)  # The recipe and the versions.
    measure: str = "WER"  # What to call the rate of errors, such as cpWER.

    def errors(self, system: SystemResults, keep: Callable[[Item], bool]) -> WordErrors:
        kept = [index for index, item in enumerate(self.items) if keep(item)]
        return errors_of((self.items[index] for index in kept), (system.outcomes[index] for index in kept))

    def save(self, path: Path) -> None:
        systems = [system._asdict() for system in self.systems]
        stored = {
            "version": FORMAT_VERSION,
            "about": self.about,
            "measure": self.measure,
            "items": [item._asdict() for item in self.items],
            "systems": systems,
        }
        write_lines(path, [json.dumps(stored)])

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            stored = json.loads(read_text(path))
            if stored["version"] > FORMAT_VERSION:
                raise FragdecError(f"{path}: its format is newer than version {FORMAT_VERSION}: upgrade fragdec")
            items = [Item.from_json({"as_written": stored["version"] < 3} | row) for row in stored["items"]]
            systems = [
                SystemResults(**row | {"outcomes": list(map(Outcome.from_json, row["outcomes"]))})
                for row in stored["systems"]
            ]
            return cls(items, systems, stored["about"], stored.get("measure", "WER"))
        except (json.JSONDecodeError, KeyError, TypeError):
            raise FragdecError(f"{path}: not a file of fragdec results") from None
