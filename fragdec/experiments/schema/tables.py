"""What a recipe trains on and is tested on."""

import math
from dataclasses import replace
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from fragdec.corpora.benchmarks import BENCHMARKS
from fragdec.corpora.noises import CLASSES, NOISES
from fragdec.corpora.placements import PATTERNS, Placement
from fragdec.experiments.schema.fields import Decibels, Located, Rate, RecipeTable
from fragdec.experiments.schema.systems import TwoTalkerSystem, refuse_repeats
from fragdec.experiments.tuning.search import DECODES
from fragdec.frontend.grid import FrontEnd, standard_front_end

_MOST_PLACEMENTS = 1000


class Corpus(RecipeTable):
    """A built-in name, or a data directory or manifest for each split that the recipe uses."""

    name: Literal["digits", "an4", "speech-commands", "aurora2", "ssc", "chime"] | None = None
    train: Located | None = None
    dev: Located | None = None
    test: Located | None = None
    words: list[str] = []  # Only the utterances that hold no others are tuned and tested on.

    @property
    def is_benchmark(self) -> bool:
        return self.name in BENCHMARKS

    def has(self, split: str) -> bool:
        return bool(self.name or getattr(self, split))

    @model_validator(mode="after")
    def _check(self) -> Self:
        paths = [path for path in (self.train, self.dev, self.test) if path]
        if bool(self.name) == bool(paths):
            raise ValueError("give either a name, or paths as train, dev and test")
        if len({path.resolve() for path in paths}) < len(paths):
            raise ValueError("two splits have the same recordings")
        return self


class NetworkTraining(RecipeTable):
    scenes: PositiveInt
    epochs: PositiveInt
    width: PositiveInt | None = Field(default=None, multiple_of=32)  # That of the bundled network, by default.


SpeechCorpus = Literal["fsdd", "an4", "librispeech", "speechocean762", "speech-commands"]


class Training(RecipeTable):
    """What is not trained is taken from the bundled files."""

    words: bool = False
    phones: bool = False  # With `words`, on a corpus other than digits: phone models, and not whole words.
    corpora: list[SpeechCorpus] = Field(default=["fsdd", "an4"], min_length=1)
    all_commands: bool = False
    held_out_share: float = Field(default=0, ge=0, le=0.5)  # Of each corpus's training speakers, for the verifier.
    letter_to_sound_epochs: NonNegativeInt = 0
    bundled_phones: bool = False  # Whether they find the digits in the corpora, so that no phone models are trained.
    phone_states: int = Field(default=900, ge=1, le=10_000)
    strings: PositiveInt = 6000
    children: bool = False
    degraded_share: float = Field(default=0, ge=0, le=1)
    sample_rate: Rate = 8000
    channels: int | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    utterances: PositiveInt | None = None  # All of them, by default.
    speakers: bool = False  # Adapt the model to each speaker of the train split.
    copies: NonNegativeInt = 2
    gaussians: PositiveInt = 16
    discriminative_rounds: NonNegativeInt = 12
    network: NetworkTraining | None = None
    general: NetworkTraining | None = None
    voices: NetworkTraining | None = None  # It goes on from `general`, and has its width.
    cues: bool = False
    cue_scenes: PositiveInt = 700
    prior_scenes: PositiveInt | None = None  # To train P(S | Y) through the search.
    settings_decodes: NonNegativeInt = 0  # For each table of the bundled settings.
    verifier_scenes: int | None = Field(default=None, ge=100)
    exemplars: PositiveInt | None = Field(default=None, le=20_000)

    @property
    def front_end(self) -> FrontEnd:
        grid = self.model_dump(include={"channels", "low_hz", "high_hz"}, exclude_none=True)
        return replace(standard_front_end(sample_rate=self.sample_rate), **grid)


Side = Annotated[float, Field(ge=2.2, le=50)]


class RoomShape(RecipeTable):
    size_m: tuple[Side, Side, Side]
    reverberation_s: float = Field(ge=0.1, le=2)


