"""The joint search of one Scene, from its evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fragdec.acoustic.exact import ScoreTable, exact_scores
from fragdec.acoustic.fast import fast_scorer, fast_scores
from fragdec.acoustic.gaussians import pack_for_densities, pack_for_marginals
from fragdec.acoustic.observation import Cells, Features
from fragdec.acoustic.scoring import Scoring
from fragdec.decoding.proposal import Proposal, Proposer, no_proposal
from fragdec.decoding.view import View, estimate_level_db, make_view
from fragdec.fragments.schedule import Schedule
from fragdec.masks.evidence import Evidence
from fragdec.models.grammar import Grammar, word_loop
from fragdec.models.model import Model
from fragdec.models.topology import SILENCE
from fragdec.scene import Scene
from fragdec.search.graph import Span, compile_graph, word_spans
from fragdec.search.viterbi import AT_THE_START, BestPath, search
from fragdec.settings import Settings


@dataclass(frozen=True, eq=False)
class Explanation:
    """All that the search saw and chose. Arrays are (frames, channels) unless they say otherwise."""

    engine: "Engine"
    scene: Scene
    evidence: Evidence
    level_db: np.ndarray  # (frames, 1), the speech level
    proposal: Proposal
    view: View
    path: BestPath

    @cached_property
    def states(self) -> np.ndarray:
        """(frames,), of the model. Those before the search took over are silence."""
        states = self.engine.graph.model_state[self.path.states]
        return np.concatenate([np.full(self.scene.shape[0] - len(states), SILENCE), states])

    @cached_property
    def spans(self) -> list[Span]:
        return word_spans(self.engine.model.topology, self.states)

    @property
    def words(self) -> list[str]:
        return [span.word for span in self.spans]

    @property
    def speaker(self) -> str:
        """Whom the model was adapted to, if any words were heard."""
        return self.engine.model.speaker if self.spans else ""

    @property
    def labels(self) -> np.ndarray:
        """(fragments,), True for speech."""
        labels = self.proposal.log_odds > 0
        labels[self.view.searched] = self.path.labels
        return labels

    @property
    def mask(self) -> np.ndarray:
        """The mask under the chosen labels."""
        return self.view.mask_under(self.proposal.fragments, self.labels)

    @property
    def repaired_db(self) -> np.ndarray:
        """The speech alone, relative to its level."""
        return self.view.hidden_db + self.mask * (self.view.seen_db - self.view.hidden_db)


class Engine:
    """With no `proposer` there are no fragments, and the mask is fixed."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        proposer: Proposer | None = None,
        grammar: Grammar | None = None,
        exact: bool = False,
    ):
        self.model, self.settings, self.proposer, self.exact = model, settings, proposer, exact
        self.graph = compile_graph(model.topology, grammar or word_loop(model.topology.words), settings.word_penalty)
        self.spectral, self.cepstral, self.prior = (
            pack_for_marginals(model.spectral),
            pack_for_densities(model.cepstral),
            pack_for_marginals(model.prior),
        )
        self.whole_frames = self.cepstral if model.cepstral else pack_for_densities(model.spectral)

    def explain(
        self,
        scene: Scene,
        evidence: Evidence,
        start: int = 0,
        previous_state: int = AT_THE_START,
        must_end: bool = True,
    ) -> Explanation:
        """Frames before `start` are context only: the search takes over there, from `previous_state` of the graph."""
        level_db, proposal = self.propose(scene, evidence)
        view = make_view(scene, evidence, level_db, proposal, self.prior, self.settings, start)
        return Explanation(self, scene, evidence, level_db, proposal, view, self.search(view, previous_state, must_end))

    def propose(self, scene: Scene, evidence: Evidence) -> tuple[np.ndarray, Proposal]:
        level_db = estimate_level_db(scene, evidence)
        proposal = self.proposer(scene, evidence, level_db, self.settings) if self.proposer else no_proposal(scene)
        return level_db, proposal

    def scores(self, view: View, exact: bool = False) -> np.ndarray:
        """(rows of the schedule, model states), with nothing pruned."""
        if exact:
            return exact_scores(self.model.spectral, self.model.cepstral, *self._observed(view)).scores
        return fast_scores(fast_scorer(self.spectral, self.cepstral, *self._observed(view)), view.schedule)

    def search(self, view: View, previous_state: int = AT_THE_START, must_end: bool = True) -> BestPath:
        if self.exact:
            table = ScoreTable(self.scores(view, exact=True))
            return search(self.graph, table, view.schedule, view.log_odds, np.inf, previous_state, must_end)
        scorer = fast_scorer(self.spectral, self.cepstral, *self._observed(view))
        path = search(self.graph, scorer, view.schedule, view.log_odds, self.settings.beam, previous_state, must_end)
        if must_end and not path.complete:  # The beam has lost every path that the grammar allows.
            return search(self.graph, scorer, view.schedule, view.log_odds, np.inf, previous_state)
        return path

    def _observed(self, view: View) -> tuple[Cells, Features, Schedule, Scoring]:
        return view.cells, view.features, view.schedule, self.settings.scoring
