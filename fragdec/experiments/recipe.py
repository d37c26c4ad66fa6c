"""A recipe: one experiment, as a TOML file. docs/recipes.md describes every key."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from fragdec.corpora.noises import CLASSES, NOISES
from fragdec.decoding.settings import Settings
from fragdec.errors import FragdecError
from fragdec.evaluation.results import CLEAN
from fragdec.formats.toml_tables import checked_table, read_toml
from fragdec.formats.utterance import locate_audio
from fragdec.frontend.settings import FrontEnd, standard_front_end
from fragdec.models.model import BUNDLED_MODEL, Model
from fragdec.resources import RECIPES
from fragdec.segregation.classifier_features import Feature
from fragdec.segregation.prior import ONSETS, PERIODICITY
from fragdec.training.baselines import BaselineSettings
from fragdec.training.classifier import MOST_RBF_FRAMES, Kernel


def _located(path: Path, info: ValidationInfo) -> Path:
    """From the recipe's folder, or else the working one. Workers may have neither as theirs."""
    found = locate_audio(str(path), info.context or Path(), Path())
    if not found.exists():
        raise ValueError(f"{found}: no such file or folder")
    return found


def _located_plugin(name: str, info: ValidationInfo) -> str:
    where, _, function = name.rpartition(":")
    if where.endswith(".py"):
        return f"{_located(Path(where), info)}:{function}"
    return str(_located(Path(name), info)) if name.lower().endswith(".npz") else name


Located = Annotated[Path, AfterValidator(_located)]
NameOrPlugin = Annotated[str, AfterValidator(_located_plugin)]
Decibels = Annotated[float, Field(ge=-60, le=100)]
Choices = Annotated[list[Annotated[float, Field(gt=0, le=1e6)]], Field(min_length=1)]
Rate = Literal[8000, 16000]

LEFT_OUT_CUES = {"no-periodicity": PERIODICITY, "no-onsets": ONSETS}  # The priors that are fitted again without a cue.


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Corpus(Table):
    """A built-in name, or a data directory or manifest for each split that the recipe uses."""

    name: Literal["digits", "an4"] | None = None
    train: Located | None = None
    dev: Located | None = None
    test: Located | None = None

    def has(self, split: str) -> bool:
        return bool(self.name or getattr(self, split))

    def path_of(self, split: str) -> Path:
        return getattr(self, split)

    @model_validator(mode="after")
    def _check(self) -> Self:
        paths = [path for path in (self.train, self.dev, self.test) if path]
        if bool(self.name) == bool(paths):
            raise ValueError("give either a name, or paths as train, dev and test")
        if len({path.resolve() for path in paths}) < len(paths):
            raise ValueError("two splits have the same recordings")
        return self


class NetworkTraining(Table):
    scenes: PositiveInt
    epochs: PositiveInt
    width: PositiveInt = Field(192, multiple_of=32)


class Training(Table):
    """What is not trained is taken from the bundled files."""

    words: bool = False
    strings: PositiveInt = 6000
    sample_rate: Rate = 8000
    copies: NonNegativeInt = 2
    gaussians: PositiveInt = 16
    discriminative_rounds: NonNegativeInt = 12
    network: NetworkTraining | None = None
    cues: bool = False
    cue_scenes: PositiveInt = 700
    exemplars: PositiveInt | None = Field(default=None, le=20_000)


class Mixing(Table):
    split: Literal["dev", "test"]
    noises: list[str] = []
    snrs_db: list[Decibels] = []
    clean: bool = True
    strings: PositiveInt | None = None  # All of them, by default.
    repeats: PositiveInt = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.noises and not self.snrs_db:
            raise ValueError("noises need snrs_db")
        if not self.noises and not self.clean:
            raise ValueError("with no noises and no clean speech, nothing is left to decode")
        return self


class Tuning(Mixing):
    split: Literal["dev", "test"] = "dev"
    noises: list[str] = ["steady", "events", "babble", "talker"]
    snrs_db: list[Decibels] = [5]


class System(Table):
    name: str
    recogniser: Literal["fragdec", "mfcc-clean", "mfcc-noisy"] = "fragdec"
    mask: NameOrPlugin = "none"
    mask_dir: Located | None = None
    method: Literal["fragments", "fixed"] = "fixed"
    fragments: NameOrPlugin = "grouped"
    prior: NameOrPlugin = "cues"
    imputation: Literal["states", "exemplars", "truth"] | None = None
    settings: dict[str, Any] = {}
    tune: dict[str, list[Any]] = {}

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.mask_dir and self.mask != "none":
            raise ValueError("give mask or mask_dir, and not both")
        if self.method != "fragments" and (self.fragments, self.prior) != ("grouped", "cues"):
            raise ValueError('fragments and prior need method = "fragments"')
        if self.imputation and (self.recogniser == "fragdec" or (self.mask == "none" and not self.mask_dir)):
            raise ValueError("imputation needs a mask, and one of the MFCC recognisers")
        return self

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
    noises: list[str]


