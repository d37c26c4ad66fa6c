"""The joint search of one Scene for two talkers, from the evidence of two voices."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fragdec.decoding.casting import follow_talkers
from fragdec.decoding.engine import Engine, Explanation
from fragdec.decoding.proposal import Proposal, Proposer
from fragdec.decoding.view import View, estimate_level_db, make_view
from fragdec.fragments.owners import HELD_FRAMES, JointPrior, log_shares, pitch_terms
from fragdec.fragments.regions import Fragments
from fragdec.masks.voices import Voices, contrast
from fragdec.scene import Scene
from fragdec.search.factorial import JointPath, Talker, alternate
from fragdec.search.factorial_exact import refuse_too_many, search_exactly
from fragdec.search.viterbi import AT_THE_START, BestPath

FROM_THE_START = (AT_THE_START, AT_THE_START)


class Offer(NamedTuple):
    """The fragments, and how they look to each talker. Both talkers' views have one schedule."""

    levels_db: list[np.ndarray]
    proposals: list[Proposal]
    views: list[View]
    prior: JointPrior  # Of the searched fragments.


@dataclass(frozen=True)
class TwoTalkerEngine:
    """With no `proposer` there are no fragments, and each talker is decoded under its voice's fixed mask."""

    engines: Sequence[Engine]  # One for each talker, with the same settings.
    proposer: Proposer | None

    def explain(
        self,
        scene: Scene,
        voices: Voices,
        start: int = 0,
        previous_states: Sequence[int] = FROM_THE_START,
        must_end: bool = True,
    ) -> list[Explanation]:
        """For each talker. The other arguments are as for `Engine.explain`."""
        if scene.shape[0]:
            voices = follow_talkers(self.engines, scene, voices, start, previous_states)
        if not (self.proposer and scene.shape[0]):
            alone = zip(self.engines, voices, previous_states, strict=True)
            return [engine.explain(scene, voice, start, state, must_end) for engine, voice, state in alone]
        offer = self.offer(scene, voices, start)
        found = self.search(self.talkers(offer, previous_states), offer, must_end)
        explanations = []
        for k, (engine, states) in enumerate(zip(self.engines, found.states, strict=True)):
            complete = must_end and engine.graph.log_endings[states[-1]] > -np.inf
            path = BestPath(states, found.owners == k + 1, found.log_score, bool(complete))
            own = offer.levels_db[k], offer.proposals[k], offer.views[k]
            explanations.append(Explanation(engine, scene, voices[k], *own, path))
        return explanations

    def offer(self, scene: Scene, voices: Voices, start: int = 0) -> Offer:
        assert self.proposer
        settings, levels_db = self.engines[0].settings, [estimate_level_db(scene, voice) for voice in voices]
        fragments = Fragments(self.proposer.regions(scene, contrast(voices), np.maximum(*levels_db), settings))
        held = copy.copy(fragments)
        held.stop = np.minimum(fragments.stop + HELD_FRAMES, scene.shape[0])
        # Each talker's odds are the likeliest owner's lead over the next, for it or against it. So both search the
        # same fragments.
        shares = log_shares(voices, fragments)
        lead = np.diff(np.sort(shares)[:, 1:])[:, 0] + 1e-9
        proposals = [Proposal(fragments, np.where(shares.argmax(axis=1) == k, lead, -lead)) for k in (1, 2)]
        views = [
            make_view(scene, voice, level_db, proposal._replace(fragments=held), engine.prior, settings, start)
            for engine, voice, level_db, proposal in zip(self.engines, voices, levels_db, proposals, strict=True)
        ]
        pairs, terms = pitch_terms(scene, fragments)
        prior = JointPrior(settings.prior_weight * shares, pairs, settings.pitch_weight * terms)
        return Offer(levels_db, proposals, views, prior.among(views[0].searched))

    def talkers(self, offer: Offer, previous_states: Sequence[int] = FROM_THE_START) -> tuple[Talker, Talker]:
        if self.engines[0].exact:
            refuse_too_many([engine.graph for engine in self.engines], offer.views[0].schedule)
        first, second = (
            Talker(engine.graph, engine.scores(view, engine.exact), state)
            for engine, view, state in zip(self.engines, offer.views, previous_states, strict=True)
        )
        return first, second

    def search(self, talkers: tuple[Talker, Talker], offer: Offer, must_end: bool = True) -> JointPath:
        search = search_exactly if self.engines[0].exact else alternate
        return search(talkers, offer.views[0].schedule, offer.prior, must_end)
