"""Which fragments are open in each frame."""

from typing import NamedTuple

import numpy as np


class Schedule(NamedTuple):
    """A piece is one frame of one fragment. Bit `j` of a frame's labelling is the label of its `j`th piece."""

    start: np.ndarray  # (fragments,), in frames and in rising order
    stop: np.ndarray
    first_piece: np.ndarray  # (frames + 1,)
    fragment: np.ndarray  # (pieces,), rising within a frame
    first_row: np.ndarray  # (frames + 1,); a frame has one row for each of its labellings

    @property
    def frame_count(self) -> int:
        return len(self.first_row) - 1

    @property
    def most_open(self) -> int:
        return int(np.diff(self.first_piece).max(initial=0))

    def rows_under(self, labels: np.ndarray) -> np.ndarray:
        """(frames,), from each fragment's label."""
        frames = np.arange(self.frame_count).repeat(np.diff(self.first_piece))
        values = labels[self.fragment].astype(int) << np.arange(len(frames)) - self.first_piece[frames]
        return self.first_row[:-1] + np.bincount(frames, values, self.frame_count).astype(int)


def make_schedule(frame_count: int, start: np.ndarray | None = None, stop: np.ndarray | None = None) -> Schedule:
    if start is None or stop is None:
        start = stop = np.zeros(0, np.int64)
    lengths = stop - start
    fragment = np.repeat(np.arange(len(start)), lengths)
    frame = np.arange(len(fragment)) - np.repeat(np.cumsum(lengths) - stop, lengths)
    open_counts = np.bincount(frame, minlength=frame_count)
    first_piece, first_row = (np.concatenate([[0], np.cumsum(counts)]) for counts in (open_counts, 1 << open_counts))
    return Schedule(start, stop, first_piece, fragment[np.argsort(frame, kind="stable")], first_row)


def fitting(start: np.ndarray, stop: np.ndarray, most_open: int, importance: np.ndarray) -> np.ndarray:
    """Which fragments fit, with `most_open` in a frame. The most important go first, and importance 0 never does."""
    open_counts, kept = np.zeros(stop.max(initial=0), int), np.zeros(len(start), bool)
    for fragment in np.argsort(-importance, kind="stable")[: np.count_nonzero(importance)]:
        span = open_counts[start[fragment] : stop[fragment]]
        if span.max() < most_open:
            span += 1
            kept[fragment] = True
    return kept
