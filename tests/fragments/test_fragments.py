import numpy as np
import pytest
from scipy import ndimage

from fragdec import Scene
from fragdec.fragments.bands import band_fragments
from fragdec.fragments.grouping import group_cells
from fragdec.fragments.regions import Fragments
from fragdec.fragments.schedule import fitting
from fragdec.masks.simple import ideal_binary_mask
from fragdec.settings import Settings


def test_fragments_are_numbered_by_their_starts():
    fragments = Fragments(np.array([[-1, 9, 9], [4, 9, -5], [4, 4, 0]]))
    assert fragments.ids.tolist() == [[-1, 0, 0], [1, 0, -1], [1, 1, 2]]
    assert (fragments.start.tolist(), fragments.stop.tolist(), fragments.sizes.tolist()) == (
        [0, 1, 2],
        [2, 3, 3],
        [3, 3, 1],
    )
    assert fragments.pure_cells(np.array([[0, 1, 1], [0, 0, 0], [0, 0, 1]])) == (6, 7)


def test_the_most_important_fragments_get_the_room():
    fragments = Fragments(np.array([[0, 1, 2], [0, 1, 2], [3, 4, -1]]))
    assert fitting(fragments.start, fragments.stop, 2, np.array([1, 3, 2, 1, 0])).tolist() == [
        False,
        True,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("seed", range(5))
def test_with_strong_links_the_groups_are_the_connected_regions(seed):
    rng = np.random.default_rng(seed)
    candidates = rng.random((30, 16)) < 0.55
    regions = group_cells(
        candidates, rng.uniform(3, 9, (2, 30, 16)), np.ones((30, 16)), Settings(smallest=1, weakest_link=2.0)
    )
    np.testing.assert_array_equal(Fragments(regions).ids, Fragments(ndimage.label(candidates)[0] - 1).ids)


def test_a_weak_link_a_change_of_mask_and_length_each_cut_a_fragment():
    def starts(links, mask, frames=20):
        return Fragments(
            group_cells(np.ones((frames, 4), bool), links, mask, Settings(smallest=12, weakest_link=2.0))
        ).start.tolist()

    links, mask = np.full((2, 20, 4), 9.0), np.ones((20, 4))
    links[0, 8] = 5
    assert starts(links, mask) == [0]
    assert starts(links, mask * (np.arange(20) < 8)[:, None]) == [0, 8]
    links[0, 8] = 0
    assert starts(links, mask) == [0, 8]
    assert starts(np.full((2, 100, 4), 9.0), np.ones((100, 4)), 100) == [0, 40, 80]


def test_textbook_fragments_stay_inside_their_bands():
    scene = Scene(np.zeros(800), 8000)
    assert Fragments(band_fragments(scene, np.ones(scene.shape))).ids[5].tolist() == np.repeat(range(4), 8).tolist()


def test_the_oracle_threshold_is_minus_three_db():
    noise = np.random.default_rng(0).normal(size=800)
    assert ideal_binary_mask(Scene(noise * 10 ** (-2.9 / 20), 8000), Scene(noise, 8000)).all()
    assert not ideal_binary_mask(Scene(noise * 10 ** (-3.1 / 20), 8000), Scene(noise, 8000)).any()
