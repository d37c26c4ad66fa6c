"""What a recipe trains. Each thing is made once, when first needed, and then read from the store."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fragdec.batch import Workers
from fragdec.corpora import catalogue
from fragdec.corpora.sources import Source
from fragdec.corpora.strings import Speech, read_speech
from fragdec.errors import FragdecError
from fragdec.experiments.recipe import Recipe
from fragdec.experiments.recipe_tables import LEFT_OUT_CUES, Fold, Training
from fragdec.experiments.store import Store
from fragdec.experiments.supplies import Supplies
from fragdec.formats.utterance import Utterance
from fragdec.frontend.grid import FrontEnd
from fragdec.masks.estimators import Estimator
from fragdec.masks.network import BUNDLED_NETWORK, Network
from fragdec.masks.simple import cue_mask
from fragdec.masks.voice_network import BUNDLED_VOICES
from fragdec.masks.weights import BUNDLED_WEIGHTS
from fragdec.models.model import BUNDLED_MODEL, Model
from fragdec.progress import log, track
from fragdec.repair.exemplars import BUNDLED_EXEMPLARS
from fragdec.settings import tuned_settings
from fragdec.training.baselines import train_baseline
from fragdec.training.corpus import train_on_utterances
from fragdec.training.cue_weights import Labelled, fit_cell_weights, fit_prior, labelled_scenes
from fragdec.training.digit_material import StringMaker, digit_tokens
from fragdec.training.example import Example
from fragdec.training.exemplars import cut_exemplars
from fragdec.training.network_examples import network_example
from fragdec.training.scenes import UNKNOWN_STATE, SceneMaker
from fragdec.training.voice_examples import VoiceSceneMaker
from fragdec.training.word_models import align_speech, clean_levels_db, train_model

_CREDIT = {
    "speech": "The training splits of FSDD (CC BY-SA 4.0) and CMU AN4 (BSD-style licence)",
    "noise": "The training splits of ESC-10 (Piczak, CC BY 3.0) and CMU AN4, and generated sounds",
}
_FRESH_SCENES = 10**8  # Indices from here on are scenes that the network never saw.


@dataclass(frozen=True)
class Materials:
    supplies: Supplies
    store: Store
    workers: Workers
    without: Fold = Fold()  # noqa: RUF009 (it is frozen)

    @property
    def recipe(self) -> Recipe:
        return self.supplies.recipe

    @property
    def training(self) -> Training:
        return self.recipe.training

    @property
    def seed(self) -> int:
        return self.recipe.seed

    @cached_property
    def model_path(self) -> Path:
        if not self.training.words:
            return self.recipe.model or BUNDLED_MODEL
        if (corpus := self.supplies.speech("train")) != "digits":
            return self._file("model.npz", [corpus, self.training], partial(self._train_on_corpus, corpus))
        return self._file("digits.npz", self._word_settings, self._train_words)

    @cached_property
    def network_path(self) -> Path:
        if not self.training.network:
            return BUNDLED_NETWORK
        _need_pytorch()
        return self._file("network.npz", [self.model_path.name, self.training.network], self._train_network)

    @cached_property
    def voices_path(self) -> Path:
        if not (count := self.training.voice_scenes):
            return BUNDLED_VOICES
        _need_pytorch()
        depends_on = [self.model_path.name, self.network_path.name, count]
        return self._file("voices.npz", depends_on, partial(self._train_voices, count))

    def weights_path(self, prior: str = "cues") -> Path:
        """The cues' weights. For a `prior` that leaves a cue out, P(S | Y) is fitted again without it."""
        if not self.training.cues and prior not in LEFT_OUT_CUES:
            return BUNDLED_WEIGHTS
        without = LEFT_OUT_CUES.get(prior, ())
        depends_on = [self.model_path.name, self.network_path.name, self.training.cue_scenes, without]
        return self._file("cue-weights.json", depends_on, partial(self._fit_cues, without))

    @cached_property
    def exemplars_path(self) -> Path:
        if not self.training.exemplars:
            return BUNDLED_EXEMPLARS
        depends_on = [self.supplies.speech("train"), self.recipe.front_end, self.training.exemplars]
        return self._file("exemplars.npz", depends_on, partial(self._cut_exemplars, self.training.exemplars))

    def baseline_path(self, noisy: bool) -> Path:
        return self._file(
            "mfcc.npz", [self.model_path.name, self._word_settings, noisy], partial(self._train_baseline, noisy)
        )

    def _file(self, name: str, depends_on: Any, write: Callable[[Path], None]) -> Path:
        return self.store.file(name, [self.seed, self.without, depends_on], write)

    @property
    def _word_settings(self) -> dict[str, Any]:
        return self.training.model_dump(include={"strings", "gaussians", "discriminative_rounds"})

    def _provenance(self, *sources: str) -> dict[str, Any]:
        settings = {"seed": self.seed, "training": self.training.model_dump(), "without": self.without.model_dump()}
        return {"fragdec": version("fragdec"), **settings, **{source: _CREDIT[source] for source in sources}}

    @cached_property
    def _tokens(self) -> list[Speech]:
        log.info("Finding the digits in the training speech")
        return digit_tokens("train", FrontEnd(), self.seed, self.without.speakers)

    @cached_property
    def _model(self) -> Model:
        return Model.load(self.model_path)

    @cached_property
    def _scenes(self) -> SceneMaker:
        return SceneMaker(self._model, self._tokens, self.seed, self.without.noises)

    @cached_property
    def _labelled(self) -> list[Labelled]:
        return labelled_scenes(self._scenes, range(_FRESH_SCENES, _FRESH_SCENES + self.training.cue_scenes))

    def _train_words(self, path: Path) -> None:
        maker, training = StringMaker(self._tokens, self.seed), self.training
        log.info("Training the word models")
        strings = map(maker.string, track(range(training.strings), "Making strings", training.strings))
        ratemaps = (Example(string.id, clean_levels_db(string, FrontEnd()), string.words) for string in strings)
        model = train_model(
            ratemaps, FrontEnd(), training.gaussians, None, training.discriminative_rounds, self.workers
        )
        replace(model, provenance=self._provenance("speech")).save(path)

    def _train_on_corpus(self, corpus: str | Source, path: Path) -> None:
        log.info("Training the word models")
        utterances = _training_utterances(corpus)
        settings = self.training.model_dump(include={"gaussians", "copies", "discriminative_rounds"})
        train_on_utterances(utterances, self.recipe.front_end, self.workers, seed=self.seed, **settings).save(path)

    def _train_network(self, path: Path) -> None:
        plan = self.training.network
        assert plan
        # Workers build their own scene makers, which are far larger than what they are made from.
        make_scenes = partial(SceneMaker, self._model, self._tokens, self.seed, self.without.noises)
        examples = list(self.workers.map(make_scenes, network_example, range(plan.scenes), "Mixing scenes"))
        from fragdec.training.network import train_network  # PyTorch is an extra.

        network = train_network(examples, self._model, plan.width, plan.epochs, self.seed, self.workers.jobs)
        network.provenance = self._provenance("speech", "noise")
        network.save(path)

    def _train_voices(self, count: int, path: Path) -> None:
        from fragdec.training.voice_network import train_voice_network  # PyTorch is an extra.

        examples = map(VoiceSceneMaker(self._scenes, self._tokens, self.seed, count).example, range(count))
        start = Network.load(self.network_path)
        network = train_voice_network(examples, count, start, self._model, self.seed, self.workers.jobs)
        network.provenance = self._provenance("speech", "noise")
        network.save(path)

    def _fit_cues(self, without: tuple[str, ...], path: Path) -> None:
        log.info("Fitting the cues' weights")
        weights = fit_cell_weights(self._labelled, tuned_settings("cues", "fragments"), self.seed)
        for family, function in (
            ("cues", partial(cue_mask, weights=weights)),
            ("learned", Network.load(self.network_path)),
        ):
            settings = tuned_settings(family, "fragments")
            weights.priors[family] = fit_prior(self._labelled, Estimator(function, family), weights, settings, without)
        weights.save(path)

    def _cut_exemplars(self, count: int, path: Path) -> None:
        log.info("Cutting exemplars")
        corpus, front_end = self.supplies.speech("train"), self.recipe.front_end
        if corpus == "digits":
            speech = map(StringMaker(self._tokens, self.seed).string, range(count // 2 + 1))
            exemplars = cut_exemplars(speech, front_end, count, self.seed)
            replace(exemplars, provenance=self._provenance("speech")).save(path)
        else:
            own = (read_speech(utterance, front_end.sample_rate) for utterance in _training_utterances(corpus))
            cut_exemplars(own, front_end, count, self.seed).save(path)

    def _train_baseline(self, noisy: bool, path: Path) -> None:
        log.info("Training MFCC models %s", "in noise" if noisy else "on clean speech")
        indices = track(range(self.training.strings), "Making strings", self.training.strings)
        if noisy:
            scenes = (scene for scene in map(self._scenes.scene, indices) if UNKNOWN_STATE not in scene.states)
            aligned = ((scene.speech + scene.noise, scene.states) for scene in scenes)
        else:
            strings = map(StringMaker(self._tokens, self.seed).string, indices)
            aligned = ((string.samples, states) for string, states in align_speech(self._model, strings))
        gaussians = self.training.gaussians * (2 if noisy else 1)  # Noise gives it more to model.
        train_baseline(self._model, aligned, gaussians, self.training.discriminative_rounds).save(path)


def _need_pytorch() -> None:
    if not find_spec("torch"):
        raise FragdecError("training a network needs PyTorch: install fragdec with its network extra")


def _training_utterances(corpus: str | Source) -> list[Utterance]:
    return corpus.utterances() if isinstance(corpus, Source) else catalogue.speech(corpus, "train")
