"""Who is talking, and which of the two voices is each talker's from moment to moment."""

from collections.abc import Sequence

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.decoding.engine import Engine
from fragdec.decoding.proposal import no_proposal
from fragdec.decoding.view import View, estimate_level_db, make_view
from fragdec.fragments.owners import NEITHER, JointPrior
from fragdec.fragments.schedule import make_schedule
from fragdec.masks.voice_order import audible_contrast
from fragdec.masks.voices import Voices, exchanged
from fragdec.scene import Scene
from fragdec.search.factorial import Talker, alternate
from fragdec.search.viterbi import search

_WORD_FRAMES = 30
_SLICE_FRAMES = 6
_SWAP = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])


def pair_scores(engines: Sequence[Engine], scene: Scene, voices: Voices) -> np.ndarray:
    """(models, models): how well each pair explains both voices, if they may swap them from word to word."""
    if not scene.shape[0]:
        return np.zeros((len(engines), len(engines)))
    views, frames = _fixed_views(engines[0], scene, voices, 0), np.arange(scene.shape[0])

    def along_the_best_path(engine: Engine, view: View) -> np.ndarray:
        scores = engine.scores(view)
        path = search(engine.graph, ScoreTable(scores), view.schedule, must_end=False)
        return np.add.reduceat(scores[frames, engine.graph.model_state[path.states]], frames[::_WORD_FRAMES])

    first, second = (np.stack([along_the_best_path(engine, view) for engine in engines]) for view in views)
    return np.maximum(first[:, None] + second, second[:, None] + first).sum(axis=2)


def follow_talkers(
    engines: Sequence[Engine], scene: Scene, voices: Voices, start: int, previous_states: Sequence[int]
) -> Voices:
    """The voices, sorted so that each talker keeps one throughout.

    This is the two-source search on thin slices of time. The talker who owns a slice has the first voice there.
    """
    frame_count, settings = scene.shape[0] - start, engines[0].settings
    starts = np.arange(0, frame_count, _SLICE_FRAMES)
    schedule = make_schedule(frame_count, starts, np.minimum(starts + _SLICE_FRAMES + 1, frame_count))
    frames = np.arange(frame_count).repeat(np.diff(schedule.first_row))
    # Slices overlap by a frame, so that they can be tied. The later slice, which has the top bit, counts there.
    owned = np.arange(len(frames)) - schedule.first_row[frames] >> np.diff(schedule.first_piece)[frames] - 1
    views = _fixed_views(engines[0], scene, voices, start)
    scores = {engine: np.stack([engine.scores(view) for view in views])[1 - owned, frames] for engine in set(engines)}
    first, second = (Talker(one.graph, scores[one], state) for one, state in zip(engines, previous_states, strict=True))

    contrasts = audible_contrast(scene, voices[0].speech, voices[1].speech)
    costs = settings.swap_cost + settings.swap_contrast * np.minimum(contrasts, np.roll(contrasts, 1))[start + starts]
    singles = np.zeros((len(starts), 3))
    singles[:, NEITHER] = -np.inf
    singles[0, 2] = -costs[0] * (start > 0)  # To start the other way round is a swap only after an earlier block.
    pairs = np.arange(len(starts) - 1)[:, None] + [0, 1]
    path = alternate((first, second), schedule, JointPrior(singles, pairs, -costs[1:, None, None] * _SWAP), False)
    return exchanged(voices, np.pad((path.owners == 2).repeat(_SLICE_FRAMES)[:frame_count], (start, 0), "edge"))


def in_order_of(earlier_masks: Sequence[np.ndarray], voices: Voices) -> Voices:
    """`earlier_masks` are the talkers' in the block before, from this block's first frame on."""
    earlier, now = earlier_masks[0] - earlier_masks[1], voices[0].speech - voices[1].speech
    shared = min(len(earlier), len(now))
    return voices if (earlier[:shared] * now[:shared]).sum() >= 0 else voices[::-1]


def _fixed_views(engine: Engine, scene: Scene, voices: Voices, start: int) -> list[View]:
    rest = no_proposal(scene), engine.prior, engine.settings, start
    return [make_view(scene, voice, estimate_level_db(scene, voice), *rest) for voice in voices]
