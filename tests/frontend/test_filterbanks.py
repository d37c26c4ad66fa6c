import numpy as np
import pytest
from scipy import fft, signal

from fragdec import FragdecError, FrontEnd, Scene
from fragdec.frontend.cepstra import CEPSTRA, cepstral_features
from fragdec.frontend.grid import standard_front_end

FRONT_ENDS = [standard_front_end(kind, rate) for kind in ("gammatone", "mel") for rate in (8000, 16000)]


@pytest.mark.parametrize("rate", [8000, 16000])
def test_channel_levels_equal_scipys_fir_gammatones(rate):
    front_end = standard_front_end("gammatone", rate)
    samples = signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=4 * rate))
    found = 10 * np.log10(Scene(samples, rate, front_end).power.mean(axis=0))
    for level, centre_hz in zip(found, front_end.centres_hz, strict=True):
        if centre_hz < 0.4 * rate:  # Nearer the Nyquist frequency, a real filter overlaps its own mirror image.
            taps, _ = signal.gammatone(centre_hz, "fir", numtaps=rate // 8, fs=rate)
            assert level == pytest.approx(
                10 * np.log10(signal.fftconvolve(samples, taps)[: len(samples)].var()), abs=0.4
            )


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("recorded_at", [16000, 44100])
def test_a_tone_lands_in_its_channel_at_its_level(front_end, recorded_at):
    tone = 0.1 * np.sqrt(2) * np.sin(2 * np.pi * front_end.centres_hz[20] * np.arange(recorded_at) / recorded_at)
    frame = Scene(tone, recorded_at, front_end).ratemap[50]
    assert frame.argmax() == 20
    assert frame[20] == pytest.approx(-20, abs=0.1 if front_end.kind == "gammatone" else 2)


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_click_lands_in_its_frame_in_every_channel(front_end):
    click = np.zeros(16000)
    click[round(0.505 * 16000)] = 1
    scene = Scene(click, 16000, front_end)
    assert scene.shape == scene.ratemap.shape == (100, front_end.channels)
    assert scene.times_s[scene.ratemap.argmax(axis=0)] == pytest.approx(0.505)


def test_cepstra_are_the_dct_and_slopes_are_per_frame():
    levels = np.random.default_rng(0).normal(size=32) * np.arange(20)[:, None]
    features = cepstral_features(levels)
    np.testing.assert_allclose(features[:, :CEPSTRA], fft.dct(levels, norm="ortho")[:, :CEPSTRA], atol=1e-4)
    np.testing.assert_allclose(features[10, CEPSTRA:], [*features[1, :CEPSTRA], *np.zeros(CEPSTRA)], atol=1e-4)


def test_microphones_in_opposite_phase_do_not_cancel():
    samples = np.random.default_rng(0).normal(size=800)
    np.testing.assert_allclose(
        Scene(np.stack([samples, -samples], 1), 8000).ratemap, Scene(samples, 8000).ratemap, atol=1e-3
    )


def test_a_band_past_the_nyquist_frequency_is_refused():
    with pytest.raises(FragdecError, match="does not fit"):
        FrontEnd(high_hz=5000)
