import librosa
import numpy as np
import pytest
import soxr

from fragdec import Decoder, FragdecError, MelGrid, Scene, StftGrid, mask_from_waveform
from fragdec.masks.lag import lag_of

RATE = 16000
HISS = np.random.default_rng(0).normal(0, 0.01, RATE)
GRIDS = [
    StftGrid(sample_rate=16000, hop=128, fft_size=512),
    StftGrid(sample_rate=16000, hop=160, fft_size=512, centred=False),
    StftGrid(sample_rate=8000, hop=64, fft_size=256),
    StftGrid(sample_rate=44100, hop=512, fft_size=2048, centred=False),
    MelGrid(sample_rate=16000, hop=160, fft_size=512, bands=64),
    MelGrid(sample_rate=16000, hop=160, fft_size=512, bands=40, low_hz=200, high_hz=4000, htk=True, centred=False),
]


def power_on(grid, samples):
    samples = soxr.resample(samples, RATE, grid.sample_rate)
    power = np.abs(librosa.stft(samples, n_fft=grid.fft_size, hop_length=grid.hop, center=grid.centred).T) ** 2
    if isinstance(grid, StftGrid):
        return power
    bands = {"n_mels": grid.bands, "fmin": grid.low_hz, "fmax": grid.high_hz, "htk": grid.htk}
    return power @ librosa.filters.mel(sr=grid.sample_rate, n_fft=grid.fft_size, **bands).T


def adapted(grid, target):
    scene = Scene(target + HISS, RATE)
    if grid == "waveform":
        return scene, mask_from_waveform(scene, 7 * target, RATE)
    power = power_on(grid, target)
    return scene, grid.adapt(scene, power / (power + power_on(grid, HISS).mean(axis=0)))


@pytest.mark.parametrize("grid", [*GRIDS, "waveform"], ids=str)
@pytest.mark.parametrize("time_s", [0.205, 0.8])
def test_a_click_lands_at_its_time(grid, time_s):
    scene, mask = adapted(grid, 1.0 * (np.arange(RATE) == round(time_s * RATE)))
    assert np.average(scene.times_s, weights=mask.sum(axis=1)) == pytest.approx(time_s, abs=0.004)


@pytest.mark.parametrize("grid", [*GRIDS, "waveform"], ids=str)
@pytest.mark.parametrize("channel", [10, 18, 28])
def test_a_tone_lands_in_its_channel(grid, channel):
    hz = Scene(HISS, RATE).centres_hz[channel]
    profile = adapted(grid, 0.01 * np.sin(2 * np.pi * hz * np.arange(RATE) / RATE))[1][10:-10].mean(axis=0)
    assert np.average(np.arange(32), weights=profile) == pytest.approx(channel, abs=0.5)
    assert profile[channel] > 0.7 and profile[channel - 6] < 0.1


@pytest.mark.parametrize(
    ("shape", "value", "cause"),
    [((257, 126), 1, "transposed"), ((122, 257), 1, "centred"), ((126, 256), 1, "fft_size"), ((126, 257), 2, "clip")],
)
def test_a_mask_that_does_not_fit_its_grid_gets_the_expected_shape(shape, value, cause):
    with pytest.raises(FragdecError, match=rf"{cause}.*\(126, 257\)"):
        GRIDS[0].adapt(Scene(HISS, RATE), np.full(shape, value))


def test_a_waveform_may_be_silent_or_a_little_short_but_not_at_another_rate():
    scene = Scene(HISS, RATE)
    assert not mask_from_waveform(scene, np.zeros(RATE), RATE).any()
    assert mask_from_waveform(scene, HISS[:-300], RATE)[:90].min() > 0.9
    with pytest.raises(FragdecError, match=r"rate is not 8000.*\(8000,\)"):
        mask_from_waveform(scene, HISS, 8000)


@pytest.fixture(scope="module")
def in_hiss(spoken):
    """A mixture, and an enhancer's output with no lag."""
    hiss = np.random.default_rng(0).normal(0, spoken[0].std(), len(spoken[0]))
    return Scene(spoken[0] + hiss, 8000), spoken[0] + 0.05 * hiss


@pytest.mark.parametrize("lag_s", [-0.03, 0.02, 0.0373, 0.08])
@pytest.mark.parametrize(("rate", "gain", "extra_s"), [(8000, 1, None), (16000, -0.1, 0.03), (44100, 3, 0)])
def test_an_enhancers_lag_changes_no_word(in_hiss, lag_s, rate, gain, extra_s):
    scene, enhanced = in_hiss
    prompt, lag = gain * soxr.resample(enhanced, 8000, rate), round(lag_s * rate)
    late = np.pad(prompt, (max(lag, 0), round((extra_s or 0) * rate)))[max(-lag, 0) :]
    late = late[: len(prompt)] if extra_s is None else late
    masks = [mask_from_waveform(scene, own, rate) for own in (prompt, late)]
    assert np.abs(masks[0] - masks[1])[5:-12].mean() < 0.005
    best, *others = Decoder(mask=lambda _: masks[0]).decode(scene, n_best=2).alternatives
    tied = [other.text for other in others if best.log_score - other.log_score < 1]
    assert best.text and Decoder(mask=lambda _: masks[1]).decode(scene).text in [best.text, *tied]


@pytest.mark.parametrize("lag_s", [0, 0.04, 0.08])
def test_the_lag_of_an_output_that_keeps_no_phase_is_found_to_a_frame(in_hiss, lag_s):
    scene, enhanced = in_hiss
    sizes = {"n_fft": 128, "hop_length": 32}
    rebuilt = librosa.griffinlim(np.abs(librosa.stft(enhanced, **sizes)), n_iter=0, random_state=0, **sizes)
    assert lag_of(np.pad(rebuilt, (round(lag_s * 8000), 0)), scene) / 8000 == pytest.approx(lag_s, abs=0.005)


def test_an_output_that_is_unlike_the_mixture_is_not_moved(in_hiss):
    assert lag_of(HISS, in_hiss[0]) == 0


def test_the_lag_is_found_where_a_long_recording_has_sound(in_hiss):
    mixture, enhanced = (np.pad(own, (30 * 8000, 8000)) for own in (in_hiss[0].samples, in_hiss[1]))
    assert lag_of(np.roll(enhanced, 333), Scene(mixture, 8000)) == 333


@pytest.mark.parametrize("count", [0, 1, 90, 200, 700])
def test_a_waveform_of_a_few_samples_gives_a_mask(count):
    scene = Scene(HISS[:count], 8000)
    for enhanced in (HISS[:count], HISS[-count - 1 :], HISS[:1]):
        assert mask_from_waveform(scene, enhanced, 8000).shape == scene.shape
