import itertools

import numpy as np
import pytest

from fragdec import Scene
from fragdec.fragments.owners import LogPrior, pitch_terms
from fragdec.fragments.regions import Fragments


def log_prior(prior, owners):
    pairs = sum(terms[owners[i], owners[j]] for (i, j), terms in zip(prior.pairs, prior.pair_terms, strict=True))
    return prior.singles[np.arange(len(owners)), owners].sum() + pairs


@pytest.mark.parametrize("seed", range(10))
def test_settling_some_fragments_changes_no_odds_among_the_rest(seed):
    rng, pairs = np.random.default_rng(seed), np.array(list(itertools.combinations(range(5), 2)))
    prior = LogPrior(rng.normal(size=(5, 3)), pairs, rng.normal(size=(len(pairs), 3, 3)))
    searched, owners, differences = rng.random(5) < 0.6, prior.singles.argmax(axis=1), []
    for chosen in itertools.product(range(3), repeat=searched.sum()):
        owners[searched] = chosen
        differences.append(log_prior(prior, owners) - log_prior(prior.among(searched), owners[searched]))
    assert np.ptp(differences) < 1e-9


def voice(pitch_hz, low_hz, high_hz, seconds=0.5):
    times_s, harmonics_hz = np.arange(int(8000 * seconds)) / 8000, np.arange(pitch_hz, high_hz, pitch_hz)
    return 0.02 * np.sin(2 * np.pi * harmonics_hz[harmonics_hz > low_hz, None] * times_s).sum(axis=0)


def preference_for_one_talker(scene, regions):
    pairs, (terms,) = pitch_terms(scene, Fragments(regions))
    assert pairs.tolist() == [[0, 1]] and not terms[0].any() and not terms[:, 0].any()
    return terms[1, 1] - terms[1, 2]


@pytest.mark.parametrize(("pitch_hz", "sign"), [(120, 1), (170, -1)])
def test_fragments_at_one_time_share_a_talker_if_they_share_a_pitch(pitch_hz, sign):
    scene = Scene(np.pad(voice(120, 0, 800) + voice(pitch_hz, 900, 2500), 2000), 8000)
    regions = np.full(scene.shape, -1)
    regions[30:70, scene.centres_hz < 750], regions[30:70, (scene.centres_hz > 1000) & (scene.centres_hz < 2300)] = 0, 1
    assert sign * preference_for_one_talker(scene, regions) > 10


@pytest.mark.parametrize(("pitch_hz", "sign"), [(120, 1), (170, -1)])
def test_a_fragment_carries_on_its_talker_if_it_carries_on_the_pitch(pitch_hz, sign):
    scene = Scene(np.pad(np.concatenate([voice(120, 0, 2000), voice(pitch_hz, 0, 2000)]), 2000), 8000)
    regions = np.full(scene.shape, -1)
    regions[30:74, :20], regions[75:120, :20] = 0, 1
    assert sign * preference_for_one_talker(scene, regions) > 0.1
