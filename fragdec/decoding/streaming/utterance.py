"""The search through the utterance that a stream is in, which advances a short block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fragdec.decoding.blocks import Block
from fragdec.decoding.confidence.features import garbage_model_for, word_features
from fragdec.decoding.explanation import Analysis, Explanation, explain_block
from fragdec.decoding.pipeline import Pipeline
from fragdec.decoding.results import result_of
from fragdec.decoding.transcription import Hypothesis, fragment_boxes, searched_measures, words_by_frame
from fragdec.frontend.grid import frames_in
from fragdec.masks.evidence import Evidence
from fragdec.result import Result
from fragdec.search.graph import moved, word_spans
from fragdec.search.viterbi import BestPath, Search

_CONTEXT = frames_in(0.2)  # For the fragments.


@dataclass(eq=False)
class _Step:
    """A searched block, and what was last read off the best path through it."""

    analysis: Analysis
    path: tuple[bytes, ...] = ()
    explanation: Explanation = field(init=False)
    measures: np.ndarray = field(init=False)


@dataclass(frozen=True, eq=False)
class OpenUtterance:
    """Frames count from the start of the stream. Advancing gives a new one, so a step can be taken on trial."""

    pipeline: Pipeline
    start: int
    stop: int
    search: Search
    steps: Sequence[_Step] = ()

    @classmethod
    def at(cls, pipeline: Pipeline, start: int) -> "OpenUtterance":
        return cls(pipeline, start, start, Search(pipeline.candidates[0].graph))

    def advanced(self, block: Block, evidence: Evidence) -> "OpenUtterance":
        pipeline, tokens = self.pipeline, list(self.search.tokens)
        return self._after(_Step(pipeline.analyse(block, evidence, pipeline.candidates, tokens, _CONTEXT)))

    def restarted(self, count: int) -> "OpenUtterance":
        """A new search, of only the latest `count` blocks. Their scores are kept."""
        block = self.steps[-count].analysis.block
        utterance = self.at(self.pipeline, block.first_frame + block.searched.start)
        for step in self.steps[-count:]:
            utterance = utterance._after(step)
        return utterance

    def result(self, duration_s: float, ends: bool = False) -> Result | None:
        """Every word of the best path, if it has any. One that `ends` does so as the grammar allows."""
        pipeline, path = self.pipeline, self.search.copy().finish() if ends else self.search.best_path()
        model = pipeline.candidates[0].acoustic.model
        if not (spans := word_spans(model.topology.words, path.arcs)):
            return None
        self._read(path)
        features = word_features(np.concatenate([step.measures for step in self.steps]), spans, model.topology)
        described = (fragment_boxes(step.analysis.block, step.explanation, duration_s) for step in self.steps if ends)
        fragments = [box for own in described for box in own]
        crowded = any(step.analysis.segregations.crowded for step in self.steps)
        about = garbage_model_for(self.steps[0].explanation), fragments, path.log_score, crowded, len(self.steps)
        return result_of(pipeline, Hypothesis(model, moved(spans, self.start, self.stop), features, *about), duration_s)

    def _after(self, step: _Step) -> "OpenUtterance":
        block, segregations, _, (scorer,) = step.analysis
        search, beam = self.search.copy(), np.inf if self.pipeline.exact else self.pipeline.beam
        search.advance(scorer, segregations.schedule, np.diff(segregations.log_prior.singles)[:, 0], beam)
        return replace(self, stop=block.first_frame + block.searched.stop, search=search, steps=[*self.steps, step])

    def _read(self, path: BestPath) -> None:
        """Bring each step up to date with the path, which seldom changes far back."""
        words, frame, fragment = words_by_frame(path.arcs), 0, 0
        for step in self.steps:
            schedule = step.analysis.segregations.schedule
            frames = slice(frame, frame := frame + schedule.frame_count)
            labels = path.labels[fragment : (fragment := fragment + len(schedule.start))]
            if (key := (path.states[frames].tobytes(), words[frames].tobytes(), labels.tobytes())) != step.path:
                own = path._replace(states=path.states[frames], arcs=path.arcs[frames], labels=labels)
                step.path, (step.explanation,) = key, explain_block(step.analysis, self.pipeline.candidates, [own])[1]
                block, bundle = step.analysis.block, self.pipeline.bundle
                step.measures = searched_measures(bundle, block, step.explanation, words[frames])