class ClassifierRow(Table):
    name: str = Field(pattern=r"^\w[\w-]*$")  # It names the classifier's file.
    features: list[Feature]
    kernel: Kernel = "linear"
    frames: int | None = Field(None, ge=100)  # All of the study's, by default.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "frame" not in self.features:
            raise ValueError('the features must include "frame"')
        return self


class ClassifierStudy(Table):
    """Mask classifiers, and other systems, on two-microphone mixtures in a room."""

    split: Literal["dev", "test"]
    noises: list[str] = Field(min_length=1)
    snrs_db: list[Decibels] = Field(min_length=1)
    rows: list[ClassifierRow] = Field(min_length=1)
    systems: list[System] = []
    featured: str | None = None  # The row of the learning curve and the picture. By default, the last.
    curve: list[Annotated[int, Field(ge=100)]] = []
    reverberation_s: float = Field(0.3, ge=0.15, le=0.7)
    spacing_m: float = Field(0.18, gt=0, le=0.3)
    talker_distance_m: float = Field(2, ge=0.5, le=3.5)
    talker_shift_m: float = Field(0, ge=0, le=1)  # Sideways, after training.
    places: PositiveInt = 24
    training_mixtures: int = Field(1200, ge=24)
    test_mixtures: PositiveInt = 480
    frames: int = Field(30_000, ge=100, le=500_000)
    validation_frames: int = Field(4000, ge=100, le=MOST_RBF_FRAMES)
    landmarks: PositiveInt = Field(300, le=5000)
    linear_costs: Choices = [0.03, 0.3, 3]
    kernel_costs: Choices = [3, 30]
    gammas: Choices = [0.1, 0.4]

    @property
    def features(self) -> set[Feature]:
        return {feature for row in self.rows for feature in row.features}

    @property
    def featured_row(self) -> ClassifierRow:
        return next((row for row in self.rows if row.name == self.featured), self.rows[-1])

    @property
    def curve_rows(self) -> list[ClassifierRow]:
        return [self.featured_row.model_copy(update={"frames": frames}) for frames in self.curve]

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [one.name.lower() for group in (self.rows, self.systems) for one in group]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two rows are named {repeated.pop()!r}")
        if self.featured not in (None, self.featured_row.name):
            raise ValueError(f"featured names {self.featured!r}, which is not a row")
        if any(system.tune or system.mask_dir or system.recogniser != "fragdec" for system in self.systems):
            raise ValueError("systems in the room take no tune, mask_dir or recogniser")
        for row in [*self.rows, *self.curve_rows]:
            if row.kernel == "rbf" and min(row.frames or self.frames, self.frames) > MOST_RBF_FRAMES:
                raise ValueError(f"{row.name}: rbf takes at most {MOST_RBF_FRAMES} frames: use nystroem for more")
        return self


class Fold(Table):
    """What one training run leaves out, and is then tested on."""

    speakers: list[str] = []
    noises: list[Literal[*CLASSES]] = []  # type: ignore[valid-type]


