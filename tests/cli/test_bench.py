import json
import shutil
import sys

import pytest
import soundfile

from fragdec.resources import BUNDLED

MASKS = """import subprocess, sys, time
import numpy as np

def sleeps(scene):
    time.sleep(0.2)
    return np.ones(scene.shape)

def spawns(scene):
    subprocess.run([sys.executable, "-c", "import time\\nwhile time.process_time() < 0.1: pass"], check=True)
    return np.ones(scene.shape)
"""


def test_bench_reports_each_method_and_claims_no_accuracy_from_synthetic_voices(fragdec_command):
    report = json.loads(fragdec_command("bench", "--repeats", 2, "--format", "json").stdout)
    names = ["learned, fragments", "learned, fixed", "cues, fragments", "cues, fixed", "none", "learned, two talkers"]
    assert [row["name"] for row in report["methods"]] == names
    for row in report["methods"]:
        speed = row["times_real_time"]
        assert 0 < speed["lowest"] <= speed["median"] <= speed["highest"]
        assert sum(row["stage_percent"].values()) == pytest.approx(100, abs=0.5)
        assert row["peak_memory_mb"] > 0 and row["wer_percent"] is None


def test_bench_scores_a_users_audio_against_references(fragdec_command, spoken, tmp_path, text_file):
    soundfile.write(tmp_path / "mine.wav", spoken[0], 8000)
    reference = text_file("text", f"mine {spoken[1]} {spoken[1]}")
    options = "--method", "fixed", "--reference", reference, "--repeats", 1
    row = fragdec_command("bench", tmp_path / "mine.wav", *options).stdout.splitlines()[-1]
    assert [cell.strip() for cell in row.split("|")][1:6:4] == ["learned, fixed", "50.0"]


def test_waiting_counts_and_so_does_a_subprocess(fragdec_command, spoken, tmp_path, text_file):
    """These bounds follow from the masks' own waits, so they hold on a machine of any speed."""
    soundfile.write(tmp_path / "one second.wav", spoken[0][:8000], 8000)
    masks = [f"{text_file('slow.py', MASKS)}:{name}" for name in ("sleeps", "spawns")]
    options = "--mask", masks[0], "--mask", masks[1], "--method", "fixed", "--repeats", 1
    lines = fragdec_command("bench", tmp_path / "one second.wav", *options).stdout.splitlines()
    sleeps, spawns = ([cell.strip() for cell in line.split("|")[1:5]] for line in lines[-2:])
    assert [sleeps[0], spawns[0]] == [f"{mask}, fixed" for mask in masks]
    assert float(sleeps[1]) <= 5 and float(sleeps[3]) > float(sleeps[1]) and float(spawns[1]) <= 10
    assert float(spawns[3]) <= 12 or sys.platform == "win32"


def test_every_mask_is_timed_with_every_model_under_the_settings(fragdec_command, spoken, tmp_path, text_file):
    soundfile.write(tmp_path / "mine.wav", spoken[0], 8000)
    copy = str(shutil.copy(BUNDLED / "digits.npz", tmp_path))
    options = ["--mask", "soft", "--mask", "hard", "--model", "digits", "--model", copy, "--set", "word_penalty=1e5"]
    options += ["--method", "fixed", "--repeats", 1, "--reference", text_file("text", f"mine {spoken[1]}")]
    rows = json.loads(fragdec_command("bench", tmp_path / "mine.wav", *options, "--format", "json").stdout)["methods"]
    assert [(row["name"], row["wer_percent"]) for row in rows] == [
        (f"{mask}, fixed, {model}", 100) for model in ("digits", copy) for mask in ("soft", "hard")
    ]
