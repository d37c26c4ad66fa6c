from fragdec.evaluation.results import Results
from fragdec.experiments.materials import Materials
from fragdec.masks.weights import BUNDLED_WEIGHTS
from fragdec.models.model import BUNDLED_MODEL

RECIPE = """
training = { words = true, cues = true, network = { scenes = 1, epochs = 1 } }
testing = { split = "dev", snrs_db = [0], strings = 12 }
systems = [{ name = "ours", mask = "soft" }]
folds = [{ speakers = ["george"], noises = ["dog"] }]
"""


def test_a_fold_tests_one_new_thing_at_a_time_and_writes_a_report(
    corpora, fragdec_command, text_file, tmp_path, monkeypatch
):
    # The bundled files stand in for the training, which would take minutes.
    monkeypatch.setattr(Materials, "model_path", BUNDLED_MODEL)
    monkeypatch.setattr(Materials, "weights_path", lambda *_: BUNDLED_WEIGHTS)
    printed = fragdec_command("run", text_file("mine.toml", RECIPE), "-o", tmp_path).stdout
    (folder,) = tmp_path.glob("mine-*")
    results = Results.load(folder / "results.json")
    assert {(item.noise, item.speaker == "george") for item in results.items} == {("clean", True), ("dog", False)}
    in_noise = results.errors(results.systems[1], lambda item: item.noise == "dog")
    assert printed.splitlines()[-1].split()[-2] == f"{in_noise.rate_percent:.1f}"
    assert "left out of training" in (folder / "report.html").read_text(encoding="utf-8")
