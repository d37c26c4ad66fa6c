"""What the decoder heard."""

from dataclasses import dataclass, replace
from typing import Any

from fragdec.formats.words import Word


@dataclass(frozen=True)
class Fragment:
    """The box around a fragment, and its label."""

    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    speech: bool


@dataclass(frozen=True)
class Result:
    """`exact` says that no labelling or path was passed over, so that nothing can score higher.

    That needs `exact=True`, room in the search for every fragment, and a recording of one block. `crowded` says
    that there was no such room: too many fragments were open at once, and the least important kept their masks.
    """

    words: tuple[Word, ...]
    fragments: tuple[Fragment, ...]
    log_score: float
    exact: bool
    crowded: bool
    duration_s: float
    speaker: str = ""  # Whom the model was adapted to, if any words were heard.

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    def cropped(self, start_s: float) -> "Result":
        """With times counted from `start_s`, and nothing outside the duration."""

        def inside(spans: tuple[Any, ...]) -> tuple[Any, ...]:
            def time_s(old_s: float) -> float:
                return min(max(round(old_s - start_s, 2), 0.0), self.duration_s)

            moved = (replace(span, start_s=time_s(span.start_s), end_s=time_s(span.end_s)) for span in spans)
            return tuple(span for span in moved if span.start_s < span.end_s)

        return replace(self, words=inside(self.words), fragments=inside(self.fragments))
