"""The one way from a recording to its results: search, give each word a confidence, and reject unlikely phrases."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from fragdec.decoding.confidence.phrases import accepted
from fragdec.decoding.explanation import DecodedBlock
from fragdec.decoding.pipeline import Pipeline
from fragdec.decoding.transcription import Hypothesis, Transcription
from fragdec.formats.transcripts.words import Word
from fragdec.frontend.grid import FRAMES_PER_S
from fragdec.frontend.recording import Recording
from fragdec.models.grammar import Grammar
from fragdec.result import Result


def decode(
    pipeline: Pipeline,
    recording: Recording,
    on_block: Callable[[DecodedBlock], object] | None = None,
    *,
    blocks: Iterable[DecodedBlock] | None = None,
    rejects: bool = True,
    verifies: bool = True,
) -> list[Result]:
    """Each talker's result, in the order of the pipeline's talkers.

    Args:
        pipeline: The decoder's parts.
        recording: What to decode.
        on_block: Called with each decoded block, which is too large to keep.
        blocks: The decoded blocks, if a search has been run already.
        rejects: Whether to drop the phrases under `min_confidence`.
        verifies: Whether to find the confidences. If not, each is 1.
    """
    pipeline, threshold = pipeline.for_speaker(recording.speaker), pipeline.settings.min_confidence * rejects
    transcription = Transcription(pipeline, recording.duration_s, verifies)
    for decoded in pipeline.run(recording) if blocks is None else blocks:
        transcription.add(decoded)
        if on_block:
            on_block(decoded)
        del decoded  # It would stay in memory while the next is made.
    results = (result_of(pipeline, own, recording.duration_s, verifies) for own in transcription.hypotheses())
    return list(map(partial(after_rejection, threshold), results, pipeline.written_grammars))


def result_of(pipeline: Pipeline, hypothesis: Hypothesis, duration_s: float, verifies: bool = True) -> Result:
    """Every word of a hypothesis, with its confidence."""
    model, spans, features, garbage, fragments, log_score, crowded, blocks = hypothesis
    confidences = [1.0] * len(spans)
    if spans and verifies:
        confidences = pipeline.bundle.verifier()(features, garbage).astype(float).round(3).tolist()
    words = tuple(
        Word(pipeline.spellings.get(word, word), start / FRAMES_PER_S, stop / FRAMES_PER_S, confidence)
        for (word, start, stop), confidence in zip(spans, confidences, strict=True)
    )
    is_exact = pipeline.exact and blocks == 1 and not crowded
    return Result(words, tuple(fragments), log_score, is_exact, crowded, duration_s, model.speaker)


def after_rejection(threshold: float, result: Result, grammar: Grammar | None) -> Result:
    """The result with only its accepted words, and with their rule and slots."""
    words = accepted(result.words, threshold, grammar)
    texts = [word.text for word in words]
    fits = not grammar or grammar.accepts(texts)
    rule, slots = grammar.rules.parse(texts) if grammar and grammar.rules and fits else ("", {})
    speaker = result.speaker if texts else ""
    return replace(result, words=words, speaker=speaker, fits_grammar=fits, rule=rule, slots=slots)
