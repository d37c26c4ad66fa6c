"""One talker in one noise, at two microphones in a room. Classifiers learn from these, and are tested on them."""

from dataclasses import dataclass, replace
from functools import cache

from fragdec.corpora.noises import FOLDS
from fragdec.corpora.rooms import Room
from fragdec.corpora.strings import Speech, corpus_speech, join_all, run_together, seeded
from fragdec.errors import FragdecError
from fragdec.experiments.trials import Condition, Trial
from fragdec.experiments.trials.noise import NoiseCondition


@dataclass(frozen=True)
class RoomCondition(Condition):
    dry: NoiseCondition
    room: Room
    places: int
    indices: tuple[int, ...]  # Of its mixtures, among those of all conditions, which take the strings in turn.

    @property
    def strings(self) -> list[Speech]:
        dry = self.dry
        strings = _digits(dry.split, dry.sample_rate, dry.seed) if dry.corpus == "digits" else dry.strings
        if dry.split == "train" and len(strings) < FOLDS:
            raise FragdecError(f"cross-validation needs at least {FOLDS} training utterances")
        return strings

    def __len__(self) -> int:
        return len(self.indices)

    def trial(self, number: int) -> Trial:
        dry, index, speech = self.dry, self.indices[number], self.strings[self._string_number(number)]
        rng = seeded(dry.seed, "room", dry.split, index)
        place = self.room.noise_places(self.places, dry.split, dry.seed)[rng.integers(self.places)]
        mixture = self.room.mix(speech, dry.tracks(self.fold(number)), place, dry.snr_db or 0, rng)
        return Trial(replace(dry, repeat=index).item(speech), speech, mixture, dry.front_end)

    def fold(self, number: int) -> int | None:
        """A training string belongs to one fold, and is mixed only with that fold's noise."""
        return self._string_number(number) % FOLDS if self.dry.split == "train" else None

    def _string_number(self, number: int) -> int:
        lap, position = divmod(self.indices[number], len(self.strings))
        return int(seeded(self.dry.seed, "order", lap).permutation(len(self.strings))[position])


@cache
def _digits(split: str, sample_rate: int, seed: int) -> list[Speech]:
    """Of the digits, only FSDD's speakers are in every split. No silence is added, as its cells are easy to label."""
    return list(join_all(corpus_speech("fsdd", split, sample_rate), seed, run_together))
