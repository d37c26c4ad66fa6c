import numpy as np
import pytest
import soundfile
from scipy.io import savemat

from fragdec import FragdecError, MaskFolder, Scene

SCENE = Scene(np.random.default_rng(0).normal(0, 0.1, 8000), 8000, id="ann/take_1")
MASK = np.random.default_rng(1).random(SCENE.shape) > 0.5


@pytest.fixture
def stem(tmp_path):
    (tmp_path / "ann").mkdir()
    return tmp_path / "ann" / "take 1"


@pytest.mark.parametrize("dtype", [bool, np.uint8, int, np.float16, ">f8"])
def test_any_numbers_from_0_to_1_are_read_from_npy(tmp_path, stem, dtype):
    np.save(stem, np.asfortranarray(MASK.astype(dtype)))
    soundfile.write(f"{stem}.wav", SCENE.samples, 8000)
    np.testing.assert_array_equal(MaskFolder(tmp_path)(SCENE), MASK)


def test_a_mat_file_gives_its_one_array_or_the_named_one(tmp_path, stem, text_file):
    savemat(f"{stem}.mat", {"fs": 8000, "name": "ann", "ibm": MASK})
    np.testing.assert_array_equal(MaskFolder(tmp_path)(SCENE), MASK)
    savemat(f"{stem}.mat", {"ratemap": SCENE.ratemap.T, "ibm": MASK.T})
    with pytest.raises(FragdecError, match="holds ratemap, ibm; set `variable`"):
        MaskFolder(tmp_path)(SCENE)
    text_file("masks.toml", 'variable = "ibm"\nlayout = "frames-last"')
    np.testing.assert_array_equal(MaskFolder(tmp_path)(SCENE), MASK)


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("stft = { sample_rate = 16000, hop = 128, fft_size = 512 }", np.ones((126, 257))),
        ("mel = { sample_rate = 8000, hop = 80, fft_size = 256, bands = 32 }", np.ones((101, 32))),
        ("waveform = { sample_rate = 8000 }", SCENE.samples[None]),
    ],
)
def test_another_grid_is_described_and_never_guessed(tmp_path, stem, text_file, table, values):
    np.save(stem, values)
    with pytest.raises(FragdecError, match=r"take 1.npy: .*masks.toml.*\(100, 32\)"):
        MaskFolder(tmp_path)(SCENE)
    text_file("masks.toml", table)
    np.testing.assert_allclose(MaskFolder(tmp_path)(SCENE), np.ones(SCENE.shape), atol=1e-3)


def test_audio_is_enhanced_speech(tmp_path, stem):
    soundfile.write(f"{stem}.flac", SCENE.samples * (np.arange(8000) < 4000), 8000)
    mask = MaskFolder(tmp_path)(SCENE)
    assert mask[:45].min() > 0.9 and mask[55:].max() < 0.1


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("stft = { sample_rate = 8000, hop_length = 64, fft_size = 256 }", "stft.hop_length: unknown key"),
        ("stft = { sample_rate = 8000, hop = 0, fft_size = 256 }", "hop must be a positive"),
        ("orakel = true", "orakel: unknown key"),
    ],
)
def test_a_mistake_in_the_description_is_named(tmp_path, text_file, table, cause):
    text_file("masks.toml", table)
    with pytest.raises(FragdecError, match=f"masks.toml: .*{cause}"):
        MaskFolder(tmp_path)


@pytest.mark.parametrize("suffix", ["npy", "mat"])
def test_a_file_cut_short_anywhere_is_named(tmp_path, stem, suffix):
    path = stem.with_suffix(f".{suffix}")
    np.save(path, MASK) if suffix == "npy" else savemat(path, {"mask": MASK}, do_compression=True)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 8, 7):
        path.write_bytes(whole[:length])
        with pytest.raises(FragdecError, match="take 1"):
            MaskFolder(tmp_path)(SCENE)


def test_a_pickle_is_not_loaded(tmp_path, stem):
    np.save(stem, np.array([{"mask": MASK}]), allow_pickle=True)
    with pytest.raises(FragdecError, match="not one array of numbers"):
        MaskFolder(tmp_path)(SCENE)


def test_bad_files_among_a_thousand_cost_only_themselves(fragdec_command, tmp_path, text_file):
    (tmp_path / "masks").mkdir()
    for index in range(1000):
        soundfile.write(tmp_path / f"{index:03d}.wav", SCENE.samples[:800], 8000)
        if index != 700:
            np.save(tmp_path / "masks" / f"{index:03d}", MASK[:10].T if index == 500 else MASK[:10])
    text_file("300.wav", "hello")
    result = fragdec_command("decode", tmp_path, "--mask-dir", tmp_path / "masks", "--method", "fixed")
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 997)
    audio, transposed, missing = (line for line in result.stderr.splitlines() if line.startswith("Error"))
    assert "300.wav" in audio and "500.npy" in transposed and "(10, 32)" in transposed and "'700'" in missing
