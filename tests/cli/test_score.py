import json

import pytest
from click.testing import CliRunner

from fragdec.cli import main


@pytest.fixture
def score(tmp_path, text_file, monkeypatch):
    text_file("data/text", "a one oh\nb two\n")
    text_file("first", "a one zero six\n")
    text_file("second.trn", "one oh (a)\ntwo (b)\n")
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, ["score", *arguments])


def test_the_table_has_a_row_for_each_file(score):
    assert score("data", "first", "second.trn").stdout.splitlines() == [
        " WER %  words  sub  del  ins  utterances  no hypothesis  file",
        "100.00      3    1    1    1           2              1  first",
        "  0.00      3    0    0    0           2              0  second.trn",
    ]


def test_json_gives_one_files_counts_at_the_top(score):
    result = json.loads(score("data", "first", "--format", "json", "--word-map", "digits").stdout)
    assert [result[key] for key in ("words", "substitutions", "deletions", "insertions", "missing")] == [3, 0, 1, 1, 1]


def test_json_has_no_infinite_rate(score, text_file):
    result = json.loads(score(str(text_file("silent", "a\n")), "first", "--format", "json").stdout)
    assert (result["insertions"], result["wer_percent"]) == (3, None)


def test_a_missing_file_gets_one_line(score):
    result = score("data", "absent")
    assert (result.exit_code, result.stderr) == (1, "Error: absent: No such file or directory\n")
