import numba
import numpy as np
from scipy.stats import norm

from fragdec.acoustic.gaussians import (
    LN2,
    SEEN_OFFSET,
    cell_terms,
    pack_for_marginals,
    softplus2,
)
from fragdec.kernels.lanes import (
    LANES,
    exp2,
    inverse_sqrt,
    largest,
    load,
    load_within,
    log2,
    padded,
    splat,
    store_within,
    total,
)
from fragdec.models.gmm import GMMs


@numba.njit
def apply_all(x, words):
    out = np.empty((4, len(x)), np.float32)
    for i in range(len(x)):
        seen, doubt = cell_terms(load(words, (0, 0, 0)), x[i], SEEN_OFFSET)
        out[0, i], out[1, i], out[2, i], out[3, i] = (
            largest(exp2(splat(x[i]))),
            total(softplus2(splat(x[i]))) / LANES,
            largest(seen),
            largest(doubt),
        )
    return out


def test_the_approximations_match_numpy_and_scipy():
    standard = GMMs(np.full((1, LANES), 1 / LANES), np.zeros((1, LANES, 1)), np.ones((1, LANES, 1)))
    words, x = pack_for_marginals(standard).words, np.linspace(-59, 100, 4096, dtype=np.float32)
    powers, sums, seen, doubt = apply_all(x, words)
    np.testing.assert_allclose(powers, np.exp2(x), rtol=1e-5)
    np.testing.assert_allclose(sums, np.logaddexp2(x, 0), atol=0.1)
    np.testing.assert_allclose(seen * LN2, norm.logpdf(x), atol=0.04, rtol=0.01)
    np.testing.assert_allclose(-doubt[x > -3] * LN2, norm.logcdf(x[x > -3]), atol=0.13)
    np.testing.assert_allclose(-doubt[x < -3] * LN2, norm.logcdf(x[x < -3]), rtol=0.31)


def test_the_inverse_square_root():
    x = np.geomspace(1e-30, 1e30, 4001, dtype=np.float32)
    found = numba.njit(lambda x: [largest(inverse_sqrt(splat(one))) for one in x])(x)
    np.testing.assert_allclose(found, x**-0.5, rtol=7e-4)


def test_padded_arrays_are_aligned_and_filled():
    array = padded(np.ones((3, 20)), fill=7)
    assert array.ctypes.data % 64 == 0
    assert array[2].tolist() == [1] * 20 + [7] * 12


@numba.njit
def logarithms(values, result):
    for i in range(0, len(values), LANES):
        store_within(result, (i,), log2(load_within(values, (i,), 1.0)))


def test_logarithms_are_numpys_and_stop_at_the_end_of_an_array():
    values, memory = np.geomspace(1e-30, 1e30, 1001, dtype=np.float32), np.zeros(1020, np.float32)
    logarithms(values, memory[:1001])
    np.testing.assert_allclose(memory[:1001], np.log2(values.astype(float)), rtol=1e-7, atol=2e-7)
    assert not memory[1001:].any()
