import errno
import os
import subprocess
import sys

import pytest

from fragdec.formats.files import write_atomically, write_lines

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_a_full_disk_leaves_the_earlier_file_whole(text_file):
    path = text_file("model.npz", "earlier")
    with pytest.raises(OSError, match=r"model\.npz"), write_atomically(path) as temporary:
        assert temporary.suffix == ".npz"
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_folders_are_made_and_permissions_are_normal_or_kept(tmp_path, text_file):
    path = tmp_path / "new" / "a"
    write_lines(path, ["one"])
    assert path.stat().st_mode == text_file("plain", "").stat().st_mode
    path.chmod(0o640)
    write_lines(path, ["two"])
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("two\n", 0o640)


@posix_only
def test_a_link_stays_a_link(tmp_path, text_file):
    target = text_file("far/target", "earlier")
    (tmp_path / "link").symlink_to(target)
    write_lines(tmp_path / "link", ["later"])
    assert (tmp_path / "link").is_symlink()
    assert target.read_text() == "later\n"


@posix_only
def test_standard_output_is_appended_to(text_file):
    log = text_file("log", "earlier\n")
    with log.open("a") as output:
        code = "from fragdec.formats.files import write_lines; write_lines('/dev/stdout', ['later'])"
        subprocess.run([sys.executable, "-c", code], stdout=output, check=True)
    assert log.read_text() == "earlier\nlater\n"
