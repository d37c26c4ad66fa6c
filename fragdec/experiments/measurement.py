"""What is measured against the clean speech, after a system has chosen its words."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np

from fragdec.corpora.strings import Speech, active_rms
from fragdec.decoding.confidence.phrases import accepted
from fragdec.evaluation.mask_errors import mask_measures
from fragdec.evaluation.results import MEASURED_SNR, PURITY, Candidate, Item, Measures, Outcome, Times, errors_of
from fragdec.evaluation.separation import a_weighted_ratio_db, signal_measures
from fragdec.evaluation.talkers import cheapest_order
from fragdec.experiments.recognition import Recognised
from fragdec.experiments.trials import Trial
from fragdec.formats.transcripts.words import Word
from fragdec.frontend.grid import FRAMES_PER_S
from fragdec.models.model import Model
from fragdec.reports.exhibits import Exhibit
from fragdec.search.graph import Span
from fragdec.training.word_models import align_speech

_LONGEST_ALIGNED_S = 60  # Alignment takes time and memory as the square of the length.


def paired(trial: Trial, hypotheses: Sequence[Recognised]) -> list[tuple[Trial, Recognised]]:
    """Each talker's trial with one of the hypotheses, paired so as to make the fewest errors."""
    errors = [[errors_of([one.item], [Outcome(own.words)]).errors for own in hypotheses] for one in trial.by_talker]
    return [(one, hypotheses[k]) for one, k in zip(trial.by_talker, cheapest_order(errors), strict=True)]


def outcome_of(trial: Trial, hypothesis: Recognised, measured: bool) -> Outcome:
    """What is stored of a hypothesis. Its mask and signal are measured only if `measured`, as that is slow."""
    pure, cells = (
        hypothesis.fragments.pure_cells(trial.ideal_mask) if hypothesis.fragments and trial.has_sources else (0, 0)
    )
    measures: Measures = {}
    if measured and trial.scene.shape[0]:
        mixture = trial.mixture
        measures = mask_measures(trial.ideal_mask, hypothesis.mask > 0.5, trial.scene.power)
        measures |= {PURITY: 100 * pure / cells} if cells else {}
        measures |= signal_measures(mixture.speech, mixture.noise, hypothesis.speech(), mixture.sample_rate)
    times_s = _times_s(hypothesis.spans) if hypothesis.untimed is None else None
    return Outcome(hypothesis.words, pure, cells, "", times_s, _rounded(measures), hypothesis.speaker)


def swept_outcome(words: Sequence[Word], min_confidence: float) -> Outcome:
    """An outcome that keeps the rejected words too. Without a grammar, it then serves for every threshold."""
    kept = accepted(words, min_confidence)
    return Outcome(
        tuple(word.text for word in kept),
        times_s=tuple((word.start_s, word.end_s) for word in kept),
        candidates=tuple(Candidate(*astuple(word)) for word in words),
    )


def exhibit_of(trial: Trial, hypothesis: Recognised) -> Exhibit:
    """The sounds, ratemap and masks that a report shows for one trial."""
    scene = trial.scene
    sounds, masks = {"mixture": scene.samples}, {}
    if scene.shape[0]:
        sounds["what the system kept"], masks["system's mask"] = hypothesis.speech(), hypothesis.mask
    if trial.mixture.noise.any():
        sounds["clean speech"], masks["oracle's mask"] = trial.mixture.speech, trial.ideal_mask
    return Exhibit(scene.sample_rate, sounds, scene.ratemap, masks)


def described(trial: Trial, model: Path, model_digest: str) -> Item:
    """The trial's item, with the times of its words and the measures of its mixture."""
    mixture, measures = trial.mixture, Measures()
    if not trial.has_sources:
        return trial.item._replace(duration_s=len(mixture.speech) / mixture.sample_rate)
    speech, noise = (part.mean(axis=1) if part.ndim == 2 else part for part in (mixture.speech, mixture.noise))
    if noise.any() and speech.any():
        measures[MEASURED_SNR] = float(20 * np.log10(active_rms(speech, mixture.sample_rate) / noise.std()))
        measures["A-weighted (S+N)/N (dB)"] = a_weighted_ratio_db(speech, noise, mixture.sample_rate)
    return trial.item._replace(
        duration_s=len(speech) / mixture.sample_rate,
        times_s=_aligned_times_s(trial.speech, model, model_digest) if trial.speech.words else (),
        measures=_rounded({**measures, **trial.item.measures}),
    )


@cache
def _aligned_times_s(speech: Speech, path: Path, model_digest: str) -> Times | None:
    model = _model(path, model_digest)
    is_known = set(speech.words) <= set(model.topology.words)
    if not (model.cepstral and is_known and 0.1 < len(speech.samples) / speech.sample_rate <= _LONGEST_ALIGNED_S):
        return None
    return next((_times_s(alignment.spans) for _, alignment in align_speech(model, [speech])), None)


@cache
def _model(path: Path, digest: str) -> Model:
    return Model.load(path)


def _times_s(spans: Iterable[Span]) -> Times:
    return tuple((span.start / FRAMES_PER_S, span.stop / FRAMES_PER_S) for span in spans)


def _rounded(measures: Measures) -> Measures:
    return {name: value if isinstance(value, str) else round(value, 4) for name, value in measures.items()}
