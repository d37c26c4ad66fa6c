"""No command replaces an input, and none replaces another file of the user's without --overwrite."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from matplotlib.figure import Figure

from fragdec.formats.utterances import find_utterances
from fragdec.reports.page import Chapter, is_page_by, write_report
from fragdec.reports.plots import is_picture_by, save_figure
from fragdec.resources import BUNDLED

MASK = "import helper\ndef f(scene): return scene.ratemap > scene.floor_db + helper.MARGIN_DB\n"
RECIPE = """corpus = { test = "%s" }\ntesting = { split = "test" }\nsystems = [{ name = "plain" }]"""


@pytest.fixture
def run(fragdec_command, text_file, tmp_path, spoken, monkeypatch):
    """Runs a line of the shell among a user's files."""
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "data/wav.scp": "a a.flac\n",
        "data/text": f"a {spoken[1]}\n",
        "data/utt2spk": "a ann\n",
        "piped/wav.scp": "b cat 'b.flac' |\n",
        "list.csv": f"path,text\na.flac,{spoken[1]}\n",
        "other.csv": "path,text\nb.flac,one\n",
        "list.jsonl": '{"id": "b", "text": "one", "path": "b.flac"}\n',
        "wav.scp.old": "a a.flac\n",
        "files.lst": "a.flac\nb.flac\n",
        "notes.txt": "ask ann about the siren\n",
        "words.txt": "yes\nno\n",
        "m.py": MASK,
        "helper.py": "MARGIN_DB = 6\n",
        "package/__init__.py": "",
        "package/masks.py": MASK,
        "g.jsgf": "public <s> = one+;",
        "masks/masks.toml": "oracle = false\n",
        "site/index.html": "<h1>Ann's page</h1>",
        "mine.toml": RECIPE % "data",
        "corpus/man/ae/12a.wav": "",
    }.items():
        text_file(name, text)
    for name in ("a.flac", "b.flac", "corpus/man/ae/12a.wav"):
        soundfile.write(name, spoken[0], 8000)
    np.save("masks/a.npy", np.ones((3, 3)))
    np.savez("arrays.npz", x=[1])
    Figure().savefig("plot.png")
    Path("models").mkdir()
    shutil.copy(BUNDLED / "digits.npz", "models/ann.npz")
    shutil.copy(BUNDLED / "exemplars.npz", "exemplars.npz")
    os.link("a.flac", "hard.flac")
    Path("soft.png").symlink_to("a.flac")
    Path("shortcut").symlink_to("data", target_is_directory=True)
    return lambda line: fragdec_command(*shlex.split(line))


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused(run, line, cause):
    before, result = contents(), run(line)
    (message,) = result.stderr.splitlines()
    assert result.exit_code == 1 and cause in message
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        "decode a.flac -o a.flac",
        "decode data -o hard.flac",
        "decode data -o shortcut/text",
        "decode data/wav.scp -o data/utt2spk",
        "decode piped --allow-pipes -o b.flac",
        "decode list.csv -o list.csv",
        "decode a.flac --grammar g.jsgf -o g.jsgf",
        "decode a.flac --sources 2 --model models -o models/ann.npz",
        "decode a.flac --mask arrays.npz -o arrays.npz",
        "decode a.flac --mask m.py:f -o m.py",
        "decode a.flac --prior m.py:f -o helper.py",
        "decode a.flac --fragments m:f -o m.py",
        "decode a.flac --mask package.masks:f -o package/masks.py",
        "decode a.flac --mask-dir masks -o masks/masks.toml",
        "show list.csv -o soft.png",
        "separate a.flac -o new.wav --rest hard.flac",
        "repair a.flac --mask-dir masks -o masks",
        "train data --adapt --model models/ann.npz -o models/ann.npz",
        "train list.csv -o a.flac",
    ],
)
def test_an_input_is_never_replaced(run, line):
    assert_refused(run, f"{line} --overwrite", "is an input")


@pytest.mark.parametrize(
    "line",
    [
        *(f"decode a.flac -o {name}" for name in ("b.flac", "other.csv", "list.jsonl", "wav.scp.old", "files.lst")),
        *(
            f"decode a.flac -o {name}"
            for name in ("notes.txt", "words.txt", "m.py", "g.jsgf", "mine.toml", "arrays.npz")
        ),
        *(f"decode b.flac -o {name}" for name in ("data/text", "shortcut/text")),
        "show a.flac -o plot.png",
        "separate -o b.flac a.flac",
        "separate a.flac -o new.wav --rest b.flac",
        "repair a.flac -o masks",
        "train -o other.csv list.csv --adapt",
        "train list.csv --adapt -o exemplars.npz",
        "demo -o site",
        "data import tidigits corpus -o list.jsonl",
        "data import tidigits corpus -o data",
        "run mine.toml --export site",
    ],
)
def test_another_file_is_replaced_only_when_asked(run, line):
    assert_refused(run, line, "--overwrite")
    before = contents()
    assert run(f"{line} --overwrite").exit_code == 0
    assert contents() != before and contents().keys() >= before.keys()


