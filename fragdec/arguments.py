"""From a decoder's arguments to its Pipeline."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fragdec.acoustic.integral import AcousticModel
from fragdec.errors import FragdecError
from fragdec.fragments.grouping import FragmentFunction, find_grouping
from fragdec.fragments.prior import PriorFunction, find_prior
from fragdec.masks.estimators import MaskEstimator, MaskFunction, find_estimator
from fragdec.masks.weights import CueWeights, bundled_weights
from fragdec.models.grammar import Grammar
from fragdec.models.model import Model
from fragdec.pipeline import Pipeline
from fragdec.settings import Method, Settings
from fragdec.talkers import Talker

ModelOrPath = Model | str | os.PathLike[str]
GrammarOrPath = Grammar | str | os.PathLike[str]
AnyMask = str | Path | MaskFunction | MaskEstimator
AnySettings = Settings | Mapping[str, Any]

MAX_MODELS = 200
MAX_STATES_FOR_TWO = 4000
MOST_OPEN_FOR_TWO = 3  # Each one more makes the search four times as large.


def build_pipeline(
    models: Sequence[Model],
    sources: int,
    *,
    mask: AnyMask,
    method: Method,
    grammar: GrammarOrPath | None,
    exact: bool,
    fragments: str | FragmentFunction | None,
    settings: AnySettings | None,
    min_confidence: float | None,
    beam: float | None = None,
    prior: str | PriorFunction | None = None,
    weights: CueWeights | None = None,
) -> Pipeline:
    if method != "fragments" and (fragments or prior):
        raise FragdecError(f"the method {method!r} uses no fragments and no prior")
    weights, grammar = weights or bundled_weights(), as_grammar(grammar)
    estimator = find_estimator("none" if method == "none" else mask, sources, weights)
    digits = all(model.knows_only_digits for model in models)
    chosen = estimator.defaults.settings(method, digits).updated(settings)
    named = {"beam": beam, "min_confidence": min_confidence}
    chosen = chosen.updated({name: value for name, value in named.items() if value is not None})
    if sources > 1:
        chosen = replace(chosen, most_open=min(chosen.most_open, MOST_OPEN_FOR_TWO))
    talkers = [Talker.of(AcousticModel(model, chosen), grammar) for model in models]
    states = max(max(len(graph.model_state) - 1, len(acoustic.model.topology.stay)) for acoustic, graph in talkers)
    if sources > 1 and states > MAX_STATES_FOR_TWO:
        raise FragdecError(
            f"the model or grammar has {states} states, and the limit for two talkers is {MAX_STATES_FOR_TWO}"
        )
    grouping = find_grouping(fragments, weights, chosen, sources) if method == "fragments" else None
    prior_weights = (bundled_weights().priors | weights.priors)[estimator.defaults.prior]
    return Pipeline(talkers, estimator, grouping, find_prior(prior, prior_weights, chosen), chosen, exact, grammar)


def as_model(model: ModelOrPath | None) -> Model:
    return model if isinstance(model, Model) else Model.load() if model is None else Model.load(Path(model))


def as_grammar(grammar: GrammarOrPath | None) -> Grammar | None:
    if grammar is None or isinstance(grammar, Grammar):
        return grammar
    from fragdec.models.jsgf import read_jsgf

    return read_jsgf(Path(grammar))


def comparable_models(given: ModelOrPath | Sequence[ModelOrPath] | None) -> list[Model]:
    """Among several, a model that has no speaker is named after its file."""
    wanted: list[ModelOrPath] = []
    for one in [given] if isinstance(given, Model | str | os.PathLike) else given or [Model.load()]:
        if isinstance(one, str | os.PathLike) and Path(one).is_dir():
            if not (inside := [path for path in sorted(Path(one).glob("*.npz")) if not path.name.startswith(".")]):
                raise FragdecError(f"{one}: holds no .npz models")
            wanted += inside
        else:
            wanted.append(one)
    if len(wanted) > MAX_MODELS:
        raise FragdecError(f"there are {len(wanted)} models to pick from, and the limit is {MAX_MODELS}")
    models = [as_model(one) for one in wanted]
    for k, (model, source) in enumerate(zip(models, wanted, strict=True)):
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        if (model.front_end, model.cepstral is None) != (models[0].front_end, models[0].cepstral is None):
            raise FragdecError(
                f"{path or f'model {k + 1}'}: its front end or its features differ from the first model's,"
                " so their scores cannot be compared"
            )
        if path and len(models) > 1 and not model.speaker:
            models[k] = replace(model, provenance=model.provenance | {"speaker": path.stem})
    return models
