"""Times real time, on one thread, for any recogniser."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

from fragdec.progress import track

Audio = TypeVar("Audio")

_SHORTEST_RUN_S = 0.25  # Some systems count processor time in steps of 16 ms.


class Speed(NamedTuple):
    """Seconds of audio for each second of processor time, over the runs."""

    median: float
    lowest: float
    highest: float


def race(
    entrants: Mapping[str, Callable[[Audio], object]], recordings: Sequence[Audio], duration_s: float, repeats: int
) -> dict[str, Speed]:
    """The entrants take turns, so that a change in the machine's load falls on all of them. Warm them up first."""
    runs: dict[str, list[float]] = {name: [] for name in entrants}
    with threadpool_limits(1):
        for _ in track(range(repeats), "Timing", repeats):
            for name, recognise in entrants.items():
                started, passes = time.process_time(), 0
                while (elapsed_s := time.process_time() - started) < _SHORTEST_RUN_S:
                    for recording in recordings:
                        recognise(recording)
                    passes += 1
                runs[name].append(passes * duration_s / elapsed_s)
    return {name: Speed(statistics.median(own), min(own), max(own)) for name, own in runs.items()}
