"""What the fast scorer leaves out, against the exact scores of everything."""

import numpy as np
import pytest
from numba import njit

from fragdec.acoustic.exact import exact_scores
from fragdec.acoustic.fast import NEAR_THE_BEST, all_scores, fast_scorer, score_frame
from fragdec.acoustic.gaussians import pack_for_densities, pack_for_marginals
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import Features, marginal_cells
from fragdec.fragments.schedule import make_schedule
from fragdec.models.gmm import GMMs

FRAMES, STATES, COLUMNS = 9, 37, 4
SCHEDULE = make_schedule(FRAMES, np.array([1, 2, 4]), np.array([8, 7, 6]))


def streams(seed, scoring):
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
    observed = cells, features, SCHEDULE, scoring
    fast = fast_scorer(pack_for_marginals(spectral), pack_for_densities(cepstral), *observed)
    return fast, exact_scores(spectral, cepstral, *observed).scores


@njit
def score_one_frame(scorer, schedule, t, live_states, live_rows, scores):
    score_frame(scorer, schedule, t, live_states, live_rows, scores)


@pytest.mark.parametrize("seed", range(4))
def test_distant_states_back_off_to_the_lowest_marginal_of_the_near_ones(seed):
    scorer, both = streams(seed, Scoring(1, 0.2))
    cepstral, fast = streams(seed, Scoring(0, 0.2))[1], all_scores(scorer, SCHEDULE)
    for rows in map(slice, SCHEDULE.first_row[:-1], SCHEDULE.first_row[1:]):
        gaps = (cepstral[rows].max(axis=1, keepdims=True) - cepstral[rows]).min(axis=0) / 0.2
        near, clear = gaps < NEAR_THE_BEST, np.abs(gaps - NEAR_THE_BEST) > 0.3
        marginals = both[rows] - cepstral[rows]
        in_full = near | (np.arange(STATES) == 0)  # Silence always is.
        expected = cepstral[rows] + np.where(in_full, marginals, marginals[:, near].min(axis=1, keepdims=True))
        assert 5 < near.sum() < STATES - 5
        np.testing.assert_allclose(fast[rows][:, clear], expected[:, clear], atol=0.3, rtol=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_p_of_x_counts_the_near_states_whether_or_not_they_are_live(seed):
    (scorer, exact), rng = streams(seed, Scoring(0.3, 0.5, 1.0, 3.0)), np.random.default_rng(seed)
    for t in range(1, 8):
        expected = exact[SCHEDULE.first_row[t] : SCHEDULE.first_row[t + 1]]
        live_states, live_rows = rng.random(STATES) < 0.1, rng.random(len(expected)) < 0.7
        live_rows[rng.integers(len(expected))] = True
        scores = np.full(expected.shape, np.nan, np.float32)
        score_one_frame(scorer, SCHEDULE, t, live_states, live_rows, scores)
        # Silence is always scored in full, so its error is that of P(X).
        np.testing.assert_allclose(scores[live_rows, 0], expected[live_rows, 0], atol=0.1, rtol=0.01)
        assert np.isfinite(scores[live_rows][:, live_states]).all()
