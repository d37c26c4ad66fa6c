"""Recipes on a user's own corpus, noises, model and masks."""

import csv
import shutil

import librosa
import numpy as np
import pytest
import soundfile

from fragdec import Decoder, FragdecError, Model
from fragdec.corpora import catalogue
from fragdec.evaluation.results import Results
from fragdec.experiments import jobs
from fragdec.experiments.recipe import load_recipe
from fragdec.formats.utterances import find_utterances
from fragdec.models.jsgf import read_jsgf
from fragdec.resources import DEMO, RECIPES

RECIPE = """
corpus = { test = "test.csv" }
noises = { fan = "fan.wav" }
testing = { split = "test", noises = ["fan"], snrs_db = [0], measured = 0 }
systems = [{ name = "ours", mask = "learned" }]
"""


@pytest.fixture
def run(fragdec_command, text_file, tmp_path, monkeypatch):
    """Runs `mine.toml`. Each result also lists the systems that had to be decoded for it."""
    rows = [f"{shutil.copy(one.path, tmp_path)},{' '.join(one.words)}" for one in find_utterances(DEMO)]
    text_file("test.csv", "\n".join(["path,text", *rows]))
    text_file("mine.toml", RECIPE)
    soundfile.write(tmp_path / "fan.wav", np.random.default_rng(0).normal(0, 0.1, 80000), 16000)
    monkeypatch.chdir(tmp_path)
    load_systems, built = jobs.load_systems, set()
    monkeypatch.setattr(
        jobs, "load_systems", lambda configs: built.update(one.system.name for one in configs) or load_systems(configs)
    )

    def run(*options):
        built.clear()
        result = fragdec_command("run", "mine.toml", *options)
        result.decoded = {name.partition(",")[0] for name in built}
        return result

    return run


def latest(tmp_path):
    return max(tmp_path.glob("fragdec-runs/mine-*"), key=lambda folder: (folder / "results.md").stat().st_mtime_ns)


def test_added_rows_reuse_stored_work_and_nothing_stale(run, text_file, tmp_path):
    plugin = """import pathlib, helper
MARGIN_DB = float(pathlib.Path(__file__).with_name("weights.txt").read_text())
def mask(scene): return helper.height_db(scene) > MARGIN_DB
"""
    helper = "def height_db(scene): return scene.ratemap - scene.floor_db"
    for name, text in {"a.py": plugin, "helper.py": helper, "weights.txt": "6"}.items():
        text_file(name, text)
    assert run().decoded == {"ours"}
    both = "--mask", "a.py:mask", "--mask", "soft"
    result = run(*both)
    assert result.decoded == {"a.py:mask", "soft"} and "| a.py:mask, fragments" in result.stdout
    assert run(*both).decoded == set()
    for name, text in {"a.py": plugin + "# edited", "helper.py": helper + "  # edited", "weights.txt": "9"}.items():
        text_file(name, text)
        assert run(*both).decoded == {"a.py:mask"}
    text_file("test.csv", (tmp_path / "test.csv").read_text() + " nine")
    assert run().decoded == {"ours"}
    soundfile.write("fan.wav", np.random.default_rng(1).normal(0, 0.1, 80000), 16000)
    assert run().decoded == {"ours"}


def test_only_an_oracle_gets_the_answer_and_every_table_says_so(run, text_file, tmp_path):
    source = """import numpy as np, fragdec
def honest(scene, *answer):
    assert not answer and not scene.id and scene.sample_rate == 16000
    return np.ones(scene.shape)
@fragdec.oracle
def cheat(scene, speech, noise):
    np.testing.assert_allclose(scene.samples, speech.samples + noise.samples)
    return speech.ratemap > noise.ratemap
@fragdec.oracle
def cut(scene, mask, speech, noise): return (speech.ratemap > noise.ratemap).astype(int)
@fragdec.oracle
def weigh(scene, mask, fragments, speech, noise): return fragments.means(speech.ratemap - noise.ratemap)
"""
    text_file("a.py", source)
    masks = "--mask", "a.py:honest", "--mask", "a.py:cheat"
    tables = run(*masks, "--fragments", "a.py:cut", "--prior", "a.py:weigh", "--rate", 16000).stdout
    for text in (tables, (latest(tmp_path) / "counts.csv").read_text()):
        rows = [line for line in text.splitlines() if "a.py" in line and "min_confidence" not in line]
        assert len(rows) >= 12 and all(("(oracle, untuned)" in row) != ("honest" in row) for row in rows)


def test_a_plugin_changes_no_other_systems_result(run, text_file, tmp_path):
    source = """import numpy as np
def vandal(scene, mask):
    for array in (scene.ratemap, scene.samples, mask):
        array.flags.writeable = True
        array[:] = 0
    return np.zeros(scene.shape, int)
"""
    text_file("a.py", source)
    outcomes = []
    for options in ((), ("--fragments", "a.py:vandal")):
        run(*options, "--fragments", "grouped")
        outcomes.append(Results.load(latest(tmp_path) / "results.json").systems[-2].outcomes)
        shutil.rmtree("fragdec-runs")
    assert outcomes[0] == outcomes[1]


