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


@pytest.mark.parametrize("front_end", [FrontEnd(), FrontEnd("gammatone", 16000, 40, 50.0, 8000.0)])
def test_the_filterbank_equals_four_plain_poles_even_as_it_rings_down(front_end):
    rate, rng = front_end.sample_rate, np.random.default_rng(0)
    samples = rng.normal(size=rate // 2) * np.repeat([1e-4, 1, 1e-3, 1, 1e-4], rate // 10)
    centred = signal.lfilter([1, -1], [1, 2 * np.pi * 15 / rate - 1], samples - samples[0])
    found_db = Scene(samples, rate, front_end).ratemap
    for channel, centre_hz in enumerate(front_end.centres_hz):
        width_hz, wave = 1.019 * 24.7 * (1 + 0.00437 * centre_hz), centred
        pole = np.exp(2 * np.pi * (1j * centre_hz - width_hz) / rate)
        for _ in range(4):
            wave = signal.lfilter([1 - abs(pole)], [1, -pole], wave)
        steps = 2 * np.square(np.abs(wave)).reshape(100, -1).mean(axis=1)
        power = np.convolve(steps, [1, 3, 4, 4, 3, 1], "valid")[round(600 / (2 * np.pi * width_hz)) :: 2][:40] / 16
        np.testing.assert_allclose(found_db[1:41, channel], 10 * np.log10(power), atol=0.01)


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
