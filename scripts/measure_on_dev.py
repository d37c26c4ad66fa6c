"""The figures in the docs that no recipe gives. Name the ones to measure, or none for all."""

import sys
import tempfile
from pathlib import Path

import librosa
import numpy as np
import soundfile
import soxr
from rapidfuzz.distance import Levenshtein
from sklearn.metrics import roc_auc_score

from fragdec import Decoder
from fragdec.batch import ALONE
from fragdec.evaluation.separation import si_sdr_db
from fragdec.evaluation.word_errors import DIGIT_WORD_MAP, map_words
from fragdec.experiments.dataset import Dataset
from fragdec.experiments.export import export_mixtures
from fragdec.experiments.recipe import added_systems, load_recipe
from fragdec.experiments.runner import run_recipe
from fragdec.experiments.trials.noise import NoiseCondition

NOISES = ["steady", "events", "babble", "talker"]
ORACLE_RECIPE = f"""
export_copies = 1
testing = {{ split = "dev", noises = {NOISES}, snrs_db = [5, 0], strings = 60, clean = false }}
tuning = {{ noises = [], strings = 1 }}
systems = [{{ name = "built-in oracle", mask = "oracle" }}]
"""


def confidence(folder: Path) -> None:
    """How well a word's confidence tells right words from substituted and inserted ones."""
    decoder, right, confidences = Decoder(), [], []
    for condition in [NoiseCondition("dev", noise, snr_db) for noise in NOISES for snr_db in (10, 0)]:
        for trial in condition:
            words = decoder.decode(trial.scene).words
            heard, said = (map_words(one, DIGIT_WORD_MAP) for one in ([word.text for word in words], trial.item.words))
            wrong = {edit.src_pos for edit in Levenshtein.editops(heard, said) if edit.tag != "insert"}
            right += [index not in wrong for index in range(len(words))]
            confidences += [word.confidence for word in words]
    print(f"AUC {roc_auc_score(right, confidences):.3f} over {len(right)} words, {right.count(False)} of them wrong")
    bands = np.digitize(confidences, [0.5, 0.9])
    for band, name in enumerate(["below 0.5", "0.5 to 0.9", "0.9 and above"]):
        print(f"{name}: {100 * np.mean(right, where=bands == band):.0f}% of {np.sum(bands == band)} words are right")


def separation(folder: Path) -> None:
    """How much `separate` raises the SI-SDR of mixtures at 0 dB."""
    decoder = Decoder()
    for condition in [NoiseCondition("dev", noise, 0) for noise in NOISES]:
        gains_db = []
        for trial in condition:
            mixture = trial.mixture
            separated = decoder.separate(mixture.samples, mixture.sample_rate).speech
            gains_db.append(si_sdr_db(mixture.speech, separated) - si_sdr_db(mixture.speech, mixture.samples))
        print(f"{condition.noise}: {np.mean(gains_db):.1f} dB over {len(gains_db)} strings")


def stft_oracle(folder: Path) -> None:
    """An oracle mask that is computed on an STFT of exported files, beside the built-in oracle."""
    recipe, masks = folder / "oracles.toml", folder / "stft"
    recipe.write_text(ORACLE_RECIPE)
    export_mixtures(Dataset(load_recipe(str(recipe))), folder / "export", ALONE)
    masks.mkdir()
    (masks / "masks.toml").write_text("oracle = true\nstft = { sample_rate = 8000, hop = 64, fft_size = 256 }")
    for path in (folder / "export/dev/mixture").iterdir():
        signals = (soundfile.read(path.parents[1] / part / path.name)[0] for part in ("speech", "noise"))
        speech, noise = (np.abs(librosa.stft(signal, n_fft=256, hop_length=64).T) ** 2 for signal in signals)
        np.save(masks / f"{path.stem}.npy", speech > noise / 2)
    loaded = load_recipe(str(recipe), added=added_systems([], [masks], [], []))
    print(run_recipe(loaded, "oracles", folder, ALONE).tables.split("WER in percent by SNR")[0], end="")


def encodings(folder: Path) -> None:
    """The share of clean strings whose words are those of the 16 kHz, 16-bit WAV file."""
    decoder, condition = Decoder(), NoiseCondition("dev", sample_rate=16000)
    strings = [0.5 * speech.samples / np.abs(speech.samples).max() for speech in condition.strings]

    def heard(change=lambda x: x, rate=16000, suffix="wav", subtype=None):
        path = folder / f"string.{suffix}"
        for samples in strings:
            soundfile.write(path, change(soxr.resample(samples, 16000, rate)), rate, subtype)
            yield decoder.decode(path).text

    variants = {f"{rate} Hz": heard(rate=rate) for rate in (8000, 11025, 22050, 44100, 48000)}
    variants |= {subtype: heard(subtype=subtype) for subtype in ("PCM_U8", "PCM_24", "FLOAT", "ULAW", "ALAW")}
    variants |= {suffix: heard(suffix=suffix) for suffix in ("flac", "ogg", "mp3", "nist")}
    variants |= {
        "mu-law at 8 kHz": heard(rate=8000, subtype="ULAW"),
        "8 bits at 8 kHz": heard(rate=8000, subtype="PCM_U8"),
        "MP3 at 8 kHz": heard(rate=8000, suffix="mp3"),
        "30 dB quieter": heard(lambda x: x * 10**-1.5),
        "DC offset": heard(lambda x: x + 0.2),
        "padded with silence": heard(lambda x: np.pad(x, 16000)),
        "stereo": heard(lambda x: np.stack([x, x], 1)),
        "one side only": heard(lambda x: np.stack([0 * x, x], 1)),
        "opposite phase": heard(lambda x: np.stack([x, -x], 1)),
    }
    reference = np.array(list(heard()))
    for name, texts in variants.items():
        print(f"{name}: {100 * np.mean(reference == list(texts)):.1f}% of {len(strings)} strings", flush=True)


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (confidence, separation, stft_oracle, encodings)}
    for name in sys.argv[1:] or measures:
        with tempfile.TemporaryDirectory() as scratch:
            measures[name](Path(scratch))
