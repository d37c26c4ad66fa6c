"""Every answer here is made up. No person has listened to these sounds."""

import base64
import io
import json
import random
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
import soundfile
import soxr
from scipy import optimize, stats

from fragdec.evaluation.preferences import bradley_terry, mean_interval, spearman_within
from fragdec.reports.listening.findings import chapters
from fragdec.reports.listening.records import read_records
from fragdec.reports.listening.sounds import loudness_lufs

MARKUP = "</script><img src=x onerror=alert(1)>"
LEAKS = {"zbest": 0.03, "zfair": 0.2, "zpoor": 0.7}  # Of the noise.
SAID = {f"secret{n}": ["seven", "nine", "eight"][n % 3] + " six" for n in range(12)}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The systems differ in level, and one also in rate and length."""
    root, rng, times_s = tmp_path_factory.mktemp("private"), np.random.default_rng(0), np.arange(4000) / 8000
    for n, id in enumerate(SAID):
        speech = sum(np.sin(2 * np.pi * (110 + 7 * n) * k * times_s) / k for k in range(1, 15)) * np.hanning(4000) / 20
        noise = rng.normal(0, 0.02, 4000)
        sounds = {"mixed": speech + noise, "clean": speech}
        for name, samples in (sounds | {name: (speech + leak * noise) * leak for name, leak in LEAKS.items()}).items():
            (root / name).mkdir(exist_ok=True)
            rate = 16000 if name == "zfair" else 8000
            soundfile.write(root / name / f"{id}.wav", soxr.resample(samples, 8000, rate)[:7900], rate, "FLOAT")
    rows = [f"{id},mixed/{id}.wav,{words},{5 * (n % 2)}" for n, (id, words) in enumerate(SAID.items())]
    (root / "list.csv").write_text("\n".join(["id,path,text,snr", *rows]))
    (root / "asr.txt").write_text("".join(f"{id} six\n" for id in SAID))
    return root


@pytest.fixture
def make(fragdec_command, folders, tmp_path):
    def make(*options):
        inputs = "--mixtures", folders / "list.csv", "--clean", folders / "clean", "--hypotheses", folders / "asr.txt"
        systems = [folders / name for name in LEAKS]
        before = set(tmp_path.glob("*.key.json"))
        result = fragdec_command("listening-test", *systems, *inputs, "-o", tmp_path / "test.html", *options)
        assert result.exit_code == 0, result.stderr
        (key,) = set(tmp_path.glob("*.key.json")) - before
        return tmp_path / "test.html", key, json.loads(key.read_text(encoding="utf-8"))

    return make


def data_of(page):
    return json.loads(re.search("const test = (.*);", page.read_text(encoding="utf-8"))[1])


def test_the_page_gives_nothing_away_and_its_sounds_are_equally_loud(make, folders):
    page, _, key = make()
    data = data_of(page)
    source = re.sub(r'"clips": \[".*?"\]', "", page.read_text(encoding="utf-8"))
    assert not re.search(f"zbest|zfair|zpoor|secret|seven|anchor:|{folders.name}", source)
    assert len(set(map(len, data["clips"]))) == 1 and len(set(data["clips"])) == len(data["clips"])
    levels = [loudness_lufs(*soundfile.read(io.BytesIO(base64.b64decode(clip)))) for clip in data["clips"]]
    assert levels == pytest.approx([-26] * len(levels), abs=0.05)
    assert len({tuple(trial["sounds"]) for trial in key["trials"] if trial["task"] == "quality"}) > 1
    items = {task: {one["item"] for one in key["trials"] if one["task"] == task} for task in ("words", "quality")}
    assert len(items["words"]) == len(items["quality"]) == 6 and not items["words"] & items["quality"]
    assert Counter(key["results"]["items"][k]["snr_db"] for k in items["words"]) == {0: 3, 5: 3}
    again = make()[2]
    assert again["test"] != key["test"] and again["trials"] != key["trials"] and again["results"] == key["results"]


def test_loudness_equals_ffmpegs(tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    samples = np.convolve(np.random.default_rng(0).normal(0, 0.05, 48000), [1, 0.8], "same") * np.hanning(48000) ** 4
    soundfile.write(tmp_path / "a.wav", soxr.resample(samples, 16000, 48000), 48000)  # The standard's own rate.
    command = ["ffmpeg", "-i", tmp_path / "a.wav", "-af", "ebur128", "-f", "null", "-"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert loudness_lufs(samples, 16000) == pytest.approx(float(re.findall(r"I: +(\S+) LUFS", printed)[-1]), abs=0.15)


def test_a_listener_does_every_task_by_keyboard_and_gets_into_the_report(page, make, fragdec_command, tmp_path):
    """This listener tells the sounds apart by their samples, so the whole way from sound to system is checked."""
    path, key_path, _ = make("--items", 2, "--title", MARKUP, "--instructions", MARKUP)
    requests, complaints, keys = [], [], page.keyboard
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))

    def hiss_after(key):
        keys.press(key)
        page.wait_for_function("() => document.querySelector('audio').played.length")
        samples, _ = soundfile.read(io.BytesIO(base64.b64decode(page.get_attribute("audio", "src").split(",")[1])))
        return samples[:100].std()  # The speech has not yet begun.

    page.goto(path.as_uri())
    assert page.title() == MARKUP and page.inner_text("body").count(MARKUP) == 2
    keys.type(MARKUP + "\n")
    for number in range(1, 13):
        assert page.inner_text("#place") == f"Trial {number} of 12"
        if number <= 2:
            hiss_after("ArrowUp")
            keys.type("7 6.")
        elif number <= 6:
            keys.press("Enter")
            assert "every sound" in page.inner_text("#message")
            hisses = {letter: hiss_after(letter) for letter in "abcdef"}
            for rank, letter in enumerate(sorted(hisses, key=hisses.get)):
                for key in [letter, "End", *["PageDown"] * max(rank - 1, 0)]:
                    keys.press(key)
        else:
            keys.press("ArrowLeft" if hiss_after("a") < hiss_after("b") else "ArrowRight")
        if number in (2, 4, 9):
            read = "all => all.map(one => [one.value, one.checked])"
            before = page.locator("#answer input").evaluate_all(read)
            page.reload()
            assert page.locator("#answer input").evaluate_all(read) == before
        keys.press("Enter")
    with page.expect_download() as download:
        keys.press("Enter")
    download.value.save_as(answers := tmp_path / download.value.suggested_filename)

    printed = fragdec_command("listening-report", answers, key_path, "-o", tmp_path / "report.html").stdout
    assert re.findall(r"\| z(?:best|fair|poor) +\| +(\d+)\.0 \|\n", printed) == ["90", "80", "70"] * 2
    assert re.findall(r"\| z\w+ +\| +\S+ \| +(\d) \| +\d \|\n", printed) == ["4", "2", "0"]
    page.goto((tmp_path / "report.html").as_uri())
    assert all(part in page.inner_text("main") for part in (MARKUP, "listeners", "asr.txt", "Bradley-Terry"))
    assert not complaints and all(url.startswith((tmp_path.as_uri(), "data:", "blob:")) for url in requests)

    page.goto(path.as_uri())
    layouts = page.evaluate("[state.order, state.layouts]")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_text("another listener").press("Enter")
    assert page.is_visible("#welcome") and page.evaluate("[state.order, state.layouts]") != layouts


def made_up(key, folder, number, is_random=False):
    def judged(trial, sound):
        """Seeded by what is heard, as the order differs from test to test."""
        rng = random.Random(f"{number} {trial['task']} {trial['item']} {sorted(trial['sounds'])} {sound}")
        return rng.uniform(0, 100) if is_random else rng.gauss([75, 55, 35, 125, 15, 15][sound], 12)

    answers = {}
    for place, trial in enumerate(key["trials"]):
        worth = [judged(trial, sound) for sound in trial["sounds"]]
        if trial["task"] == "words":
            answers[place] = "" if is_random else " ".join(key["results"]["items"][trial["item"]]["words"]).title()
        elif trial["task"] == "pairs":
            answers[place] = [int(own == max(worth)) for own in worth]
        else:
            answers[place] = [round(min(max(own, 0), 100)) for own in worth]
    stored = {"version": 1, "test": key["test"], "listener": f"made-up {number}", "answers": answers}
    (path := folder / f"answers-{number}.json").write_text(json.dumps(stored))
    return path, stored


def test_planted_preferences_are_recovered_and_a_random_listener_is_left_out(make, tmp_path):
    key = make()[2]
    for number in range(9):
        path, stored = made_up(key, tmp_path, number, is_random=number == 4)
    path.with_name("saved early.json").write_text(json.dumps(stored | {"answers": {}}))
    listeners, *rated, paired, typed = chapters(*read_records([tmp_path]))
    assert [row[-1] for row in listeners.parts[0].rows[1:]] == ["kept"] * 4 + ["left out"] + ["kept"] * 4
    assert typed.sheet.labels == ["listeners", "asr.txt"] and len(typed.sheet.items) == 8 * 6
    assert [typed.sheet.total(system).rate_percent for system in (0, 1)] == [0, 50]
    assert len(rated) == 2
    for means, friedman, pairs, predictions in (chapter.parts for chapter in rated):
        assert [row[1].value for row in means.rows[1:4]] == pytest.approx([75, 55, 35], abs=5)
        assert "8 listeners" in means.title and all(row[1].low < row[1].value < row[1].high for row in means.rows[1:4])
        assert friedman.rows[1][-1] == "they differ" and [row[-1] for row in pairs.rows[1:]] == ["A is better"] * 2
        _, _, within, across = next(row for row in predictions.rows if row[0] == "SI-SDR (dB)")
        assert within.value > 0.9 and across.value > 0.8
    best, fair, poor = (row[1] for row in paired.parts[0].rows[1:])
    assert best.value > fair.value > poor.value and best.low > 0 > poor.high


def test_files_that_cannot_be_used_are_named(make, fragdec_command, folders, tmp_path):
    _, key_path, key = make("--task", "pairs")
    answers, stored = made_up(key, tmp_path, 0)
    foreign, _ = made_up(make("--task", "words")[2], tmp_path, 1)
    (unfit := tmp_path / "unfit.json").write_text(json.dumps(stored | {"answers": {"0": [1, 1]}}))
    (cut := tmp_path / "cut.json").write_text(answers.read_text()[:40])
    for files, cause in [
        ([answers], f"{key['test']}.key.json"),
        ([key_path], "no listener's answers"),
        ([key_path, answers, foreign], "another test"),
        ([key_path, unfit], "unfit.json: answer 0"),
        ([key_path, cut], "cut.json: is not JSON"),
        ([tmp_path, "-o", key_path, "--overwrite"], "is an input"),
    ]:
        result = fragdec_command("listening-report", *files)
        assert result.exit_code == 1 and cause in result.stderr
    for options, cause in [
        ([folders / "zbest", "--mixtures", folders / "mixed"], "give --clean"),
        (["--mixtures", folders / "mixed"], "needs mixtures with transcripts"),
        (["--mixtures", folders / "list.csv", "--task", "pairs"], "two systems"),
        (["--mixtures", folders / "mixed", "--clean", folders / "clean/secret0.wav"], "lacks 11"),
        ([folders / "zbest"], "results.json"),
    ]:
        result = fragdec_command("listening-test", *options)
        assert result.exit_code == 1 and cause in result.stderr


def test_the_statistics_equal_scipys():
    rng, truth = np.random.default_rng(0), np.array([1.0, 0.2, -0.3, -0.9])
    wins = rng.binomial(20, 1 / (1 + np.exp(truth - truth[:, None])), (30, 4, 4)) * (1 - np.eye(4, dtype=int))
    fit = optimize.minimize(lambda x: (wins.sum(axis=0) * np.logaddexp(0, x - x[:, None])).sum(), np.zeros(4)).x
    scale = bradley_terry(wins)
    assert [own.value for own in scale] == pytest.approx(fit - fit.mean(), abs=0.005)
    assert all(own.low < value < own.high for own, value in zip(scale, truth, strict=True))
    values = rng.normal(50, 10, 12)
    assert mean_interval(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=0.3)
    x, y = np.array([[1, 2, 3], [1, 2, 3], [1, np.nan, np.nan]]), np.array([[1, 2, 3], [1, 3, 2], [1, 2, 3]])
    assert spearman_within(x, y).value == pytest.approx(0.75)
