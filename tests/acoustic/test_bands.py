"""The marginals of bands and their derivatives, against the formulas and against trying every labelling."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from fragdec import Decoder, Model, TwoTalkerDecoder
from fragdec.acoustic.exact import ScoreTable, exact_scores
from fragdec.acoustic.fast import FastScorer, all_scores
from fragdec.acoustic.gaussians import pack_for_marginals
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import band_cells, band_masks, plain_features
from fragdec.fragments.regions import Fragments
from fragdec.fragments.schedule import make_schedule
from fragdec.frontend.bands import band_features
from fragdec.models.gmm import GMMs
from fragdec.models.grammar import word_loop
from fragdec.models.topology import Topology
from fragdec.search.graph import compile_graph
from fragdec.search.viterbi import viterbi

FRAMES, STATES, WIDTH = 10, 5, 7.0


class Case:
    def __init__(self, seed, marginal, gaussians):
        rng, self.channels, self.marginal = np.random.default_rng(seed), 6 + seed % 2, marginal
        regions = np.full((FRAMES, self.channels), -1)
        for number in range(4):
            start, low = rng.integers(FRAMES), rng.integers(self.channels)
            regions[start : start + rng.integers(1, 6), low : low + rng.integers(1, 4)] = number
        self.fragments = Fragments(regions)
        self.schedule = make_schedule(FRAMES, self.fragments.start, self.fragments.stop)
        self.levels, self.mask = rng.normal(0, 6, regions.shape).astype(np.float32), rng.random(regions.shape, "f")
        self.labelled = np.where(regions >= 0, rng.random((2, *regions.shape), "f").round(1), self.mask)
        features = band_features(self.levels)
        shape = STATES, gaussians, features.shape[1]
        self.gmms = GMMs(rng.dirichlet(np.ones(gaussians), STATES), rng.normal(0, 3, shape), rng.uniform(30, 60, shape))
        cells = band_cells(features, *band_masks(self.fragments.ids, self.mask, self.labelled), marginal, WIDTH)
        self.observed = cells, plain_features(features), self.schedule, Scoring()

    def scores_under(self, labels):
        """One feature at a time, from the cells that it spans."""
        ids, bands = self.fragments.ids, [slice(c, c + 2) for c in range(0, self.channels, 2)]
        masks = np.where(self.fragments.paint(labels), self.labelled[1], self.labelled[0])
        scores = np.log(self.gmms.weights) + np.zeros((FRAMES, 1, 1))
        for t in range(FRAMES):
            spans = [[(t, band)] for band in bands] + [[(t, b), (t, a)] for a, b in itertools.pairwise(bands)]
            spans += [[(min(t + 2, FRAMES - 1), band), (max(t - 2, 0), band)] for band in bands]
            for f, span in enumerate(spans):
                owner = max(ids[t, band].max() for _, band in span)
                mask = np.where(ids == owner, masks, self.mask)
                m = np.prod([mask[cells].mean(dtype=float) for cells in span]) ** (1 / len(span))
                x = self.levels[span[0]].mean() - sum(self.levels[cells].mean() for cells in span[1:])
                gaussian = norm(self.gmms.means[..., f], np.sqrt(self.gmms.variances[..., f]))
                if len(span) == 2:
                    width, hidden = 20 * np.exp(min(0.5 * (x / 5.5) ** 2, 3)), 1
                else:
                    below = gaussian.cdf(x)
                    width, hidden = WIDTH, {"bounded": below, "averaged": below / (x + 45), "plain": 1}[self.marginal]
                scores[t] += np.log(m * width * gaussian.pdf(x) + (1 - m) * hidden)
        return logsumexp(scores, axis=2)


@pytest.mark.parametrize(("seed", "marginal"), list(enumerate(["bounded", "averaged", "plain"] * 2)))
def test_the_search_equals_trying_every_labelling(seed, marginal):
    case, fixed = Case(seed, marginal, 3), make_schedule(FRAMES)
    graph = compile_graph(Topology({"a": 2, "b": 2}, np.full(STATES, 0.6)), word_loop("ab"))
    table, best = exact_scores(case.gmms, None, *case.observed), -np.inf
    for labels in map(np.array, itertools.product([False, True], repeat=len(case.fragments))):
        expected = case.scores_under(labels)
        np.testing.assert_allclose(table.scores[case.schedule.rows_under(labels)], expected, atol=1e-3)
        best = max(best, viterbi(graph, ScoreTable(expected), fixed).log_score)
    assert viterbi(graph, table, case.schedule).log_score == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(("seed", "marginal"), list(enumerate(["bounded", "averaged", "plain"] * 2)))
def test_with_one_gaussian_a_state_the_fast_scores_are_near_the_exact_ones(seed, marginal):
    case = Case(seed, marginal, 1)
    fast = all_scores(FastScorer(pack_for_marginals(case.gmms), None, *case.observed))
    errors = np.abs(fast - exact_scores(case.gmms, None, *case.observed).scores) / case.gmms.means.shape[2]
    assert errors.max() < 0.08 and errors.mean() < 0.03


def test_static_marginals_are_those_of_a_model_without_bands(spoken):
    model, settings = Model.load(), {"cepstral_weight": 0, "min_confidence": 0}
    decoders = (
        Decoder(model, settings=settings),
        Decoder(model, settings=settings | {"marginal_features": "static"}),
        Decoder(replace(model, bands=None), settings=settings),
    )
    derivatives, static, without = (decoder.decode(spoken[0], 8000) for decoder in decoders)
    assert derivatives.log_score != static.log_score == without.log_score
    assert derivatives.text == spoken[1]


def test_two_talkers_models_are_scored_on_features_that_both_have():
    model = Model.load()
    for models, scored in (([model, model], "bands"), ([model, replace(model, bands=None)], "spectral")):
        for talker in TwoTalkerDecoder(models, settings={"marginal_features": "derivatives"}).pipeline.candidates:
            assert talker.acoustic.marginalised is getattr(model, scored)


@pytest.mark.parametrize("seed", range(2))
def test_some_frames_bands_are_those_rows_of_all_frames(seed):
    case, frames = Case(seed, "bounded", 1), slice(1, 8, 2)
    parts = case.fragments.ids, case.mask, case.labelled
    for some, whole in zip(band_masks(*parts, frames), band_masks(*parts), strict=True):
        np.testing.assert_array_equal(some, whole[..., frames, :])
    np.testing.assert_array_equal(band_features(case.levels, frames), band_features(case.levels)[frames])
