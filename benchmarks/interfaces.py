"""Every feature, through Python and through the command, on short recordings and on long ones."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import jiwer
import numpy as np
import peers
import pocketsphinx
import soundfile
from command import run_command
from material import RATE, Clip, duration_s
from streaming import streamed
from threadpoolctl import threadpool_limits

from fragdec import Decoder, FrontEnd, TwoTalkerDecoder
from fragdec.evaluation.word_errors import score_files
from fragdec.experiments.recipe import load_recipe
from fragdec.experiments.runner import run_recipe
from fragdec.formats.files import write_lines
from fragdec.formats.kaldi import write_data_directory
from fragdec.formats.transcripts.word_maps import DIGITS
from fragdec.formats.utterance import Utterance
from fragdec.models.english import BUNDLED_DICTIONARY
from fragdec.models.lexicon import read_pronunciations
from fragdec.reports.tables import Table
from fragdec.runtime.progress import log
from fragdec.runtime.workers import Workers
from fragdec.training.corpus import train_on_utterances

_AUDIO_S, _SHORT_S, _UTTERANCE_S = 300, 0.01, 50
_COPIES_TO_SCORE = 100
_MASK = f"{Path(__file__).parents[1] / 'examples/above_floor.py'}:mask"
_RECIPE = """corpus = {{ test = "{}" }}
testing = {{ split = "test", noises = ["white"], snrs_db = [10] }}
systems = [{{ name = "default", mask = "learned", method = "fragments" }}]"""


@dataclass(frozen=True, eq=False)
class TimedCorpus:
    folder: Path  # A data directory.
    utterances: list[Utterance]
    recordings: Sequence[Clip]

    @classmethod
    def of(cls, folder: Path, recordings: Sequence[Clip], each_s: float) -> "TimedCorpus":
        """The recordings that start within each stretch of `each_s` are joined into one."""
        starts_s, joined = np.cumsum([0, *(len(one.samples) / RATE for one in recordings[:-1])]), []
        for _, group in groupby(zip(starts_s // each_s, recordings, strict=True), itemgetter(0)):
            samples, words = zip(*((one.samples, one.words) for _, one in group), strict=True)
            joined.append(Clip(np.concatenate(samples), sum(words, ())))
        utterances = [Utterance(f"{k:04}", folder / f"{k:04}.wav", one.words) for k, one in enumerate(joined)]
        folder.mkdir()
        for utterance, recording in zip(utterances, joined, strict=True):
            soundfile.write(utterance.path, recording.samples, RATE)
        write_data_directory(folder, utterances)
        return cls(folder, utterances, joined)

    def new_path(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder.parent)) / name


Work = Callable[[TimedCorpus], object]


class Feature(NamedTuple):
    name: str
    python: Work
    command: str  # `_command_s` fills in its {names}.
    peer: Work | None = None
    longest_s: float = np.inf  # Some take only utterances.
    copies: int = 1  # How many times over it hears the audio.


def _each(work: Callable[[Utterance], object]) -> Work:
    return lambda corpus: [work(one) for one in corpus.utterances]


def _peer(recognise: peers.Recognise) -> Work:
    return lambda corpus: list(map(recognise, corpus.recordings))


def _word_loop(path: Path, count: int) -> Path:
    """The digits, and words from all through CMUdict."""
    known = pocketsphinx.Decoder(lm=None, loglevel="FATAL").lookup_word
    others = [word for word in read_pronunciations(BUNDLED_DICTIONARY) if word.isalpha() and known(word)]
    words = [*sorted(DIGITS), *others[:: len(others) // count]][:count]
    write_lines(path, ["#JSGF V1.0;", "grammar words;", f"public <words> = ({' | '.join(words)})*;"])
    return path


@cache
def _transcripts(corpus: TimedCorpus) -> list[Path]:
    """The reference and what the decoder heard, each many times over."""
    decoder, paths = Decoder(), [corpus.new_path("said"), corpus.new_path("heard")]
    texts = [(" ".join(one.words), decoder.decode(one).text) for one in corpus.utterances] * _COPIES_TO_SCORE
    for path, own in zip(paths, zip(*texts, strict=True), strict=True):
        write_lines(path, [f"{k}-id {text}" for k, text in enumerate(own)])
    return paths


def _score(corpus: TimedCorpus) -> object:
    said, heard = _transcripts(corpus)
    return score_files(said, [heard])


def _jiwer(corpus: TimedCorpus) -> object:
    texts = ([line.partition(" ")[2] for line in path.read_text().splitlines()] for path in _transcripts(corpus))
    return jiwer.process_words(*texts)


def _recipe(corpus: TimedCorpus) -> str:
    write_lines(path := corpus.new_path("recipe.toml"), _RECIPE.format(corpus.folder.as_posix()).splitlines())
    return str(path)


def _train(corpus: TimedCorpus) -> object:
    return train_on_utterances(corpus.utterances, FrontEnd(), Workers())


def _run(corpus: TimedCorpus) -> object:
    return run_recipe(load_recipe(_recipe(corpus)), "timed", corpus.new_path("runs"), Workers())


def _features(folder: Path) -> Iterator[Feature]:
    default, sphinx = Decoder(), _peer(peers.sphinx())
    yield Feature("digits", _each(default.decode), "decode {data}", sphinx)
    for count in (len(DIGITS), 500):
        grammar = _word_loop(folder / f"{count}.jsgf", count)
        command = f"decode {{data}} --model english --grammar {{data}}/../{grammar.name}"
        decode = Decoder("english", grammar=grammar).decode
        yield Feature(f"english, {count} words", _each(decode), command, _peer(peers.english_sphinx(grammar)))
    yield Feature("cues", _each(Decoder(mask="cues").decode), "decode {data} --mask cues", sphinx)
    yield Feature("a user's mask", _each(Decoder(mask=_MASK).decode), "decode {data} --mask {mask}", sphinx)
    yield Feature("two talkers", _each(TwoTalkerDecoder().decode), "decode {data} --sources 2", sphinx)
    yield Feature("streaming", _each(lambda one: streamed(default, *one.read())), "listen {first}", sphinx)
    yield Feature("align", _each(lambda one: default.align(one, one.words)), "align {data}", sphinx)
    yield Feature("5 best", _each(partial(default.decode, n_best=5)), "decode {data} --n-best 5", sphinx, _UTTERANCE_S)
    yield Feature("separate", _each(default.separate), "separate {first} -o {new}.wav")
    for kind in ("states", "exemplars"):
        command = f"repair {{data}} --imputation {kind} -o {{new}}"
        yield Feature(f"repair, {kind}", _each(partial(default.repair, imputation=kind)), command)
    yield Feature("train", _train, "train {data} -o {new}.npz", longest_s=_UTTERANCE_S)
    yield Feature("score", _score, "score {said} {heard}", _jiwer, copies=_COPIES_TO_SCORE)
    yield Feature("run", _run, "run {recipe} -o {new}", longest_s=_UTTERANCE_S, copies=2)  # Clean, and in noise.


@cache
def _seconds(work: Work, corpus: TimedCorpus) -> float:
    started = time.perf_counter()
    work(corpus)
    return time.perf_counter() - started


def _command_s(command: str, corpus: TimedCorpus) -> float:
    said, heard = _transcripts(corpus)
    names = {"data": corpus.folder, "first": corpus.utterances[0].path, "new": corpus.new_path("new"), "mask": _MASK}
    names |= {"said": said, "heard": heard, "recipe": _recipe(corpus)}
    arguments = (word.format(**names) for word in command.split())
    return run_command(*arguments, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1").seconds


def _cells(feature: Feature, corpus: TimedCorpus) -> list[str]:
    whole_s, command_s = feature.copies * duration_s(corpus.recordings), _command_s(feature.command, corpus)
    heard_s = duration_s(corpus.recordings[:1]) if "{first}" in feature.command else whole_s
    python_s = _seconds(feature.python, corpus)
    ratio = f"{_seconds(feature.peer, corpus) / python_s:.2f}" if feature.peer else ""
    return [f"{whole_s / python_s:.0f}", ratio, f"{heard_s / command_s:.0f}"]


def every_feature(recordings: Sequence[Clip]) -> Table:
    some = recordings[:: max(round(duration_s(recordings) / _AUDIO_S), 1)]
    rows = [["feature", *map(": ".join, product(("short", "long"), ("Python", "ratio", "command")))]]
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        corpora = {s: TimedCorpus.of(Path(name, str(s)), some, s) for s in (_SHORT_S, _UTTERANCE_S, np.inf)}
        few = TimedCorpus.of(Path(name, "few"), some[:10], _SHORT_S)
        for feature in _features(Path(name)):
            feature.python(few)  # Kernels compile or load now.
            rows.append(
                [feature.name, *_cells(feature, corpora[_SHORT_S]), *_cells(feature, corpora[feature.longest_s])]
            )
            log.info("%s", ", ".join(rows[-1]))
    title = (
        f"Times real time by the clock, and Python's ratio to a peer, over {duration_s(some):.0f} s in {len(some)}"
        f" short files and in one long one. The 5 best, train and run take long ones of {_UTTERANCE_S} s. The command's"
        " time includes starting, and listen and separate take only the first file"
    )
    return Table(title, rows)
