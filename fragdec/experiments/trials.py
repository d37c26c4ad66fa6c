"""The mixtures that systems are tuned and tested on. Each is made again, identically, wherever it is needed."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from fragdec.corpora.mixing import Mixture, mix
from fragdec.corpora.noises import noise_tracks
from fragdec.corpora.strings import Speech, digit_strings, seeded
from fragdec.evaluation.results import CLEAN, Item
from fragdec.experiments.recipe import Mixing
from fragdec.frontend.settings import FrontEnd
from fragdec.scene import Scene
from fragdec.segregation.masks import oracle_mask

_strings = cache(digit_strings)


class Condition(NamedTuple):
    split: str
    noise: str
    snr_db: float | None
    repeat: int
    strings: int | None
    seed: int

    @property
    def name(self) -> str:
        return CLEAN if self.snr_db is None else f"{self.noise}{self.snr_db:g}"


def conditions(mixing: Mixing, seed: int) -> list[Condition]:
    noisy = [
        (noise, snr_db, repeat)
        for noise in mixing.noises
        for snr_db in mixing.snrs_db
        for repeat in range(mixing.repeats)
    ]
    cells = [(CLEAN, None, 0), *noisy] if mixing.clean else noisy
    return [Condition(mixing.split, *cell, mixing.strings, seed) for cell in dict.fromkeys(cells)]


@dataclass(frozen=True, eq=False)
class Trial:
    """Systems get `scene`. Only an oracle may look at the rest."""

    item: Item
    mixture: Mixture
    front_end: FrontEnd
    memory: dict[object, object] = field(default_factory=dict)  # Lets systems share a mask that they both use.

    @cached_property
    def scene(self) -> Scene:
        return self._scene(self.mixture.samples)

    @cached_property
    def oracle(self) -> np.ndarray:
        return oracle_mask(self._scene(self.mixture.speech), self._scene(self.mixture.noise))

    def _scene(self, samples: np.ndarray) -> Scene:
        return Scene(samples, self.mixture.sample_rate, self.front_end)


def speech_of(condition: Condition, sample_rate: int) -> list[Speech]:
    strings = _strings(condition.split, sample_rate, condition.seed)
    count = min(condition.strings or len(strings), len(strings))
    return [strings[index * len(strings) // count] for index in range(count)]


def item_of(condition: Condition, speech: Speech) -> Item:
    id = f"{condition.name}_{speech.corpus}_{speech.id}" + (f"_{condition.repeat}" if condition.repeat else "")
    return Item(id, speech.words, speech.id, speech.speaker, speech.corpus, condition.noise, condition.snr_db)


def make_trial(condition: Condition, speech: Speech, front_end: FrontEnd) -> Trial:
    item = item_of(condition, speech)
    tracks = (
        ()
        if condition.snr_db is None
        else noise_tracks(condition.noise, condition.split, speech.sample_rate, condition.seed)
    )
    return Trial(
        item, mix(speech, tracks, condition.snr_db or 0, seeded(condition.seed, "mixture", item.id)), front_end
    )
