"""From a decoder's arguments to its Pipeline."""

import os
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any

from fragdec.acoustic.integral import AcousticModel
from fragdec.decoding.bundle import ENGLISH, bundle_for
from fragdec.decoding.pipeline import Pipeline
from fragdec.decoding.talkers import Talker
from fragdec.errors import FragdecError
from fragdec.fragments.grouping import FragmentFunction, find_grouping
from fragdec.fragments.prior import PriorFunction, find_prior
from fragdec.frontend.grid import FrontEnd
from fragdec.masks.estimators import MaskEstimator, MaskFunction, find_estimator
from fragdec.masks.weights import CueWeights, bundled_weights
from fragdec.models.grammar import Grammar, word_loop
from fragdec.models.lexicon import folded, read_pronunciations, typed_words
from fragdec.models.model import Model, bundled_model
from fragdec.models.vocabulary import Lexicon, vocabulary_of
from fragdec.resources import BUNDLED_MODELS
from fragdec.settings import AnySettings, Method, changes_in, find_preset

ModelOrPath = Model | str | os.PathLike[str]
GrammarOrPath = Grammar | str | os.PathLike[str]
AnyMask = str | Path | MaskFunction | MaskEstimator

MAX_MODELS = 200
MAX_STATES_FOR_TWO = 4000
MOST_OPEN_FOR_TWO = 3  # Each one more makes the search four times as large.


@dataclass(eq=False, repr=False, kw_only=True)
class Arguments:
    """The arguments that both decoders take, as they were given. Decoder's docstring explains them."""

    words: str | Iterable[str] | None = None
    lexicon: str | os.PathLike[str] | None = None
    grammar: GrammarOrPath | Sequence[GrammarOrPath] | None = None
    mask: AnyMask | None = None
    method: Method = "fragments"
    fragments: str | FragmentFunction | None = None
    settings: AnySettings | None = None
    min_confidence: float | None = None
    exact: bool = False
    allow_oracles: bool = False


