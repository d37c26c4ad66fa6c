"""Where the decoder's time goes."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.batch import AnyDecoder
from fragdec.decoder import Decoder
from fragdec.decoding.blocks import BLOCK_S, Block
from fragdec.decoding.casting import follow_talkers
from fragdec.decoding.confidence import frame_confidences
from fragdec.decoding.engine import Engine
from fragdec.decoding.two_talkers import FROM_THE_START
from fragdec.decoding.view import make_view
from fragdec.masks.evidence import Evidence
from fragdec.masks.voices import Voices
from fragdec.scene import Scene
from fragdec.search.viterbi import search
from fragdec.two_talker_decoder import TwoTalkerDecoder

STAGES = ("front end", "cues", "mask", "fragments", "likelihoods", "search")
_CUES = ("floor_db", "reference_db", "change_db", "periodicity")


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = dict.fromkeys(STAGES, 0.0)

    @contextmanager
    def __call__(self, name: str, instead_of: str | None = None) -> Iterator[None]:
        started = time.perf_counter()
        yield
        elapsed_s = time.perf_counter() - started
        self.seconds[name] += elapsed_s
        if instead_of:
            self.seconds[instead_of] -= elapsed_s


def stage_shares(decoder: AnyDecoder, scenes: Iterable[Scene]) -> dict[str, float]:
    """Each stage's percentage, from a run that takes one step at a time through each recording's first block.

    "fragments" includes the speech level and the repair of masked cells, and "search" the confidences.
    """
    stage = _Stopwatch()
    for whole in scenes:
        samples = whole.samples[: BLOCK_S * whole.sample_rate]
        explained = decoder.explain(Scene(samples, whole.sample_rate, id=whole.id))
        rehearsals = explained if isinstance(explained, tuple) else (explained,)
        with stage("front end"):
            scene = Scene(samples, whole.sample_rate, rehearsals[0].scene.front_end, whole.id)
            _ = scene.ratemap
        with stage("cues"):
            _ = [getattr(scene, cue) for cue in _CUES if cue in vars(rehearsals[0].scene)]
        if isinstance(decoder, Decoder):
            with stage("mask"):
                evidence = decoder.estimator(scene)
            _time_one_talker(stage, decoder.engine, scene, evidence)
        else:
            with stage("mask"):
                voices = decoder.estimator(scene)
            _time_two_talkers(stage, decoder, scene, voices)
        with stage("search"):
            _ = [frame_confidences(rehearsal) for rehearsal in rehearsals]
    total_s = sum(max(spent_s, 0) for spent_s in stage.seconds.values())
    return {name: round(100 * max(spent_s, 0) / total_s, 1) for name, spent_s in stage.seconds.items()}


def _time_one_talker(stage: _Stopwatch, engine: Engine, scene: Scene, evidence: Evidence) -> None:
    """The likelihoods are computed inside the search, so they get what is left after a search of ready-made scores."""
    with stage("fragments"):
        view = make_view(scene, evidence, *engine.propose(scene, evidence), engine.prior, engine.settings)
    with stage("likelihoods"):
        engine.search(view)
    table = ScoreTable(np.zeros((view.schedule.first_row[-1], len(engine.model.topology.stay))))
    search(engine.graph, table, view.schedule)
    with stage("search", instead_of="likelihoods"):
        search(engine.graph, table, view.schedule)


def _time_two_talkers(stage: _Stopwatch, decoder: TwoTalkerDecoder, scene: Scene, voices: Voices) -> None:
    """Picking the speakers and following them count as search, likelihoods and all."""
    with stage("search"):
        engine = decoder.cast([Block(scene, voices, 0, np.s_[:])])
        voices = follow_talkers(engine.engines, scene, voices, 0, FROM_THE_START)
    if not engine.proposer:
        for own, voice in zip(engine.engines, voices, strict=True):
            _time_one_talker(stage, own, scene, voice)
        return
    with stage("fragments"):
        offer = engine.offer(scene, voices)
    with stage("likelihoods"):
        talkers = engine.talkers(offer)
    with stage("search"):
        engine.search(talkers, offer)
