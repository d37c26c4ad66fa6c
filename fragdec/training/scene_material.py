"""The recorded speech that scenes are made of."""

from collections.abc import Sequence
from typing import NamedTuple

from fragdec.corpora.strings import Speech
from fragdec.search.graph import Span


class Sentence(NamedTuple):
    speech: Speech
    spans: Sequence[Span]


class SceneMaterial(NamedTuple):
    split: str
    digits: Sequence[Speech]
    other_words: Sequence[Speech]  # Cut from the sentences just as digits are.
    commands: Sequence[Speech]
    sentences: Sequence[Sentence]
    talk: Sequence[Speech]  # Sentences, and parts of them, that hold no digit.
