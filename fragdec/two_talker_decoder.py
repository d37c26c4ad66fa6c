"""The decoder for two people who talk at once: audio in, two strings of words out."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from fragdec.decoding.arguments import ModelOrPath, as_grammar, as_model, refuse_oracles
from fragdec.decoding.blocks import Block, Explained, blocks_of, join_blocks
from fragdec.decoding.casting import in_order_of, pair_scores
from fragdec.decoding.engine import Engine, Explanation
from fragdec.decoding.proposal import FragmentFunction, Proposer, find_fragments
from fragdec.decoding.separation import Separation, separate_blocks
from fragdec.decoding.two_talkers import FROM_THE_START, TwoTalkerEngine
from fragdec.errors import FragdecError
from fragdec.masks.voices import find_voice_estimator
from fragdec.masks.weights import bundled_weights
from fragdec.models.grammar import Grammar
from fragdec.models.model import Model
from fragdec.recording import Audio, Recording, open_recording
from fragdec.result import Result
from fragdec.scene import Scene
from fragdec.settings import Settings, knows_only_digits, settings_for

Talked = TypeVar("Talked")

MAX_MODELS = 200
MAX_STATES = 4000
MOST_OPEN = 3  # Each one more makes the search four times as large.


class TwoTalkerDecoder:
    """Recognises the words of two talkers. Each method gives a pair, and whoever speaks first is first in it.

    models: a Model, its file, a folder of such files, or a list of these; by default the bundled digits. Of several,
        the two that are talking are picked, which may be the same one twice, and each Result names its `speaker`.
    mask: "learned", or any mask that Decoder takes. One of (2, frames, channels), or a pair of masks or of Evidence,
        is a voice each. One of (frames, channels) must pass both talkers, and is shared out by pitch.
    method: "fragments" for the joint search, or "fixed" for each voice's mask as it is.
    exact: search every pair of states, and approximate nothing. It suits a few seconds of audio.
    grammar, fragments, settings: as for Decoder.
    """

    def __init__(
        self,
        models: ModelOrPath | Sequence[ModelOrPath] | None = None,
        *,
        mask: str | Path | Callable[[Scene], Any] | None = None,
        method: Literal["fragments", "fixed"] = "fragments",
        grammar: Grammar | str | os.PathLike[str] | None = None,
        exact: bool = False,
        fragments: str | FragmentFunction | None = None,
        settings: Settings | None = None,
    ):
        if method not in ("fragments", "fixed"):
            raise FragdecError(f"for two talkers the method is fragments or fixed, not {method!r}")
        if method != "fragments" and fragments:
            raise FragdecError(f"the method {method!r} uses no fragments")
        self.models = _comparable_models(models)
        self.front_end = self.models[0].front_end
        self.estimator = find_voice_estimator("learned" if mask is None else mask)
        settings = settings or settings_for(min(self.models, key=knows_only_digits), self.estimator.family, method)
        settings, grammar = replace(settings, most_open=min(settings.most_open, MOST_OPEN)), as_grammar(grammar)
        proposer = Proposer(bundled_weights(), self.estimator.family, find_fragments(fragments))
        refuse_oracles(self.estimator.function, proposer.fragments)
        self.proposer = proposer if method == "fragments" else None
        self.engines = [Engine(model, settings, None, grammar, exact) for model in self.models]
        states = max(max(len(one.graph.model_state), len(one.model.topology.stay)) for one in self.engines)
        if states > MAX_STATES:
            raise FragdecError(
                f"the model or grammar has {states} states, and the limit for two talkers is {MAX_STATES}"
            )

    def decode(self, audio: Audio, sample_rate: int | None = None) -> tuple[Result, Result]:
        """Decode a file, a Scene, or an array of samples with its `sample_rate`. It may be of any length."""
        with self._open(audio, sample_rate) as recording:
            return _by_first_word(join_blocks(self._explained(recording), recording), _starts_s)

    def explain(self, audio: Audio, sample_rate: int | None = None) -> tuple[Explanation, Explanation]:
        """Decode a short recording as one block, and keep each talker's mask, fragments and labels."""
        with open_recording(audio, sample_rate) as recording:
            scene = audio.on(self.front_end) if isinstance(audio, Scene) else recording.scene(self.front_end)
            block = Block(scene, self.estimator(scene), 0, slice(0, scene.shape[0]))
            explanations = self.cast([block]).explain(scene, block.evidence)
        return _by_first_word(explanations, lambda explanation: [span.start for span in explanation.spans])

    def separate(self, audio: Audio, sample_rate: int | None = None) -> tuple[Separation, Separation]:
        """Each talker as sound. Each one's `rest` holds the other."""
        with self._open(audio, sample_rate) as recording:
            separations = separate_blocks(self._explained(recording), recording)
        return _by_first_word(separations, lambda separation: _starts_s(separation.result))

    def cast(self, blocks: Iterable[Block]) -> TwoTalkerEngine:
        """The search with the pair of models that best explains all the blocks."""
        if len(self.engines) == 1:
            return TwoTalkerEngine(self.engines * 2, self.proposer)
        scores = np.sum([pair_scores(self.engines, block.scene, block.evidence) for block in blocks], axis=0)
        return TwoTalkerEngine([self.engines[k] for k in divmod(scores.argmax(), len(scores))], self.proposer)

    @contextmanager
    def _open(self, audio: Audio, sample_rate: int | None) -> Iterator[Recording]:
        with open_recording(audio, sample_rate) as recording:
            yield recording.between_pauses() if self.estimator.built_in else recording

    def _explained(self, recording: Recording) -> Iterator[Explained]:
        def blocks() -> Iterator[Block]:
            return blocks_of(recording, self.front_end, self.estimator, not self.estimator.built_in)

        states: Sequence[int] = FROM_THE_START
        before: Explained | None = None
        for block in blocks():
            voices = block.evidence
            if before:
                shift = block.first_frame - before[0].first_frame
                voices = in_order_of([explanation.mask[shift:] for explanation in before[1]], voices)
                states = [before[0].last_state(explanation) for explanation in before[1]]
            else:  # A long recording is read twice, because the second talker may come in late.
                engine = self.cast([block] if block.is_last else blocks())
            before = block, engine.explain(block.scene, voices, block.kept.start, states, block.is_last)
            yield before


def _starts_s(result: Result) -> list[float]:
    return [word.start_s for word in result.words]


def _by_first_word(pair: Sequence[Talked], starts: Callable[[Talked], Sequence[float]]) -> tuple[Talked, Talked]:
    first, second = sorted(pair, key=lambda one: [*starts(one), math.inf])
    return first, second


def _comparable_models(given: ModelOrPath | Sequence[ModelOrPath] | None) -> list[Model]:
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
