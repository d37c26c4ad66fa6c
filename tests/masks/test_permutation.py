from itertools import product

import numpy as np
import pytest

from fragdec import Scene
from fragdec.masks.permutation import SLICE_FRAMES, cheapest_crossings, crossed_frames


@pytest.mark.parametrize("swap_cost", [0, 0.7, 3, 100])
def test_the_crossings_equal_trying_them_all(swap_cost):
    gains = np.random.default_rng(0).normal(size=(8, 50))
    choices = np.array(list(product([0, 1], repeat=8)))
    scores = choices @ gains - swap_cost * np.abs(np.diff(choices)).sum(axis=1, keepdims=True)
    assert np.array_equal(cheapest_crossings(gains, swap_cost).T, choices[scores.argmax(axis=0)])


@pytest.mark.parametrize("seed", range(5))
def test_planted_swaps_are_found_from_noisy_embeddings(seed):
    rng = np.random.default_rng(seed)
    scene = Scene(rng.normal(0, 0.1, 24_000), 8000)
    swapped = rng.permutation([True, False] * 3).repeat(13 * SLICE_FRAMES)[: scene.shape[0]]
    embeddings = np.where(swapped[:, None], -1, 1) * rng.normal(size=32) + rng.normal(size=scene.shape)
    mask = rng.random(scene.shape)
    crossed = crossed_frames(scene, np.stack([mask, 1 - mask]), embeddings)
    assert np.array_equal(crossed, swapped) or np.array_equal(crossed, ~swapped)
