"""Two talkers' digit strings, which start together."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fragdec.corpora import catalogue
from fragdec.corpora.mixing import Mixture, at_random_level
from fragdec.corpora.strings import Speech, seeded
from fragdec.evaluation.results import Item
from fragdec.experiments.trials import Condition, Trial
from fragdec.experiments.trials.noise import split_strings
from fragdec.frontend.grid import FrontEnd

GROUPS = {"fsdd": ("same speaker", "different speakers"), "an4": ("same sex", "different sexes")}
_FRONT_END = FrontEnd()


@dataclass(frozen=True)
class TwoTalkerCondition(Condition):
    split: str
    corpus: str
    group: str
    level_db: float  # Of the first talker over the second.
    most_pairs: int
    seed: int = 0

    talkers = 2

    @property
    def pairs(self) -> list[tuple[Speech, Speech]]:
        return _pairs(self.split, self.corpus, self.group, self.most_pairs, self.seed)

    def __len__(self) -> int:
        return len(self.pairs)

    def trial(self, number: int) -> Trial:
        """A talker's noise is the other talker, and its SNR is its level over the other."""
        pair, name = self.pairs[number], f"{self.group.replace(' ', '-')}_{number:03d}"
        id, length = f"{name}_{self.level_db:+g}", max(len(one.samples) for one in pair)
        first, second = (np.pad(one.samples, (0, length - len(one.samples))) for one in pair)
        rng = seeded(self.seed, "mixture", id)
        mixture = at_random_level(replace(pair[0], samples=first), second * 10 ** (-self.level_db / 20), rng)
        items = [
            Item(f"{id}#{k}", one.words, name, one.speaker, one.corpus, self.group, level_db)
            for k, one, level_db in zip((1, 2), pair, (self.level_db, 0.0 - self.level_db), strict=True)
        ]
        other = Trial(items[1], pair[1], Mixture(mixture.noise, mixture.speech, mixture.sample_rate), _FRONT_END)
        return Trial(items[0], pair[0], mixture, _FRONT_END, second=other)


@cache
def _pairs(split: str, corpus: str, group: str, count: int, seed: int) -> list[tuple[Speech, Speech]]:
    """The same at every level. The strings take turns to come first, and meet a random partner."""
    strings = [one for one in split_strings("digits", split, _FRONT_END.sample_rate, seed) if one.corpus == corpus]
    sex = {utterance.speaker: utterance.sex for utterance in catalogue.speech(corpus, split)}
    rng, pairs = seeded(seed, "pairs", group), []

    def group_of(one: Speech, other: Speech) -> str | None:
        if one.speaker == other.speaker:
            return None if one is other else "same speaker"
        return GROUPS["an4"][sex[one.speaker] != sex[other.speaker]] if corpus == "an4" else "different speakers"

    for index in np.resize(rng.permutation(len(strings)), count):
        if partners := [other for other in strings if group_of(strings[index], other) == group]:
            pairs.append((strings[index], partners[rng.integers(len(partners))]))
    return pairs