def test_masks_come_back_from_an_export_and_a_bad_one_costs_only_itself(run, text_file, tmp_path):
    assert run("--export", "out", "--rate", 16000).exit_code == 0
    assert "not empty" in run("--export", "out").stderr
    text_file("masks/masks.toml", "oracle = true\nstft = { sample_rate = 16000, hop = 128, fft_size = 512 }")
    for utterance in find_utterances(tmp_path / "out/test"):
        speech, noise = (soundfile.read(f"out/test/{part}/{utterance.id}.wav")[0] for part in ("speech", "noise"))
        np.testing.assert_allclose(utterance.read()[0], speech + noise, atol=1e-4)
        speech, noise = (np.abs(librosa.stft(one, n_fft=512).T) for one in (speech, noise))
        np.save(f"masks/{utterance.id}", speech > noise)
    assert "has no file for the id 'test_fan0" in run("--mask-dir", "masks").stderr
    options = "--mask-dir", "masks", "--rate", 16000
    result = run(*options)
    assert result.exit_code == 0 and "masks, fixed (oracle, untuned)" in result.stdout

    text_file("a.py", "def blind(scene, mask):\n    assert not scene.id\n    return (mask > 0.5).astype(int)")
    row = '{ name = "both", mask_dir = "masks", method = "fragments", fragments = "a.py:blind" }'
    text_file("mine.toml", RECIPE.replace('"learned" }', f'"learned" }}, {row}'))
    assert run("--rate", 16000).exit_code == 0
    text_file("mine.toml", RECIPE)

    np.save("masks/knocks", np.load("masks/knocks.npy").T)
    result = run(*options)
    assert (
        result.exit_code == 1 and "knocks.npy" in result.stderr and "Failures counted as deletions: 2" in result.stdout
    )
    outcomes = Results.load(latest(tmp_path) / "results.json").systems[1].outcomes
    assert [bool(outcome.failure) for outcome in outcomes] == [True] + [False] * 5
    page = (latest(tmp_path) / "report.html").read_text(encoding="utf-8")
    assert "knocks.npy" in page and tmp_path.name not in page


def test_a_bad_recording_is_left_out_and_named(run, text_file, tmp_path):
    text_file("siren.flac", "hello")
    result = run()
    assert result.exit_code == 1 and "siren.flac" in result.stderr and "| ours" in result.stdout
    assert len(Results.load(latest(tmp_path) / "results.json").items) == 4


def test_an_id_cannot_lead_an_export_out_of_its_folder(run, text_file, tmp_path):
    text_file("test.csv", "id,path,text\n../../../a:b,knocks.flac,one")
    run("--export", "out")
    assert all((tmp_path / "out/test/mixture") in one.path.resolve().parents for one in find_utterances("out/test"))


def test_the_training_split_is_exported_with_ids_of_its_own(corpora, fragdec_command, tmp_path):
    assert fragdec_command("run", "digits", "--quick", "--export", tmp_path).exit_code == 0
    recipe = load_recipe("digits", quick=True)
    splits = {split: find_utterances(tmp_path / split) for split in ("train", "dev", "test")}
    assert len(splits["train"]) == recipe.testing.strings * recipe.export_copies
    assert all(one.id.startswith(split) and one.words for split, own in splits.items() for one in own)


def test_the_quick_an4_recipe_learns_its_vocabulary_at_16_khz(corpora, fragdec_command, tmp_path):
    assert fragdec_command("run", "an4", "--quick", "-o", tmp_path).exit_code == 0
    (folder,) = tmp_path.glob("an4-quick-*")
    model = Model.load(folder / "model.npz")
    vocabulary = {word for utterance in catalogue.speech("an4", "train") for word in utterance.words}
    assert model.front_end.sample_rate == 16000
    assert model.triphones
    assert set(model.topology.words) == vocabulary < {arc.word for arc in read_jsgf(RECIPES / "an4.jsgf").arcs}
    assert Decoder(model).pipeline.settings == Decoder(model, mask="general").pipeline.settings
    rows = csv.DictReader((folder / "counts.csv").read_text().splitlines())
    clean = next(row for row in rows if row["system"] == "cues, fragments")
    assert sum(int(clean[kind]) for kind in ("substitutions", "deletions", "insertions")) < int(clean["words"]) / 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('test = "test.csv"', 'dev = "test.csv"', "needs corpus.test"),
        ('"test.csv"', '"gone.csv"', "corpus.test: .*gone.csv: no such file"),
        ("{ test =", '{ train = "test.csv", test =', "same recordings"),
        ("{ fan =", "{ white =", "built in"),
        ('"learned"', '"learned", tune = { beam = [9] }', "tune needs corpus.dev"),
        ('"learned"', '"learned", prior = "uniform"', 'need method = "fragments"'),
        ('mask = "learned"', 'recogniser = "mfcc-clean"', "only on digits"),
        (RECIPE, "", "nothing to do"),
        ("[0]", "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_recipe_that_cannot_work_is_refused_at_once(run, text_file, old, new, cause):
    with pytest.raises(FragdecError, match=f"mine.toml: .*{cause}"):
        load_recipe(str(text_file("mine.toml", RECIPE.replace(old, new))))
