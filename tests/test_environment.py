"""Read-only installs, forks and full disks."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fragdec
from fragdec.resources import DEMO

RECORDING = DEMO / "knocks.flac"


def test_a_read_only_install_with_no_writable_home_decodes(decoder, tmp_path):
    # Permissions do not bind root, so a file stands wherever a folder would have to be made.
    package = shutil.copytree(
        Path(fragdec.__file__).parent, tmp_path / "fragdec", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    before = set(tmp_path.rglob("*"))
    command = [sys.executable, "-m", "fragdec", "decode", RECORDING]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | homes, text=True)
    assert output == f"knocks {decoder.decode(RECORDING).text}\n"
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_decodes_as_its_parent_did(decoder):
    expected, context = decoder.decode(RECORDING), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: sys.exit(decoder.decode(RECORDING) != expected), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size to stand for a full disk")
def test_a_full_disk_spares_earlier_results_and_the_recipe_resumes(fragdec_command, text_file, tmp_path):
    tables = f"""corpus = {{ test = '{DEMO}' }}\ntesting = {{ split = "test" }}\nsystems = [{{ name = "plain" }}]"""
    arguments = ["run", str(text_file("mine.toml", tables)), "-o", str(tmp_path / "runs")]
    expected = fragdec_command(*arguments).stdout
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    limited = "import resource, fragdec.cli as c; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)); c.main()"
    for options in ([], ["--mask", "none"]):
        process = subprocess.run([sys.executable, "-Bc", limited, *arguments, *options], capture_output=True, text=True)
        assert process.returncode == 1 and "Traceback" not in process.stderr
        assert process.stderr.splitlines()[-1].endswith(".json: File too large")
        assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    assert fragdec_command(*arguments).stdout == expected


def test_a_full_disk_spares_the_earlier_model(decoder, text_file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    earlier = text_file("model.npz", "earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.npz"):
        decoder.model.save(earlier)
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]
