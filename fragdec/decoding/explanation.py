"""All that the search saw and chose: in one block, and in a whole recording."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.fast import FastScorer, all_scores
from fragdec.acoustic.integral import AcousticModel
from fragdec.acoustic.observation import Observation
from fragdec.decoding.blocks import Block
from fragdec.decoding.talkers import Talker
from fragdec.fragments.prior import Proposal, Segregations
from fragdec.fragments.regions import NO_FRAGMENT, Fragments
from fragdec.fragments.schedule import Schedule
from fragdec.frontend.grid import FRAMES_PER_S, frames_in
from fragdec.frontend.scene import Scene
from fragdec.masks.evidence import Evidence
from fragdec.models.topology import SILENCE
from fragdec.result import Result
from fragdec.search.graph import Graph, Span
from fragdec.search.margins import best_by_label
from fragdec.search.viterbi import BestPath

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _ScoredFrames(NamedTuple):
    """What is needed to search a block's frames again, since all their labellings' scores may be too many to keep."""

    scorer: FastScorer | ScoreTable
    schedule: Schedule
    labels: np.ndarray  # Those that were chosen.
    own: slice
    graph: Graph
    log_prior: np.ndarray  # (scheduled fragments, 1 + talkers)
    origins: np.ndarray  # For each fragment in the block's own frames, its number in the block's whole scene,
    places: np.ndarray  # and in the schedule, if it is there.

    def scores(self) -> np.ndarray:
        return all_scores(self.scorer)[self.schedule.rows_under(self.labels)[self.own]].astype(float)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """All that the search saw and chose, for one talker. Arrays are (frames, channels) unless they say otherwise.

    In a notebook it shows as its picture. Its fragments are numbered from 0, in the order of a Result's `fragments`.

    Attributes:
        scene: The recording and its analyses.
        evidence: What the mask gave, for the voice that was chosen.
        level_db: The speech level, with the channel's response. It has one column if the model takes none out.
        proposal: The `fragments`, their prior `log_odds` of being speech, and which of them were `searched`.
        labels: For each fragment, whether it is this talker's speech.
        mask: The mask under those labels.
        seen_db: The ratemap, relative to the speech level.
        hidden_db: The speech that is imputed where it is masked.
        states: The model's state in each frame of the best path.
        spans: The accepted words, each with its first frame and the one after its last.
        log_score: The score of the best path, in nats.
        forced: The labels that `explain` was told to force, by the fragments' numbers.

    Example:
        >>> explanation = fragdec.Decoder().explain(fragdec.DEMO / "knocks.flac")
        >>> searched = [row for row in explanation.fragment_table() if row["searched"]]
        >>> closest = min(searched, key=lambda row: row["margin"])
        >>> explanation.plot().savefig("knocks.png")
    """

    acoustic: AcousticModel
    scene: Scene
    evidence: Evidence
    level_db: np.ndarray
    proposal: Proposal
    labels: np.ndarray
    mask: np.ndarray
    seen_db: np.ndarray
    hidden_db: np.ndarray
    states: np.ndarray
    scored: Sequence[_ScoredFrames]
    spans: list[Span] = field(default_factory=list)
    log_score: float = 0.0
    forced: Mapping[int, bool] = field(default_factory=dict)

    def __repr__(self) -> str:
        seconds, words = self.scene.shape[0] / FRAMES_PER_S, textwrap.shorten(" ".join(self.words), 60)
        counts = f"{len(self.labels)} fragments, {self.proposal.searched.sum()} searched, {self.labels.sum()} speech"
        return f"<Explanation of {seconds:.2f} s: {words!r}, {counts}>"

    def _repr_png_(self) -> bytes | None:
        """What IPython shows."""
        from fragdec.decoding.picture import picture_of

        return picture_of([self])._repr_png_() if self.scene.shape[0] else None

    def plot(self, start_s: float = 0.0, end_s: float | None = None, *, title: str | None = None) -> "Figure":
        """Draw the ratemap, the mask, the numbered fragments, their labels, and the chosen speech with its words.

        Args:
            start_s: Where the picture starts.
            end_s: Where it ends, at most a minute later. By default, as late as it can.
            title: By default, the recording's id.

        Returns:
            A matplotlib Figure, which needs no screen. Save it with its `savefig`.

        Raises:
            FragdecError: If there is no frame between the two times, or more than a minute.
        """
        from fragdec.decoding.picture import picture_of

        return picture_of([self], title, start_s, end_s)

    def fragment_table(self) -> list[dict[str, Any]]:
        """Why each fragment got its label, as one row for each. The first call works out the margins.

        Returns:
            Dicts with these keys.

            - `id`: The fragment's number.
            - `start_s`, `end_s`, `low_hz` and `high_hz`: The box around it.
            - `cells`: Its size.
            - `speech`: Its label.
            - `searched`: Whether it was scored under both labels. If not, the prior gave it its label.
            - `forced`: Whether `explain` was told its label.
            - `prior_log_odds`: The log odds of speech under P(S | Y), before any word is known.
            - `margin`: The nats by which the best path beats the best one with the other label. No beam is used, so
              it is negative if the decoder's beam lost the better label. It is None for a fragment that was not
              searched or was forced, and for two talkers, whose search is approximate.

        Raises:
            FragdecError: If the grammar is too large to search with no beam.
        """
        (fragments, log_odds, searched), centres_hz = self.proposal, self.scene.centres_hz.round()
        columns = {
            "id": np.arange(len(fragments)),
            "start_s": fragments.start / FRAMES_PER_S,
            "end_s": fragments.stop / FRAMES_PER_S,
            "low_hz": centres_hz[fragments.lowest],
            "high_hz": centres_hz[fragments.highest],
            "cells": fragments.sizes,
            "speech": self.labels,
            "searched": searched,
            "forced": np.isin(np.arange(len(fragments)), list(self.forced)),
            "prior_log_odds": log_odds,
            "margin": self._margins,
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    @cached_property
    def _margins(self) -> np.ndarray:
        margins, searched = np.full(len(self.labels), None), self.proposal.searched
        if searched.any() and self.scored[0].log_prior.shape[1] == 2:
            blocks = [(one.scorer, one.schedule, np.diff(one.log_prior)[:, 0]) for one in self.scored]
            best = zip(best_by_label(self.scored[0].graph, blocks), self.scored, strict=True)
            for_speech = np.concatenate([np.append(np.diff(scores), 0)[one.places] for scores, one in best])
            margins[searched] = (np.where(self.labels, 1, -1) * for_speech[: len(margins)])[searched]
            margins[list(self.forced)] = None
        return margins

    @property
    def words(self) -> list[str]:
        """The accepted words."""
        return [span.word for span in self.spans]

    @property
    def speaker(self) -> str:
        """Whom the model was adapted to, if any words were heard."""
        return self.acoustic.model.speaker if self.spans else ""

    @property
    def state_names(self) -> tuple[str, ...]:
        """The name of each column of `log_likelihoods`, such as "silence" or "seven/3"."""
        return self.acoustic.model.topology.state_names

    @cached_property
    def log_likelihoods(self) -> np.ndarray:
        """What the search adds for each state in each frame, (frames, states), under the labels that it chose."""
        whole = np.concatenate([frames.scores() for frames in self.scored])
        return whole.take(np.arange(len(self.states)), axis=0, mode="clip")

    @cached_property
    def repaired_db(self) -> np.ndarray:
        """The ratemap of the speech alone, with its masked cells imputed, relative to its level."""
        return self.hidden_db + self.mask * (self.seen_db - self.hidden_db)


class Analysis(NamedTuple):
    """All that the search is given for one block."""

    block: Block
    segregations: Segregations
    observations: Sequence[Observation]  # For each talker.
    scorers: Sequence[FastScorer | ScoreTable]


class DecodedBlock(NamedTuple):
    """A block after the search. Its explanations cover its scene, with silence and no fragments in the context."""

    analysis: Analysis
    explanations: list[Explanation]  # For each talker.
    paths: list[BestPath]  # Through the searched frames.
    talkers: Sequence[Talker]

    @property
    def block(self) -> Block:
        return self.analysis.block


def explain_block(analysis: Analysis, talkers: Sequence[Talker], paths: list[BestPath]) -> DecodedBlock:
    """Read each talker's labels, mask and states off the best paths."""
    block, (_, proposals, schedule, log_prior, _), explanations = analysis.block, analysis.segregations, []
    own = slice(block.own.start - block.searched.start, block.own.stop - block.searched.start)
    (fragments, origins), searched = _cut_to(block.own, proposals[0].fragments), proposals[0].searched
    places = np.where(searched, searched.cumsum() - 1, NO_FRAGMENT)[origins]
    for k, ((acoustic, graph), path) in enumerate(zip(talkers, paths, strict=True)):
        seen = analysis.observations[k]
        labels = seen.proposal.log_odds > 0
        labels[searched] = path.labels
        states = np.full(block.scene.shape[0], SILENCE)
        states[block.searched] = graph.model_state[path.states]
        proposal = Proposal(fragments, proposals[k].log_odds[origins], searched[origins])
        inputs = acoustic, block.scene, seen.evidence, seen.level_db, proposal
        chosen = labels[origins], seen.mask_under(labels), seen.seen_db, seen.hidden_db, states
        scored = _ScoredFrames(
            analysis.scorers[k], schedule, path.labels, own, graph, log_prior.singles, origins, places
        )
        explanations.append(Explanation(*inputs, *chosen, [scored]))
    return DecodedBlock(analysis, explanations, paths, talkers)


