"""How well a binary mask agrees with the oracle's."""

from typing import NamedTuple

import numpy as np


class MaskCounts(NamedTuple):
    """Cells. A hit is a reliable cell that was kept, and a false alarm is a masked one that was kept."""

    hits: int
    misses: int
    false_alarms: int
    rejections: int

    @property
    def accuracy_percent(self) -> float:
        return _percent(self.hits + self.rejections, sum(self))

    @property
    def hit_minus_false_alarm(self) -> float:
        """HIT-FA, in points. Guessing either label throughout scores 0."""
        false_alarm_percent = _percent(self.false_alarms, self.false_alarms + self.rejections)
        return _percent(self.hits, self.hits + self.misses) - false_alarm_percent

    @property
    def commoner_label_percent(self) -> float:
        """The accuracy of always guessing the commoner label."""
        return _percent(max(self.hits + self.misses, self.false_alarms + self.rejections), sum(self))


def count_cells(oracle: np.ndarray, estimate: np.ndarray) -> MaskCounts:
    kinds = (oracle & estimate, oracle & ~estimate, ~oracle & estimate, ~oracle & ~estimate)
    return MaskCounts(*(int(cells.sum()) for cells in kinds))


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