class Recipe(Table):
    description: str = ""
    seed: NonNegativeInt = 0
    corpus: Corpus = Corpus(name="digits")
    noises: dict[Annotated[str, Field(pattern=r"^[\w-]*[^\W\d]$")], Located] = {}  # An SNR follows the name in ids.
    model: Located | None = None
    grammar: Located | None = None
    sample_rate: Rate | None = None  # Of the mixtures. The model's, by default.
    export_copies: PositiveInt = 4
    training: Training = Training()
    tuning: Tuning = Tuning()
    testing: Mixing | None = None
    systems: list[System] = []
    comparisons: list[Comparison] = []
    folds: list[Fold] = []
    classifier: ClassifierStudy | None = None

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
        training = self.training
        if not any(
            [self.systems, self.classifier, training.words, training.network, training.cues, training.exemplars]
        ):
            raise ValueError("nothing to do: give [testing] and [[systems]], or something to train")
        if self.folds and self.classifier:
            raise ValueError("give folds or [classifier], and not both")
        if self.folds and not (self.training.words and self.training.network and self.training.cues):
            raise ValueError("folds must train words, network and cues, because the bundled ones left nothing out")
        return self

    @model_validator(mode="after")
    def _check_noises(self) -> Self:
        if taken := self.noises.keys() & {CLEAN, *NOISES, *CLASSES}:
            raise ValueError(f"noises.{taken.pop()}: that name is built in; choose another")
        known = [*NOISES, *CLASSES, *self.noises]
        tables: dict[str, Mixing | Comparison | ClassifierStudy | None] = {
            "tuning": self.tuning,
            "testing": self.testing,
            "classifier": self.classifier,
        }
        for key, table in (tables | {f"comparisons.{n}": pair for n, pair in enumerate(self.comparisons)}).items():
            for index, noise in enumerate(table.noises if table else []):
                if noise not in known:
                    raise ValueError(
                        f"{key}.noises.{index}: there is no noise {noise!r}: choose from {', '.join(known)}"
                    )
        return self

    @model_validator(mode="after")
    def _check_corpus(self) -> Self:
        training = self.training
        needs: dict[str, str] = {self.testing.split: "[testing]"} if self.testing else {}
        needs |= {"dev": "tune"} if any(system.tune for system in self.systems) else {}
        needs |= dict.fromkeys(["train", self.classifier.split], "[classifier]") if self.classifier else {}
        needs |= {"train": "training.exemplars"} if training.exemplars else {}
        for split, user in ({**needs, "train": "training.words"} if training.words else needs).items():
            if not self.corpus.has(split):
                raise ValueError(f"{user} needs corpus.{split}")
        if self.model and training.words:
            raise ValueError("give a model or training.words, and not both")
        if training.sample_rate != 8000 and (self.corpus.name == "digits" or not training.words):
            raise ValueError("training.sample_rate is for training words on a corpus other than digits")
        has_baseline = any(system.recogniser != "fragdec" for system in self.systems)
        refits = training.cues or any(system.prior in LEFT_OUT_CUES for system in self.systems)
        if (self.corpus.name != "digits" or self.model) and (has_baseline or refits or training.network):
            raise ValueError("the network, the cues and the MFCC recognisers train only on digits, with their model")
        if self.grammar and has_baseline:
            raise ValueError("the MFCC recognisers take no grammar")
        if self.sample_rate and self.sample_rate < self.front_end.sample_rate:
            raise ValueError(f"sample_rate is below the model's {self.front_end.sample_rate} Hz")
        return self

    @cached_property
    def front_end(self) -> FrontEnd:
        """The word models', which is known before they are trained."""
        if self.training.words:
            return standard_front_end(sample_rate=self.training.sample_rate)
        return Model.load(self.model or BUNDLED_MODEL).front_end


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(
    name: str, quick: bool = False, added: Iterable[dict[str, Any]] = (), sample_rate: int | None = None
) -> Recipe:
    """A built-in name or a TOML file. With `quick`, its [quick] table overrides the rest. `added` are more systems."""
    path = RECIPES / f"{name}.toml" if name in built_in_recipes() else Path(name)
    if not path.exists():
        raise FragdecError(f"{name}: no such file, and not one of the recipes {', '.join(built_in_recipes())}")
    tables = read_toml(path)
    overrides = tables.pop("quick", None)
    if quick and overrides is None:
        raise FragdecError(f"{path}: --quick needs a [quick] table")
    changes: dict[str, Any] = {"sample_rate": sample_rate} if sample_rate else {}
    systems = [checked_table(System, table, "the command line", Path()) for table in added]

    def completed(own: Any) -> Recipe:
        if systems and isinstance(own, dict) and isinstance(listed := own.get("systems", []), list):
            changes["systems"] = listed + systems
        return checked_table(Recipe, _merged(own, changes), path, path.parent)

    full, shortened = completed(tables), completed(_merged(tables, overrides or {}))
    return shortened if quick else full


def added_systems(
    masks: Iterable[str], mask_dirs: Iterable[Path], fragments: Iterable[str], priors: Iterable[str]
) -> list[dict[str, Any]]:
    """Two rows for each mask, and one under the learned mask for each grouping and each prior."""
    named = {mask: {"mask": mask} for mask in masks} | {folder.as_posix(): {"mask_dir": folder} for folder in mask_dirs}
    tables = [
        {"name": f"{name}, {method}", "method": method, **source}
        for name, source in named.items()
        for method in ("fixed", "fragments")
    ]
    return tables + [
        {"name": f"learned mask, {key} {name}", "mask": "learned", "method": "fragments", key: name}
        for key, names in (("fragments", fragments), ("prior", priors))
        for name in dict.fromkeys(names)
    ]


def _merged(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}
