"""What the fast scorer leaves out, against the exact scores of everything."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from fragdec.acoustic.densities import pack_for_densities
from fragdec.acoustic.exact import exact_scores
from fragdec.acoustic.fast import FastScorer, all_scores
from fragdec.acoustic.gaussians import pack_for_marginals
from fragdec.acoustic.posteriors import NetworkScores
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import Cells, Features, marginal_cells
from fragdec.fragments.schedule import make_schedule
from fragdec.models.gmm import GMMs
from fragdec.models.grammar import word_loop
from fragdec.models.topology import Topology
from fragdec.search.graph import compile_graph
from fragdec.search.viterbi import Search, viterbi

FRAMES, STATES, COLUMNS = 9, 37, 4
SCHEDULE = make_schedule(FRAMES, np.array([1, 2, 4]), np.array([8, 7, 6]))


def streams(seed, scoring, *network):
    """States along a line, of which a slowly moving frame is near only some."""
    rng, shape = np.random.default_rng(seed), (STATES, 1, COLUMNS)
    spectral = GMMs(np.ones((STATES, 1)), rng.normal(0, 1, shape), np.full(shape, 4.0))
    cepstral = GMMs(np.ones((STATES, 1)), np.linspace(-8, 8, STATES)[:, None, None] + np.zeros(shape), np.ones(shape))
    ids = np.full((FRAMES, COLUMNS), -1, np.int32)
    for number, (start, stop) in enumerate(zip(SCHEDULE.start, SCHEDULE.stop, strict=True)):
        ids[start:stop, number] = number
    levels = rng.normal(0, 1, ids.shape).astype(np.float32)
    cells = marginal_cells(levels, ids, rng.random((2, *ids.shape), np.float32), "bounded", 3)
    values = np.linspace(-1, 2, FRAMES, dtype=np.float32)[:, None].repeat(COLUMNS, axis=1)
    features = Features(values, rng.normal(0, 0.3, (len(SCHEDULE.fragment), 2, COLUMNS)).astype(np.float32))
    observed = cells, features, SCHEDULE, scoring, *network
    # One fragment to a feature, so that their effects add up.
    features.shifts[:] *= SCHEDULE.fragment[:, None, None] == np.arange(COLUMNS)
    fast = FastScorer(pack_for_marginals(spectral), pack_for_densities(cepstral), *observed)
    return fast, exact_scores(spectral, cepstral, *observed).scores


@pytest.mark.parametrize("seed", range(4))
def test_distant_states_back_off_to_the_lowest_marginal_of_the_near_ones(seed):
    scorer, both = streams(seed, Scoring(1, 0.2))
    cepstral, fast = streams(seed, Scoring(0, 0.2))[1], all_scores(scorer)
    for rows in map(slice, SCHEDULE.first_row[:-1], SCHEDULE.first_row[1:]):
        gaps = (cepstral[rows].max(axis=1, keepdims=True) - cepstral[rows]).min(axis=0) / 0.2
        near, clear = gaps < scorer.scoring.marginal_beam, np.abs(gaps - scorer.scoring.marginal_beam) > 0.3
        marginals = both[rows] - cepstral[rows]
        in_full = near | (np.arange(STATES) == 0)  # Silence always is.
        expected = cepstral[rows] + np.where(in_full, marginals, marginals[:, near].min(axis=1, keepdims=True))
        assert 5 < near.sum() < STATES - 5
        np.testing.assert_allclose(fast[rows][:, clear], expected[:, clear], atol=0.3, rtol=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_p_of_x_and_the_filler(seed):
    scorer, exact = streams(seed, Scoring(0.3, 0.5, 1.0, 3.0, 4.0))
    likely = exact > exact.max(axis=1, keepdims=True) - 4.01
    assert likely[:, 0].all()
    np.testing.assert_allclose(all_scores(scorer)[likely], exact[likely], atol=0.1, rtol=0.01)


def test_the_garbage_model_lowers_the_fillers_cost_and_never_raises_it():
    leads = np.linspace(-6, 8, FRAMES, dtype=np.float32)
    scoring = Scoring(0.3, 0.5, filler_cost=4.0, garbage_cost=3.0, garbage_weight=0.5)
    scorer, exact = streams(0, scoring, NetworkScores(None, leads))
    costs = np.minimum(3 - leads / 2, 4).repeat(np.diff(SCHEDULE.first_row))
    for table in (exact, all_scores(scorer)):
        np.testing.assert_allclose(table[:, 1:].max(axis=1) - table[:, 0], costs, atol=1e-3)


def test_states_that_the_network_rules_out_back_off_to_the_mean_of_those_that_are_scored():
    network, scoring = np.zeros((FRAMES, STATES), np.float32), Scoring(0, 0.5, hybrid=1.0, posterior_beam=6.0)
    network[:5, 16:32] = network[3:, 32:] = -7
    scorer, exact = streams(0, scoring, NetworkScores(network))
    by_row = network.repeat(np.diff(SCHEDULE.first_row), axis=0)
    means = np.mean(exact, axis=1, keepdims=True, where=by_row == 0)
    np.testing.assert_allclose(all_scores(scorer), np.where(by_row, means - 7, exact), atol=0.01)


def every_few_frames(scorer, step):
    cells = Cells(*(np.ascontiguousarray(part[..., ::step, :]) for part in scorer.cells[:4]), COLUMNS, step)
    return replace(scorer, cells=cells)


@pytest.mark.parametrize("step", [2, 3])
def test_one_frames_marginals_serve_for_the_next_with_ended_fragments_as_noise(step):
    scorer, exact = streams(0, Scoring(1, 0))
    fast, frames = all_scores(every_few_frames(scorer, step)), np.arange(FRAMES)
    for labels in map(np.array, itertools.product([False, True], repeat=3)):
        expected = [exact[SCHEDULE.rows_under(labels & (SCHEDULE.stop > t))[t - t % step]] for t in frames]
        np.testing.assert_allclose(fast[SCHEDULE.rows_under(labels)], expected, atol=0.3)


@pytest.mark.parametrize(("step", "rows"), [(1, 1), (2, 12), (3, 1)])
def test_scores_and_paths_do_not_depend_on_how_many_fit_in_memory(monkeypatch, step, rows):
    scorer = every_few_frames(streams(1, Scoring(0.3, 0.5, 1.0, 3.0, 4.0))[0], step)
    graph = compile_graph(Topology(dict.fromkeys("abcdefghijklmnopqr", 2), np.full(STATES, 0.6)), word_loop("ijk"))
    whole, expected = all_scores(scorer), viterbi(graph, scorer, SCHEDULE)
    monkeypatch.setattr("fragdec.acoustic.fast._MOST_SCORES", rows * STATES)
    assert len(list(scorer.stretches(range(FRAMES)))) > 2
    np.testing.assert_array_equal(all_scores(scorer), whole)
    search = Search(graph)
    for frames in range(5), range(5, 5), range(5, FRAMES):
        search.advance(scorer, SCHEDULE, frames=frames)
    np.testing.assert_equal(search.finish(), expected)