def _cut_to(frames: slice, fragments: Fragments) -> tuple[Fragments, np.ndarray]:
    """The parts of the fragments that lie in `frames`, numbered afresh, and the number that each had before."""
    if frames.stop - frames.start == len(fragments.ids):
        return fragments, np.arange(len(fragments))
    ids = np.full_like(fragments.ids, NO_FRAGMENT)
    ids[frames] = fragments.ids[frames]
    cut = Fragments(ids)
    origins = np.zeros(len(cut) + 1, int)  # The last is for the cells of no fragment.
    origins[cut.ids] = ids
    return cut, origins[:-1]


def join_explanations(
    decoded: Sequence[DecodedBlock], talker: int, scene: Scene, result: Result, forced: Mapping[int, bool]
) -> Explanation:
    """One talker's explanation of the whole recording, from those of its blocks and its `result`."""
    parts, frames = [one.explanations[talker] for one in decoded], np.arange(scene.shape[0])
    spans = [Span(word.text, frames_in(word.start_s), frames_in(word.end_s)) for word in result.words]
    if parts[0].scene is scene:
        return replace(parts[0], spans=spans, log_score=result.log_score, forced=forced)

    def join(get: Callable[[Explanation], Any], axis: int = 0) -> Any:
        if get(parts[0]) is None:
            return None
        own = (np.r_[one.block.own] for one in decoded)
        whole = np.concatenate([get(part).take(kept, axis) for part, kept in zip(parts, own, strict=True)], axis)
        return whole.take(frames, axis, mode="clip")  # Resampling can leave the blocks a frame short.

    firsts = dict(zip(parts, np.cumsum([0, *(len(part.labels) for part in parts)]), strict=False))
    numbers = join(lambda part: np.where((ids := part.proposal.fragments.ids) < 0, NO_FRAGMENT, ids + firsts[part]))
    fragments = Fragments(numbers)
    log_odds, searched, labels = (
        np.concatenate(column)[: len(fragments)]
        for column in zip(*((*part.proposal[1:], part.labels) for part in parts), strict=True)
    )
    return Explanation(
        parts[0].acoustic,
        scene,
        Evidence(*(join(lambda part, k=k: part.evidence[k], -2) for k in range(5))),  # type: ignore[misc]
        join(lambda part: part.level_db),
        Proposal(fragments, log_odds, searched),
        labels,
        join(lambda part: part.mask),
        join(lambda part: part.seen_db),
        join(lambda part: part.hidden_db),
        join(lambda part: part.states),
        [frames for part in parts for frames in part.scored],
        spans,
        result.log_score,
        forced,
    )
