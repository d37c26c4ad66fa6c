"""The decoders: audio in, and words, sound or features out. Both run the one Pipeline."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar, get_args

import numpy as np

from fragdec.decoding.alignment import aligned
from fragdec.decoding.arguments import Arguments, ModelOrPath, PipelineBuilder, comparable_models
from fragdec.decoding.explanation import DecodedBlock, Explanation, join_explanations
from fragdec.decoding.forcing import checked_labels, with_labels
from fragdec.decoding.n_best import with_alternatives
from fragdec.decoding.pipeline import Pipeline
from fragdec.decoding.results import decode
from fragdec.decoding.streaming.stream import PAUSE_S, Stream
from fragdec.errors import FragdecError
from fragdec.formats.audio.output import PartWriter
from fragdec.fragments.prior import PriorFunction
from fragdec.frontend.recording import Audio, Recording, open_recording
from fragdec.masks.weights import CueWeights
from fragdec.models.lexicon import transcript_words
from fragdec.models.vocabulary import MAX_WORDS, names_in
from fragdec.repair.exemplars import Exemplars
from fragdec.repair.imputation import FeatureKind, features_of, find_imputer
from fragdec.repair.separation import Separation, separate_block
from fragdec.result import Result
from fragdec.settings import Method

Item = TypeVar("Item")


class BaseDecoder(Arguments):
    """What both decoders share. Each method gives a list with an item for each talker."""

    _builder: PipelineBuilder
    speaker: str | None = None

    @cached_property
    def pipeline(self) -> Pipeline:
        """The parts that decode. Its `settings` hold every setting in force."""
        return self._builder.pipeline(self._builder.words, self._builder.grammars)

    def results(self, audio: Audio, sample_rate: int | None = None) -> list[Result]:
        with self.open(audio, sample_rate) as recording:
            results = decode(self.pipeline, recording)
        return [results[k] for k in self._order_of(results)]

    def explanations(
        self, audio: Audio, sample_rate: int | None = None, labels: Mapping[int, bool] | None = None
    ) -> list[Explanation]:
        forced = {} if labels is None else checked_labels(labels, self.pipeline)
        with self.open(audio, sample_rate) as recording:
            decoded: list[DecodedBlock] = []
            results = decode(self.pipeline, recording, decoded.append)
            if forced:
                decoded = list(with_labels(self.pipeline, decoded, forced))
                results = decode(self.pipeline, recording, blocks=decoded)
            is_whole = len(decoded) == 1 and not decoded[0].block.first_frame
            scene = decoded[0].block.scene if is_whole else recording.scene(self.pipeline.front_end)
        return [join_explanations(decoded, k, scene, results[k], forced) for k in self._order_of(results)]

    def separations(self, audio: Audio, sample_rate: int | None = None) -> list[Separation]:
        with self.open(audio, sample_rate) as recording:
            blocks = []
            results = decode(self.pipeline, recording, lambda one: blocks.append(separate_block(one, recording)))
            mixture, rate = recording.read(0, recording.sample_count), recording.sample_rate
        spoken = [np.concatenate([parts[k] for parts in blocks]) for k in range(len(results))]
        return [Separation(spoken[k], mixture - spoken[k], rate, results[k]) for k in self._order_of(results)]

    def separate_to_files(self, audio: Audio, paths: Sequence[Path], rest: Path | None = None) -> list[Result]:
        """Write each talker's speech, and what is left of them all, in bounded memory."""
        outputs = [*paths, *filter(None, [rest])]
        with self.open(audio, None) as recording, PartWriter(outputs, recording.sample_rate) as writer:
            results = decode(
                self.pipeline, recording, lambda one: writer.add(separate_block(one, recording)[: len(outputs)])
            )
            writer.write([*self._order_of(results), len(paths)])
        return [results[k] for k in self._order_of(results)]

    @contextmanager
    def open(self, audio: Audio, sample_rate: int | None) -> Iterator[Recording]:
        """Open any audio as a Recording, with the speaker that the decoder was given."""
        with open_recording(audio, sample_rate) as recording:
            yield recording._replace(speaker=self.speaker or recording.speaker)

    def _order_of(self, results: Sequence[Result]) -> list[int]:
        """The talkers by their first words, unless each has a grammar, which then says who is first."""
        places = list(range(len(results)))
        if self.pipeline.second_grammar:
            return places
        return sorted(places, key=lambda k: [*(word.start_s for word in results[k].words), math.inf])


