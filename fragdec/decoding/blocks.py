"""Decode a recording of any length in overlapping blocks, along one unbroken path of states for each talker.

Each block is analysed with context on both sides, and searched from the state where the last one was cut. The search
runs on past the next cut, so the path up to the cut has settled. No word is lost or doubled, because words are read
from the joined path.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fragdec.decoding.confidence import frame_confidences
from fragdec.decoding.engine import Explanation
from fragdec.formats.words import Word
from fragdec.frontend.grid import FRAMES_PER_S, FrontEnd
from fragdec.masks.evidence import Evidence
from fragdec.progress import track
from fragdec.recording import Recording
from fragdec.result import Fragment, Result
from fragdec.scene import Scene
from fragdec.search.graph import word_spans

BLOCK_S = 50
CONTEXT_S = 5


class Block(NamedTuple):
    """Its scene starts at `first_frame` of the recording. Only the frames in `kept` are its own."""

    scene: Scene
    evidence: Sequence[Evidence]  # For each voice.
    first_frame: int
    kept: slice
    is_last: bool = True

    def last_state(self, explanation: Explanation) -> int:
        """Where the next block's search takes over."""
        return int(explanation.path.states[self.kept.stop - self.kept.start - 1])


Explained = tuple[Block, Sequence[Explanation]]  # One for each talker.


def blocks_of(
    recording: Recording, front_end: FrontEnd, estimate: Callable[[Scene], Sequence[Evidence]], at_once: bool
) -> Iterator[Block]:
    """With `at_once`, the evidence is estimated from the whole recording. Whole seconds are whole samples."""
    starts_s = range(0, max(int(np.ceil(recording.duration_s)) - CONTEXT_S, 1), BLOCK_S)
    whole = estimate(recording.scene(front_end)) if at_once and len(starts_s) > 1 else None
    for start_s in track(starts_s, recording.name, len(starts_s)):
        first_s, is_last = max(start_s - CONTEXT_S, 0), start_s == starts_s[-1]
        scene = recording.scene(front_end, first_s, start_s + BLOCK_S + CONTEXT_S)
        evidence = [own.stretch(first_s, scene.shape[0]) for own in whole] if whole else estimate(scene)
        start = (start_s - first_s) * FRAMES_PER_S
        stop = scene.shape[0] if is_last else start + BLOCK_S * FRAMES_PER_S
        yield Block(scene, evidence, first_s * FRAMES_PER_S, slice(start, stop), is_last)


class _Part(NamedTuple):
    """What is kept of one talker in one block."""

    states: np.ndarray
    confidences: np.ndarray
    fragments: list[Fragment]
    log_score: float
    crowded: bool


def join_blocks(explained: Iterable[Explained], recording: Recording) -> list[Result]:
    """For each talker."""
    parts = []
    for block, explanations in explained:
        parts.append([_part(block, explanation) for explanation in explanations])
    results = []
    for last, own in zip(explanations, zip(*parts, strict=True), strict=True):
        engine, crowded = last.engine, any(part.crowded for part in own)
        confidence = np.concatenate([part.confidences for part in own])
        words = tuple(
            Word(word, start / FRAMES_PER_S, stop / FRAMES_PER_S, round(float(confidence[start:stop].mean()), 3))
            for word, start, stop in word_spans(engine.model.topology, np.concatenate([part.states for part in own]))
        )
        result = Result(
            words,
            tuple(fragment for part in own for fragment in part.fragments),
            sum(part.log_score for part in own),
            engine.exact and not crowded and len(own) == 1,
            crowded,
            recording.duration_s,
            engine.model.speaker if words else "",
        )
        results.append(result.cropped(recording.pause_s) if recording.pause_s else result)
    return results


def _part(block: Block, explanation: Explanation) -> _Part:
    return _Part(
        explanation.states[block.kept],
        frame_confidences(explanation)[block.kept],
        _fragments(block, explanation),
        explanation.path.log_score,
        explanation.view.crowded,
    )


def _fragments(block: Block, explanation: Explanation) -> list[Fragment]:
    fragments, centres_hz = explanation.proposal.fragments, block.scene.centres_hz
    low_hz, high_hz = centres_hz[fragments.lowest], centres_hz[fragments.highest]
    times_s = ((frames + block.first_frame) / FRAMES_PER_S for frames in (fragments.start, fragments.stop))
    own = (fragments.start >= block.kept.start) & (fragments.start < block.kept.stop)
    columns = (column[own].tolist() for column in (*times_s, low_hz.round(), high_hz.round(), explanation.labels))
    return [Fragment(*row) for row in zip(*columns, strict=True)]
