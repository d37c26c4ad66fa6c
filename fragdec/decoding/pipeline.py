"""Fragment decoding: the words M and the segregation S of a recording Y that together maximise

    P(M, S | Y) = P(M) * integral[ P(X | M) * P(X | Y, S) / P(X) dX ] * P(S | Y)

X is the clean speech. With two talkers, each has its own M and X, and S gives each fragment to one or to neither.
Every command, decoder and recipe runs this file. docs/method.md gives the weighted score that stands for each term.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fragdec.acoustic.observation import observe
from fragdec.acoustic.posteriors import state_columns
from fragdec.decoding.blocks import Block, Blocks
from fragdec.decoding.bundle import Bundle
from fragdec.decoding.explanation import Analysis, DecodedBlock, explain_block
from fragdec.decoding.talkers import Talker, choose_talkers
from fragdec.decoding.voices import assign_voices, choose_removed_voice, choose_voice, in_order_of
from fragdec.errors import FragdecError
from fragdec.fragments.grouping import Grouping, no_fragments
from fragdec.fragments.prior import SegregationPrior
from fragdec.frontend.grid import FrontEnd
from fragdec.frontend.recording import Recording
from fragdec.masks.estimators import MaskEstimator
from fragdec.masks.evidence import Evidence
from fragdec.masks.network import Network
from fragdec.models.grammar import Grammar, word_loop
from fragdec.models.vocabulary import listed
from fragdec.plugins import Plugin
from fragdec.search.factorial_exact import refuse_too_many
from fragdec.search.joint import JointSearch
from fragdec.settings import AnySettings, Settings

_ROOM = 1.25


@dataclass(frozen=True)
class Pipeline:
    """The parts that stand for the equation's terms. `run` applies them to a recording."""

    bundle: Bundle
    candidates: Sequence[Talker]  # Who may be talking.
    mask: MaskEstimator
    grouping: Grouping | None  # With none there are no fragments, and the mask is fixed.
    prior: SegregationPrior
    settings: Settings
    exact: bool = False
    grammar: Grammar | None = None  # The user's, which the candidates' graphs spell out.
    spellings: Mapping[str, str] = field(default_factory=dict)  # How each of the models' words in use is written.
    second_grammar: Grammar | None = None  # The second talker's, if the two have one each.

    @property
    def front_end(self) -> FrontEnd:
        return self.candidates[0].acoustic.model.front_end

    @property
    def has_posteriors(self) -> bool:
        """Whether the mask is a network that knows the model's states, and the settings give it a share."""
        network, model = self.mask.function, self.candidates[0].acoustic.model
        knows_states = isinstance(network, Network) and state_columns(network.states, model) is not None
        return knows_states and self.settings.posterior_share > 0

    @property
    def plugins(self) -> list[Plugin]:
        functions = self.mask.function, self.grouping and self.grouping.function, self.prior.function
        return [function for function in functions if isinstance(function, Plugin)]

    @cached_property
    def written_grammars(self) -> list[Grammar | None]:
        """Each talker's grammar, over the words as results write them."""

        def written(grammar: Grammar) -> Grammar:
            return grammar.translated({name: (spelling,) for name, spelling in self.spellings.items()})

        return [
            own and written(own) for own in (self.grammar, self.second_grammar or self.grammar)[: self.mask.sources]
        ]

    @property
    def beam(self) -> float:
        """The settings' beam, with room for a path that has paid to leave the grammar."""
        settings = self.settings
        behind = settings.leaving_cost + settings.stray_word_cost + settings.word_penalty
        may_leave = self.grammar and settings.min_confidence and behind < math.inf
        return max(settings.beam, _ROOM * behind) if may_leave else settings.beam

    def for_speaker(self, speaker: str) -> "Pipeline":
        """For one talker who may be any of several speakers, the pipeline with only that speaker's model."""
        if self.mask.sources > 1 or len(self.candidates) == 1:
            return self
        if speaker.casefold() not in self._by_speaker:
            cause = (
                f"no model is for the speaker {speaker!r}"
                if speaker
                else "its speaker picks the model, and is not known"
            )
            names = listed([one.acoustic.model.speaker for one in self.candidates])
            raise FragdecError(f"{cause}: in a manifest, or with --speaker, name one of {names}")
        return self._by_speaker[speaker.casefold()]

    def with_settings(self, changes: AnySettings) -> "Pipeline":
        """A copy with other settings, which shares the models, the mask and the plug-ins."""
        settings, grammar = self.settings.updated(changes), self.grammar or word_loop(self.spellings)
        acoustics = (replace(one.acoustic, settings=settings) for one in self.candidates)
        return replace(
            self,
            candidates=[Talker.free_to_leave(own, grammar) for own in acoustics],
            grouping=self.grouping and replace(self.grouping, settings=settings),
            prior=replace(self.prior, settings=settings),
            settings=settings,
        )

    def run(self, recording: Recording) -> Iterator[DecodedBlock]:
        """Search the recording, and yield each block with its best paths, once the next block has settled them."""
        blocks = Blocks(recording, self.front_end, self.mask)
        if self.mask.sources == 1:
            talkers = self.for_speaker(recording.speaker).candidates
        else:
            talkers = choose_talkers(self.candidates, self._second_candidates, blocks)
        search = JointSearch([talker.graph for talker in talkers], self.beam, self.exact)  # P(M)
        waiting: deque[Analysis] = deque()

        for block in blocks:  # Y
            evidence = blocks.evidence(block)
            if len(talkers) == 2 and waiting:
                later = block.first_frame - waiting[-1].block.first_frame
                evidence = in_order_of(waiting[-1].observations, later, evidence)
            waiting.append(self.analyse(block, evidence, talkers, search.tokens))

            # The maximum over M and S
            search.advance(waiting[-1].scorers, waiting[-1].segregations, block.is_last)

            while len(waiting) > (0 if block.is_last else 1):
                yield explain_block(waiting.popleft(), talkers, search.settle())

    def analyse(
        self,
        block: Block,
        evidence: Evidence,
        talkers: Sequence[Talker],
        tokens: Sequence[np.ndarray],
        context: int | None = None,
    ) -> Analysis:
        """The equation's terms for one block, given where the search stands. Fragments see so much `context`."""
        # S, first for whole voices: where the mask has two, the word models say which is whose.
        if len(talkers) == 2:
            evidence, _ = assign_voices(block, evidence, talkers, tokens)
        elif len(evidence.speech) == 2:
            if self.grouping:
                evidence = choose_voice(block, evidence, *talkers[0], self.prior.weights, tokens[0])
            evidence = evidence.of_sources(lambda values: values[:1])
        elif self.grouping and self.mask.tuned_as == "other" and evidence.depth_db is None and block.scene.shape[0]:
            evidence = choose_removed_voice(block, evidence, *talkers[0], tokens[0])

        acoustics = [talker.acoustic for talker in talkers]  # P(X | M)
        levels_db = evidence.levels_db(block.scene, [own.model.normalisation for own in acoustics], len(talkers) > 1)
        if context is not None and (first := block.searched.start - context) > 0:
            evidence, levels_db = evidence.at(np.arange(first, block.scene.shape[0])), levels_db[:, first:]
            block = block.from_frame(first)

        # S, and P(S | Y)
        scene = block.scene
        fragments = self.grouping(scene, evidence, levels_db) if self.grouping else no_fragments(scene)
        segregations = self.prior(scene, evidence, fragments, block.searched)
        if self.exact:
            refuse_too_many([talker.graph for talker in talkers], segregations.schedule)

        # P(X | Y, S), and the integral
        observations = [
            observe(scene, source, levels_db[k], segregations.proposals[k], acoustics[k].ubm, self.settings)
            for k, source in enumerate(evidence.by_source())
        ]
        scorers = [acoustics[k].scorer(seen, segregations, self.exact) for k, seen in enumerate(observations)]
        return Analysis(block, segregations, observations, scorers)

    @cached_property
    def _by_speaker(self) -> dict[str, "Pipeline"]:
        return {one.acoustic.model.speaker.casefold(): replace(self, candidates=[one]) for one in self.candidates}

    @cached_property
    def _second_candidates(self) -> Sequence[Talker]:
        grammar = self.second_grammar
        return [Talker.free_to_leave(one.acoustic, grammar) for one in self.candidates] if grammar else self.candidates
