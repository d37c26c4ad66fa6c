"""What the decoder heard."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from fragdec.formats.transcripts.verbalisation import number_in
from fragdec.formats.transcripts.words import Word

MAX_N_BEST = 1000
_SUREST = 0.995  # No one word may outweigh a whole phrase.


def log_odds(confidence: float) -> float:
    bounded = min(max(confidence, 1 - _SUREST), _SUREST)
    return math.log(bounded / (1 - bounded))


def confidence_of(words: Sequence[Word]) -> float:
    """A phrase's confidence, whose log odds are the mean of its words'. With no words it is 0."""
    return 1 / (1 + math.exp(-sum(log_odds(word.confidence) for word in words) / len(words))) if words else 0.0


@dataclass(frozen=True, slots=True)  # An hour has tens of thousands.
class Fragment:
    """The box around a fragment, and the label that the search gave it.

    Attributes:
        start_s: When it starts.
        end_s: When it ends.
        low_hz: The centre frequency of its lowest channel.
        high_hz: That of its highest channel.
        speech: Whether it was taken for the talker's speech.
    """

    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    speech: bool


@dataclass(frozen=True)
class Result:
    """What the decoder heard of one talker.

    Attributes:
        words: The accepted words, each with its times and its confidence.
        fragments: The box around each fragment, and its label.
        log_score: The score of the best path, in nats.
        exact: Whether no labelling or path was passed over. That needs `exact=True`, no crowding, and one block.
        crowded: Whether too many fragments were open at once, so that the least important were not searched.
        duration_s: The length of the recording.
        speaker: Whom the model was adapted to. It is empty if nobody, or if there are no words.
        fits_grammar: Whether the words are a string of the grammar. Those that were said are given even if not.
        alternatives: The N best strings, with this one first, if they were asked for.
        rule: The public rule of the grammar that the words match, or "".
        slots: The value of each of the grammar's tags that the words passed through.
        phones: From `align` under phone models, each word's phones with their times.
    """

    words: tuple[Word, ...]
    fragments: tuple[Fragment, ...]
    log_score: float
    exact: bool
    crowded: bool
    duration_s: float
    speaker: str = ""
    fits_grammar: bool = True
    alternatives: tuple["Result", ...] = ()
    rule: str = ""
    slots: dict[str, str] = field(default_factory=dict, hash=False)
    phones: tuple[Word, ...] = ()

    @property
    def text(self) -> str:
        """The words, with a space between each two."""
        return " ".join(word.text for word in self.words)

    @property
    def confidence(self) -> float:
        """How likely it is that this was said, from 0 to 1. Its log odds are the mean of the words'."""
        return round(confidence_of(self.words), 3)

    @property
    def numbers(self) -> dict[str, int | float]:
        """The slots whose words spell a number, as that number."""
        return {slot: number for slot, text in self.slots.items() if (number := number_in(text)) is not None}

    @property
    def unsaid(self) -> tuple[Word, ...]:
        """The words that `align` did not hear. Each has no length, and lies where it would have come."""
        return tuple(word for word in self.words if word.start_s == word.end_s)
