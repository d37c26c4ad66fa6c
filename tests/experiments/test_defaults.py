"""The stage that tunes the bundled settings."""

from dataclasses import replace

from fragdec.experiments.tuning import defaults
from fragdec.experiments.tuning.defaults import STARTING_SETTINGS, Trained, tune_defaults
from fragdec.masks.weights import BUNDLED_WEIGHTS
from fragdec.models.model import BUNDLED_MODEL
from fragdec.settings import read_tables, tuned_settings

TRAINED = Trained({"digits": BUNDLED_MODEL}, {}, BUNDLED_WEIGHTS)


def test_a_tuned_value_changes_its_own_table_and_none_that_inherits_from_it(monkeypatch, tmp_path):
    changed = ("cues", "fixed", "digits", True)
    monkeypatch.setattr(
        defaults, "_tuned", lambda table, start, *_: start | {"divisor": 0.5} if table == changed else start
    )
    tune_defaults(TRAINED, 1, tmp_path / "settings.toml")
    for table in defaults._tables():
        start = tuned_settings(*table, STARTING_SETTINGS)
        expected = replace(start, divisor=0.5) if table == changed else start
        assert tuned_settings(*table, tmp_path / "settings.toml") == expected


def test_the_bundled_settings_differ_from_the_starting_ones_only_in_what_is_tuned():
    never_tuned = ["beam", "most_open", "certainty", "min_confidence", "garbage_cost", "marginal_step", "smallest"]
    for table in defaults._tables():
        bundled, start = vars(tuned_settings(*table)), vars(tuned_settings(*table, STARTING_SETTINGS))
        assert [bundled[name] for name in never_tuned] == [start[name] for name in never_tuned]


def test_a_penalty_that_loses_words_is_tuned_down_or_outweighed(corpora):
    start = read_tables(STARTING_SETTINGS)["all"] | {"word_penalty": 50.0, "filler_cost": 3.0}
    found = defaults._tuned(defaults._Table("soft", "fixed", "digits"), start, TRAINED, 500)
    assert found["word_penalty"] < 50 or found["cepstral_weight"] > start["cepstral_weight"]
