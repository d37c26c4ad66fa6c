"""Adapt word models to one speaker: a shift that all Gaussians share, and then each one's own (MAP) step."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fragdec.errors import FragdecError
from fragdec.frontend.bands import band_features
from fragdec.frontend.cepstra import cepstral_features
from fragdec.models.gmm import GMMs
from fragdec.models.model import Model
from fragdec.models.topology import SILENCE, Topology
from fragdec.progress import log
from fragdec.search.recogniser import Recogniser
from fragdec.training.example import Example
from fragdec.training.gmm import Statistics, frames_by_state, statistics
from fragdec.training.hmms import align, aligned_frames

_ROUNDS = 2
# The old model counts as so many frames: of each Gaussian's mean, of its variance, and of a state's weights and stay.
_MEAN_FRAMES = 20.0
_VARIANCE_FRAMES = 200.0
_STATE_FRAMES = 40.0


def adapt_model(model: Model, ratemaps: Iterable[Example]) -> Model:
    """From `clean_levels_db`, in any order. A word that the speaker never said gets the shared shift alone."""
    rows = sorted(ratemaps, key=lambda row: row.id)
    if not any(row.words for row in rows):
        raise FragdecError("the training transcripts hold no words")
    levels = [row.features for row in rows]
    features = [cepstral_features(own) for own in levels] if model.cepstral else levels
    aligner = original = model.cepstral or model.spectral
    for _ in range(_ROUNDS):
        recogniser = Recogniser(aligner)
        paths = [align(model.topology, recogniser, own, row.words) for own, row in zip(features, rows, strict=True)]
        aligner = _adapted(original, *aligned_frames(features, paths))
    if skipped := sorted({row.id for row, path in zip(rows, paths, strict=True) if path is None}):
        log.warning("Skipped %d examples shorter than their words' states: %s", len(skipped), " ".join(skipped))
    frames, states = aligned_frames(levels, paths)
    return replace(
        model,
        topology=_with_durations(model.topology, states),
        spectral=_adapted(model.spectral, frames, states),
        bands=model.bands and _adapted(model.bands, band_features(frames), states),
        cepstral=model.cepstral and aligner,
    )


def _adapted(mixtures: GMMs, frames: np.ndarray, states: np.ndarray) -> GMMs:
    """Silence stays as it is, so that all speakers' models agree about it."""
    spoken = states != SILENCE
    groups = frames_by_state(frames[spoken], states[spoken], len(mixtures.weights))

    def gather(current: GMMs) -> Statistics:
        by_state = [statistics(current[state : state + 1], own) for state, own in enumerate(groups)]
        return Statistics(*map(np.stack, zip(*by_state, strict=True)))

    counts, sums, _ = gather(mixtures)
    precisions = 1 / mixtures.variances
    shift = ((sums - counts[..., None] * mixtures.means) * precisions).sum(axis=(0, 1))
    shift /= (counts[..., None] * precisions).sum(axis=(0, 1))
    start = mixtures.means + shift * (np.arange(len(counts)) != SILENCE)[:, None, None]

    counts, sums, squares = gather(replace(mixtures, means=start))
    weights = (counts + _STATE_FRAMES * mixtures.weights) / (counts.sum(axis=1, keepdims=True) + _STATE_FRAMES)
    counts = counts[..., None]
    means = (sums + _MEAN_FRAMES * start) / (counts + _MEAN_FRAMES)
    scatter = np.maximum(squares - 2 * means * sums + counts * means**2, 0)
    return GMMs(weights, means, (scatter + _VARIANCE_FRAMES * mixtures.variances) / (counts + _VARIANCE_FRAMES))


def _with_durations(topology: Topology, states: np.ndarray) -> Topology:
    spoken, count = states != SILENCE, len(topology.stay)
    stayed = np.bincount(states[1:][(states[1:] == states[:-1]) & spoken[1:]], minlength=count)
    occupied = np.bincount(states[spoken], minlength=count)
    return replace(topology, stay=(stayed + _STATE_FRAMES * topology.stay) / (occupied + _STATE_FRAMES))
