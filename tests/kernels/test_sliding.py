import numpy as np
import pytest
from scipy import ndimage

from fragdec.kernels.sliding import sliding_max, sliding_mean, sliding_min


@pytest.mark.parametrize("shape", [(0,), (1,), (2,), (47,), (0, 20), (3, 1), (47, 26), (60, 32)])
@pytest.mark.parametrize("size", [1, 3, 15, 47, 101])
def test_sliding_windows_equal_scipys(shape, size):
    values = np.random.default_rng(size).normal(size=shape).astype(np.float32)
    np.testing.assert_array_equal(sliding_max(values, size), ndimage.maximum_filter1d(values, size, axis=0))
    np.testing.assert_array_equal(sliding_min(values, size), ndimage.minimum_filter1d(values, size, axis=0))
    np.testing.assert_allclose(sliding_mean(values, size), ndimage.uniform_filter1d(values, size, axis=0), atol=1e-6)


def test_a_loud_sound_leaves_nothing_in_the_means_after_it():
    power = np.concatenate([np.random.default_rng(0).uniform(1, 2, 20), np.full(50, 1e-15)])
    np.testing.assert_allclose(sliding_mean(power, 5)[23:], 1e-15, rtol=1e-6)