@dataclass(frozen=True, eq=False)
class PipelineBuilder:
    """Makes a decoder's Pipeline for any vocabulary. Each file that the arguments name is read only once."""

    given: Arguments
    models: Sequence[Model]  # With none, a bundled one is picked to suit the words.
    sources: int = 1
    preset: str | None = None
    beam: float | None = None
    prior: str | PriorFunction | None = None
    weights: CueWeights | None = None

    @cached_property
    def words(self) -> list[str] | None:
        """The words that were named, or else the grammar's, or else the lexicon's."""
        of_grammar = list(dict.fromkeys(arc.word for grammar in self.grammars for arc in grammar.arcs))
        if self.given.words is None:
            return of_grammar or (list(self._lexicon.pronunciations) if self._lexicon else None)
        if not (typed := typed_words(self.given.words)):
            raise FragdecError('no words are named: give some, as in --words "yes no stop"')
        known = set(map(folded, typed))
        if others := [word for word in of_grammar if folded(word) not in known]:
            raise FragdecError(
                f'the grammar has "{others[0]}", which is not among the words; a grammar needs no --words'
            )
        return [*typed, *of_grammar]

    @cached_property
    def grammars(self) -> list[Grammar]:
        """None, one for all the talkers, or one for each."""
        given = self.given.grammar
        named = [given] if isinstance(given, Grammar | str | os.PathLike) else list(given or ())
        if len(named) > self.sources:
            raise FragdecError(f"there are {len(named)} grammars: give one, or with --sources 2 one for each talker")
        return list(map(as_grammar, named))

    def models_for(self, words: Sequence[str] | None) -> Sequence[Model]:
        """The user's models, or else the bundled one that can say the words."""
        if self.models:
            return self.models
        respelt = self._lexicon and any(folded(word) in self._lexicon.pronunciations for word in words or ())
        return [(ENGLISH if respelt else bundle_for(words or ())).model]

    def pipeline(
        self, words: Sequence[str] | None, grammars: Sequence[Grammar] = (), is_prose: bool = False
    ) -> Pipeline:
        """The pipeline for `words`, which are the models' own if None. With no `grammars`, in any order."""
        given, lexicon = self.given, self._lexicon
        vocabularies = [
            vocabulary_of(model, words, lexicon if self.models or model.triphones else None, is_prose)
            for model in self.models_for(words)
        ]
        bundle = bundle_for(word for own in vocabularies for word in own.model.topology.words)
        estimator = self._estimator or find_estimator(bundle.default_mask(self.sources), self.sources)
        settings = bundle.settings(vocabularies[0].model, estimator, given.method)
        # The marginals are a sum over channels, and their weight was tuned on the bundled models' number of them.
        share = min(FrontEnd().channels / vocabularies[0].model.front_end.channels, 1)
        settings = replace(settings, spectral_weight=share * settings.spectral_weight).updated(self._changes)
        if self.sources > 1:
            settings = replace(settings, most_open=min(settings.most_open, MOST_OPEN_FOR_TWO))
        grammar, second, *_ = *(own.translated(vocabularies[0].names) for own in grammars), None, None
        acoustics = [(AcousticModel(own.model, settings), grammar or word_loop(own.spellings)) for own in vocabularies]
        if self.sources > 1:
            _refuse_too_many_states([*acoustics, (acoustics[0][0], second)] if second else acoustics)
        (fragments, prior), weights = self._fragments_and_prior, self.weights or bundled_weights()
        grouping = find_grouping(fragments, weights, settings, self.sources) if given.method == "fragments" else None
        segregation_prior = find_prior(prior, weights, estimator.tuned_as, settings)
        spellings = {name: typed for own in vocabularies for name, typed in own.spellings.items()}
        pipeline = Pipeline(
            bundle,
            list(starmap(Talker.free_to_leave, acoustics)),
            estimator,
            grouping,
            segregation_prior,
            settings,
            given.exact,
            grammar,
            spellings,
            second if second != grammar else None,
        )
        if not given.allow_oracles and (oracles := [one.name for one in pipeline.plugins if one.is_oracle]):
            raise FragdecError(f"{oracles[0]}: is an oracle, and only `fragdec run` has the clean speech to give it")
        return pipeline

    @cached_property
    def _lexicon(self) -> Lexicon | None:
        if (path := self.given.lexicon) is None:
            return None
        if not isinstance(path, str | os.PathLike):
            raise FragdecError(f"a lexicon is a file with lines such as 'yes Y EH S', not a {type(path).__name__}")
        return Lexicon(Path(path), read_pronunciations(Path(path)))

    @cached_property
    def _estimator(self) -> MaskEstimator | None:
        mask = "none" if self.given.method == "none" else self.given.mask
        if mask is None and self.preset:
            mask = find_preset(self.preset).mask
        return None if mask is None else find_estimator(mask, self.sources, self.weights or bundled_weights())

    @cached_property
    def _changes(self) -> dict[str, Any]:
        named = {"beam": self.beam, "min_confidence": self.given.min_confidence}
        first = changes_in(find_preset(self.preset).settings if self.preset else None)
        return first | changes_in(self.given.settings) | {key: one for key, one in named.items() if one is not None}

    @property
    def _fragments_and_prior(self) -> tuple[str | FragmentFunction | None, str | PriorFunction | None]:
        method, fragments = self.given.method, self.given.fragments
        if method != "fragments" and (fragments or self.prior):
            raise FragdecError(f"the method {method!r} uses no fragments and no prior")
        if method == "fragments" and self.preset:
            return fragments or find_preset(self.preset).fragments, self.prior or find_preset(self.preset).prior
        return fragments, self.prior


def _refuse_too_many_states(pairs: Sequence[tuple[AcousticModel, Grammar]]) -> None:
    talkers = starmap(Talker.of, pairs)
    states = max(max(len(graph.model_state) - 1, len(acoustic.model.topology.stay)) for acoustic, graph in talkers)
    if states > MAX_STATES_FOR_TWO:
        raise FragdecError(
            f"the model or grammar has {states} states, and the limit for two talkers is {MAX_STATES_FOR_TWO}"
        )


def as_model(model: ModelOrPath | None) -> Model:
    """A Model, its file, or the name of a bundled one."""
    if isinstance(model, Model):
        return model
    path = Path("digits" if model is None else model)
    return bundled_model(path.name) if model is None or is_bundled(path) else Model.load(path)


def is_bundled(path: Path) -> bool:
    """Whether the path names a bundled model. A user's own model or folder of the same name comes first."""
    return str(path) in BUNDLED_MODELS and not (zipfile.is_zipfile(path) or any(path.glob("*.npz")))


def as_grammar(grammar: GrammarOrPath) -> Grammar:
    if isinstance(grammar, Grammar):
        return grammar
    from fragdec.models.jsgf import read_jsgf

    return read_jsgf(Path(grammar))


def comparable_models(given: ModelOrPath | Sequence[ModelOrPath] | None) -> list[Model]:
    """Load the models that talkers are picked from, and check that their scores can be compared.

    Among several, a model that has no speaker is named after its file.
    """
    wanted: list[ModelOrPath] = []
    for one in [given] if isinstance(given, Model | str | os.PathLike) else given or []:
        if isinstance(one, str | os.PathLike) and Path(one).is_dir() and not is_bundled(Path(one)):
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
    # Marginals over different features cannot be compared, and every model has those of the ratemap.
    return models if all(model.bands for model in models) else [replace(model, bands=None) for model in models]
