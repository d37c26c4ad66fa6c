"""A system: one row of the results."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from fragdec.experiments.schema.fields import Located, NameOrPlugin, RecipeTable
from fragdec.fragments.features import ONSETS, PERIODICITY
from fragdec.masks.estimators import NAMES
from fragdec.settings import Settings, checked_values, find_preset, refuse_unknown_keys
from fragdec.training.baselines import BaselineSettings

# The priors that are fitted again without some cues.
LEFT_OUT_CUES = {"no-periodicity": PERIODICITY, "no-onsets": ONSETS, "no-cues": (*PERIODICITY, *ONSETS)}
_MFCC_RECOGNISERS = ("mfcc-clean", "mfcc-noisy")
_BUILT_IN = {*NAMES, "oracle", "grouped", "bands", "uniform", *LEFT_OUT_CUES}


class System(RecipeTable):
    """A [[systems]] table."""

    name: str
    recogniser: NameOrPlugin = "fragdec"
    talkers: Literal[1, 2] = 1
    preset: str | None = None
    mask: NameOrPlugin = "none"
    mask_dir: Located | None = None
    method: Literal["fragments", "fixed"] = "fixed"
    fragments: NameOrPlugin = "grouped"
    prior: NameOrPlugin = "cues"
    imputation: Literal["states", "exemplars", "truth"] | None = None
    settings: dict[str, Any] = {}
    tune: dict[str, list[Any]] | Literal[False] = {}
    tune_in: tuple[str, ...] = ()  # Only these of the tuning's noises.
    combine: list[str] | None = Field(default=None, min_length=2)
    is_added: bool = False  # On the command line.

    @property
    def lists(self) -> dict[str, list[Any]]:
        """The values that `tune` lists for each setting."""
        return self.tune or {}

    @property
    def given(self) -> dict[str, Any]:
        """The settings that the row and its preset give."""
        return (find_preset(self.preset).settings if self.preset else {}) | self.settings

    @property
    def held(self) -> list[str]:
        """The settings that the search leaves alone."""
        return sorted({*self.settings, *self.lists, *(find_preset(self.preset).held if self.preset else ())})

    @property
    def is_users(self) -> bool:
        is_built_in = _BUILT_IN.issuperset([self.mask, self.fragments, self.prior])
        return self.is_added or bool(self.mask_dir) or self.has_own_recogniser or not is_built_in

    @property
    def is_mfcc(self) -> bool:
        return self.recogniser in _MFCC_RECOGNISERS

    @property
    def has_own_recogniser(self) -> bool:
        return ":" in self.recogniser

    @property
    def sources(self) -> int:
        """How many talkers one search follows."""
        return self.talkers

    @property
    def can_reject(self) -> bool:
        return self.recogniser == "fragdec"

    @property
    def is_masked(self) -> bool:
        return self.mask != "none" or bool(self.mask_dir)

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, table: Any) -> Any:
        if not (isinstance(table, dict) and isinstance(table.get("preset"), str)):
            return table
        preset, method = find_preset(table["preset"]), table.get("method", "fragments")
        parts = {"fragments": preset.fragments, "prior": preset.prior} if method == "fragments" else {}
        return {"method": method, "mask": "none" if table.get("mask_dir") else preset.mask, **parts} | table

    @field_validator("tune", mode="before")
    @classmethod
    def _tuned_by_default(cls, tune: Any) -> Any:
        return {} if tune is True else tune

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.combine and (others := self.model_dump(exclude={"name", "combine"}, exclude_defaults=True)):
            raise ValueError(f"a row that combines others takes no {min(others)}")
        if not (self.can_reject or self.is_mfcc or self.has_own_recogniser):
            names = ", ".join(["fragdec", *_MFCC_RECOGNISERS])
            raise ValueError(f"there is no recogniser {self.recogniser!r}: give {names}, FILE.py:FUNC or MODULE:FUNC")
        if self.has_own_recogniser and self.lists:
            raise ValueError("a row with your own recogniser is not tuned, so give it settings in place of tune")
        if self.talkers == 2 and (self.is_mfcc or self.preset or self.prior != "cues"):
            raise ValueError("talkers = 2 takes no preset, prior or MFCC recogniser")
        if self.preset and self.is_mfcc:
            raise ValueError("the MFCC recognisers take no preset")
        if self.mask_dir and self.mask != "none":
            raise ValueError("give mask or mask_dir, and not both")
        if self.method != "fragments" and (self.fragments, self.prior) != ("grouped", "cues"):
            raise ValueError('fragments and prior need method = "fragments"')
        if self.imputation and not (self.is_mfcc and self.is_masked):
            raise ValueError("imputation needs a mask, and one of the MFCC recognisers")
        return self

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        kind: type = BaselineSettings if self.is_mfcc else Settings
        tried = [{name: value} for name, values in self.lists.items() for value in values]
        refuse_unknown_keys(kind, self.lists)
        for values in [self.settings, *tried]:
            checked_values(kind, values)
        return self


class TwoTalkerSystem(System):
    """A [[two_talkers.systems]] table."""

    mask: NameOrPlugin = "learned"
    method: Literal["fragments", "fixed", "independent"] = "fragments"  # type: ignore[assignment]
    models: Literal["bundled", "speakers"] = "bundled"

    @property
    def sources(self) -> int:
        return 1 if self.method == "independent" else 2

    @model_validator(mode="after")
    def _check_for_two(self) -> Self:
        if for_one := self.model_dump(exclude_defaults=True).keys() & {
            "recogniser",
            "talkers",
            "preset",
            "mask_dir",
            "prior",
            "imputation",
            "combine",
        }:
            raise ValueError(f"{min(for_one)} is for one talker")
        if self.mask == "oracle" and self.method == "independent":
            raise ValueError("independent decodes take no oracle mask")
        return self


def refuse_repeats(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"two rows are named {name!r}")
        seen.add(name)
