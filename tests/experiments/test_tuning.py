"""The search on errors whose best settings are known, and then in recipes and in `fragdec tune`."""

import csv
import math
from dataclasses import asdict

import numpy as np
import pytest

from fragdec import Decoder, FragdecError
from fragdec.evaluation.alignment import WordErrors
from fragdec.evaluation.results import Results
from fragdec.experiments.recipe import load_recipe
from fragdec.experiments.tuning.candidates import heard_by, retuned
from fragdec.experiments.tuning.search import best_listed, narrowest_beam, search
from fragdec.experiments.tuning.steps import Perturbation
from fragdec.frontend.scene import Scene
from fragdec.resources import DEMO
from fragdec.settings import read_settings

STEPS = {name: Perturbation(1, -9, 9) for name in "xyz"}
LUCK = np.random.default_rng(0).random((3, 600, 5))


def valley(values, numbers):
    """Steep across x + y = 0, with insertions on one side and deletions on the other. It is lowest at (2, -2, any)."""
    across, along = values["x"] + values["y"], values["x"] - values["y"] - 4
    chances = np.array([0.1 + 0.008 * along**2, -0.2 * across, 0.2 * across])
    return [WordErrors(5, *(LUCK[:, k] < chances[:, None]).sum(axis=1)) for k in numbers]


def test_it_follows_a_narrow_valley_within_its_budget():
    spent = []
    found = search(lambda *own: spent.extend(own[1]) or valley(*own), 600, {"x": 0, "y": 0, "z": 0, "held": 7}, STEPS)
    assert (found.values["x"], found.values["y"], found.values["held"]) == pytest.approx((2, -2, 7), abs=0.5)
    assert found.after.errors < 0.6 * found.before.errors and len(spent) <= 2000


def test_it_starts_from_other_settings_that_are_clearly_better():
    far, near = {"x": -9, "y": 9, "z": 0}, {"x": 2, "y": -2, "z": 0}
    assert search(valley, 600, far, STEPS).values["x"] < 0  # Every word is wrong there, so there is no slope.
    assert search(valley, 600, far, STEPS, [far | {"z": 1}, near, far | {"z": 2}]).values["x"] > 1


def test_it_seldom_takes_noise_for_a_gain():
    rng, start = np.random.default_rng(0), dict.fromkeys(STEPS, 0)

    def noise(values, numbers):
        return [WordErrors(5, count) for count in rng.integers(3, size=len(numbers))]

    assert sum(search(noise, 30, start, STEPS).values != start for _ in range(40)) <= 10


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_trials_change_nothing(count):
    start = dict.fromkeys(STEPS, 0)
    assert search(valley, count, start, STEPS, [start | {"x": 1}]).values == start


def test_of_listed_values_the_best_is_kept():
    assert best_listed(valley, 600, {"x": 2, "y": 5}, {"y": [-4, -2, 0]}) == {"x": 2, "y": -2}


def test_errors_that_a_beam_removes_do_not_excuse_those_that_it_adds():
    def score(values, numbers):
        return [WordErrors(10, (k + (values["beam"] < 70)) % 2 + (k == 0 and values["beam"] < 200)) for k in numbers]

    assert narrowest_beam(score, 100, {}) == (80, pytest.approx(0.1))


@pytest.mark.parametrize("min_confidence", [0, 0.5])
def test_a_candidate_hears_as_a_new_decoder_would(spoken, min_confidence):
    scene = Scene(spoken[0], 8000)
    changes = {"word_penalty": -4, "prior_weight": 0.5, "smallest": 9, "mask_bias": 1, "min_confidence": min_confidence}
    changed, new = retuned(Decoder(mask="cues"), changes), Decoder(mask="cues", settings=changes)
    assert changed.decode(scene) == new.decode(scene)
    assert heard_by(changed, scene) == [new.decode(scene).text.split()]


RECIPE = """
min_confidence = 0
baseline = "oracle"
testing = { split = "test", noises = ["white"], snrs_db = [5], strings = 4, clean = false, measured = 0 }
tuning = { strings = 24, decodes = 150 }
systems = [
    { name = "oracle", mask = "oracle" },
    { name = "lax", mask = "mine.py:lax", settings = { density_db = 11 } },
    { name = "as it is", mask = "mine.py:lax", tune = false },
    { name = "files", mask_dir = "masks" },
    { name = "vote", combine = ["oracle", "lax", "as it is"] },
]
"""
PLUGINS = """
import fragdec
@fragdec.oracle
def ideal(scene, speech, noise): return speech.ratemap - noise.ratemap > -3
def lax(scene): return 0.7 + 0.3 * (scene.ratemap > scene.floor_db + 5)
"""


