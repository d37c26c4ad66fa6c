"""The times of known words: the same search, under a grammar that allows no other string."""

from collections.abc import Sequence
from dataclasses import replace

from fragdec.errors import FragdecError
from fragdec.models.grammar import word_sequence
from fragdec.pipeline import Pipeline
from fragdec.recording import Recording
from fragdec.rejection import hypotheses_of, result_of
from fragdec.result import Result
from fragdec.talkers import Talker
from fragdec.vocabulary import Vocabulary, names_in

_LEAST_BEAM = 1000.0  # A path that spends its words on another talker leads for a long while.


def aligned(pipeline: Pipeline, recording: Recording, words: Sequence[str]) -> Result:
    """The pipeline's one model must have the `words`. None of them is rejected."""
    ((acoustic, _),) = pipeline.candidates
    grammar = Vocabulary(acoustic.model, names_in(acoustic.model, words)).translated(word_sequence(words))
    forced = replace(
        pipeline,
        candidates=[Talker.of(acoustic, grammar)],
        grammar=None,
        settings=replace(pipeline.settings, beam=max(pipeline.settings.beam, _LEAST_BEAM)),
        scores_every_state=True,
    )
    (hypothesis,) = hypotheses_of(forced, recording, forced.run(recording))
    if len(hypothesis.spans) < len(words) or (words and not hypothesis.is_complete):
        raise FragdecError(f"the transcript's {len(words)} words do not fit into {recording.duration_s:.2f} s")
    result = result_of(forced, recording, hypothesis)
    return replace(result, words=tuple(replace(one, text=text) for one, text in zip(result.words, words, strict=True)))
