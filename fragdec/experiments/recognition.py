"""A system at work: the same Decoder or TwoTalkerDecoder that `fragdec decode` builds, or another recogniser."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from fragdec.decoder import BaseDecoder, Decoder, TwoTalkerDecoder
from fragdec.decoding.explanation import Explanation
from fragdec.decoding.results import decode
from fragdec.errors import FragdecError
from fragdec.experiments.schema.systems import LEFT_OUT_CUES, System
from fragdec.experiments.trials import Trial
from fragdec.experiments.tuning.candidates import SharedMask, heard_by, retuned
from fragdec.formats.fields import written_words
from fragdec.formats.transcripts.words import Word
from fragdec.fragments.regions import Fragments
from fragdec.frontend.resynthesis import apply_gains
from fragdec.frontend.scene import Scene
from fragdec.frontend.waveform import mono_at_rate
from fragdec.masks.estimators import MaskEstimator, MaskFunction, find_estimator
from fragdec.masks.evidence import Evidence
from fragdec.masks.folder import MaskFolder
from fragdec.masks.weights import BUNDLED_WEIGHTS, CueWeights
from fragdec.models.grammar import Grammar
from fragdec.models.jsgf import read_jsgf
from fragdec.models.model import BUNDLED_MODEL, Model
from fragdec.plugins import Plugin, find_plugin
from fragdec.repair.exemplars import Exemplars
from fragdec.repair.imputation import find_imputer, repaired_mel_power
from fragdec.repair.separation import speech_gains
from fragdec.search.graph import Span
from fragdec.training.baselines import Baseline, BaselineSettings


class SystemFiles(NamedTuple):
    """The trained files that a system loads. None stands for one that it does not use."""

    model: Path = BUNDLED_MODEL
    weights: Path = BUNDLED_WEIGHTS
    network: Path | None = None
    grammar: Path | None = None
    baseline: Path | None = None
    exemplars: Path | None = None
    lexicon: Path | None = None
    masker_grammar: Path | None = None


class SystemConfig(NamedTuple):
    """A system with its files trained and its settings chosen: all that a worker needs to load it."""

    system: System
    settings: dict[str, Any]
    files: SystemFiles = SystemFiles()
    speaker_models: tuple[Path, ...] = ()  # In place of the one model.
    contents: str = ""  # A digest of its files and plug-ins.
    is_oracle: bool = False
    is_tuned: bool = False
    unsaid: frozenset[str] = frozenset()  # The grammars' words that training never met.

    @property
    def identity(self) -> list[Any]:
        """What its results depend on."""
        keys = self.system.model_dump(exclude={"name", "tune", "tune_in", "settings", "is_added"})
        return [keys, sorted(self.settings.items()), self.contents]


class Recognised(NamedTuple):
    """What a system made of one talker."""

    spans: list[Span]
    scene: Scene
    mask: np.ndarray
    gains: Callable[[], np.ndarray]  # On amplitudes. They are seldom needed.
    fragments: Fragments | None = None
    speaker: str = ""
    untimed: tuple[str, ...] | None = None  # A user's recogniser's words, in place of the spans'.

    @classmethod
    def of(cls, one: Explanation) -> "Recognised":
        return cls(one.spans, one.scene, one.mask, partial(speech_gains, one), one.proposal.fragments, one.speaker)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(span.word for span in self.spans) if self.untimed is None else self.untimed

    def speech(self) -> np.ndarray:
        """In one channel. With nothing masked, it is the mixture to the last bit."""
        scene, gains = self.scene, self.gains()
        samples = mono_at_rate(scene.samples, scene.sample_rate, scene.sample_rate)
        return samples if (gains == 1).all() else apply_gains(samples, scene.sample_rate, gains, scene.centres_hz)


class SharedMasks:
    """One caching estimator for each mask, so that systems with the same mask estimate it once for a mixture."""

    def __init__(self, scenes: int = 1, given: Mapping[str, MaskFunction] | None = None):
        """Each keeps the masks of so many `scenes`. Functions that are `given` replace the masks of their names."""
        self._scenes, self._given, self._masks = scenes, given or {}, dict[object, MaskEstimator]()

    def of(self, system: System, files: SystemFiles, weights: CueWeights) -> MaskEstimator:
        key = system.mask, system.mask_dir, system.sources, files.network, system.mask == "cues" and files.weights
        if key not in self._masks:
            named: Any = self._given.get(system.mask, files.network or system.mask)
            wanted = MaskFolder(system.mask_dir) if system.mask_dir else named
            self._masks[key] = SharedMask.of(find_estimator(wanted, system.sources, weights), self._scenes)
        return self._masks[key]


class LoadedSystem:
    """A recipe's row, ready to decode trials."""

    def __init__(self, config: SystemConfig, masks: SharedMasks | None = None):
        system, files = config.system, config.files
        weights = CueWeights.load(files.weights)
        grammars = filter(None, [files.grammar, files.masker_grammar][: system.talkers])
        options: dict[str, Any] = {
            "mask": (masks or SharedMasks()).of(system, files, weights),
            "method": "fixed" if system.method == "fixed" else "fragments",
            "grammar": [_without(config.unsaid, read_jsgf(path)) for path in grammars] or None,
            "lexicon": files.lexicon,
            "fragments": None if system.fragments == "grouped" else system.fragments,
            "settings": None if files.baseline else config.settings,
            "allow_oracles": True,
        }
        models, prior = config.speaker_models or [files.model], system.prior
        if system.sources == 2:
            self._decoder: BaseDecoder = TwoTalkerDecoder(models, **options)
        else:
            options |= {"weights": weights, "prior": None if prior in ("cues", *LEFT_OUT_CUES) else prior}
            self._decoder = Decoder(models, **options)
        self.system, self.pipeline = system, self._decoder.pipeline
        self.recogniser = find_plugin(system.recogniser, "recogniser") if system.has_own_recogniser else None
        self._baseline = files.baseline and Baseline(Model.load(files.baseline), BaselineSettings(**config.settings))
        imputation = Exemplars.load(files.exemplars) if files.exemplars else "states"
        self._impute = find_imputer(self.pipeline.front_end, imputation)
        self._imputed: WeakKeyDictionary[Trial, np.ndarray] = WeakKeyDictionary()

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting in force."""
        return asdict(self._baseline.settings if self._baseline else self.pipeline.settings)

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        changed = copy.copy(self)
        if self._baseline:
            changed._baseline = Baseline(self._baseline.model, BaselineSettings(**settings))
        else:
            changed._decoder = retuned(self._decoder, settings)
            changed.pipeline = changed._decoder.pipeline
        return changed

    @property
    def needs_sources(self) -> bool:
        return any(plugin.is_oracle for plugin in self.pipeline.plugins)

    def __call__(self, trial: Trial) -> list[Recognised]:
        """Decode a trial. Where both talkers are scored, they come in no set order."""
        if self._baseline:
            return [self._by_baseline(self._baseline, trial)]
        if self.recogniser:
            return [self._by_own_recogniser(self.recogniser, trial)]
        if trial.second and self.system.sources == 1:
            return self._one_after_the_other(trial)
        return list(map(Recognised.of, self.explain(trial)[: len(trial.by_talker)]))

    def words(self, trial: Trial) -> Sequence[Sequence[str]]:
        """Each talker's words alone, which costs less than calling the system."""
        if self._baseline and trial in self._imputed:
            return [[span.word for span in self._baseline.spans_from_mel(self._imputed[trial])]]
        if self._baseline or self.recogniser or (trial.second and self.system.sources == 1):
            return [hypothesis.words for hypothesis in self(trial)]
        return heard_by(self._decoder, self._scene(trial))[: len(trial.by_talker)]

    def evidence(self, trial: Trial) -> Evidence:
        return self.pipeline.mask(self._scene(trial))

    def explain(self, trial: Trial) -> list[Explanation]:
        return self._decoder.explanations(self._scene(trial))

    def candidates(self, trial: Trial) -> tuple[Word, ...]:
        """One talker's words, before any is rejected."""
        with self._decoder.open(self._scene(trial), None) as recording:
            return decode(self._decoder.pipeline, recording, rejects=False)[0].words

    def _scene(self, trial: Trial) -> Scene:
        if self.system.mask_dir:  # The mask is looked up by id and remembered, so that no plug-in sees the id.
            self.pipeline.mask(trial.scene_of(trial.scene.samples, trial.file_id))
        return trial.oracle_scene if self.needs_sources else trial.scene

    def _one_after_the_other(self, trial: Trial) -> list[Recognised]:
        """Decode, take the chosen speech away, and decode the rest. It is told who talks, and who is louder."""
        found, rest = list[Recognised](), trial.scene.samples
        for item in sorted((one.item for one in trial.by_talker), key=lambda item: -(item.snr_db or 0)):
            rest = rest - found[0].speech() if found else rest
            scene = Scene(rest, trial.scene.sample_rate, trial.front_end, speaker=item.speaker)
            found.append(Recognised.of(self._decoder.explanations(scene)[0]))
        return found

    def _by_own_recogniser(self, recogniser: Plugin, trial: Trial) -> Recognised:
        ones = np.ones(trial.scene.shape, np.float32)
        kept = (
            Recognised.of(self.explain(trial)[0])
            if self.system.is_masked
            else Recognised([], trial.scene, ones, ones.copy)
        )
        returned = recogniser(trial.scene_of(kept.speech()))
        parts = [returned] if isinstance(returned, str) else returned
        if not (isinstance(parts, list | tuple) and all(isinstance(part, str) for part in parts)):
            raise FragdecError(f"must return a text or a list of words, and returned a {type(returned).__name__}")
        return kept._replace(untimed=written_words(" ".join(parts)))

    def _by_baseline(self, baseline: Baseline, trial: Trial) -> Recognised:
        if not self.system.imputation:
            evidence = self.evidence(trial).by_source()[0]  # Of two voices, the louder.
            spans = baseline.spans(trial.scene, evidence if self.system.is_masked else None)
            return Recognised(spans, trial.scene, evidence.speech, partial(baseline.gains, evidence))
        (explanation,) = self.explain(trial)
        if self.system.imputation == "truth":  # The upper bound for any imputation under this mask.
            repaired_db = np.where(explanation.mask > 0.5, trial.scene.ratemap, trial.sources[0].ratemap)
        else:
            repaired_db = self._impute(explanation)
        self._imputed[trial] = repaired_mel_power(trial.scene, repaired_db)
        spans = baseline.spans_from_mel(self._imputed[trial])
        return Recognised.of(explanation)._replace(spans=spans, fragments=None)


def _without(words: frozenset[str], grammar: Grammar) -> Grammar:
    return replace(grammar, arcs=tuple(arc for arc in grammar.arcs if arc.word not in words))


def load_systems(configs: Sequence[SystemConfig]) -> list[LoadedSystem]:
    masks = SharedMasks()
    return [LoadedSystem(config, masks) for config in configs]
