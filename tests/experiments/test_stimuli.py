"""A listening test from a run's stored results."""

import json

import numpy as np
import pytest
import soundfile

from fragdec.evaluation.results import Results
from fragdec.evaluation.separation import si_sdr_db
from fragdec.experiments.stimuli import material_of_run
from fragdec.resources import DEMO

RECIPE = f"""
corpus = {{ test = {json.dumps(str(DEMO))} }}
noises = {{ fan = "fan.wav" }}
testing = {{ split = "test", noises = ["fan"], snrs_db = [0, 10], measured = 100 }}
systems = [
    {{ name = "plain" }},
    {{ name = "ours", mask = "soft", settings = {{ mask_bias = 2, beam = inf }} }},
    {{ name = "ideal", mask = "oracle" }},
]
"""


def test_the_sounds_are_those_that_the_run_measured(fragdec_command, text_file, tmp_path):
    soundfile.write(tmp_path / "fan.wav", np.random.default_rng(0).normal(0, 0.1, 80000), 8000)
    assert fragdec_command("run", text_file("mine.toml", RECIPE), "-o", tmp_path).exit_code == 0
    (path,) = tmp_path.glob("mine-*/results.json")
    material = material_of_run(path, ["ideal", "ours"], [0])
    assert {item.snr_db for item in material.results.items} == {0}
    _, (_, clean, *outputs) = material.sounds(material.results.items[1], True)
    stored = {one.name: one.outcomes[1].measures["SI-SDR (dB)"] for one in material.results.systems}
    assert [si_sdr_db(clean, own) for own in outputs] == pytest.approx([stored["ideal"], stored["ours"]], abs=0.01)

    assert fragdec_command("listening-test", path.parent, "-o", tmp_path / "test.html").exit_code == 0
    key = json.loads(next(tmp_path.glob("test-*.key.json")).read_text(encoding="utf-8"))
    assert {trial["task"] for trial in key["trials"]} == {"words", "quality", "interference", "pairs"}
    assert [one.name for one in Results.from_json(key["results"]).systems] == ["plain", "ours", "ideal"]
    for options, cause in [(["--system", "plain"], "'ours', 'ideal'"), (["--snr", 3], "at that SNR")]:
        assert cause in fragdec_command("listening-test", path, *options).stderr
    assert "is an input" in fragdec_command("listening-test", path.parent, "-o", path, "--overwrite").stderr
