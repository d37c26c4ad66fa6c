"""What a mask estimator says about each cell."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fragdec.formats.transcripts.word_maps import DIGITS
from fragdec.frontend.cues.normalisation import Normalisation
from fragdec.frontend.decibels import to_power
from fragdec.frontend.scene import Scene
from fragdec.models.lexicon import ARPABET
from fragdec.runtime.stages import stage

WORD_CLASSES = ("nobody", "other speech", *sorted(DIGITS))  # Who is talking in the foreground, and saying what.
NOBODY, OTHER_SPEECH = 0, 1
PHONE_CLASSES = ("silence", *sorted(ARPABET))  # Stored networks depend on this order.


class StatePosteriors(NamedTuple):
    """A network's posteriors over the HMM states of the models that it was trained with."""

    names: tuple[tuple[str, ...], ...]  # Each model's `state_names`. Their columns follow each other.
    log_priors: np.ndarray  # (columns,), the states' frequencies in training
    log_posteriors: np.ndarray  # (rows, columns)
    rows: np.ndarray  # (sources, frames), so that to reorder the sources copies little


class Evidence(NamedTuple):
    """What a mask function may return in place of a plain mask. Only `speech` is needed.

    Inside a decoder, `speech`, `depth_db`, `phones` and `states` have a first axis of sources. A mask function for one
    talker gives none.

    Attributes:
        speech: The probability that the talker dominates each cell, (frames, channels).
        depth_db: How far below each cell the speech lies if it is masked. By default the universal background model
            imputes it.
        links: Each cell's affinity with the one before it and the one below, (2, frames, channels), as the log odds
            that they share a source. By default they come from the cues.
        words: The log posteriors of WORD_CLASSES, (frames, classes), for the garbage model and the verifier.
        phones: Likewise those of the English phones. Only the bundled networks give them.
        states: A network's posteriors over the states of the bundled models, which the search adds to their scores.
    """

    speech: np.ndarray
    depth_db: np.ndarray | None = None
    links: np.ndarray | None = None
    words: np.ndarray | None = None
    phones: np.ndarray | None = None
    states: StatePosteriors | None = None

    def by_source(self) -> list["Evidence"]:
        """Each source's evidence, with no axis of sources."""
        return [self.of_sources(itemgetter(source)) for source in range(len(self.speech))]

    def of_sources(self, pick: Callable[[np.ndarray], np.ndarray]) -> "Evidence":
        """A copy with `pick` applied to each part that has an axis of sources."""
        depth_db, phones = (None if part is None else pick(part) for part in (self.depth_db, self.phones))
        states = self.states and self.states._replace(rows=pick(self.states.rows))
        return self._replace(speech=pick(self.speech), depth_db=depth_db, phones=phones, states=states)

    def at(self, frames: np.ndarray) -> "Evidence":
        """The evidence in these frames. Past the end, the last frame is repeated."""
        grids: list[Any] = [None if part is None else part.take(frames, -2, mode="clip") for part in self[:-1]]
        states = self.states and self.states._replace(rows=self.states.rows.take(frames, -1, mode="clip"))
        return Evidence(*grids)._replace(states=states)

    def exchanged(self, frames: np.ndarray) -> "Evidence":
        """A copy with the two sources in each other's places wherever `frames` is true."""
        (crossed,) = frames.nonzero()

        def swapped(values: np.ndarray) -> np.ndarray:
            result = values.copy()
            result[::-1, crossed] = values.take(crossed, axis=1)
            return result

        return self.of_sources(swapped) if len(crossed) else self

    def is_spoken(self, least: float) -> np.ndarray | None:
        """(frames,), whether a network gives any speech at `least` this chance. Other masks do not say."""
        posteriors = self.phones if self.words is None else self.words[None]
        return None if posteriors is None else posteriors[..., NOBODY].min(axis=0) < np.log1p(-least)

    def gains(self, mask: np.ndarray) -> np.ndarray:
        """Wiener gains: the share of each cell's power that is expected to be speech, under `mask` and the depths."""
        return mask if self.depth_db is None else mask + (1 - mask) * to_power(-self.depth_db)

    @stage("fragments")
    def levels_db(self, scene: Scene, normalisations: Sequence[Normalisation], overlapping: bool = False) -> np.ndarray:
        """Each source's speech level, (sources, frames, channels or 1), under its own model's normalisation.

        Where talkers are `overlapping`, it comes from each cell's expected power. The power of its expected level
        in dB is lower, and would put the quieter talker 4 dB too low.
        """
        speech, depth_db = self.speech, self.depth_db
        if depth_db is None:
            powers = speech**2 * scene.power
        elif overlapping:
            powers = scene.power * self.gains(speech)
        else:
            powers = to_power(scene.ratemap - (1 - speech) * depth_db)
        levels_db = [own(powers[k], scene.power, scene.floor_db) for k, own in enumerate(normalisations)]
        return levels_db[0][None] if len(levels_db) == 1 else np.array(np.broadcast_arrays(*levels_db))


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