def test_a_recipe_tunes_every_row_alike_and_marks_the_others(corpora, fragdec_command, text_file, tmp_path):
    plugins, recipe = text_file("mine.py", PLUGINS), text_file("mine.toml", RECIPE)
    (tmp_path / "masks").mkdir()
    fragdec_command("run", recipe, "--export", tmp_path / "out")
    for path in (tmp_path / "out/test/mixture").iterdir():
        np.save(tmp_path / "masks" / path.stem, Decoder(mask="hard").explain(path).evidence.speech)
    result = fragdec_command("run", recipe, "--mask", f"{plugins}:ideal", "-o", tmp_path)
    assert result.exit_code == 0 and "files is not tuned" in result.stderr
    (folder,) = tmp_path.glob("mine-*")
    fixed, searched, oracle, lax, as_it_is, files, vote = Results.load(folder / "results.json").systems

    assert (fixed.settings, fixed.outcomes) == (oracle.settings, oracle.outcomes)
    assert [one.is_tuned for one in (fixed, searched, oracle, lax, as_it_is, files)] == [True] * 4 + [False] * 2
    assert fixed.is_users and lax.is_users and oracle.is_baseline and not oracle.is_users
    decodes = asdict(Decoder(mask=f"{plugins}:lax", method="fixed", min_confidence=0).pipeline.settings)
    assert as_it_is.settings == files.settings == decodes
    assert lax.settings["density_db"] == 11 and lax.settings["mask_bias"] < decodes["mask_bias"]
    assert len(vote.outcomes) == 4 and vote.is_oracle

    names = {row["system"] for row in csv.DictReader((folder / "counts.csv").read_text().splitlines())}
    assert {"lax", "as it is (untuned)", "files (untuned)"} < names and "| files (untuned)" in result.stdout


def test_a_row_is_tuned_only_in_the_noises_that_it_names(corpora, fragdec_command, text_file, tmp_path):
    def settings(name, noises, row):
        tuning = f"tuning = {{ strings = 6, decodes = 1, clean = false, noises = {noises} }}"
        lists = "tune = { filler_cost = [2, 3, 4, 6, 9], word_penalty = [0, 10, 20] }"
        text = RECIPE.partition("tuning")[0] + f'{tuning}\nsystems = [{{ name = "oracle", {lists}{row} }}]'
        result = fragdec_command("run", text_file(f"{name}.toml", text), "-o", tmp_path)
        return [Results.load(path).systems[0].settings for path in tmp_path.glob(f"{name}-*/results.json")] or result

    named = settings("named", ["talker", "white"], ', tune_in = ["white"]')
    assert named == settings("alone", ["white"], "") != settings("both", ["talker", "white"], "")
    assert "tune_in names none" in settings("wrong", ["white"], ', tune_in = ["pink"]').stderr


def test_tuning_mixes_as_testing_does_unless_told_otherwise(text_file):
    recipe = load_recipe(str(text_file("mine.toml", RECIPE.partition("systems")[0] + 'systems = [{name="oracle"}]')))
    mixing = recipe.tuning.mixing(recipe.testing)
    assert (mixing.split, mixing.noises, mixing.clean, mixing.strings) == ("dev", ["white"], False, 24)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('combine = ["oracle", "gone"]', "combines 'gone'"),
        ('combine = ["oracle", "oracle"], mask = "soft"', "takes no mask"),
        ('preset = "text"', "no preset 'text'"),
        ("settings = { beam = nan }", "beam must be a number"),
        ('tune = { marginal = ["plane"] }', "not 'plane'"),
    ],
)
def test_a_row_that_cannot_work_is_refused(text_file, row, cause):
    systems = f'systems = [{{ name = "oracle" }}, {{ name = "b", {row} }}]'
    with pytest.raises(FragdecError, match=cause):
        load_recipe(str(text_file("mine.toml", RECIPE.partition("systems")[0] + systems)))


def test_tune_writes_settings_that_make_fewer_errors(fragdec_command, text_file, tmp_path):
    said = dict(line.split(maxsplit=1) for line in (DEMO / "text").read_text().splitlines())
    rows = [f"{id}{k},{DEMO / id}.flac,{words}" for id, words in said.items() for k in range(6)]
    data = text_file("dev.csv", "\n".join(["id,path,text", *rows, "bad,gone.wav,one"]))
    start, output = text_file("start.toml", "filler_cost = 0.5\nword_penalty = 50"), tmp_path / "tuned.toml"
    options = "--method", "fixed", "--settings", start, "--set", "mask_bias=0.25", "--decodes", 100
    result = fragdec_command("tune", data, *options, "-o", output)
    assert result.exit_code == 1 and "gone.wav" in result.stderr and "errors fell" in result.stdout
    tuned = read_settings(output)
    assert tuned["mask_bias"] == 0.25 and math.isfinite(tuned["beam"])
    heard = [Decoder(method="fixed", settings=own).decode(DEMO / "knocks.flac").text for own in (start, output)]
    assert heard[0] != heard[1] == said["knocks"]

    assert "--overwrite" in fragdec_command("tune", data, "-o", start).stderr
    assert "is an input" in fragdec_command("tune", data, "-o", data, "--overwrite").stderr
    assert "no transcript" in fragdec_command("tune", DEMO / "knocks.flac", "-o", output).stderr
    assert read_settings(output) == tuned