@pytest.mark.parametrize(
    "line",
    [
        *(f"decode a.flac --format {format} -o heard.csv" for format in ("text", "trn", "ctm", "json")),
        "decode a.flac --sources 2 -o heard",
        "decode corpus -o corpus/heard.txt",
        "show a.flac -o new.pdf",
        "separate a.flac -o speech.wav --rest rest.flac",
        "train list.csv --adapt -o new.npz",
        "demo",
        "data import tidigits corpus -o new.jsonl",
        "data import tidigits corpus -o new",
    ],
)
def test_a_command_replaces_its_own_output(run, line):
    assert [run(line).exit_code, run(line).exit_code] == [0, 0]


def test_a_transcript_of_other_recordings_is_replaced_in_any_format(run):
    for recording, format in [("a", "json"), ("b", "ctm"), ("a", "trn"), ("b", "text"), ("a", "text")]:
        assert run(f"decode {recording}.flac --format {format} -o heard.txt").exit_code == 0


def test_a_link_to_itself_holds_nothing_to_lose(run):
    Path("loop").symlink_to("loop")
    assert run("decode a.flac -o loop").exit_code == 0


def test_one_commands_output_is_not_anothers(run):
    run("demo -o shown")
    assert_refused(run, "separate a.flac -o shown/siren-mixture.wav", "--overwrite")
    assert_refused(run, "show a.flac -o shown/siren.png", "--overwrite")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("decode gone.wav -o notes.txt/heard.txt", "notes.txt: cannot write"),
        ("decode gone.wav -o site", "is a folder"),
        ("show gone.wav -o new.doc", "must end in .png"),
        ("separate gone.wav -o new.wav --rest new.doc", "new.doc"),
        ("repair gone.wav -o notes.txt", "notes.txt: cannot write"),
        ("train gone.wav -o notes.txt/a/model.npz", "notes.txt: cannot write"),
        ("demo -o notes.txt", "notes.txt: cannot write"),
        ("run mine.toml -o notes.txt", "notes.txt: cannot write"),
        ("data import tidigits corpus -o notes.txt --overwrite", "notes.txt: cannot write"),
        ("data import tidigits corpus -o other.csv --overwrite", "other.csv: the name"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(run, line, cause):
    assert_refused(run, line, cause)


def test_a_replaced_data_directory_keeps_no_stale_table(run, text_file):
    text_file("data/segments", "a a 0 1\n")
    run("data import tidigits corpus -o data --overwrite")
    assert [one.words for one in find_utterances("data")] == [("one", "two")]


def test_an_export_replaces_an_earlier_one_unless_it_reads_that(run, text_file):
    for flag in ("", "--overwrite"):
        assert run(f"run mine.toml --export out {flag}").exit_code == 0
        assert all(one.path.is_file() for one in find_utterances("out/test"))
    text_file("again.csv", f"path,text\n{find_utterances('out/test')[0].path},one\n")
    text_file("again.toml", RECIPE % "again.csv")
    assert_refused(run, "run again.toml --export out --overwrite", "is an input")


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf", "eps", "ps", "jpg", "tiff", "webp"])
def test_a_picture_names_its_command(suffix, tmp_path):
    save_figure(Figure((1, 1)), path := tmp_path / f"a.{suffix}", "show")
    assert is_picture_by(path, "show") and not is_picture_by(path, "demo")


def test_a_paper_that_includes_a_picture_is_the_users(tmp_path):
    save_figure(Figure(), path := tmp_path / "a.pdf", "show")
    path.write_bytes(b"%PDF-1.5\n%\xd0\xd4\xc5\xd8\n" + path.read_bytes())
    assert not is_picture_by(path, "show")


def test_a_report_names_its_command(tmp_path):
    for command in ("score", "run"):
        write_report(path := tmp_path / "a.html", "", [Chapter(None)], command=command)
        assert [own for own in ("score", "run", "demo") if is_page_by(path, own)] == [command]
