"""A recipe's [two_talkers] table."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from fragdec.experiments.recipe_fields import Decibels, Table
from fragdec.experiments.recipe_tables import check_settings
from fragdec.settings import Settings


class TalkerSystem(Table):
    name: str
    models: Literal["bundled", "speakers"] = "bundled"
    method: Literal["fragments", "fixed", "independent"] = "fragments"
    mask: Literal["learned", "cues", "oracle"] = "learned"
    fragments: Literal["grouped", "oracle"] = "grouped"
    settings: dict[str, Any] = {}

    @property
    def is_oracle(self) -> bool:
        return "oracle" in (self.mask, self.fragments)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fragments == "oracle" and self.method != "fragments":
            raise ValueError('oracle fragments need method = "fragments"')
        if self.mask == "oracle" and self.method == "independent":
            raise ValueError("independent decodes take no oracle mask")
        check_settings(Settings, self.settings.items(), "fragdec")
        return self


class TwoTalkers(Table):
    split: Literal["dev", "test"]
    corpora: list[Literal["fsdd", "an4"]] = Field(["fsdd", "an4"], min_length=1)
    levels_db: list[Decibels] = Field(min_length=1)  # Of one talker over the other.
    pairs: PositiveInt = Field(60, le=5000)  # In each group.
    measured: NonNegativeInt = 4  # Pairs in each group, whose masks and signals are measured.
    adaptation_utterances: PositiveInt | None = None  # For each speaker. All of the training split's, by default.
    systems: list[TalkerSystem] = Field(min_length=1)

    def systems_for(self, corpus: str) -> list[TalkerSystem]:
        """AN4's test speakers are not in its training split, and say too little to adapt to."""
        return [system for system in self.systems if corpus == "fsdd" or system.models == "bundled"]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({system.name for system in self.systems}) < len(self.systems):
            raise ValueError("two systems have the same name")
        if not all(map(self.systems_for, self.corpora)):
            raise ValueError('an4 needs a system with models = "bundled"')
        return self
