"""What is measured against the clean speech, after a system has chosen its words."""

from functools import cache
from pathlib import Path

import numpy as np

from fragdec.corpora.placements import Placement
from fragdec.corpora.strings import Speech, active_rms
from fragdec.evaluation.mask_errors import mask_measures
from fragdec.evaluation.results import MEASURED_SNR, Item, Measures, Outcome, Times
from fragdec.evaluation.separation import a_weighted_ratio_db, signal_measures
from fragdec.experiments.systems import Hearing
from fragdec.experiments.trials import Trial
from fragdec.frontend.grid import FRAMES_PER_S
from fragdec.models.model import Model
from fragdec.reports.exhibits import Exhibit
from fragdec.search.graph import Span, word_spans
from fragdec.training.word_models import align_speech

_LONGEST_ALIGNED_S = 60  # Alignment takes time and memory as the square of the length.


def outcome_of(hearing: Hearing, trial: Trial, measured: bool = False) -> Outcome:
    """The measures of its mask and its signal take far longer than the decoding, so they are made only on request."""
    pure, cells = hearing.fragments.pure_cells(trial.oracle) if hearing.fragments else (0, 0)
    measures: Measures = {}
    if measured and trial.scene.shape[0]:
        mixture = trial.mixture
        measures = mask_measures(trial.oracle, hearing.mask() > 0.5, trial.scene.power)
        measures |= {"fragment purity (%)": 100 * pure / cells} if cells else {}
        measures |= signal_measures(mixture.speech, mixture.noise, hearing.speech(trial.scene), mixture.sample_rate)
    words = tuple(span.word for span in hearing.spans)
    return Outcome(words, pure, cells, "", _times_s(hearing.spans), _rounded(measures))


def exhibit_of(hearing: Hearing | None, trial: Trial) -> Exhibit:
    scene = trial.scene
    sounds, masks = {"mixture": scene.samples}, {}
    if hearing and scene.shape[0]:
        sounds["what the system kept"], masks["system's mask"] = hearing.speech(scene), hearing.mask()
    if trial.mixture.noise.any():
        sounds["clean speech"], masks["oracle's mask"] = trial.mixture.speech, trial.oracle
    return Exhibit(scene.sample_rate, sounds, scene.ratemap, masks)


def described(trial: Trial, placement: Placement | None, speech: Speech, model: Path, model_digest: str) -> Item:
    """The trial's item, with the times of its words and the measures of its mixture."""
    mixture, measures = trial.mixture, Measures()
    if mixture.noise.any() and mixture.speech.any():
        snr_db = 20 * np.log10(active_rms(mixture.speech, mixture.sample_rate) / mixture.noise.std())
        measures[MEASURED_SNR] = float(snr_db)
        measures["A-weighted (S+N)/N (dB)"] = a_weighted_ratio_db(mixture.speech, mixture.noise, mixture.sample_rate)
    measures |= placement.attenuations_db if placement else {}
    return trial.item._replace(
        duration_s=len(speech.samples) / speech.sample_rate,
        times_s=_aligned_times_s(speech, model, model_digest),
        measures=_rounded(measures),
    )


@cache
def _aligned_times_s(speech: Speech, path: Path, model_digest: str) -> Times | None:
    model = _model(path, model_digest)
    is_known = set(speech.words) <= set(model.topology.words)
    if not (model.cepstral and is_known and 0.1 < len(speech.samples) / speech.sample_rate <= _LONGEST_ALIGNED_S):
        return None
    return next((_times_s(word_spans(model.topology, states)) for _, states in align_speech(model, [speech])), None)


@cache
def _model(path: Path, digest: str) -> Model:
    return Model.load(path)


def _times_s(spans: list[Span]) -> Times:
    return tuple((span.start / FRAMES_PER_S, span.stop / FRAMES_PER_S) for span in spans)


def _rounded(measures: Measures) -> Measures:
    return {name: value if isinstance(value, str) else round(value, 4) for name, value in measures.items()}
