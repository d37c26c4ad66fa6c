import numba
import numpy as np
import pytest
from scipy.stats import norm

from fragdec.kernels.convolution import ROWS, convolve, pack_layer
from fragdec.kernels.lanes import LANES, aligned_zeros, exp2, largest, load, log2, padded, store, total
from fragdec.search.fast import Z_SCALE, bell_and_cumulative


@numba.njit
def apply_all(x):
    out = np.empty((3, len(x)), np.float32)
    for i in range(0, len(x), LANES):
        store(out, (0, i), exp2(load(x, (i,))))
        store(out, (1, i), log2(load(x, (i,))))
        store(out, (2, i), bell_and_cumulative(load(x, (i,)) * Z_SCALE)[1])
    return out, total(load(x, (0,))), largest(load(x, (0,)))


def test_the_polynomials_match_numpy_and_scipy():
    x, positive = np.linspace(-59, 100, 4096, dtype=np.float32), np.logspace(-36, 36, 4096, dtype=np.float32)
    z = np.linspace(-6, 6, 4096, dtype=np.float32)
    np.testing.assert_allclose(apply_all(x)[0][0], np.exp2(x), rtol=1e-5)
    np.testing.assert_allclose(apply_all(positive)[0][1], np.log2(positive), atol=3e-5)
    np.testing.assert_allclose(apply_all(z)[0][2], norm.cdf(z), atol=2e-5)
    np.testing.assert_allclose(apply_all(z)[0][2], norm.cdf(z), rtol=0.1)


def test_reductions():
    x = np.random.default_rng(0).normal(size=LANES).astype(np.float32)
    assert apply_all(x)[1:] == pytest.approx((x.sum(), x.max()), abs=1e-5)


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
    convolve(pack_layer(weights, bias), source, target, dilation, dilation + frames, dilation, 0.0, True)
    expected = source.copy()
    expected[dilation : dilation + frames] += np.maximum(
        bias + sum(source[k * dilation :][:frames] @ weights[k] for k in range(3)), 0
    )
    np.testing.assert_allclose(target, expected, atol=1e-4)
