import pytest

from fragdec.errors import FragdecError
from fragdec.formats.text import MAX_LINES, read_text


def test_marks_and_line_endings_make_no_difference(text_file):
    assert read_text(text_file("a", "\ufeffé\r\nb\r\ufeffc\n")) == "é\nb\nc\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_refused_with_the_cure(tmp_path, encoding):
    (tmp_path / "a").write_text("a é", encoding=encoding)
    with pytest.raises(FragdecError, match="save it as UTF-8"):
        read_text(tmp_path / "a")


def test_the_limits_hold(text_file):
    with pytest.raises(FragdecError, match="limit of 3 bytes"):
        read_text(text_file("a", "four"), max_bytes=3)
    with pytest.raises(FragdecError, match="limit of 2,000,000 lines"):
        read_text(text_file("a", "\n" * (MAX_LINES + 1)))
