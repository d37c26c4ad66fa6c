"""A system: one row of the results."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any, Literal, Self

from pydantic import model_validator

from fragdec.experiments.schema.fields import Located, NameOrPlugin, Table
from fragdec.fragments.features import ONSETS, PERIODICITY
from fragdec.settings import Settings, checked_values
from fragdec.training.baselines import BaselineSettings

LEFT_OUT_CUES = {"no-periodicity": PERIODICITY, "no-onsets": ONSETS}  # The priors that are fitted again without a cue.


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

    @property
    def sources(self) -> int:
        """How many talkers one search follows."""
        return 1

    @property
    def can_reject(self) -> bool:
        return self.recogniser == "fragdec"

    @property
    def is_masked(self) -> bool:
        return self.mask != "none" or bool(self.mask_dir)

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.mask_dir and self.mask != "none":
            raise ValueError("give mask or mask_dir, and not both")
        if self.method != "fragments" and (self.fragments, self.prior) != ("grouped", "cues"):
            raise ValueError('fragments and prior need method = "fragments"')
        if self.imputation and (self.recogniser == "fragdec" or not self.is_masked):
            raise ValueError("imputation needs a mask, and one of the MFCC recognisers")
        return self

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        kind: type = Settings if self.recogniser == "fragdec" else BaselineSettings
        tried = [(name, value) for name, values in self.tune.items() for value in values]
        for name, value in [*self.settings.items(), *tried]:
            if name not in {field.name for field in fields(kind)}:
                raise ValueError(f"{name!r} is not a setting of {self.recogniser}")
            checked_values(kind, {name: value})
        return self


class TwoTalkerSystem(System):
    mask: NameOrPlugin = "learned"
    method: Literal["fragments", "fixed", "independent"] = "fragments"  # type: ignore[assignment]
    models: Literal["bundled", "speakers"] = "bundled"

    @property
    def sources(self) -> int:
        return 1 if self.method == "independent" else 2

    @model_validator(mode="after")
    def _check_for_two(self) -> Self:
        if for_one := self.model_fields_set & {"recogniser", "mask_dir", "prior", "imputation"}:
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
