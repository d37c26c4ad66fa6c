"""The search over whole voices, which comes before the search over fragments.

A mask of two voices does not say which is whose. So time is cut into slices of 60 ms, each slice is searched as a
fragment whose label gives the voices' order there, and the word models pick the labels.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.fast import all_scores
from fragdec.acoustic.integral import AcousticModel
from fragdec.acoustic.observation import Observation, observe
from fragdec.decoding.blocks import Block
from fragdec.fragments.grouping import no_fragments
from fragdec.fragments.owners import NEITHER, LogPrior
from fragdec.fragments.prior import fixed_segregation
from fragdec.fragments.schedule import Schedule, make_schedule
from fragdec.fragments.voices import SLICE_FRAMES, has_two_voices, removed_voice, voice_features
from fragdec.frontend.cues.normalisation import LEVEL_ONLY, Normalisation
from fragdec.frontend.scene import Scene
from fragdec.masks.cue_features import Features, weighted_sum
from fragdec.masks.evidence import Evidence
from fragdec.masks.permutation import audible_contrast
from fragdec.masks.weights import Weights, bundled_weights
from fragdec.models.topology import SILENCE
from fragdec.runtime.stages import stage
from fragdec.search.factorial import Start, TalkerScores, alternate
from fragdec.search.graph import Graph
from fragdec.search.recursion import SharedTable
from fragdec.search.viterbi import BestPath, Search, viterbi

_WIDER = 2.0  # A voice that is behind needs time to make up for a swap.
_SWAP = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])  # Whether two slices' owners differ.


class Slices(NamedTuple):
    """The slices, scheduled as fragments. Each stays open for one frame of the next, where a swap is paid for."""

    schedule: Schedule
    rows: np.ndarray  # For each row of the schedule, a frame of the first voice or, after all those, of the second.
    swaps: np.ndarray  # For each row, the slice at whose start it changes voices, or else 0.

    @classmethod
    def of(cls, frame_count: int) -> "Slices":
        starts = np.arange(0, frame_count, SLICE_FRAMES)
        schedule = make_schedule(frame_count, starts, np.minimum(starts + SLICE_FRAMES + 1, frame_count))
        frames = np.arange(frame_count).repeat(np.diff(schedule.first_row))
        labels = np.arange(len(frames)) - schedule.first_row[frames]
        overlap = np.diff(schedule.first_piece)[frames] - 1  # There the later slice, which has the top bit, counts.
        swaps = (frames // SLICE_FRAMES) * overlap * np.isin(labels, (1, 2))
        return cls(schedule, frames + frame_count * (labels >> overlap), swaps)


class TwoVoices(NamedTuple):
    """One talker's choice between two voices: each voice's scores, and the features of P(S | Y) for each slice."""

    slices: Slices
    scores: np.ndarray  # (2 * frames, model states)
    choice: Features  # (slices,) each
    swap: Features

    @classmethod
    def of(cls, acoustic: AcousticModel, scene: Scene, evidence: Evidence, start: int = 0) -> "TwoVoices":
        slices = Slices.of(scene.shape[0] - start)
        observations = observe_voices(acoustic, scene, evidence, acoustic.model.normalisation)
        # The voice that is not chosen is left to silence and the garbage model. So a voice earns what its words gain
        # over those, and an empty one earns nothing. Where nothing knows other speech, the best state stands for it.
        scores = np.concatenate(voice_scores(acoustic, observations, start))
        scores -= np.maximum(scores[:, SILENCE], scores.max(axis=1) - acoustic.settings.voice_margin)[:, None]
        return cls(slices, scores, *voice_features(scene, evidence, start + slices.schedule.start))

    def best_path(
        self,
        graph: Graph,
        weights: Weights,
        beam: float = np.inf,
        tokens: np.ndarray | None = None,
        must_end: bool = True,
    ) -> BestPath:
        """The best words and voices together. The path's labels are true where the second voice is the target's."""
        weights = defaultdict(float, weights, bias=0.0)
        choice, swap = (weighted_sum(own, weights) for own in (self.choice, self.swap))
        swap_terms = np.append(0, np.minimum(swap[1:], 0))
        table, search = SharedTable(self.scores, self.slices.rows, swap_terms[self.slices.swaps]), Search(graph, tokens)
        search.advance(table, self.slices.schedule, choice, beam)
        return search.finish() if must_end else search.best_path()


@stage("search")
def choose_voice(
    block: Block, evidence: Evidence, acoustic: AcousticModel, graph: Graph, weights: Weights, tokens: np.ndarray
) -> Evidence:
    """For one talker: put first, in each slice, the voice in which the search from `tokens` finds the best words."""
    scene, start = block.scene, block.searched.start
    if not has_two_voices(scene, evidence):
        return evidence
    voices, beam = TwoVoices.of(acoustic, scene, evidence, start), _WIDER * acoustic.settings.beam
    return _exchanged_in(voices.best_path(graph, weights, beam, tokens, block.is_last).labels, block, evidence)


@stage("search")
def choose_removed_voice(
    block: Block, evidence: Evidence, acoustic: AcousticModel, graph: Graph, tokens: np.ndarray
) -> Evidence:
    """For a user's mask: the voice that it removed, in the slices where that has the better words."""
    scene, start = block.scene, block.searched.start
    both = evidence._replace(speech=np.stack([evidence.speech[0], removed_voice(scene, evidence.speech[0])]))
    if not has_two_voices(scene, both):
        return evidence
    voices, count = TwoVoices.of(acoustic, scene, both, start), scene.shape[0] - start
    # What was removed is often nearly empty, and would fit silence at no cost. It may win only by its words.
    silence = voices.scores[:, SILENCE]
    np.minimum(silence[count:], silence[:count], out=silence[count:])
    weights, beam = bundled_weights().prior_for("general"), _WIDER * acoustic.settings.beam
    second = voices.best_path(graph, weights, beam, tokens, block.is_last).labels
    return _exchanged_in(second, block, both).of_sources(lambda values: values[:1])


