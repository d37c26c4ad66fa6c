"""Keep the words that were likely said, and let no grammar force others."""

from collections.abc import Sequence

from fragdec.formats.words import Word
from fragdec.pipeline import Pipeline
from fragdec.recording import Recording
from fragdec.result import Result
from fragdec.transcription import Hypothesis, Transcription

_CLEAR_GAIN = 0.5  # Expected right words.


def transcription_for(pipeline: Pipeline, recording: Recording) -> Transcription:
    return Transcription(pipeline.mask.sources, recording.duration_s)


def accepted_results(pipeline: Pipeline, recording: Recording, transcription: Transcription) -> list[Result]:
    """A grammar that asks for words which were not said can break up those that were, or spend itself on other talk.

    So where it loses any word, the search runs again with its words in any order, and the likelier words stand.
    """
    threshold, hypotheses = pipeline.settings.min_confidence, transcription.hypotheses()
    words = [own.words(threshold) for own in hypotheses]
    if (
        pipeline.grammar
        and threshold
        and not all(_is_whole(pipeline, *own) for own in zip(hypotheses, words, strict=True))
    ):
        again = transcription_for(pipeline, recording)
        for decoded in pipeline.in_any_order.run(recording):
            again.add(decoded)
        free = again.hypotheses()
        free_words = [own.words(threshold) for own in free]
        if _expected_right(free_words) > _expected_right(words) + _CLEAR_GAIN:
            hypotheses, words = free, free_words
    return [_result(pipeline, recording, *own) for own in zip(hypotheses, words, strict=True)]


def _is_whole(pipeline: Pipeline, hypothesis: Hypothesis, words: Sequence[Word]) -> bool:
    return len(words) == len(hypothesis.spans) and _fits(pipeline, words)


def _fits(pipeline: Pipeline, words: Sequence[Word]) -> bool:
    return not pipeline.grammar or pipeline.grammar.accepts(word.text for word in words)


def _expected_right(by_talker: Sequence[Sequence[Word]]) -> float:
    return sum(word.confidence or 0 for words in by_talker for word in words)


def _result(pipeline: Pipeline, recording: Recording, hypothesis: Hypothesis, words: tuple[Word, ...]) -> Result:
    return Result(
        words,
        tuple(hypothesis.fragments),
        hypothesis.log_score,
        pipeline.exact and hypothesis.blocks == 1 and not hypothesis.crowded,
        hypothesis.crowded,
        recording.duration_s,
        hypothesis.model.speaker if words else "",
        _fits(pipeline, words),
    )
