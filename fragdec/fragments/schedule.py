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


def make_schedule(frame_count: int, start: np.ndarray | None = None, stop: np.ndarray | None = None) -> Schedule:
    if start is None or stop is None:
        start = stop = np.zeros(0, np.int64)
    lengths = stop - start
    fragment = np.repeat(np.arange(len(start)), lengths)
    frame = np.arange(len(fragment)) - np.repeat(np.cumsum(lengths) - stop, lengths)
    open_counts = np.bincount(frame, minlength=frame_count)
    first_piece, first_row = (np.concatenate([[0], np.cumsum(counts)]) for counts in (open_counts, 1 << open_counts))
    return Schedule(start, stop, first_piece, fragment[np.argsort(frame, kind="stable")], first_row)
