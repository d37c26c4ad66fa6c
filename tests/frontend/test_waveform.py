import numpy as np
import pytest
import soxr

from fragdec.frontend.waveform import mono_at_rate


@pytest.fixture
def speech(spoken):
    return spoken[0] / spoken[0].std() / 20


def hiss(like, gain=1.0, seed=0):
    return (gain * like.std() * np.random.default_rng(seed).standard_normal(len(like))).astype(np.float32)


@pytest.mark.parametrize("gain", [0.3, 1, 10])
@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize("padding", [0, 20000])
def test_a_side_of_pure_noise_is_left_out(speech, rate, gain, padding):
    speech = soxr.resample(speech, 8000, rate)
    stereo = np.pad(np.stack([hiss(speech, gain), speech], 1), [(padding, padding), (0, 0)])
    np.testing.assert_array_equal(mono_at_rate(stereo, rate, rate), stereo[:, 1])


SIDES = {
    "a copy": lambda x: (x, x / 2),
    "two talkers": lambda x: (x, x[::-1]),
    "a delay": lambda x: (x, np.roll(x, 20)),
    "each with its own loud hiss": lambda x: (x + hiss(x, 2), x + hiss(x, 2, seed=1)),
    "one much noisier": lambda x: (x, np.roll(x, 5) + hiss(x)),
    "one nearer a fan that both hear": lambda x: (x + np.roll(hiss(x), 9), x / 10 + 3 * hiss(x)),
    "noise on both": lambda x: (hiss(x), hiss(x, seed=1)),
    "less than a frame": lambda x: (hiss(x)[:99], hiss(x, seed=1)[:99]),
}


@pytest.mark.parametrize("kind", SIDES)
def test_other_stereo_is_averaged(speech, kind):
    stereo = np.stack(SIDES[kind](speech), 1)
    np.testing.assert_allclose(mono_at_rate(stereo, 8000, 8000), stereo.mean(axis=1), atol=1e-6)
