"""The two-microphone mixtures that classifiers learn from and are tested on."""

from dataclasses import dataclass
from functools import cache

from fragdec.corpora.noises import FOLDS
from fragdec.corpora.rooms import Room
from fragdec.corpora.strings import Speech, corpus_speech, join_all, run_together, seeded
from fragdec.errors import FragdecError
from fragdec.experiments.trials import Condition, Trial, item_of, speech_of, tracks_of
from fragdec.frontend.grid import FrontEnd


@dataclass(frozen=True)
class RoomTrials:
    """Each mixture depends only on its index. They take the conditions in turn, and the strings in turn."""

    conditions: tuple[Condition, ...]  # Of one split.
    room: Room
    places: int
    front_end: FrontEnd

    @property
    def strings(self) -> list[Speech]:
        first = self.conditions[0]
        strings = _digits(first.split, first.sample_rate, first.seed) if first.corpus == "digits" else speech_of(first)
        if first.split == "train" and len(strings) < FOLDS:
            raise FragdecError(f"cross-validation needs at least {FOLDS} training utterances")
        return strings

    def string(self, index: int) -> Speech:
        return self.strings[self._string_number(index)]

    def fold(self, index: int) -> int | None:
        """A training string belongs to one fold, and is mixed only with that fold's noise."""
        return self._string_number(index) % FOLDS if self.conditions[0].split == "train" else None

    def trial(self, index: int) -> Trial:
        condition, speech = self.conditions[index % len(self.conditions)], self.string(index)
        item = item_of(condition._replace(repeat=index), speech)
        rng = seeded(condition.seed, "room", condition.split, index)
        place = self.room.noise_places(self.places, condition.split, condition.seed)[rng.integers(self.places)]
        mixture = self.room.mix(speech, tracks_of(condition, self.fold(index)), place, condition.snr_db or 0, rng)
        return Trial(item, item.id, mixture, self.front_end)

    def _string_number(self, index: int) -> int:
        lap, position = divmod(index, len(self.strings))
        return int(seeded(self.conditions[0].seed, "order", lap).permutation(len(self.strings))[position])


@cache
def _digits(split: str, sample_rate: int, seed: int) -> list[Speech]:
    """Of the digits, only FSDD's speakers are in every split. No silence is added, as its cells are easy to label."""
    return list(join_all(corpus_speech("fsdd", split, sample_rate), seed, run_together))
