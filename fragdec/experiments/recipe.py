"""A recipe: one experiment, as a TOML file. docs/recipes.md describes every key."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from fragdec.corpora.noises import CLASSES, NOISES
from fragdec.decoding.settings import Settings
from fragdec.errors import FragdecError
from fragdec.formats.files import read_text
from fragdec.resources import RECIPES
from fragdec.training.baselines import BaselineSettings

NoiseName = Literal[*NOISES, *CLASSES]  # type: ignore[valid-type]
Decibels = Annotated[float, Field(ge=-60, le=100)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class NetworkTraining(Table):
    scenes: PositiveInt
    epochs: PositiveInt
    width: PositiveInt = Field(192, multiple_of=32)


class Training(Table):
    """What is not trained is taken from the bundled files."""

    words: bool = False
    strings: PositiveInt = 6000
    gaussians: PositiveInt = 16
    discriminative_rounds: NonNegativeInt = 12
    network: NetworkTraining | None = None
    cues: bool = False
    cue_scenes: PositiveInt = 700


class Mixing(Table):
    split: Literal["dev", "test"]
    noises: list[NoiseName]
    snrs_db: list[Decibels]
    clean: bool = True
    strings: PositiveInt | None = None  # All of them, by default.
    repeats: PositiveInt = 1


class System(Table):
    name: str
    recogniser: Literal["fragdec", "mfcc-clean", "mfcc-noisy"] = "fragdec"
    mask: str = "none"
    method: Literal["fragments", "fixed"] = "fixed"
    fragments: Literal["grouped", "bands", "oracle"] = "grouped"
    prior: Literal["cues", "uniform", "no-periodicity", "no-onsets"] = "cues"
    settings: dict[str, Any] = {}
    tune: dict[str, list[Any]] = {}

    @property
    def is_oracle(self) -> bool:
        return "oracle" in (self.mask, self.fragments)

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        kind = Settings if self.recogniser == "fragdec" else BaselineSettings
        for name, value in [
            *self.settings.items(),
            *((name, value) for name, values in self.tune.items() for value in values),
        ]:
            if name not in {field.name for field in fields(kind)}:
                raise ValueError(f"{name!r} is not a setting of {self.recogniser}")
            try:
                TypeAdapter(kind).validate_python({name: value})
            except ValidationError as error:
                raise ValueError(f"{name} = {value!r}: {error.errors()[0]['msg']}") from None
        return self


class Comparison(Table):
    system: str
    baseline: str
    noises: list[NoiseName]


class Fold(Table):
    """What one training run leaves out, and is then tested on."""

    speakers: list[str] = []
    noises: list[Literal[*CLASSES]] = []  # type: ignore[valid-type]


class Recipe(Table):
    description: str = ""
    seed: NonNegativeInt = 0
    training: Training = Training()
    tuning: Mixing = Mixing(split="dev", noises=["steady", "events", "babble", "talker"], snrs_db=[5])
    testing: Mixing | None = None
    systems: list[System] = []
    comparisons: list[Comparison] = []
    folds: list[Fold] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [system.name for system in self.systems]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two systems are named {repeated.pop()!r}")
        if unknown := {name for pair in self.comparisons for name in (pair.system, pair.baseline)} - set(names):
            raise ValueError(f"a comparison names {unknown.pop()!r}, which is not a system")
        if self.tuning.split != "dev":
            raise ValueError("tuning must use the dev split")
        if bool(self.systems) != bool(self.testing):
            raise ValueError("[testing] and [[systems]] need each other")
        if self.folds and not (self.training.words and self.training.network and self.training.cues):
            raise ValueError("folds must train words, network and cues, because the bundled ones left nothing out")
        return self


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(name: str, quick: bool = False) -> Recipe:
    """A built-in name or a TOML file. With `quick`, its [quick] table overrides the rest."""
    path = RECIPES / f"{name}.toml" if name in built_in_recipes() else Path(name)
    if not path.exists():
        raise FragdecError(f"{name}: no such file, and not one of the recipes {', '.join(built_in_recipes())}")
    try:
        tables = tomllib.loads(read_text(path))
        overrides = tables.pop("quick", None)
        if quick and overrides is None:
            raise FragdecError(f"{path}: --quick needs a [quick] table")
        full = Recipe.model_validate(tables)
        shortened = Recipe.model_validate(_merged(tables, overrides or {}))
    except tomllib.TOMLDecodeError as error:
        raise FragdecError(f"{path}: {error}") from None
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the more useful to hear of.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        raise FragdecError(": ".join(filter(None, [str(path), ".".join(map(str, first["loc"])), cause]))) from None
    return shortened if quick else full


def _merged(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}
