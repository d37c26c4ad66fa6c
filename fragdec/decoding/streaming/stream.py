"""A Stream: pieces of audio in, and utterances out.

It steps at times that depend only on the audio so far, so the sizes of the pieces do not matter. Each step analyses the
new audio and advances the search through it. An utterance ends at a pause in its accepted words.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from fragdec.decoding.blocks import Block
from fragdec.decoding.confidence.phrases import accepted
from fragdec.decoding.pipeline import Pipeline
from fragdec.decoding.results import after_rejection, decode
from fragdec.decoding.streaming.buffer import SampleBuffer
from fragdec.decoding.streaming.utterance import OpenUtterance
from fragdec.decoding.streaming.window import LOOKAHEAD, Window
from fragdec.errors import FragdecError
from fragdec.formats.transcripts.words import Word
from fragdec.frontend.grid import FRAMES_PER_S, frames_in
from fragdec.frontend.recording import Recording, whole_hertz
from fragdec.frontend.waveform import mono_at_rate
from fragdec.masks.evidence import Evidence
from fragdec.masks.network import STRIDE
from fragdec.plugins import Plugin
from fragdec.result import Result

PAUSE_S = 0.6
_PAUSES_S = (0.2, 10)
_FIRST_STEP, _STEP, _SHORTEST_STEP = frames_in(1.2), frames_in(0.6), frames_in(0.06)
_HESITATION = frames_in(1.5)
_LONGEST_UTTERANCE, _FURTHEST_BACK = frames_in(30), frames_in(2)
_FAINTEST_SPEECH = 0.1
_MOST_IDLE_STEPS, _KEPT_IDLE_STEPS = 7, 3


class Stream:
    """Decodes audio while it arrives, and gives each utterance as it ends. `Decoder.stream` makes one.

    A stream holds the state of one source, and serves one thread at a time. Many streams can share a Decoder.

    Example:
        >>> stream = fragdec.Decoder().stream(sample_rate=16000)
        >>> stream.feed(numpy.zeros(16000)) + stream.finish()
        []
    """

    def __init__(self, pipeline: Pipeline, sample_rate: int, pause_s: float, speaker: str = ""):
        self._rate, self._speaker = whole_hertz(sample_rate, "stream(16000)"), speaker
        mono_at_rate(np.zeros(0), self._rate, pipeline.front_end.sample_rate)  # It refuses a rate that is too low.
        if not (isinstance(pause_s, int | float | np.number) and _PAUSES_S[0] <= pause_s <= _PAUSES_S[1]):
            raise FragdecError(f"the pause must be from {_PAUSES_S[0]} to {_PAUSES_S[1]} s, not {pause_s!r}")
        for plugin in pipeline.plugins:
            _refuse_if_for_whole_recordings(plugin)
        self._pipeline, self._buffer, self._pause = pipeline.for_speaker(speaker), SampleBuffer(), frames_in(pause_s)
        self._window = Window(self._buffer, self._rate, pipeline.front_end, pipeline.mask, speaker)
        self._open, self._words = OpenUtterance.at(self._pipeline, 0), tuple[Word, ...]()
        (self._grammar,), self._next_step, self._is_finished = pipeline.written_grammars, _FIRST_STEP, False

    @property
    def partial(self) -> str:
        """The words so far of the utterance that has not ended. They may still change."""
        return " ".join(word.text for word in self._words)

    def feed(self, samples: ArrayLike) -> list[Result]:
        """Take the next piece of audio.

        Args:
            samples: Any number of them, as (samples,) or (samples, microphones).

        Returns:
            The utterances that have ended. Their times count from the start of the stream.
        """
        if self._is_finished:
            raise FragdecError("the stream has finished: start another with decoder.stream(sample_rate)")
        rest, results = self._buffer.checked(samples), []
        while len(rest):
            wanted = self._window.samples_in(self._next_step) - self._buffer.count
            self._buffer.append(rest[:wanted])
            if len(rest) >= wanted:
                results += self._step(self._next_step)
            rest = rest[wanted:]
        return results

    def finish(self) -> list[Result]:
        """End the stream, and return the utterances that `feed` has not given."""
        was_finished, self._is_finished, self._words = self._is_finished, True, ()
        if was_finished or (now := self._buffer.count * FRAMES_PER_S // self._rate) <= self._open.stop:
            return []
        if self._window.stop:
            return self._end(self._searched_to(now, self._window.advance(now)))
        whole = Recording("", "", self._rate, self._buffer.count, self._buffer.read, self._speaker)
        return [result for result in decode(self._pipeline, whole) if result.words]

    def _step(self, now: int) -> list[Result]:
        evidence, self._next_step = self._window.advance(now), now + _STEP
        if self._is_idle(evidence):
            self._open = OpenUtterance.at(self._pipeline, max(now - 2 * LOOKAHEAD, self._open.start))
        elif now - self._open.stop >= _STEP:
            self._open = self._searched_to(now - LOOKAHEAD, evidence)
            self._words = self._accepted_in(self._open)
        if not self._words:
            if len(self._open.steps) >= _MOST_IDLE_STEPS:  # Words that were rejected must not hold the search.
                self._open = self._open.restarted(_KEPT_IDLE_STEPS)
            return []
        if (due := self._due(self._words, evidence)) <= now:
            # The latest frames are searched on trial, since they are provisional.
            words = self._accepted_in(latest := self._searched_to(now, evidence))
            if not words or (due := self._due(words, evidence)) <= now:
                return self._end(latest)
        if now - self._open.start >= _LONGEST_UTTERANCE:
            return self._end(self._open, _widest_gap_s(self._words, (now - _FURTHEST_BACK) / FRAMES_PER_S))
        soonest = max(due + -due % STRIDE, now + _SHORTEST_STEP)
        self._next_step = soonest if soonest < now + _STEP + LOOKAHEAD else now + _STEP
        return []

    def _is_idle(self, evidence: Evidence) -> bool:
        """Whether the network has heard nobody since the utterance began, so that there is nothing to search."""
        start, is_spoken = self._open.start - self._window.first_frame, evidence.is_spoken(_FAINTEST_SPEECH)
        return not (self._words or start < 0 or is_spoken is None or is_spoken[start:].any())

    def _searched_to(self, stop: int, evidence: Evidence) -> OpenUtterance:
        first = self._window.first_frame
        frames = slice(self._open.stop - first, stop - first)
        return self._open.advanced(Block(self._window.scene, first, frames, frames, False), evidence)

    def _accepted_in(self, utterance: OpenUtterance) -> tuple[Word, ...]:
        result = utterance.result(0.0)
        return accepted(result.words, self._pipeline.settings.min_confidence, self._grammar) if result else ()

    def _due(self, words: tuple[Word, ...], evidence: Evidence) -> int:
        """When the utterance ends, unless another word comes. A sentence that may go on is given longer."""
        due, texts = frames_in(words[-1].end_s) + self._pause, [word.text for word in words]
        if self._grammar and self._grammar.nodes_after(texts) and not self._grammar.accepts(texts):
            return due + _HESITATION
        if self._grammar and (is_spoken := evidence.is_spoken(0.5)) is not None:  # Nor does it end in mid-speech.
            quiet_from = self._window.first_frame + max(np.flatnonzero(is_spoken), default=0)
            return min(max(due, int(quiet_from) + self._pause // 2), due + _HESITATION)
        return due

    def _end(self, utterance: OpenUtterance, end_s: float = np.inf) -> list[Result]:
        """Close the utterance. The next starts where its words end, since a word may have begun in the pause."""
        now, threshold = self._window.stop, self._pipeline.settings.min_confidence
        if result := utterance.result(now / FRAMES_PER_S, ends=True):
            words = tuple(word for word in result.words if word.end_s <= end_s)
            result = after_rejection(threshold, replace(result, words=words), self._grammar)
        ended = frames_in(result.words[-1].end_s) if result and result.words else 0
        start = max(ended, now - _FURTHEST_BACK, utterance.start)
        self._open, self._words = OpenUtterance.at(self._pipeline, start), ()
        return [result] if result and result.words else []


def _widest_gap_s(words: tuple[Word, ...], after_s: float) -> float:
    gaps = [(second.start_s - first.end_s, first.end_s) for first, second in pairwise(words) if first.end_s >= after_s]
    return max(gaps, default=(0, np.inf))[1]


def _refuse_if_for_whole_recordings(plugin: Plugin) -> None:
    from fragdec.masks.folder import MaskFolder  # It imports pydantic, which is slow.

    if isinstance(plugin.function, MaskFolder):
        raise FragdecError(f"{plugin.function.folder}: masks of whole recordings cannot serve a stream")
    if plugin.is_oracle:
        raise FragdecError(f"{plugin.name}: is an oracle, and a stream has no clean speech to give it")
