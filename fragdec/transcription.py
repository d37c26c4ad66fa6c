"""From decoded blocks to Results, keeping a few numbers for each frame and nothing else."""

from collections.abc import Iterable, Iterator

import numpy as np

from fragdec.blocks import Block
from fragdec.confidence import frame_confidences
from fragdec.explanation import DecodedBlock, Explanation, moved
from fragdec.formats.words import Word
from fragdec.frontend.grid import FRAMES_PER_S
from fragdec.result import Fragment, Result
from fragdec.search.graph import word_spans


class Transcription:
    def __init__(self, talkers: int, duration_s: float, exact: bool):
        self._duration_s, self._exact, self._crowded = duration_s, exact, False
        self._arcs: list[list[np.ndarray]] = [[] for _ in range(talkers)]
        self._confidences: list[list[np.ndarray]] = [[] for _ in range(talkers)]
        self._fragments: list[list[Fragment]] = [[] for _ in range(talkers)]

    def add(self, decoded: DecodedBlock) -> None:
        block = decoded.block
        for k, (explanation, path) in enumerate(zip(decoded.explanations, decoded.paths, strict=True)):
            self._arcs[k].append(path.arcs)
            self._confidences[k].append(frame_confidences(explanation)[block.own])
            self._fragments[k] += self._boxes(block, explanation)
        self._crowded |= decoded.crowded
        self._last = decoded

    def following(self, blocks: Iterable[DecodedBlock]) -> Iterator[DecodedBlock]:
        """Add each block, and pass it on."""
        for decoded in blocks:
            self.add(decoded)
            yield decoded

    def results(self) -> list[Result]:
        results, one_block = [], len(self._arcs[0]) == 1
        for k, (explanation, path) in enumerate(zip(self._last.explanations, self._last.paths, strict=True)):
            model, confidences = explanation.acoustic.model, np.concatenate(self._confidences[k])
            spans = word_spans(model.topology.words, np.concatenate(self._arcs[k]))
            words = tuple(
                Word(word, start / FRAMES_PER_S, stop / FRAMES_PER_S, round(float(confidences[start]), 3))
                for word, start, stop in moved(spans, min(self._last.block.first_frame, 0), len(confidences))
            )
            exact, speaker = self._exact and one_block and not self._crowded, model.speaker if words else ""
            fragments = tuple(self._fragments[k])
            results.append(Result(words, fragments, path.log_score, exact, self._crowded, self._duration_s, speaker))
        return results

    def _boxes(self, block: Block, explanation: Explanation) -> list[Fragment]:
        fragments, centres_hz = explanation.proposal.fragments, block.scene.centres_hz.round()
        start_s, end_s = (
            np.clip((frames + block.first_frame) / FRAMES_PER_S, 0, self._duration_s)
            for frames in (fragments.start, fragments.stop)
        )
        own = (fragments.start >= block.searched.start) & (fragments.start < block.searched.stop) & (start_s < end_s)
        columns = start_s, end_s, centres_hz[fragments.lowest], centres_hz[fragments.highest], explanation.labels
        return [Fragment(*row) for row in zip(*(column[own].tolist() for column in columns), strict=True)]
