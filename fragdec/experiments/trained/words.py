"""The word models, and those adapted to single speakers."""

from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fragdec.corpora import catalogue
from fragdec.corpora.sources import Source
from fragdec.corpora.strings import Speech
from fragdec.experiments.run import Run
from fragdec.formats.utterance import Utterance
from fragdec.frontend.grid import FrontEnd
from fragdec.models.model import BUNDLED_MODEL, Model
from fragdec.progress import log, track
from fragdec.training.corpus import adapt_to_utterances, train_on_utterances
from fragdec.training.digit_material import StringMaker, digit_tokens
from fragdec.training.example import Example
from fragdec.training.word_models import clean_levels_db, train_model

_CREDIT = {
    "speech": "The training splits of FSDD (CC BY-SA 4.0) and CMU AN4 (BSD-style licence)",
    "noise": "The training splits of ESC-10 (Piczak, CC BY 3.0) and CMU AN4, and generated sounds",
}


def model_path(run: Run) -> Path:
    if not run.recipe.training.words:
        return run.recipe.model or BUNDLED_MODEL
    if (corpus := run.dataset.speech("train")) != "digits":
        return run.cached("model.npz", [corpus, run.recipe.training], partial(_train_on_corpus, run))
    return run.cached("digits.npz", digit_settings(run), partial(_train_digits, run))


def speaker_model_paths(run: Run, most_utterances: int | None) -> dict[str, Path]:
    """The word models, adapted to each of FSDD's speakers."""
    utterances, start = catalogue.speech("fsdd", "train"), model_path(run)

    def adapt(speaker: str, path: Path) -> None:
        own = [utterance for utterance in utterances if utterance.speaker == speaker]
        count = min(most_utterances or len(own), len(own))
        chosen = [own[index * len(own) // count] for index in range(count)]
        adapt_to_utterances(Model.load(start), chosen, speaker, run.workers, run.seed).save(path)

    return {
        speaker: run.cached(f"{speaker}.npz", [start.name, most_utterances], partial(adapt, speaker))
        for speaker in sorted({str(utterance.speaker) for utterance in utterances})
    }


def digit_settings(run: Run) -> dict[str, Any]:
    return run.recipe.training.model_dump(include={"strings", "gaussians", "discriminative_rounds"})


@lru_cache(1)
def training_digits(run: Run) -> list[Speech]:
    log.info("Finding the digits in the training speech")
    return digit_tokens("train", FrontEnd(), run.seed, run.without.speakers)


def training_utterances(run: Run) -> list[Utterance]:
    corpus = run.dataset.speech("train")
    return corpus.utterances() if isinstance(corpus, Source) else catalogue.speech(corpus, "train")


def provenance(run: Run, *sources: str) -> dict[str, Any]:
    settings = {"seed": run.seed, "training": run.recipe.training.model_dump(), "without": run.without.model_dump()}
    return {"fragdec": version("fragdec"), **settings, **{source: _CREDIT[source] for source in sources}}


def _train_digits(run: Run, path: Path) -> None:
    maker, training = StringMaker(training_digits(run), run.seed), run.recipe.training
    log.info("Training the word models")
    strings = map(maker.string, track(range(training.strings), "Making strings", training.strings))
    ratemaps = (Example(string.id, clean_levels_db(string, FrontEnd()), string.words) for string in strings)
    model = train_model(ratemaps, FrontEnd(), training.gaussians, None, training.discriminative_rounds, run.workers)
    replace(model, provenance=provenance(run, "speech")).save(path)


def _train_on_corpus(run: Run, path: Path) -> None:
    log.info("Training the word models")
    settings = run.recipe.training.model_dump(include={"gaussians", "copies", "discriminative_rounds"})
    model = train_on_utterances(training_utterances(run), run.recipe.front_end, run.workers, seed=run.seed, **settings)
    model.save(path)
