"""From decoded blocks to each talker's hypothesis: the words, the verifier's features of them, and the fragments."""

from typing import NamedTuple

import numpy as np

from fragdec.decoding.blocks import Block
from fragdec.decoding.bundle import Bundle
from fragdec.decoding.confidence.features import GarbageModel, frame_measures, garbage_model_for, word_features
from fragdec.decoding.explanation import DecodedBlock, Explanation
from fragdec.decoding.pipeline import Pipeline
from fragdec.frontend.grid import FRAMES_PER_S, frames_in
from fragdec.models.model import Model
from fragdec.models.topology import Topology
from fragdec.result import Fragment
from fragdec.runtime.stages import stage
from fragdec.search.graph import EPSILON, PAUSE, Span, moved, word_spans

_REACH = frames_in(5)  # The verifier reads no further from a word.


class Hypothesis(NamedTuple):
    """One talker's best path through a whole recording, before any word is rejected."""

    model: Model
    spans: list[Span]
    features: np.ndarray  # (words, features), the verifier's input
    garbage: GarbageModel
    fragments: list[Fragment]
    log_score: float
    crowded: bool
    blocks: int


class Track:
    """Collects one talker's words, their features and the fragments. Frames count from the start of the search."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.features: list[np.ndarray] = []
        self.fragments: list[Fragment] = []
        self.last_word = PAUSE
        self._kept: tuple[np.ndarray, np.ndarray] | None = None  # The arcs and measures that later words may need.
        self._first = self._done = 0  # The first frame of those, and how many of them hold no such word.

    def add(self, arcs: np.ndarray, measures: np.ndarray, topology: Topology, is_last: bool) -> None:
        if self._kept:
            arcs, measures = np.concatenate([self._kept[0], arcs]), np.concatenate([self._kept[1], measures])
        stop = len(arcs) - _REACH * (not is_last)
        waiting = [span for span in word_spans(topology.words, arcs) if span.start >= self._done]
        if ready := [span for span in waiting if span.stop <= stop]:
            self.features.append(word_features(measures, ready, topology))
            self.spans += moved(ready, self._first, self._first + stop)
        if not is_last:
            done = min([stop, *(span.start for span in waiting[len(ready) :])])
            dropped = max(done - _REACH, 0)
            self._kept = arcs[dropped:].copy(), measures[dropped:].copy()
            self._first, self._done = self._first + dropped, done - dropped


class Transcription:
    """Turns decoded blocks, added in order, into each talker's Hypothesis. Its memory grows only with the words."""

    def __init__(self, pipeline: Pipeline, duration_s: float, verifies: bool = True):
        self._bundle, self._duration_s, self._verifies = pipeline.bundle, duration_s, verifies
        self._tracks = [Track() for _ in range(pipeline.mask.sources)]
        self._blocks, self._frames, self._crowded = 0, 0, False

    @stage("search")
    def add(self, decoded: DecodedBlock) -> None:
        block = decoded.block
        for track, explanation, path in zip(self._tracks, decoded.explanations, decoded.paths, strict=True):
            if block.scene.shape[0]:
                words = words_by_frame(path.arcs, track.last_word)
                measures = self._measures(block, explanation, words)
                track.add(path.arcs, measures, explanation.acoustic.model.topology, block.is_last)
                track.last_word = words[-1]
            track.fragments += fragment_boxes(block, explanation, self._duration_s)
        self._crowded |= decoded.analysis.segregations.crowded
        self._blocks, self._frames = self._blocks + 1, self._frames + len(decoded.paths[0].arcs)
        if block.is_last:
            self.last = decoded

    @stage("search")
    def hypotheses(self) -> list[Hypothesis]:
        """Each talker's hypothesis, once the last block has been added."""
        found, block = [], self.last.block
        first, stop = block.first_frame + block.searched.stop - self._frames, block.first_frame + block.own.stop
        for track, explanation, path in zip(self._tracks, self.last.explanations, self.last.paths, strict=True):
            own = [k for k, span in enumerate(track.spans) if moved([span], first, stop)]  # Not in an added pause.
            features = np.concatenate(track.features)[own] if own else np.zeros((0, 0))
            about = garbage_model_for(explanation), track.fragments, path.log_score, self._crowded, self._blocks
            found.append(Hypothesis(explanation.acoustic.model, moved(track.spans, first, stop), features, *about))
        return found

    def _measures(self, block: Block, explanation: Explanation, words: np.ndarray) -> np.ndarray:
        if self._verifies:
            return searched_measures(self._bundle, block, explanation, words)
        return np.zeros((len(words), 0), np.float32)


def searched_measures(bundle: Bundle, block: Block, explanation: Explanation, words: np.ndarray) -> np.ndarray:
    """The verifier's measures of a block's searched frames, given each one's word."""
    garbage, padded = garbage_model_for(explanation), np.full(block.scene.shape[0], PAUSE)
    phones = bundle.garbage_phones() if garbage in (GarbageModel.GENERAL, GarbageModel.PHONES) else None
    padded[block.searched] = words
    return frame_measures(explanation, padded, garbage, phones)[block.searched]


def fragment_boxes(block: Block, explanation: Explanation, duration_s: float) -> list[Fragment]:
    fragments, centres_hz = explanation.proposal.fragments, block.scene.centres_hz.round()
    start_s = np.maximum(fragments.start + block.first_frame, 0) / FRAMES_PER_S
    end_s = np.minimum((fragments.stop + block.first_frame) / FRAMES_PER_S, duration_s)
    own = (fragments.start >= block.searched.start) & (fragments.start < block.searched.stop) & (start_s < end_s)
    columns = start_s, end_s, centres_hz[fragments.lowest], centres_hz[fragments.highest], explanation.labels
    return list(map(Fragment, *(column[own].tolist() for column in columns)))


def words_by_frame(arcs: np.ndarray, before: int = PAUSE) -> np.ndarray:
    """Each frame's word, which is the latest output label."""
    is_label = arcs != EPSILON
    return np.array([before, *arcs[is_label].tolist()]).take(is_label.astype(int).cumsum())
