import numpy as np
import pytest
from scipy import ndimage

from fragdec import Decoder
from fragdec.acoustic.densities import best_log_densities
from fragdec.decoding.confidence.measures import sound_measures, window_means
from fragdec.decoding.confidence.path_scores import posterior_measures, score_measures
from fragdec.decoding.confidence.verifier import bundled_phones
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.decibels import to_db, to_power
from fragdec.masks.evidence import WORD_CLASSES
from fragdec.search.graph import PAUSE


def test_the_measures_of_sound_equal_their_plain_twin(spoken):
    explanation = Decoder().explain(spoken[0], 8000)
    scene, states, repaired_db = explanation.scene, explanation.states, explanation.repaired_db
    in_word, power, (pitch_hz, strength, _) = states > 0, to_power(repaired_db), scene.periodicity
    speech, heard = power.sum(axis=1), to_power(explanation.seen_db).sum(axis=1)
    voicing, octaves = strength[0] * (to_db(speech) > -12), np.log2(pitch_hz[0])
    over_the_floor_db = explanation.level_db.mean(axis=1) - to_db(to_power(scene.floor_db).sum(axis=1))
    change_db = np.diff(repaired_db, axis=0, prepend=repaired_db[:1])
    visits = np.cumsum(np.diff(states, prepend=-1) != 0)
    dwell = np.bincount(visits)[visits]
    of_words = [
        np.ones(len(states)),
        to_db(speech) / 20,
        speech / heard,
        (power * explanation.evidence.speech).sum(axis=1) / speech,
        np.clip(over_the_floor_db, -10, 30) / 20,
        np.abs(change_db).mean(axis=1),
        np.log(change_db.std(axis=1) + 0.1),
        voicing * np.maximum(octaves - np.log2(350), 0),
        voicing * (np.abs(np.diff(octaves, prepend=octaves[:1])) < 0.004),
        dwell == 1,
        np.maximum(np.log(dwell * (1 - explanation.acoustic.model.topology.stay[states])), 0),
        voicing,
    ]
    of_pauses = [to_db(speech) > -12, voicing, to_db(heard) > -12]
    expected = np.concatenate([np.array(of_words) * in_word, np.array(of_pauses) * ~in_word]).T
    assert 0 < in_word.mean() < 1
    np.testing.assert_allclose(sound_measures(explanation, in_word), expected, atol=1e-4)


def test_a_window_counts_frames_past_the_ends_as_zeros():
    measures, frames = np.random.default_rng(0).normal(size=(30, 21)).astype(np.float32), np.arange(30)
    expected = ndimage.uniform_filter1d(measures, 9, axis=0, mode="constant")
    np.testing.assert_allclose(window_means(measures, frames - 4, frames + 5), expected, atol=1e-6)
    assert not window_means(measures, frames, frames).any()


@pytest.mark.parametrize("typed", [None, "one two five nine fine"])
def test_the_paths_leads_equal_their_plain_twin(spoken, typed):
    """Typed words share states."""
    explanation, phones = Decoder(words=typed).explain(spoken[0], 8000), bundled_phones().packed
    chains = [np.concatenate(own) for own in explanation.acoustic.model.topology.chains.values()]
    words = np.random.default_rng(0).integers(PAUSE, len(chains), len(explanation.states))
    features, frames = cepstral_features(explanation.repaired_db), np.arange(len(words))
    scores = best_log_densities(explanation.acoustic.whole_frames, features)
    path, best, phone = scores[frames, explanation.states], scores.max(1), best_log_densities(phones, features).max(1)
    by_word = np.array([scores[:, own].max(axis=1) for own in chains])
    own, by_word[words, frames] = by_word[words, frames], -np.inf
    leads = [10, path - best, path - scores[:, 0], np.minimum(own - by_word.max(0), 10), path - phone, best - phone]
    expected = np.clip(np.broadcast_arrays(*leads), -40, 40) / 10 * (words != PAUSE) * (frames % 4 == 0)
    np.testing.assert_allclose(score_measures(explanation, words, phones), expected.T, atol=1e-4)


def test_the_networks_posteriors_equal_their_plain_twin(spoken):
    explanation = Decoder().explain(spoken[0], 8000)
    names, posteriors = explanation.acoustic.model.topology.words, np.exp(explanation.evidence.words)
    words = np.random.default_rng(0).integers(PAUSE, len(names), len(posteriors))
    own = [row[WORD_CLASSES.index(names[word])] for row, word in zip(posteriors, words, strict=True)]
    shares, in_word = np.array([own, posteriors[:, 2:].sum(axis=1), posteriors[:, 1]]), words != PAUSE
    expected = np.concatenate([shares * in_word, np.log(shares + 1e-4) / 5 * in_word, shares[1:] * ~in_word])
    np.testing.assert_allclose(posterior_measures(explanation, words), expected.T, atol=1e-5)
