"""From decoded blocks to each talker's words and their confidences. It keeps only a few numbers for each frame."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fragdec.blocks import Block
from fragdec.confidence.features import Rival, frame_measures, rival_for, word_features
from fragdec.confidence.phones import Phones
from fragdec.confidence.verifier import bundled_phones, bundled_verifier
from fragdec.explanation import DecodedBlock, Explanation, moved
from fragdec.formats.words import Word
from fragdec.frontend.grid import FRAMES_PER_S
from fragdec.models.model import Model
from fragdec.result import Fragment
from fragdec.search.graph import EPSILON, PAUSE, Span, word_spans
from fragdec.stages import stage


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One talker's best path through a whole recording, before any word is rejected."""

    model: Model
    spans: list[Span]
    features: np.ndarray  # (words, features), for the verifier
    rival: Rival
    fragments: list[Fragment]
    log_score: float
    crowded: bool
    blocks: int
    is_complete: bool  # Whether it ends where the grammar allows.

    @cached_property
    def words(self) -> tuple[Word, ...]:
        if not self.spans:
            return ()
        confidences = bundled_verifier()(self.features, self.rival, len(self.model.topology.words)).round(3).tolist()
        return tuple(
            Word(word, start / FRAMES_PER_S, stop / FRAMES_PER_S, confidence)
            for (word, start, stop), confidence in zip(self.spans, confidences, strict=True)
        )


class Transcription:
    def __init__(self, talkers: int, duration_s: float, phones: Callable[[], Phones] = bundled_phones):
        self._duration_s, self._phones, self._crowded = duration_s, phones, False
        self._last_words = [PAUSE] * talkers
        self._parts: list[list[tuple[np.ndarray, np.ndarray, list[Fragment]]]] = [[] for _ in range(talkers)]

    @stage("search")
    def add(self, decoded: DecodedBlock) -> None:
        block = decoded.block
        for k, (explanation, path) in enumerate(zip(decoded.explanations, decoded.paths, strict=True)):
            words = np.full(block.scene.shape[0], PAUSE)
            words[block.searched] = _carried_on(path.arcs, self._last_words[k])
            measures = np.zeros((0, 0), np.float32)
            if len(words):
                self._last_words[k], rival = words[block.searched.stop - 1], rival_for(explanation)
                phones = self._phones() if rival in (Rival.GENERAL, Rival.PHONES) else None
                measures = frame_measures(explanation, words, rival, phones)[block.searched]
            self._parts[k].append((path.arcs, measures, self._boxes(block, explanation)))
        self._crowded |= decoded.analysis.segregations.crowded
        self.last = decoded

    def following(self, blocks: Iterable[DecodedBlock]) -> Iterator[DecodedBlock]:
        """Add each block, and pass it on."""
        for decoded in blocks:
            self.add(decoded)
            yield decoded

    @stage("search")
    def hypotheses(self) -> list[Hypothesis]:
        found, block = [], self.last.block
        frame_count = block.first_frame + block.own.stop
        for parts, explanation, path in zip(self._parts, self.last.explanations, self.last.paths, strict=True):
            arcs, measures, boxes = zip(*parts, strict=True)
            model, labels = explanation.acoustic.model, np.concatenate(arcs)
            first = block.first_frame + block.searched.stop - len(labels)  # The frame at which the search started.
            spans = [span for span in word_spans(model.topology.words, labels) if moved([span], first, frame_count)]
            features = word_features(np.concatenate(measures), spans, model.topology) if spans else np.zeros((0, 0))
            fragments = [box for own in boxes for box in own]
            about = rival_for(explanation), fragments, path.log_score, self._crowded, len(parts), path.complete
            found.append(Hypothesis(model, moved(spans, first, frame_count), features, *about))
        return found

    def _boxes(self, block: Block, explanation: Explanation) -> list[Fragment]:
        fragments, centres_hz = explanation.proposal.fragments, block.scene.centres_hz.round()
        start_s, end_s = (
            np.clip((frames + block.first_frame) / FRAMES_PER_S, 0, self._duration_s)
            for frames in (fragments.start, fragments.stop)
        )
        own = (fragments.start >= block.searched.start) & (fragments.start < block.searched.stop) & (start_s < end_s)
        columns = start_s, end_s, centres_hz[fragments.lowest], centres_hz[fragments.highest], explanation.labels
        return [Fragment(*row) for row in zip(*(column[own].tolist() for column in columns), strict=True)]


def _carried_on(arcs: np.ndarray, before: int) -> np.ndarray:
    """Each frame's word, which is the latest output label."""
    labels = np.append(before, arcs)
    return labels[np.maximum.accumulate(np.where(labels != EPSILON, np.arange(len(labels)), 0))][1:]
