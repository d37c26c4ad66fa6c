"""The matrix product of densities, against scipy."""

import itertools

import numpy as np
import pytest
from scipy.stats import norm

from fragdec import Decoder
from fragdec.acoustic.densities import best_log_densities, labelled_densities, pack_for_densities
from fragdec.acoustic.streams import Features
from fragdec.fragments.schedule import make_schedule
from fragdec.frontend.cepstra import cepstral_features
from fragdec.models.gmm import GMMs


def random_mixtures(rng, states, gaussians, features=39):
    shape = states, gaussians, features
    return GMMs(rng.dirichlet(np.ones(gaussians), states), rng.normal(size=shape), rng.uniform(1, 9, shape))


def by_gaussian(mixtures, x):
    """(frames, states, gaussians)."""
    return mixtures.log_weights + norm.logpdf(x[:, None, None], mixtures.means, np.sqrt(mixtures.variances)).sum(axis=3)


@pytest.mark.parametrize(
    ("states", "gaussians", "features", "frames"), [(7, 1, 39, 5), (16, 16, 32, 0), (35, 21, 5, 130), (7, 20, 39, 5)]
)
def test_best_densities_equal_their_plain_twin(states, gaussians, features, frames):
    rng = np.random.default_rng(0)
    mixtures, x = random_mixtures(rng, states, gaussians, features), rng.normal(0, 5, (frames, features))
    expected = by_gaussian(mixtures, x).max(axis=2)
    np.testing.assert_allclose(best_log_densities(pack_for_densities(mixtures), x), expected, atol=0.01)


def test_eight_bits_move_the_densities_of_speech_by_a_fraction_of_a_nat(spoken):
    explanation = Decoder().explain(spoken[0], 8000)
    mixtures, x = explanation.acoustic.model.cepstral, cepstral_features(explanation.repaired_db)[::4]
    expected = by_gaussian(mixtures, x).max(axis=2)
    errors = best_log_densities(pack_for_densities(mixtures, rounded=True), x) - expected
    near = expected > expected.max(axis=1, keepdims=True) - 20
    assert abs(errors[near].mean()) < 0.2 and errors.std(axis=1, where=near).mean() < 0.4


@pytest.mark.parametrize("fault", ["narrow", "distant"])
def test_a_gaussian_that_eight_bits_cannot_hold_keeps_the_model_in_float32(fault):
    mixtures = random_mixtures(np.random.default_rng(0), 40, 4)
    if fault == "narrow":
        mixtures.variances[0, 0, 0] = 1e-3
    else:
        mixtures.means[0, 0, 0] = 30
    x = mixtures.means[:3, 0]
    found = best_log_densities(pack_for_densities(mixtures, rounded=True), x)
    np.testing.assert_allclose(found, by_gaussian(mixtures, x).max(axis=2), atol=0.05, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_changes_of_label_add_up_in_each_gaussian_from_the_labelling_that_moves_least(seed):
    rng = np.random.default_rng(seed)
    mixtures, schedule = random_mixtures(rng, 20, 3), make_schedule(40, np.array([2, 5, 9]), np.array([35, 30, 38]))
    nearest = rng.integers(2, size=len(schedule.fragment))
    shifts = rng.normal(size=(len(nearest), 2, 39)) * np.where(nearest[:, None] == [0, 1], 0.1, 1)[..., None]
    features = Features(rng.normal(size=(40, 39)).astype(np.float32), shifts.astype(np.float32))
    found, expected = labelled_densities(pack_for_densities(mixtures), features, schedule, range(3, 39), 0.5), []
    for t in range(3, 39):
        pieces = np.arange(schedule.first_piece[t], schedule.first_piece[t + 1])
        labellings = nearest[pieces] ^ np.eye(1 + len(pieces), len(pieces), -1, int)
        first, *changed = by_gaussian(mixtures, features.values[t] + shifts[pieces, labellings].sum(axis=1))
        for labels in itertools.product([0, 1], repeat=len(pieces)):
            changes = itertools.compress(changed, labels[::-1] != nearest[pieces])
            expected.append(0.5 * (first + sum(one - first for one in changes)).max(axis=1))
    np.testing.assert_allclose(found[:, :20], expected, atol=0.01)
