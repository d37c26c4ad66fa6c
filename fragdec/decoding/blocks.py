"""A recording of any length, as blocks that are each analysed with context on both sides and searched end to end."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fragdec.frontend.grid import FRAMES_PER_S, FrontEnd, frames_in
from fragdec.frontend.recording import Recording
from fragdec.frontend.scene import Scene, scene_from
from fragdec.masks.estimators import MaskEstimator
from fragdec.masks.evidence import Evidence
from fragdec.runtime.progress import track

BLOCK_S = 50  # Whole seconds are whole samples at any rate.
CONTEXT_S = 5
ONE_BLOCK_S = BLOCK_S + 2 * CONTEXT_S  # No shorter recording is cut.
_ONE_WORD_S = (0.1, 0.8)
_PAUSE_S = 0.3


class Block(NamedTuple):
    """A stretch of a recording that is searched, with the context around it."""

    scene: Scene
    first_frame: int  # Where the scene starts in the recording.
    searched: slice  # The scene's frames that are not context.
    own: slice  # Those of them that are the recording's, and not a pause that was added.
    is_last: bool

    def from_frame(self, frame: int) -> "Block":
        """The block without the context before this frame of its scene."""
        searched, own = (slice(frames.start - frame, frames.stop - frame) for frames in (self.searched, self.own))
        return Block(scene_from(self.scene, frame), self.first_frame + frame, searched, own, self.is_last)


class Blocks:
    """A recording's blocks and their evidence. It can be iterated again, and a single block is analysed only once."""

    def __init__(self, recording: Recording, front_end: FrontEnd, mask: MaskEstimator):
        self._recording, self._front_end, self._mask = recording, front_end, mask
        duration_s = recording.duration_s
        self._starts_s = range(0, max(math.ceil(duration_s) - 2 * CONTEXT_S, 1), BLOCK_S)
        # A tightly trimmed word has no rise and no fall, so a mask would take it for steady noise.
        self._pause_s = _PAUSE_S * (mask.is_blockwise and _ONE_WORD_S[0] <= duration_s < _ONE_WORD_S[1])

    def __iter__(self) -> Iterator[Block]:
        if len(self._starts_s) == 1:
            pause, count = frames_in(self._pause_s), self._whole.shape[0]
            yield Block(self._whole, -pause, slice(0, count), slice(pause, count - pause), True)
            return
        for start_s in track(self._starts_s, self._recording.name, len(self._starts_s)):
            first_s, is_last = max(start_s - CONTEXT_S, 0), start_s == self._starts_s[-1]
            scene = self._recording.scene(self._front_end, first_s, None if is_last else start_s + BLOCK_S + CONTEXT_S)
            start = (start_s - first_s) * FRAMES_PER_S
            frames = slice(start, scene.shape[0] if is_last else start + BLOCK_S * FRAMES_PER_S)
            yield Block(scene, first_s * FRAMES_PER_S, frames, frames, is_last)
            scene.drop_waves()  # It has been analysed, and is kept while two more are.

    def evidence(self, block: Block) -> Evidence:
        """The mask's output for a block. A user's mask runs once, on the whole recording."""
        if len(self._starts_s) == 1:
            return self._whole_evidence
        if self._mask.is_blockwise:
            return self._mask(block.scene)
        return self._whole_evidence.at(block.first_frame + np.arange(block.scene.shape[0]))

    @cached_property
    def _whole(self) -> Scene:
        return self._recording.scene(self._front_end, pause_s=self._pause_s)

    @cached_property
    def _whole_evidence(self) -> Evidence:
        return self._mask(self._whole if len(self._starts_s) == 1 else self._recording.scene(self._front_end))