@dataclass(eq=False, repr=False)
class Decoder(BaseDecoder):
    """Recognises one talker's words among other sounds. Make one and keep it: it can serve several threads.

    Args:
        model: A Model, its file, "digits" or "english". The default is the digits, or English for other words.
            Of a folder or a list of speakers' models, each recording gets that of its speaker.
        words: The words to listen for, as a list or a text. By default, the grammar's, the lexicon's or the model's.
        lexicon: A file of pronunciations, which come before those of the model and of CMUdict.
        grammar: A Grammar or a JSGF file. By default the words may come in any order, any number of times.
        mask: A built-in name, FILE.py:FUNC, MODULE:FUNC, an entry point's name, a MaskFolder, or a function from a
            Scene to (frames, channels) in 0 to 1. The default is "learned" for digits, and "general" for other words.
        method: "fragments" for the joint search, "fixed" for the mask as it is, or "none" to trust every cell.
        fragments: A function, or its name, that replaces the built-in grouping of cells into fragments.
        prior: A function, or its name, that replaces the built-in P(S | Y).
        min_confidence: Phrases that are less likely than this to have been said are dropped. 0 rejects nothing.
        beam: How far behind the best a hypothesis may fall, in nats.
        exact: Whether to prune nothing and approximate nothing. It is about seventy times slower.
        preset: "textbook" for the published decoder's mask, fragments, prior and settings.
        settings: The tuned settings to change, as a mapping, a Settings or a TOML file.
        weights: Weights for the cues, in place of the bundled ones.
        speaker: Who is talking, for speakers' models or a classifier. By default, whom the recording's list names.
        allow_oracles: Whether to accept parts that need the clean speech, which only a recipe can give them.

    Raises:
        FragdecError: If an argument, or a file that it names, cannot be used.

    Example:
        >>> fragdec.Decoder().decode(fragdec.DEMO / "knocks.flac").text
        'four seven one nine three'
    """

    model: ModelOrPath | Sequence[ModelOrPath] | None = None
    _: KW_ONLY
    preset: str | None = None
    beam: float | None = None
    prior: str | PriorFunction | None = None
    weights: CueWeights | None = None
    speaker: str | None = None

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise FragdecError(f"the method is fragments, fixed or none, not {self.method!r}")
        models = comparable_models(self.model)
        self._builder = PipelineBuilder(self, models, 1, self.preset, self.beam, self.prior, self.weights)
        models = list(self._builder.models_for(self._builder.words))
        self.model = models[0] if len(models) == 1 else models
        # A whole dictionary is too large to listen for, but it serves for aligning.
        self._can_listen = self.words is not None or len(self._builder.words or ()) <= MAX_WORDS
        if self._can_listen:
            _ = self.pipeline  # Mistakes show now, and not at the first recording.

    def decode(self, audio: Audio, sample_rate: int | None = None, *, n_best: int | None = None) -> Result:
        """Recognise the words in a recording of any length.

        Args:
            audio: A file, a Scene, or an array of (samples,) or (samples, microphones).
            sample_rate: The rate of an array, in hertz.
            n_best: How many distinct word strings to give as `alternatives`. The audio may then last a minute at most.

        Returns:
            The accepted words, with their times and confidences, and the fragments.
        """
        if n_best is None:
            return self.results(audio, sample_rate)[0]
        with self.open(audio, sample_rate) as recording:
            return with_alternatives(self.pipeline, recording, n_best)

    def stream(self, sample_rate: int, *, pause_s: float = PAUSE_S) -> Stream:
        """Start to decode audio that is still arriving.

        Args:
            sample_rate: The rate of the audio, in hertz.
            pause_s: An utterance ends once no word has been heard for this long.
        """
        return Stream(self.pipeline, sample_rate, pause_s, self.speaker or "")

    def align(self, audio: Audio, words: str | Iterable[str], sample_rate: int | None = None) -> Result:
        """Find the times of a transcript's words. Speech that it lacks is passed over.

        Args:
            audio: A file, a Scene, or an array of (samples,) or (samples, microphones).
            words: What is said, as a list or as running text. They need not be among the decoder's own words.
            sample_rate: The rate of an array, in hertz.

        Returns:
            Every word of the transcript, with its `phones` under phone models. One that was not said has no length.

        Raises:
            FragdecError: If the model cannot say a word, or the words do not fit into the recording.
        """
        words = transcript_words(words)
        knows_them = self._can_listen and all(names_in(self.pipeline.candidates[0].acoustic.model, words).values())
        pipeline = self.pipeline if knows_them else self._builder.pipeline(words or None, is_prose=True)
        with self.open(audio, sample_rate) as recording:
            return aligned(pipeline, recording, words)

    def explain(
        self, audio: Audio, sample_rate: int | None = None, *, labels: Mapping[int, bool] | None = None
    ) -> Explanation:
        """Decode a recording, and keep the masks, fragments, labels and scores, which must all fit in memory.

        Args:
            audio: A file, a Scene, or an array of (samples,) or (samples, microphones).
            sample_rate: The rate of an array, in hertz.
            labels: Labels to force, by the fragments' numbers: True for speech, and False for noise. The search then
                chooses the words and the other labels afresh, with no beam in a block that has a forced one.

        Raises:
            FragdecError: If `labels` names a fragment that the recording does not have.

        Example:
            >>> fragdec.Decoder().explain(fragdec.DEMO / "knocks.flac", labels={0: True}).fragment_table()[0]["speech"]
            True
        """
        return self.explanations(audio, sample_rate, labels)[0]

    def separate(self, audio: Audio, sample_rate: int | None = None) -> Separation:
        """Resynthesise the speech that the search chose, and the rest of the recording.

        Args:
            audio: A file, a Scene, or an array of (samples,) or (samples, microphones).
            sample_rate: The rate of an array, in hertz.
        """
        return self.separations(audio, sample_rate)[0]

    def repair(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        imputation: Literal["states", "exemplars"] | Exemplars = "states",
        features: FeatureKind = "ratemap",
    ) -> np.ndarray:
        """Fill in the masked cells, to give features that an ordinary recogniser can read.

        Args:
            audio: A file, a Scene, or an array of (samples,) or (samples, microphones).
            sample_rate: The rate of an array, in hertz.
            imputation: "states" for the decoded states' Gaussians, "exemplars" for the bundled exemplars, or your own.
            features: "ratemap" or "mel" (26 channels), in dB of full scale, or "mfcc" for 13 and two derivatives.

        Returns:
            An array of (frames, features). No cell is filled in above what was observed.
        """
        if features not in get_args(FeatureKind):
            raise FragdecError(f"the features are ratemap, mel or mfcc, not {features!r}")
        impute = find_imputer(self.pipeline.front_end, imputation)
        with self.open(audio, sample_rate) as recording:
            parts = [
                features_of(one.block.scene, impute(one.explanations[0]), features)[one.block.own]
                for one in self.pipeline.run(recording)
            ]
        return np.concatenate(parts)


