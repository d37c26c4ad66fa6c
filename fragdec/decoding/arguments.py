"""What both decoders make of their arguments."""

import os
from pathlib import Path

from fragdec.errors import FragdecError
from fragdec.masks.plugins import Plugin
from fragdec.models.grammar import Grammar
from fragdec.models.model import Model

ModelOrPath = Model | str | os.PathLike[str]


def as_model(model: ModelOrPath | None) -> Model:
    return model if isinstance(model, Model) else Model.load() if model is None else Model.load(Path(model))


def as_grammar(grammar: Grammar | str | os.PathLike[str] | None) -> Grammar | None:
    if grammar is None or isinstance(grammar, Grammar):
        return grammar
    from fragdec.models.jsgf import read_jsgf

    return read_jsgf(Path(grammar))


def refuse_oracles(*parts: object) -> None:
    for part in parts:
        if isinstance(part, Plugin) and part.is_oracle:
            raise FragdecError(f"{part.name}: is an oracle, and only `fragdec run` has the clean speech to give it")
