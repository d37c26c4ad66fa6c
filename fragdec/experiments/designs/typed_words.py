"""The [everyday] experiment's sets of typed words: sentences, keywords, alignment, and commands through a stream."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, groupby

import numpy as np

from fragdec.corpora import catalogue
from fragdec.corpora.noises import noise_tracks
from fragdec.corpora.strings import Speech, read_speech, seeded
from fragdec.decoder import Decoder
from fragdec.evaluation.alignment import WordErrors, count_errors
from fragdec.experiments.run import Run
from fragdec.experiments.schema.tables import Everyday
from fragdec.formats.files import write_lines
from fragdec.formats.text import read_text
from fragdec.models.english import english_pronunciations
from fragdec.models.grammar import any_of
from fragdec.reports.cells import numbers
from fragdec.reports.tables import Table
from fragdec.result import Result

Talk = Sequence[Sequence[Speech]]  # Each speaker's sentences, in order.
Make = Callable[..., Decoder]
Figures = dict[str, float]

_RATE, _GAIN, _HISS = 16000, 0.03, 0.005
_SENTENCES_EACH, _KEYWORDS, _PHONES_OF_A_KEYWORD, _WORDS_OF_A_PHRASE = 5, 25, 6, range(3, 10)
_WAKE_WORD, _ORDERS = "hey workshop", ("stop", "go home", "lights on", "switch on the fan", "turn off the drill")


def typed_word_table(run: Run, table: Everyday) -> Table:
    """The default decoder's figures, on `typed_minutes` of the `talk` corpus."""
    path = run.cached("typed-words.json", table, lambda path: write_lines(path, [json.dumps(typed_figures(table))]))
    figures = json.loads(read_text(path))
    rows = [[name, *numbers([value])] for name, value in figures.items()]
    return Table("Typed words, under the default decoder", [["measure", "typed words"], *rows])


def typed_figures(table: Everyday, make: Make = Decoder) -> Figures:
    talk, sets = _talk(table), (_readers, _keywords, _chapters, _phrases, _chatter)
    return {name: value for measure in sets for name, value in measure(make, talk, table).items()}


def _talk(table: Everyday) -> Talk:
    """The speakers share the minutes. Sentences with a word that CMUdict lacks are left out."""
    utterances = sorted(catalogue.speech(table.talk, table.split), key=lambda one: one.speaker or "")
    spelt = (one for one in utterances if all(map(english_pronunciations, one.words or ())))
    speakers, talk = [list(own) for _, own in groupby(spelt, lambda one: one.speaker)], []
    for unread in speakers:
        talk.append(own := list[Speech]())
        while unread and sum(len(one.samples) for one in own) < table.typed_minutes * 60 * _RATE / len(speakers):
            own.append(read_speech(unread.pop(0), _RATE))
    return talk


def _readers(make: Make, talk: Talk, _: Everyday) -> Figures:
    sentences = [one for own in talk for one in own[:_SENTENCES_EACH]]
    decoder = make(words=sorted({word for one in sentences for word in one.words}))
    errors = (count_errors(one.words, decoder.decode(_joined([one]), _RATE).text.split()) for one in sentences)
    return {"readers: WER (%)": sum(errors, WordErrors()).rate_percent}


def _keywords(make: Make, talk: Talk, _: Everyday) -> Figures:
    words = Counter(word for one in chain(*talk) for word in one.words)
    long = [word for word, _ in words.most_common() if len(english_pronunciations(word)[0]) >= _PHONES_OF_A_KEYWORD]
    decoder, said = make(words=long[:_KEYWORDS]), sum(words[word] for word in long[:_KEYWORDS])
    right = reported = 0
    for one in chain(*talk):
        heard = Counter(decoder.decode(_joined([one]), _RATE).text.split())
        right, reported = right + (heard & Counter(one.words)).total(), reported + heard.total()
    return {"keywords: found (%)": 100 * right / said, "keywords: true (%)": 100 * right / max(reported, 1)}


def _chapters(make: Make, talk: Talk, _: Everyday) -> Figures:
    """Each speaker's sentences are aligned as one recording, with a transcript that lacks the first of them."""
    decoder, outside = make("english"), []
    for own in (own for own in talk if len(own) > 1):
        edges_s = list(accumulate(len(one.samples) / _RATE for one in own))
        words = decoder.align(_joined(own), [word for one in own[1:] for word in one.words], _RATE).words
        found = np.searchsorted(edges_s, [(word.start_s + word.end_s) / 2 for word in words])
        outside += list(found != [k for k, one in enumerate(own) if k for _ in one.words])
    return {"chapters: words outside their sentence (%)": 100 * float(np.mean(outside))}


def _phrases(make: Make, talk: Talk, table: Everyday) -> Figures:
    """The short sentences are the grammar, and the long ones come between them."""
    sentences, figures = list(chain(*talk)), {}
    said = Counter(" ".join(one.words) for one in sentences if len(one.words) in _WORDS_OF_A_PHRASE)
    events = np.concatenate(noise_tracks("events", table.split, _RATE, 0))
    for name, noise in {"clean": None, "events at 10 dB": 10**-0.5 * events}.items():
        heard = Counter(one.text for one in _listened(make, list(said), _joined(sentences, 1.0, noise)))
        right = (heard & said).total()
        figures[f"phrases, {name}: right (%)"] = 100 * right / said.total()
        figures[f"phrases, {name}: other lines"] = heard.total() - right
    return figures


def _chatter(make: Make, talk: Talk, _: Everyday) -> Figures:
    samples = _joined(list(chain(*talk)))
    lines = _listened(make, [f"{_WAKE_WORD} {order}" for order in _ORDERS], samples)
    return {"chatter: false commands an hour": len(lines) * 3600 * _RATE / len(samples)}


def _listened(make: Make, sentences: Sequence[str], samples: np.ndarray) -> list[Result]:
    stream = make(grammar=any_of(map(str.split, sentences))).stream(_RATE)
    return [one for one in stream.feed(samples) + stream.finish() if one.fits_grammar]


def _joined(sentences: Sequence[Speech], gap_s: float = 0.0, noise: np.ndarray | None = None) -> np.ndarray:
    speech = np.concatenate([np.pad(one.samples, (0, round(gap_s * _RATE))) for one in sentences])
    noise = _HISS * seeded(0, "hiss").standard_normal(len(speech), np.float32) if noise is None else noise
    return _GAIN * (speech + np.resize(noise, len(speech)))
