"""The figures in the docs that no recipe gives. Name the ones to measure, or none for all."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import librosa
import numpy as np
import soundfile
import soxr
from scipy import signal

from fragdec import Decoder, TwoTalkerDecoder
from fragdec.corpora.strings import Speech, active_rms, seeded
from fragdec.evaluation.alignment import WordErrors, count_errors
from fragdec.evaluation.results import Times
from fragdec.evaluation.separation import si_sdr_db
from fragdec.experiments.dataset import Dataset
from fragdec.experiments.designs.typed_words import typed_figures
from fragdec.experiments.export import export_mixtures
from fragdec.experiments.measurement import described
from fragdec.experiments.recipe import added_systems, load_recipe
from fragdec.experiments.runner import run_recipe
from fragdec.experiments.trials.noise import NoiseCondition
from fragdec.formats.transcripts.word_maps import DIGIT_WORD_MAP
from fragdec.fragments import voices
from fragdec.masks.estimators import find_estimator
from fragdec.models.model import BUNDLED_MODEL
from fragdec.repair import separation as repair
from fragdec.runtime.workers import ALONE

NOISES = ["steady", "events", "babble", "talker"]
QUIET_DBFS = -45  # It leaves room for a sound 30 dB louder.
ORACLE_RECIPE = """
min_confidence = 0
export_copies = 1
testing = {{ split = "{split}", noises = {noises}, snrs_db = [5, 0], strings = 60, clean = false }}
tuning = {{ noises = [], strings = 1 }}
systems = [{{ name = "built-in oracle", mask = "oracle" }}]
"""


def hardships(folder: Path, split: str) -> None:
    """The WER of the clean digit strings as they are, beside loud sounds, and distorted."""
    decoder, errors = Decoder(), defaultdict(WordErrors)
    for trial in NoiseCondition(split):
        times_s = described(trial, BUNDLED_MODEL, "").times_s
        for name, samples in _hard_versions(trial.speech, times_s, seeded(0, "hardships", trial.item.id)):
            heard = decoder.decode(samples * 10 ** (QUIET_DBFS / 20), trial.speech.sample_rate).text
            errors[name] += count_errors(trial.item.words, heard.split(), DIGIT_WORD_MAP)
    for name, own in errors.items():
        print(f"{name}: {own.rate_percent:.1f}% of {own.words} words")


def _hard_versions(speech: Speech, times_s: Times, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    samples, rate = speech.samples, speech.sample_rate
    yield "as they are", samples

    clock_s = np.arange(round(0.3 * rate)) / rate
    beep = np.sin(2 * np.pi * rng.uniform(400, 2500) * clock_s)
    slam = signal.lfilter([1], [1, -0.9], rng.standard_normal(len(clock_s))) * np.exp(-clock_s / 0.05)
    padded, gap_s = np.pad(samples, rate), 0.2
    yield "padded with silence, as the next four are", padded
    for name, sound in {"beep": beep, "slam": slam}.items():
        for side, start_s in {"before": times_s[0][0] - gap_s - clock_s[-1], "after": times_s[-1][1] + gap_s}.items():
            loud = padded.copy()
            loud[round((1 + start_s) * rate) :][: len(sound)] += sound * 10 ** (30 / 20) / active_rms(sound, rate)
            yield f"a {name} just {side}", loud

    start_s, end_s = times_s[rng.integers(len(times_s))]
    ramp_s = [start_s - 0.01, start_s + 0.01, end_s - 0.01, end_s + 0.01]
    yield (
        "one word 25 dB louder",
        samples * 10 ** (np.interp(np.arange(len(samples)) / rate, ramp_s, [0, 25, 25, 0]) / 20),
    )

    limit = np.quantile(np.abs(samples), 0.9)
    yield "a tenth clipped", samples.clip(-limit, limit)
    yield "500 to 2800 Hz", signal.sosfilt(signal.butter(8, (500, 2800), "bandpass", fs=rate, output="sos"), samples)


def separation(folder: Path, split: str) -> None:
    """How much `separate` raises the SI-SDR of mixtures at 0 dB, with each power of the network's mask."""
    decoder, powers = Decoder(), [repair.MASK_POWER] if split == "test" else [1, 1.5, 2]
    for power, noise in product(powers, NOISES):
        gains_db = []
        for mixture in (trial.mixture for trial in NoiseCondition(split, noise, 0)):
            with patch.object(repair, "MASK_POWER", power):
                separated = decoder.separate(mixture.samples, mixture.sample_rate).speech
            gains_db.append(si_sdr_db(mixture.speech, separated) - si_sdr_db(mixture.speech, mixture.samples))
        print(f"power {power}, {noise}: {np.mean(gains_db):.1f} dB over {len(gains_db)} strings")


def alignment(folder: Path, split: str) -> None:
    """The share of aligned word edges at 5 dB that lie within 50 ms of those in the clean speech."""
    decoder = Decoder()
    for condition in [NoiseCondition(split, noise, 5) for noise in NOISES]:
        moved_s = []
        for trial in condition:
            mixture, said = trial.mixture, trial.item.words
            clean, noisy = (decoder.align(one, said, mixture.sample_rate) for one in (mixture.speech, mixture.samples))
            moved_s += [
                (a.start_s - b.start_s, a.end_s - b.end_s) for a, b in zip(clean.words, noisy.words, strict=True)
            ]
        print(f"{condition.noise}: {100 * np.mean(np.abs(moved_s).round(3) <= 0.05):.1f}% of {2 * len(moved_s)} edges")