class Placements(RecipeTable):
    rooms: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], RoomShape] = Field(min_length=1)  # Names go into ids.
    distances_m: list[Annotated[float, Field(ge=0.1)]] = Field([1], min_length=1)
    facings_deg: list[Annotated[float, Field(ge=0, le=180)]] = Field([0], min_length=1)
    microphones: list[Literal[*PATTERNS]] = Field(["omni"], min_length=1)  # type: ignore[valid-type]
    off_axis_deg: float = Field(45, ge=0, le=180)

    @property
    def combinations(self) -> list[Placement]:
        every = product(self.rooms.items(), self.distances_m, self.facings_deg, self.microphones)
        found = (
            Placement(name, room.size_m, room.reverberation_s, distance_m, facing_deg, microphone, self.off_axis_deg)
            for (name, room), distance_m, facing_deg, microphone in every
        )
        return list(dict.fromkeys(found))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if math.prod(map(len, (self.rooms, self.distances_m, self.facings_deg, self.microphones))) > _MOST_PLACEMENTS:
            raise ValueError(f"these make more than {_MOST_PLACEMENTS} combinations")
        if cramped := next((one for one in self.combinations if not one.fits), None):
            raise ValueError(f"the room {cramped.room!r} is too short for a talker at {cramped.distance_m:g} m")
        return self


class Mixing(RecipeTable):
    split: Literal["dev", "test"]
    noises: list[str] = []
    snrs_db: list[Decibels] = []
    clean: bool = True
    strings: PositiveInt | None = None  # All of them, by default.
    repeats: PositiveInt = 1
    placements: Placements | None = None

    @property
    def adds_noise(self) -> bool:
        """Whether it changes the recordings at all, with a noise or a room's echoes."""
        return bool(self.noises or self.placements)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.noises and not self.snrs_db:
            raise ValueError("noises need snrs_db")
        if not self.noises and not self.clean:
            raise ValueError("with no noises and no clean speech, nothing is left to decode")
        return self


class Testing(Mixing):
    measured: NonNegativeInt = 200  # Noisy mixtures whose masks and signals are measured.


class Tuning(RecipeTable):
    """The keys of a Mixing. Those that it leaves out are as in testing."""

    split: Literal["dev", "test"] = "dev"
    noises: list[str] | None = None
    snrs_db: list[Decibels] | None = None
    clean: bool | None = None
    strings: PositiveInt | None = None
    repeats: PositiveInt | None = None
    placements: Placements | None = None
    decodes: int = Field(default=DECODES, ge=1, le=1_000_000)  # For each row.

    def mixing(self, testing: Testing | None) -> Mixing:
        usual: dict[str, Any] = dict(testing) if testing else {"noises": ["steady", "events", "babble", "talker"]}
        keys = usual | {key: own for key, own in self if own is not None}
        keys |= {"snrs_db": keys.get("snrs_db") or [5], "clean": keys.get("clean", True) or not keys["noises"]}
        return Mixing(**{key: keys[key] for key in keys.keys() & Mixing.model_fields})


class TwoTalkers(RecipeTable):
    split: Literal["dev", "test"]
    corpora: list[Literal["fsdd", "an4"]] = Field(default=["fsdd", "an4"], min_length=1)
    levels_db: list[Decibels] = Field(min_length=1)  # Of one talker over the other.
    pairs: PositiveInt = Field(60, le=5000)  # In each group.
    tuning_pairs: PositiveInt = Field(10, le=5000)
    measured: NonNegativeInt = 4  # Pairs in each group, whose masks and signals are measured.
    adaptation_utterances: PositiveInt | None = None  # For each speaker. All of the training split's, by default.
    systems: list[TwoTalkerSystem] = Field(min_length=1)

    def systems_for(self, corpus: str) -> list[TwoTalkerSystem]:
        """AN4's test speakers are not in its training split, and say too little to adapt to."""
        return [system for system in self.systems if corpus == "fsdd" or system.models == "bundled"]

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_repeats(system.name for system in self.systems)
        if not all(map(self.systems_for, self.corpora)):
            raise ValueError('an4 needs a system with models = "bundled"')
        return self


class Everyday(RecipeTable):
    split: Literal["dev", "test"]
    strangers: list[Literal["speechocean762", "speech-commands", "an4"]] = Field(min_length=1)
    talk: Literal["librispeech", "speechocean762", "an4"]
    nothing: list[Literal["librispeech", "speechocean762", "speech-commands", "an4", "esc10", "music"]] = Field(
        min_length=1
    )
    noises: list[Literal[*NOISES, *CLASSES]] = ["steady", "events"]  # type: ignore[valid-type]
    snrs_db: list[Decibels] = Field([5, 0], min_length=1)
    recordings: PositiveInt = Field(200, le=2000)  # At most, in each condition.
    typed_minutes: float = Field(0, ge=0, le=120)  # Of `talk`, for the sets of typed words.


class Comparison(RecipeTable):
    system: str
    baseline: str
    noises: list[str] = []  # All of them, by default.


class Fold(RecipeTable):
    """What one training run leaves out, and is then tested on."""

    speakers: list[str] = []
    noises: list[Literal[*CLASSES]] = []  # type: ignore[valid-type]
