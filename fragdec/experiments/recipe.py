"""A recipe: one experiment, as a TOML file. docs/recipes.md describes every key."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from fragdec.corpora.noises import CLASSES, NOISES
from fragdec.errors import FragdecError
from fragdec.evaluation.results import CLEAN
from fragdec.experiments.schema.classifier import ClassifierTable
from fragdec.experiments.schema.fields import Located, ModelFile, Rate, RecipeTable
from fragdec.experiments.schema.systems import LEFT_OUT_CUES, System, refuse_repeats
from fragdec.experiments.schema.tables import (
    Comparison,
    Corpus,
    Everyday,
    Fold,
    Mixing,
    Testing,
    Training,
    Tuning,
    TwoTalkers,
)
from fragdec.experiments.trials.noise import READER
from fragdec.formats.toml_tables import checked_table, read_toml
from fragdec.frontend.grid import FrontEnd
from fragdec.models.model import BUNDLED_MODEL, Model
from fragdec.reports.answers import AFTER
from fragdec.resources import RECIPES

_FOR_OTHER_CORPORA = {"sample_rate", "channels", "low_hz", "high_hz", "speakers"}


class Recipe(RecipeTable):
    """One experiment: its data, what it trains, and the systems that it compares."""

    description: str = ""
    seed: NonNegativeInt = 0
    corpus: Corpus = Corpus(name="digits")
    noises: dict[Annotated[str, Field(pattern=r"^[\w-]*[^\W\d]$")], Located] = {}  # An SNR follows the name in ids.
    model: ModelFile | None = None
    grammar: Located | None = None
    masker_grammar: Located | None = None  # What a second talker says. Systems are then not told who is talking.
    keywords: tuple[PositiveInt, ...] = ()
    word_map: dict[str, tuple[str, ...]] = {}
    lexicon: Located | None = None
    min_confidence: float | None = Field(None, ge=0, le=1)
    sample_rate: Rate | None = None  # Of the mixtures. The model's, by default.
    export_copies: PositiveInt = 4
    training: Training = Training()
    tuning: Tuning = Tuning()
    testing: Testing | None = None
    everyday: Everyday | None = None
    systems: list[System] = []
    baseline: str | None = None
    comparisons: list[Comparison] = []
    folds: list[Fold] = []
    classifier: ClassifierTable | None = None
    two_talkers: TwoTalkers | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [system.name for system in self.systems]
        refuse_repeats(names)
        if unknown := {name for pair in self.comparisons for name in (pair.system, pair.baseline)} - set(names):
            raise ValueError(f"a comparison names {unknown.pop()!r}, which is not a system")
        if self.baseline and self.baseline not in {system.name for system in self.every_system} | {*names}:
            raise ValueError(f"baseline names {self.baseline!r}, which is not a system")
        for system in self.combinations:
            if self.folds or not self.testing:
                raise ValueError(f"{system.name}: rows are combined only under [testing], without folds")
            if unknown := set(system.combine or ()) - {one.name for one in self.decoded}:
                raise ValueError(f"{system.name}: combines {min(unknown)!r}, which is not a system that decodes")
        if self.tuning.split != "dev":
            raise ValueError("tuning must use the dev split")
        if bool(self.systems) != bool(self.testing or self.everyday):
            raise ValueError(f"[{'everyday' if self.everyday else 'testing'}] and [[systems]] need each other")
        training = self.training
        trains = any([training.words, training.network, training.general, training.cues, training.exemplars])
        if self.two_talkers and (trains or self.model_fields_set & {"corpus", "model", "grammar", "sample_rate"}):
            raise ValueError("[two_talkers] uses the built-in corpora and the bundled files, at their own rate")
        if not (self.systems or self.classifier or self.two_talkers or trains):
            raise ValueError("nothing to do: give [testing] and [[systems]], or something to train")
        if (self.keywords or self.word_map) and (self.two_talkers or self.everyday):
            raise ValueError("[two_talkers] and [everyday] take no keywords and no word_map")
        if self.folds and self.classifier:
            raise ValueError("give folds or [classifier], and not both")
        if self.folds and not (self.training.words and self.training.network and self.training.cues):
            raise ValueError("folds must train words, network and cues, because the bundled ones left nothing out")
        return self

    @model_validator(mode="after")
    def _check_noises(self) -> Self:
        if taken := self.noises.keys() & {CLEAN, *NOISES, *CLASSES}:
            raise ValueError(f"noises.{taken.pop()}: that name is built in; choose another")
        known = [*NOISES, *CLASSES, READER, *self.noises]
        tables: dict[str, Mixing | Tuning | Comparison | ClassifierTable | None] = {
            "tuning": self.tuning,
            "testing": self.testing,
            "classifier": self.classifier,
        }
        for key, table in (tables | {f"comparisons.{n}": pair for n, pair in enumerate(self.comparisons)}).items():
            for index, noise in enumerate((table and table.noises) or []):
                if noise not in known:
                    raise ValueError(
                        f"{key}.noises.{index}: there is no noise {noise!r}: choose from {', '.join(known)}"
                    )
        return self

    @model_validator(mode="after")
    def _check_corpus(self) -> Self:
        training = self.training
        needs: dict[str, str] = {self.testing.split: "[testing]"} if self.testing else {}
        needs |= {"dev": "tune"} if any(system.lists for system in self.every_system) else {}
        needs |= dict.fromkeys(["train", self.classifier.split], "[classifier]") if self.classifier else {}
        needs |= {"train": "training.exemplars"} if training.exemplars else {}
        needs |= {"train": "training.speakers"} if training.speakers else {}
        for split, user in ({**needs, "train": "training.words"} if training.words else needs).items():
            if not self.corpus.has(split):
                raise ValueError(f"{user} needs corpus.{split}")
        if self.model and training.words:
            raise ValueError("give a model or training.words, and not both")
        for key in training.model_dump(include=_FOR_OTHER_CORPORA, exclude_defaults=True):
            if self.corpus.name == "digits" or not (training.words or key == "speakers"):
                raise ValueError(f"training.{key} is for training words on a corpus other than digits")
        if self.corpus.is_benchmark and (self.classifier or (self.testing and self.testing.adds_noise)):
            raise ValueError(f"{self.corpus.name}'s speech is already noisy, so it takes no noises and no rooms")
        if any(system.talkers == 2 for system in self.systems) and not (self.grammar and self.masker_grammar):
            raise ValueError("talkers = 2 needs a grammar for the target, and a masker_grammar")
        has_baseline = any(system.is_mfcc for system in self.systems)
        refits = training.cues or any(system.prior in LEFT_OUT_CUES for system in self.systems)
        if (self.corpus.name != "digits" or self.model) and (
            has_baseline or refits or training.network or training.general
        ):
            raise ValueError("the networks, the cues and the MFCC recognisers train only on digits, with their model")
        if self.grammar and has_baseline:
            raise ValueError("the MFCC recognisers take no grammar")
        try:
            front_end = self.front_end if self.sample_rate or training.words else None
        except FragdecError as error:
            raise ValueError(error) from None
        if front_end and self.sample_rate and self.sample_rate < front_end.sample_rate:
            raise ValueError(f"sample_rate is below the model's {front_end.sample_rate} Hz")
        return self

    @model_validator(mode="after")
    def _check_everyday(self) -> Self:
        if not self.everyday:
            return self
        if unused := self.model_fields_set & {"testing", "corpus", "grammar", "comparisons", "folds"}:
            raise ValueError(f"[everyday] takes no {min(unused)}")
        if any(system.mask_dir or not system.can_reject for system in self.systems):
            raise ValueError("the systems of [everyday] take no mask_dir or recogniser")
        return self

    @property
    def rejection(self) -> dict[str, float]:
        """The setting for the rows that can reject. With none, they keep the threshold of `fragdec decode`."""
        if self.min_confidence is not None:
            return {"min_confidence": self.min_confidence}
        return {"min_confidence": 0.0} if any(system.is_mfcc for system in self.every_system) else {}

    @property
    def decoded(self) -> list[System]:
        return [system for system in self.systems if not system.combine]

    @property
    def combinations(self) -> list[System]:
        return [system for system in self.systems if system.combine]

    @property
    def every_system(self) -> list[System]:
        """Every system that decodes, in any of the recipe's tables."""
        return [
            *self.decoded,
            *(one for table in (self.classifier, self.two_talkers) if table for one in table.systems),
        ]

    @cached_property
    def front_end(self) -> FrontEnd:
        """The front end of the word models, which is known before they are trained."""
        if self.training.words:
            return self.training.front_end
        return Model.load(self.model or BUNDLED_MODEL).front_end


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(
    name: str, quick: bool = False, added: Iterable[dict[str, Any]] = (), sample_rate: int | None = None
) -> Recipe:
    """Read a built-in recipe or a TOML file. With `quick` its [quick] table applies, and `added` are more systems."""
    path = RECIPES / f"{name}.toml" if name in built_in_recipes() else Path(name)
    if not path.exists():
        raise FragdecError(f"{name}: no such file, and not one of the recipes {', '.join(built_in_recipes())}")
    tables = read_toml(path)
    overrides = tables.pop("quick", None)
    if quick and overrides is None:
        raise FragdecError(f"{path}: --quick needs a [quick] table")
    changes: dict[str, Any] = {"sample_rate": sample_rate} if sample_rate else {}
    systems = [checked_table(System, table | {"is_added": True}, "the command line", Path()) for table in added]

    def completed(own: Any) -> Recipe:
        if systems and isinstance(own, dict) and isinstance(listed := own.get("systems", []), list):
            changes["systems"] = systems + listed  # The user's rows lead every table.
        return checked_table(Recipe, _merged(own, changes), path, path.parent)

    full, shortened = completed(tables), completed(_merged(tables, overrides or {}))
    return shortened if quick else full


def added_systems(
    masks: Iterable[str],
    mask_dirs: Iterable[Path],
    fragments: Iterable[str],
    priors: Iterable[str],
    recognisers: Iterable[str] = (),
) -> list[dict[str, Any]]:
    """The rows that the command line adds: two for each mask, and one for each grouping and each prior.

    A recogniser hears the mixture, and then what each of the masks' rows separates.
    """
    named = {mask: {"mask": mask} for mask in masks} | {folder.as_posix(): {"mask_dir": folder} for folder in mask_dirs}
    masked: list[dict[str, Any]] = [
        {"name": f"{name}, {method}", "method": method, **source}
        for name, source in named.items()
        for method in ("fixed", "fragments")
    ]
    heard = [
        row | {"name": AFTER.join(filter(None, [name, row.get("name")])), "recogniser": name}
        for name in dict.fromkeys(recognisers)
        for row in [{}, *masked]
    ]
    return (
        masked
        + heard
        + [
            {"name": f"learned mask, {key} {name}", "mask": "learned", "method": "fragments", key: name}
            for key, names in (("fragments", fragments), ("prior", priors))
            for name in dict.fromkeys(names)
        ]
    )


def _merged(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}