@dataclass(eq=False, repr=False)
class TwoTalkerDecoder(BaseDecoder):
    """Recognises the words of two talkers at once. Each method gives a pair, with whoever speaks first in front.

    It also takes `words`, `lexicon`, `fragments`, `settings` and `min_confidence`, as Decoder does.

    Args:
        models: A Model, its file, a folder of such files, or a list of these. The default is Decoder's. Of several,
            the two that are talking are picked, which may be the same one twice, and each Result names its `speaker`.
        grammar: One for both talkers, or a pair. With a pair, the results come in the order of the grammars.
        mask: Any that Decoder takes, with the same default. One of (2, frames, channels), or a pair of masks or of
            Evidence, gives a voice each. One of (frames, channels) must pass both talkers, and is split by pitch.
        method: "fragments" for the joint search, or "fixed" for each voice's mask as it is.
        exact: Whether to search every pair of states, and approximate nothing. It suits a few seconds of audio.

    Example:
        >>> first, second = fragdec.TwoTalkerDecoder().decode(fragdec.DEMO / "talker.flac")
    """

    models: ModelOrPath | Sequence[ModelOrPath] | None = None

    def __post_init__(self) -> None:
        if self.method not in ("fragments", "fixed"):
            raise FragdecError(f"for two talkers the method is fragments or fixed, not {self.method!r}")
        self._builder = PipelineBuilder(self, comparable_models(self.models), 2)
        self.models = self._builder.models_for(self._builder.words)
        _ = self.pipeline  # Mistakes show now, and not at the first recording.

    def decode(self, audio: Audio, sample_rate: int | None = None) -> tuple[Result, Result]:
        """Recognise both talkers' words in a recording of any length.

        Args:
            audio: A file, a Scene, or an array of (samples,) or (samples, microphones).
            sample_rate: The rate of an array, in hertz.
        """
        return _pair(self.results(audio, sample_rate))

    def explain(
        self, audio: Audio, sample_rate: int | None = None, *, labels: Mapping[int, bool] | None = None
    ) -> tuple[Explanation, Explanation]:
        """Decode a recording, and keep each talker's mask, fragments and labels, which must fit in memory.

        Args:
            audio: A file, a Scene, or an array of (samples,) or (samples, microphones).
            sample_rate: The rate of an array, in hertz.
            labels: Any is refused, since True or False would not say which talker is meant.
        """
        return _pair(self.explanations(audio, sample_rate, labels))

    def separate(self, audio: Audio, sample_rate: int | None = None) -> tuple[Separation, Separation]:
        """Resynthesise each talker's speech. Each one's `rest` holds the other talker.

        Args:
            audio: A file, a Scene, or an array of (samples,) or (samples, microphones).
            sample_rate: The rate of an array, in hertz.
        """
        return _pair(self.separations(audio, sample_rate))


def _pair(items: Sequence[Item]) -> tuple[Item, Item]:
    return items[0], items[1]