def stft_oracle(folder: Path, split: str) -> None:
    """An oracle mask that is computed on an STFT of exported files, beside the built-in oracle."""
    recipe, masks = folder / "oracles.toml", folder / "stft"
    recipe.write_text(ORACLE_RECIPE.format(split=split, noises=NOISES))
    export_mixtures(Dataset(load_recipe(str(recipe))), folder / "export", ALONE)
    masks.mkdir()
    (masks / "masks.toml").write_text("oracle = true\nstft = { sample_rate = 8000, hop = 64, fft_size = 256 }")
    for path in (folder / "export" / split / "mixture").iterdir():
        signals = (soundfile.read(path.parents[1] / part / path.name)[0] for part in ("speech", "noise"))
        speech, noise = (np.abs(librosa.stft(signal, n_fft=256, hop_length=64).T) ** 2 for signal in signals)
        np.save(masks / f"{path.stem}.npy", speech > noise / 2)
    loaded = load_recipe(str(recipe), added=added_systems([], [masks], [], []))
    print(run_recipe(loaded, "oracles", folder, ALONE).tables.split("WER in percent by SNR")[0], end="")


def encodings(folder: Path, split: str) -> None:
    """The share of clean strings whose words are those of the 16 kHz, 16-bit WAV file."""
    decoder, condition = Decoder(), NoiseCondition(split, sample_rate=16000)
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


def removed_voice(folder: Path, split: str) -> None:
    """WER under two masks given as a user's own: fixed, and searched with each least voicing of the removed voice."""
    louder = find_estimator("general")
    makers = {"louder voice": lambda trial: louder(trial.scene).speech[0], "ideal": lambda trial: trial.ideal_mask}
    thresholds = [voices.LEAST_VOICING] if split == "test" else [0, 0.15, 0.25, 0.35, np.inf]
    for (name, make), noise in product(makers.items(), ["clean", *NOISES, "reader"]):
        errors = defaultdict(WordErrors)
        for snr_db in [None] if noise == "clean" else [5, 0]:
            for trial in NoiseCondition(split, noise, snr_db):
                mask = make(trial)
                for method, threshold in [("fixed", ""), *product(["fragments"], thresholds)]:
                    with patch.object(voices, "LEAST_VOICING", threshold):
                        result = Decoder(mask=lambda _, mask=mask: mask, method=method, min_confidence=0).decode(
                            trial.scene
                        )
                    errors[f"{method} {threshold}"] += count_errors(
                        trial.item.words, result.text.split(), DIGIT_WORD_MAP
                    )
        print(
            f"{name}, {noise}:",
            *(f"{row}: {own.rate_percent:.1f}" for row, own in errors.items()),
            sep="  ",
            flush=True,
        )


def garbage(folder: Path, split: str) -> None:
    """The sets of typed words, with each setting of rejection halved and raised by half in turn."""
    table = load_recipe("everyday").everyday.model_copy(update={"split": split, "typed_minutes": 15})
    tuned = vars(Decoder("english", words="yes").pipeline.settings)
    names = "min_confidence", "garbage_cost", "garbage_weight", "leaving_cost", "stray_word_cost"
    for changes in [{}, *({name: factor * tuned[name]} for name in names for factor in (0.5, 1.5))]:
        figures = typed_figures(table, partial(Decoder, settings=changes))
        print(changes, *(f"{name}: {value:.1f}" for name, value in figures.items()), sep="  ", flush=True)


def phrases(folder: Path, split: str) -> None:
    """The `everyday` recipe's digits, under several costs of accepting a word and not its neighbour."""
    recipe = load_recipe("everyday")
    table = recipe.everyday.model_copy(update={"split": split, "typed_minutes": 0})
    for cost, fade_s in product((1.5, 2.5, 3.5), (0.5, 1)):
        with patch.multiple("fragdec.decoding.confidence.phrases", _CHANGE_COST=cost, _CHANGE_FADE_S=fade_s):
            finished = run_recipe(
                recipe.model_copy(update={"everyday": table}), "phrases", folder / f"{cost}-{fade_s}", ALONE
            )
        print(f"{cost} nats, fading over {fade_s} s", finished.tables, sep="\n", flush=True)


def lone_talkers(folder: Path, split: str) -> None:
    """How often the decoder of two talkers gives a second string for one clean talker."""
    decoder, strings = TwoTalkerDecoder(), NoiseCondition(split).strings
    both = [all(result.words for result in decoder.decode(one.samples, one.sample_rate)) for one in strings]
    print(f"{100 * np.mean(both):.1f}% of {len(both)} strings")


if __name__ == "__main__":
    every = hardships, separation, alignment, stft_oracle, encodings, removed_voice, garbage, phrases, lone_talkers
    measures = {measure.__name__: measure for measure in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=", ".join(measures))
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    arguments = parser.parse_args()
    for name in arguments.measures or measures:
        with tempfile.TemporaryDirectory() as scratch:
            measures[name](Path(scratch), arguments.split)
