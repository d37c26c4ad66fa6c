import numba
import numpy as np
import pytest
from scipy.stats import norm

from fragdec.acoustic.gaussians import (
    LN2,
    best_log_densities,
    cell_terms,
    log2_sum,
    pack_for_densities,
    pack_for_marginals,
)
from fragdec.kernels.convolution import ROWS, convolve, pack_layer
from fragdec.kernels.lanes import LANES, aligned_zeros, exp2, largest, load, padded, splat, total
from fragdec.models.gmm import GMMs


@numba.njit
def apply_all(x, words):
    out = np.empty((4, len(x)), np.float32)
    for i in range(len(x)):
        seen, doubt = cell_terms(load(words, (0, 0, 0, 0)), x[i], True)
        out[0, i], out[1, i], out[2, i], out[3, i] = (
            largest(exp2(splat(x[i]))),
            total(log2_sum(splat(x[i]), splat(0.0))) / LANES,
            largest(seen),
            largest(doubt),
        )
    return out


def test_the_approximations_match_numpy_and_scipy():
    standard = GMMs(np.full((1, LANES), 1 / LANES), np.zeros((1, LANES, 1)), np.ones((1, LANES, 1)))
    words, x = pack_for_marginals(standard).words, np.linspace(-59, 100, 4096, dtype=np.float32)
    powers, sums, seen, doubt = apply_all(x, words)
    np.testing.assert_allclose(powers, np.exp2(x), rtol=1e-5)
    np.testing.assert_allclose(sums, np.logaddexp2(x, 0), atol=0.08)
    np.testing.assert_allclose(seen * LN2, norm.logpdf(x), atol=0.04, rtol=0.01)
    np.testing.assert_allclose(-doubt[x > -3] * LN2, norm.logcdf(x[x > -3]), atol=0.13)
    np.testing.assert_allclose(-doubt[x < -3] * LN2, norm.logcdf(x[x < -3]), rtol=0.31)


@pytest.mark.parametrize("gaussians", [1, 16, 20])
def test_best_densities_equal_their_plain_twin(gaussians):
    rng = np.random.default_rng(0)
    mixtures = GMMs(
        rng.dirichlet(np.ones(gaussians), 7), rng.normal(size=(7, gaussians, 39)), rng.uniform(1, 9, (7, gaussians, 39))
    )
    x = rng.normal(size=(5, 1, 1, 39)).astype(np.float32)
    expected = (mixtures.log_weights + norm.logpdf(x, mixtures.means, np.sqrt(mixtures.variances)).sum(axis=3)).max(
        axis=2
    )
    np.testing.assert_allclose(best_log_densities(pack_for_densities(mixtures), x[:, 0, 0]), expected, atol=0.1)


def test_padded_arrays_are_aligned_and_filled():
    array = padded(np.ones((3, 20)), fill=7)
    assert array.ctypes.data % 64 == 0
    assert array[2].tolist() == [1] * 20 + [7] * 12


@pytest.mark.parametrize(("frames", "dilation"), [(1, 1), (7, 2), (13, 8), (5, 8)])
def test_the_convolution_equals_its_plain_twin(frames, dilation):
    rng = np.random.default_rng(frames)
    weights, bias = rng.normal(size=(3, 64, 64)), rng.normal(size=64)
    source, target = (aligned_zeros(frames + 2 * dilation + ROWS, 64) for _ in range(2))
    source[dilation : dilation + frames] = rng.normal(size=(frames, 64))
    convolve(pack_layer(weights, bias), source, target, dilation, dilation + frames, dilation, (0.0, np.inf), True)
    expected = source.copy()
    expected[dilation : dilation + frames] += np.maximum(
        bias + sum(source[k * dilation :][:frames] @ weights[k] for k in range(3)), 0
    )
    np.testing.assert_allclose(target, expected, atol=1e-4)
