"""The decoder: audio in, words out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from fragdec.decoding.arguments import as_grammar, as_model, refuse_oracles
from fragdec.decoding.blocks import Explained, blocks_of, join_blocks
from fragdec.decoding.engine import Engine, Explanation
from fragdec.decoding.proposal import FragmentFunction, PriorFunction, Proposer, find_fragments, find_prior
from fragdec.decoding.restoration import find_imputer
from fragdec.decoding.separation import Separation, separate_blocks
from fragdec.errors import FragdecError
from fragdec.frontend.grid import frames_in
from fragdec.masks.estimators import Estimator, MaskFunction, find_estimator
from fragdec.masks.weights import CueWeights, bundled_weights
from fragdec.models.grammar import Grammar
from fragdec.models.model import Model
from fragdec.recording import Audio, Recording, open_recording
from fragdec.repair.exemplars import Exemplars
from fragdec.repair.features import FeatureKind, features_of
from fragdec.result import Result
from fragdec.scene import Scene
from fragdec.search.viterbi import AT_THE_START
from fragdec.settings import Settings, knows_only_digits, settings_for

Method = Literal["fragments", "fixed", "none"]


class Decoder:
    """Recognises words among other sounds. One Decoder can serve several threads.

    model: a Model or its file; by default the bundled digits.
    mask: a built-in name, FILE.py:FUNC, MODULE:FUNC, an entry point's name, a MaskFolder, or a function from a Scene
        to (frames, channels) in 0 to 1. By default "learned" for digits, and "cues" for other words.
    method: "fragments" for the joint search, "fixed" for the mask as it is, or "none" to trust every cell.
    grammar: a Grammar or a JSGF file; by default any of the model's words, any number of times.
    beam: how far behind the best a hypothesis may fall, in nats.
    exact: prune nothing and approximate nothing. It is about twenty-five times slower.
    fragments, prior: functions, or their names, that replace the built-in grouping and P(S | Y).
    settings, weights: replace the tuned numbers and the cues' fitted weights.
    speaker: who is talking, for a classifier that was trained to know. By default, whom a data directory names.
    """

    def __init__(
        self,
        model: Model | str | os.PathLike[str] | None = None,
        *,
        mask: str | Path | MaskFunction | Estimator | None = None,
        method: Method = "fragments",
        grammar: Grammar | str | os.PathLike[str] | None = None,
        beam: float | None = None,
        exact: bool = False,
        fragments: str | FragmentFunction | None = None,
        prior: str | PriorFunction | None = None,
        settings: Settings | None = None,
        weights: CueWeights | None = None,
        speaker: str | None = None,
    ):
        if method not in ("fragments", "fixed", "none"):
            raise FragdecError(f"the method is fragments, fixed or none, not {method!r}")
        if method != "fragments" and (fragments or prior):
            raise FragdecError(f"the method {method!r} uses no fragments and no prior")
        self.model = as_model(model)
        mask = _default_mask(self.model) if mask is None else mask
        self.estimator = find_estimator("none" if method == "none" else mask)
        settings = settings or settings_for(
            self.model, self.estimator.family, "fragments" if method == "fragments" else "fixed"
        )
        settings = settings if beam is None else replace(settings, beam=beam)
        proposer = Proposer(
            weights or bundled_weights(), self.estimator.family, find_fragments(fragments), find_prior(prior)
        )
        refuse_oracles(self.estimator.function, proposer.fragments, proposer.prior)
        self.speaker = speaker
        self.engine = Engine(
            self.model, settings, proposer if method == "fragments" else None, as_grammar(grammar), exact
        )

    def decode(self, audio: Audio, sample_rate: int | None = None) -> Result:
        """Decode a file, a Scene, or an array of samples with its `sample_rate`. It may be of any length."""
        with self._open(audio, sample_rate) as recording:
            return join_blocks(self._explained(recording), recording)[0]

    def explain(self, audio: Audio, sample_rate: int | None = None) -> Explanation:
        """Decode a short recording as one block, and keep its masks, fragments and labels."""
        with self._open(audio, sample_rate) as recording:
            if isinstance(audio, Scene) and not self.speaker:
                scene = audio.on(self.model.front_end)
            else:
                scene = recording._replace(pause_s=0.0).scene(self.model.front_end)
            return self.engine.explain(scene, self.estimator(scene))

    def repair(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        imputation: Literal["states", "exemplars"] | Exemplars = "states",
        features: FeatureKind = "ratemap",
    ) -> np.ndarray:
        """(frames, features), with the masked cells filled in, and never above what was observed.

        imputation: from the decoded states' Gaussians, from the bundled exemplars, or from your own.
        features: the ratemap or 26 mel channels, in dB of full scale, or 13 MFCCs and their two derivatives.
        """
        if features not in get_args(FeatureKind):
            raise FragdecError(f"the features are ratemap, mel or mfcc, not {features!r}")
        impute = find_imputer(self.engine, imputation)
        with self._open(audio, sample_rate) as recording:
            parts = [
                features_of(block.scene, impute(explanation), features)[block.kept]
                for block, (explanation,) in self._explained(recording)
            ]
        pause = frames_in(recording.pause_s)
        return np.concatenate(parts)[pause : -pause or None]

    def separate(self, audio: Audio, sample_rate: int | None = None) -> Separation:
        """The speech that the search chose, and the rest, as sound."""
        with self._open(audio, sample_rate) as recording:
            return separate_blocks(self._explained(recording), recording)[0]

    @contextmanager
    def _open(self, audio: Audio, sample_rate: int | None) -> Iterator[Recording]:
        with open_recording(audio, sample_rate) as recording:
            named = recording._replace(speaker=self.speaker or recording.speaker)
            yield named.between_pauses() if self.estimator.built_in else named

    def _explained(self, recording: Recording) -> Iterator[Explained]:
        state, at_once = AT_THE_START, not self.estimator.built_in
        for block in blocks_of(recording, self.model.front_end, lambda scene: [self.estimator(scene)], at_once):
            explanation = self.engine.explain(block.scene, block.evidence[0], block.kept.start, state, block.is_last)
            yield block, [explanation]
            if not block.is_last:
                state = block.last_state(explanation)


def _default_mask(model: Model) -> str:
    """The bundled network learnt to pick digits out of other talk, so it may take other words for interference."""
    return "learned" if knows_only_digits(model) else "cues"
