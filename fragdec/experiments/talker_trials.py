"""Mixtures of two talkers' digit strings, which start together."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fragdec.corpora import catalogue
from fragdec.corpora.mixing import Mixture, at_random_level
from fragdec.corpora.strings import Speech, digit_strings, seeded
from fragdec.evaluation.results import Item
from fragdec.experiments.trials import Trial
from fragdec.frontend.grid import FrontEnd

GROUPS = {"fsdd": ("same speaker", "different speakers"), "an4": ("same sex", "different sexes")}


class Pairing(NamedTuple):
    split: str
    corpus: str
    group: str
    level_db: float  # Of the first talker over the second.
    pairs: int
    seed: int


def pairs_of(pairing: Pairing, sample_rate: int) -> list[tuple[Speech, Speech]]:
    """The same at every level. The strings take turns to come first, and meet a random partner."""
    strings, sex = _strings(pairing.corpus, pairing.split, sample_rate, pairing.seed)
    rng, pairs = seeded(pairing.seed, "pairs", pairing.group), []

    def group_of(one: Speech, other: Speech) -> str | None:
        if one.speaker == other.speaker:
            return None if one is other else "same speaker"
        return GROUPS["an4"][sex[one.speaker] != sex[other.speaker]] if one.corpus == "an4" else "different speakers"

    for index in np.resize(rng.permutation(len(strings)), pairing.pairs):
        if partners := [other for other in strings if group_of(strings[index], other) == pairing.group]:
            pairs.append((strings[index], partners[rng.integers(len(partners))]))
    return pairs


@cache
def _strings(corpus: str, split: str, sample_rate: int, seed: int) -> tuple[list[Speech], dict[str | None, str | None]]:
    strings = [one for one in digit_strings(split, sample_rate, seed) if one.corpus == corpus]
    return strings, {utterance.speaker: utterance.sex for utterance in catalogue.speech(corpus, split)}


def talker_trials(pairing: Pairing, number: int, pair: tuple[Speech, Speech], front_end: FrontEnd) -> list[Trial]:
    """One mixture, as each talker's trial. The other talker is its noise, and its SNR is its level over the other."""
    name, length = f"{pairing.group.replace(' ', '-')}_{number:03d}", max(len(one.samples) for one in pair)
    id = f"{name}_{pairing.level_db:+g}"
    first, second = (np.pad(one.samples, (0, length - len(one.samples))) for one in pair)
    rng = seeded(pairing.seed, "mixture", id)
    mixture = at_random_level(replace(pair[0], samples=first), second * 10 ** (-pairing.level_db / 20), rng)
    mixtures = mixture, Mixture(mixture.noise, mixture.speech, mixture.sample_rate)
    levels_db = pairing.level_db, 0.0 - pairing.level_db
    return [
        Trial(
            Item(f"{id}#{k + 1}", one.words, name, one.speaker, one.corpus, pairing.group, levels_db[k]),
            "",
            mixtures[k],
            front_end,
        )
        for k, one in enumerate(pair)
    ]