@stage("search")
def assign_voices(
    block: Block, evidence: Evidence, talkers: Sequence[tuple[AcousticModel, Graph]], tokens: Sequence[np.ndarray]
) -> tuple[Evidence, float]:
    """For two talkers: each one's voice in that talker's place, and the score of the factorial search over slices."""
    (acoustic, _), scene, start = talkers[0], block.scene, block.searched.start
    if not scene.shape[0]:
        return evidence, 0.0
    settings, (schedule, rows, _) = acoustic.settings, Slices.of(scene.shape[0] - start)
    distinct = talkers[:1] if acoustic is talkers[1][0] else talkers
    observations = observe_voices(acoustic, scene, evidence, LEVEL_ONLY)
    tables = [voice_scores(own, observations, start) for own, _ in distinct]
    if len(distinct) == 1 and talkers[0] is not talkers[1] and not start and _is_crossed(talkers, tables[0]):
        evidence, tables = evidence.exchanged(np.ones(scene.shape[0], bool)), [tables[0][::-1]]
    # The talker who owns a slice has the first voice there.
    scores = [np.concatenate(own[::-1])[rows] for own in tables]
    sources = TalkerScores(talkers[0][1], scores[0], tokens[0]), TalkerScores(talkers[1][1], scores[-1], tokens[1])

    contrasts = audible_contrast(scene, *evidence.speech)
    contrasts = np.minimum(contrasts, np.roll(contrasts, 1))[start + schedule.start]
    costs = settings.swap_cost + settings.swap_contrast * contrasts
    singles = np.zeros((len(costs), 3))
    singles[:, NEITHER] = -np.inf
    singles[0, 2] = -costs[0] * (start > 0)  # To start the other way round is a swap only after an earlier block.
    prior = LogPrior(singles, np.arange(len(costs) - 1)[:, None] + [0, 1], -costs[1:, None, None] * _SWAP)
    # One model cannot tell its two talkers apart, so it errs less if it starts only from the network's order.
    guesses: Sequence[Start] = get_args(Start) if len(distinct) > 1 else ["likeliest owners"]
    path = alternate(sources, schedule, prior, False, settings.beam, guesses)
    return _exchanged_in(path.owners == 2, block, evidence), path.log_score


def in_order_of(earlier: Sequence[Observation], frames_later: int, evidence: Evidence) -> Evidence:
    """The two voices in the order that they had in the block before, whose scene overlaps this one."""
    before = np.subtract(*(seen.evidence.speech[frames_later:] for seen in earlier))[: evidence.speech.shape[1]]
    crossed = (before * np.subtract(*evidence.speech)[: len(before)]).sum() < 0
    return evidence.exchanged(np.full(evidence.speech.shape[1], crossed))


def observe_voices(
    acoustic: AcousticModel, scene: Scene, evidence: Evidence, normalisation: Normalisation
) -> list[Observation]:
    """Each voice under its own mask, with no fragments.

    To tell talkers apart, pass LEVEL_ONLY: the channel then stays in, and all their models score the same features.
    """
    (proposal,) = fixed_segregation(no_fragments(scene), slice(0, scene.shape[0])).proposals
    return [
        observe(scene, voice, level_db, proposal, acoustic.ubm, acoustic.settings)
        for voice, level_db in zip(evidence.by_source(), evidence.levels_db(scene, [normalisation] * 2), strict=True)
    ]


def voice_scores(acoustic: AcousticModel, observations: Sequence[Observation], start: int = 0) -> list[np.ndarray]:
    """For each voice, the log likelihoods of (frames from `start` on, model states)."""
    fixed = fixed_segregation(observations[0].proposal.fragments, slice(start, len(observations[0].mask)))
    return [all_scores(acoustic.scorer(seen, fixed)) for seen in observations]


def _is_crossed(talkers: Sequence[tuple[AcousticModel, Graph]], voices: Sequence[np.ndarray]) -> bool:
    """Whether the talkers' grammars fit the voices' scores better the other way round."""
    schedule = make_schedule(len(voices[0]))
    fits = [[viterbi(graph, ScoreTable(scores), schedule).log_score for scores in voices] for _, graph in talkers]
    return fits[0][1] + fits[1][0] > fits[0][0] + fits[1][1]


def _exchanged_in(slices: np.ndarray, block: Block, evidence: Evidence) -> Evidence:
    frames = np.pad(slices.repeat(SLICE_FRAMES), (block.searched.start, 0), "edge")
    return evidence.exchanged(frames[: block.scene.shape[0]])
