import math
import pickle
import re
from dataclasses import asdict, fields, replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from fragdec import Decoder, FragdecError, Settings
from fragdec.settings import (
    PRESETS,
    TUNED_MASKS,
    changes_in,
    find_preset,
    parse_assignments,
    read_settings,
    read_tables,
    table_names,
    tuned_settings,
    write_settings,
)


@pytest.mark.parametrize("changes", [{}, {"marginal": "bounded"}, {"beam": 120}, {"word_penalty": 3}])
def test_only_what_is_named_changes(changes, tmp_path):
    write_settings(tmp_path / "mine.toml", changes)
    tuned = asdict(Decoder(mask="cues").pipeline.settings)
    assert None not in tuned.values()
    named = Settings(**changes)
    for given in (changes, named, pickle.loads(pickle.dumps(named)), tmp_path / "mine.toml"):
        assert asdict(Decoder(mask="cues", settings=given).pipeline.settings) == tuned | changes


def test_a_changed_copy_names_no_more_than_it_was_told():
    assert changes_in(replace(Settings(marginal="bounded"), beam=80)) == {"marginal": "bounded", "beam": 80}


def test_a_changed_copy_keeps_any_value_that_it_is_given():
    for key, value in read_tables()["all"].items():
        changed = replace(Settings(), **{key: value})
        assert asdict(tuned_settings("learned").updated(changed))[key] == value


def test_every_mask_has_every_setting_for_either_bundle():
    assert read_tables()["all"].keys() == asdict(Settings()).keys()
    every = product((*TUNED_MASKS, *PRESETS), ("fixed", "fragments"), ("digits", "english"), (True, False))
    assert read_tables().keys() <= {name for one in every for name in table_names(*one)}


def test_one_decoders_settings_carry_over_whole_to_another():
    settings = replace(Decoder(mask="oracle", allow_oracles=True).pipeline.settings, beam=80)
    assert Decoder(mask="cues", settings=settings).pipeline.settings == settings


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"word_penalti": 1}, "did you mean 'word_penalty'"),
        ({"Beam": 1}, "did you mean 'beam'"),
        ({"xyz": 1}, "choose from marginal, "),
        ({"marginal": "plane"}, "bounded, plain or averaged, not 'plane'"),
        ({"marginal": ["plain"]}, "bounded, plain or averaged"),
        ({"beam": "80"}, "beam must be a number"),
        ({"beam": True}, "beam must be a number"),
        ({"beam": 0}, "beam must be a number from 0.001 to inf"),
        ({"word_penalty": math.inf}, "word_penalty must be a number"),
        ({"most_open": 2.5}, "a whole number from 0 to 8"),
        ({"most_open": 9}, "a whole number from 0 to 8"),
        ({"spectral_weight": -1}, "from 0 to"),
        *(({field.name: math.nan}, f"{field.name} must be") for field in fields(Settings)),
    ],
)
def test_a_bad_setting_says_what_is_wanted(changes, message):
    for make in (lambda: Settings(**changes), lambda: Settings().updated(changes)):
        with pytest.raises(FragdecError, match=message):
            make()


def test_none_in_a_mapping_is_no_value():
    with pytest.raises(FragdecError, match="beam must be a number"):
        Settings().updated({"beam": None})


def test_numbers_of_any_type_become_plain_ones():
    settings = Settings(beam=np.float32(80), smallest=12.0, word_penalty=np.int64(3))
    assert list(map(type, (settings.beam, settings.smallest, settings.word_penalty))) == [float, int, float]


def test_assignments():
    typed = ["beam=inf", "marginal = 'plain'", "word-penalty=\N{MINUS SIGN}2.5", "most_open=5", "most_open=2"]
    assert parse_assignments(typed) == {"beam": math.inf, "marginal": "plain", "word_penalty": -2.5, "most_open": 2}
    for bad, message in {"beam": "KEY=VALUE", "beam=": "a number", "beam=1,5": "a number", "bean=1": "'beam'"}.items():
        with pytest.raises(FragdecError, match=message):
            parse_assignments([bad])


def test_a_file_keeps_every_value(tmp_path):
    settings = tuned_settings("cues").updated({"marginal": "plain", "speech_bonus": 1e-7})
    write_settings(tmp_path / "all.toml", settings, "two\nlines")
    assert read_settings(tmp_path / "all.toml") == asdict(settings)


def test_a_file_as_notepad_saves_it(tmp_path):
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbfbeam = 80 # wide\r\n\r\nmarginal = 'plain'")
    assert read_settings(tmp_path / "mine.toml") == {"beam": 80, "marginal": "plain"}


@pytest.mark.parametrize("text", ["version = 2", "bean = 1", "beam = nan", "marginal = plain", "[cues]\nbeam = 1"])
def test_a_bad_file_is_named(text, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(FragdecError, match=r"mine\.toml: "):
        read_settings(tmp_path / "mine.toml")


def test_presets():
    for name, preset in PRESETS.items():
        assert changes_in(find_preset(name).settings) == preset.settings
    with pytest.raises(FragdecError, match="choose from textbook"):
        find_preset("text")


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs/settings.md").read_text(encoding="utf-8")
    tables = manual.partition("## Every setting")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"^\| `(\w+)` \|", tables, re.MULTILINE)) == sorted(asdict(Settings()))
