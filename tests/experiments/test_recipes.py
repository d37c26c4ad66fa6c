import csv

import numpy as np
import pytest

from fragdec import CueWeights, Decoder, FragdecError, Model
from fragdec.corpora.mixing import mix
from fragdec.corpora.strings import Speech, active_rms, digit_strings
from fragdec.evaluation.alignment import count_errors
from fragdec.evaluation.results import Results
from fragdec.experiments import jobs
from fragdec.experiments.recipe import built_in_recipes, load_recipe
from fragdec.masks.network import Network

SMALL = """
[testing]
split = "dev"
noises = ["white"]
snrs_db = [10, 0]
strings = 4
measured = 0
[[systems]]
name = "=mine"
mask = '{mask}'
"""


@pytest.mark.parametrize("name", built_in_recipes())
def test_every_built_in_recipe_is_valid_and_has_a_quick_form(name):
    assert load_recipe(name) != load_recipe(name, quick=True)


@pytest.mark.parametrize(
    ("wrong", "right", "named"),
    [
        ("snr_db", "snrs_db", "testing.snr_db: unknown key"),
        ("whit", "white", "testing.noises.0"),
        ("[testing", "[testing]", "line 2"),
    ],
)
def test_a_mistake_in_a_recipe_is_named_in_one_line(fragdec_command, text_file, wrong, right, named):
    result = fragdec_command("run", text_file("mine.toml", SMALL.replace(right, wrong)))
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1 and "mine.toml" in line and named in line


def test_a_misspelt_setting_is_named(text_file):
    with pytest.raises(FragdecError, match="no setting 'beem': did you mean 'beam'"):
        load_recipe(str(text_file("mine.toml", SMALL + "tune = { beem = [1] }")))


def test_mixtures_have_their_snr_and_never_clip():
    rng = np.random.default_rng(0)
    samples = np.pad(rng.normal(size=4000), 4000)
    speech = Speech("", (), samples / active_rms(samples, 8000), 8000)
    for snr_db in (10, -40):
        mixture = mix(speech, [rng.normal(size=50_000)], snr_db, rng)
        assert 20 * np.log10(active_rms(mixture.speech, 8000) / mixture.noise.std()) == pytest.approx(snr_db, abs=0.01)
        assert np.abs(mixture.samples).max() < 1


def test_a_stopped_run_resumes_and_an_edited_plugin_is_run_afresh(
    corpora, fragdec_command, text_file, tmp_path, monkeypatch
):
    plugin = text_file("mine.py", "def mask(scene): return scene.ratemap > scene.floor_db + 6")
    arguments = "run", text_file("mine.toml", SMALL.format(mask=f"{plugin}:mask")), "-o", tmp_path / "out"
    run_job, done = jobs._run_job, []

    def stopping_once(aligner, systems, job):
        done.append(job[0].name)
        if len(done) == 2:
            raise KeyboardInterrupt
        return run_job(aligner, systems, job)

    monkeypatch.setattr(jobs, "_run_job", stopping_once)
    assert fragdec_command(*arguments).exit_code != 0
    first = fragdec_command(*arguments).stdout
    assert done == ["clean", "white10", "white10", "white0"]

    plugin.write_text("def mask(scene): return scene.ratemap > 0")
    assert fragdec_command(*arguments).stdout != first
    folders = list((tmp_path / "out").glob("mine-*"))
    assert len(folders) == 2
    assert (folders[0] / "counts.csv").read_text().splitlines()[1].startswith("'=mine,")


def test_the_quick_digits_recipe_trains_decodes_and_keeps_its_counts(corpora, fragdec_command, tmp_path):
    assert "our fragments" in fragdec_command("run", "digits", "--quick", "-o", tmp_path).stdout
    (folder,) = tmp_path.glob("digits-quick-*")
    results = Results.load(folder / "results.json")
    errors = {system.name: results.errors(system, lambda item: True) for system in results.systems}
    assert errors["our fragments"].errors < errors["no mask"].errors / 2 > errors["oracle mask"].errors
    rows = [
        row for row in csv.DictReader((folder / "counts.csv").read_text().splitlines()) if row["system"] == "no mask"
    ]
    assert sum(int(row["insertions"]) for row in rows) == errors["no mask"].insertions


def test_the_quick_bundle_recipe_makes_files_that_recognise_dev_strings(corpora, fragdec_command, tmp_path):
    """The strings hold 99 words. The networks start from nothing and train for seconds, so they need only run."""
    pytest.importorskip("torch")
    assert fragdec_command("run", "bundle", "--quick", "-o", tmp_path).exit_code == 0
    (folder,), strings = tmp_path.glob("bundle-quick-*"), digit_strings("dev", 8000, 0)[::6]
    options = {"weights": CueWeights.load(folder / "cue-weights.json"), "settings": {"min_confidence": 0}}
    for model, network in (("digits.npz", "learned.npz"), ("english.npz", "general.npz")):
        decoder = Decoder(folder / model, mask="learned", **options)
        assert (
            sum(count_errors(one.words, decoder.decode(one.samples, 8000).text.split()).errors for one in strings) <= 19
        )
        hybrid = Decoder(folder / model, mask=folder / network, **options)
        assert hybrid.pipeline.has_posteriors and np.isfinite(hybrid.decode(strings[0].samples, 8000).log_score)
    assert Network.load(folder / "voices.npz").states == Network.load(folder / "general.npz").states
    assert "It trained digits.npz" in (folder / "report.html").read_text(encoding="utf-8")
    assert "FSDD" in Model.load(folder / "digits.npz").provenance["speech"]
    assert len(Model.load(folder / "english.npz").with_words({"yes": ["Y", "EH", "S"]}).topology.states["yes"]) == 9


def test_the_quick_commands_recipe_hears_typed_words(corpora, fragdec_command, tmp_path):
    """Of six words, the default gets none wrong, clean or in noise. With no mask, two are wrong in noise."""
    assert fragdec_command("run", "commands", "--quick", "-o", tmp_path).exit_code == 0
    results = Results.load(next(tmp_path.glob("commands-quick-*/results.json")))
    assert {item.words for item in results.items} <= {("go",), ("no",), ("stop",), ("yes",)}
    default = results.systems[results.baseline]
    clean = results.errors(default, lambda item: item.noise == "clean")
    noisy = results.errors(default, lambda item: item.noise != "clean")
    assert (clean.words, clean.errors, noisy.words) == (6, 0, 6) and noisy.errors <= 1
