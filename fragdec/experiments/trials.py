"""The mixtures that systems are tuned and tested on. Each is made again, identically, wherever it is needed."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from fragdec.corpora.mixing import Mixture, mix
from fragdec.corpora.noises import FOLDS, noise_tracks
from fragdec.corpora.placements import Placement
from fragdec.corpora.sources import OWN, Source, own_noise, own_speech
from fragdec.corpora.strings import Speech, corpus_speech, digit_strings, seeded
from fragdec.evaluation.results import CLEAN, Item
from fragdec.formats.files import file_name_for
from fragdec.frontend.grid import FrontEnd
from fragdec.masks.simple import ideal_binary_mask
from fragdec.scene import Scene


class Condition(NamedTuple):
    split: str
    noise: str
    snr_db: float | None
    repeat: int
    strings: int | None
    seed: int
    sample_rate: int = 8000
    corpus: str | Source = "digits"
    own_noise: Source | None = None
    placement: Placement | None = None

    @property
    def name(self) -> str:
        noise = CLEAN if self.snr_db is None else f"{self.noise}{self.snr_db:g}"
        return f"{noise}_{self.placement.name}" if self.placement else noise


@dataclass(frozen=True, eq=False)
class Trial:
    """Systems get `scene`, which has no id because an id names the SNR. Only an oracle may look at the rest."""

    item: Item
    file_id: str  # Names its exported audio, and the mask that comes back.
    mixture: Mixture
    front_end: FrontEnd
    memory: dict[object, object] = field(default_factory=dict)  # Lets systems share a mask that they both use.

    @cached_property
    def scene(self) -> Scene:
        return self._scene(self.mixture.samples)

    @cached_property
    def named_scene(self) -> Scene:
        """For looking a mask up in a folder."""
        return self._scene(self.mixture.samples, self.file_id)

    @cached_property
    def truth(self) -> tuple[Scene, Scene]:
        return self._scene(self.mixture.speech), self._scene(self.mixture.noise)

    @cached_property
    def oracle(self) -> np.ndarray:
        return ideal_binary_mask(*self.truth)

    def _scene(self, samples: np.ndarray, id: str = "") -> Scene:
        return Scene(samples, self.mixture.sample_rate, self.front_end, id, self.item.speaker)


def speech_of(condition: Condition) -> list[Speech]:
    strings = _strings(condition.corpus, condition.split, condition.sample_rate, condition.seed)
    count = min(condition.strings or len(strings), len(strings))
    return [strings[index * len(strings) // count] for index in range(count)]


@cache
def _strings(corpus: str | Source, split: str, sample_rate: int, seed: int) -> list[Speech]:
    if isinstance(corpus, Source):
        return own_speech(corpus, sample_rate)
    return digit_strings(split, sample_rate, seed) if corpus == "digits" else corpus_speech(corpus, split, sample_rate)


def item_of(condition: Condition, speech: Speech) -> Item:
    id = f"{condition.name}_{speech.corpus}_{speech.id}" + (f"_{condition.repeat}" if condition.repeat else "")
    factors = condition.placement.factors if condition.placement else {}
    return Item(id, speech.words, speech.id, speech.speaker, speech.corpus, condition.noise, condition.snr_db, factors)


def make_trial(condition: Condition, speech: Speech, front_end: FrontEnd) -> Trial:
    item = item_of(condition, speech)
    mixer = condition.placement.mix if condition.placement else mix
    mixture = mixer(speech, tracks_of(condition), condition.snr_db or 0, seeded(condition.seed, "mixture", item.id))
    return Trial(item, _file_id(condition, item), mixture, front_end)


def tracks_of(condition: Condition, fold: int | None = None) -> tuple[np.ndarray, ...]:
    if condition.snr_db is None:
        return ()
    if condition.own_noise:
        tracks = own_noise(condition.own_noise, condition.split, condition.sample_rate)
        return tracks if fold is None else tuple(np.array_split(track, FOLDS)[fold] for track in tracks)
    return noise_tracks(condition.noise, condition.split, condition.sample_rate, condition.seed, fold)


def _file_id(condition: Condition, item: Item) -> str:
    """A user's test recording with no noise added keeps its own id, so masks that they already have will fit."""
    as_it_came = item.corpus == OWN and condition.split == "test" and condition.name == CLEAN
    # The rate and the seed change the mixture, so a mask that was made under others must not be found.
    rate, seed = "16k_" * (condition.sample_rate == 16000), f"seed{condition.seed}_" * (condition.seed != 0)
    id = item.string if as_it_came else f"{condition.split}_{rate}{seed}{item.id}"
    return file_name_for(id)
