import numpy as np
import pytest
import soundfile

from fragdec.corpora.importers import import_corpus
from fragdec.errors import FragdecError
from fragdec.formats.utterances import find_utterances


def described(output):
    return [(u.id, " ".join(u.words), u.speaker, u.sex) for u in find_utterances([output], allow_pipes=True)]


@pytest.mark.parametrize("output", ["train.jsonl", "data"])
def test_tidigits(tmp_path, text_file, output):
    for name in ["train/man/ae/1z9oa.wav", "train/WOMAN/AC/3B.WAV"]:
        soundfile.write(text_file(name, ""), np.zeros(200), 20000, format="NIST")
    import_corpus("tidigits", tmp_path / "train", tmp_path / output)
    assert described(tmp_path / output) == [
        ("WOMAN/AC/3B", "three", "ac", "f"),
        ("man/ae/1z9oa", "one zero nine oh", "ae", "m"),
    ]
    assert find_utterances([tmp_path / output])[0].read()[1] == 20000


def test_shortened_tidigits_is_read_through_sph2pipe(tmp_path, text_file):
    text_file("train/man/ae/1a.wav", "NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v1.09\n")
    import_corpus("tidigits", tmp_path / "train", tmp_path / "data")
    assert find_utterances([tmp_path / "data"], allow_pipes=True)[0].command.startswith("sph2pipe -f wav ")
    with pytest.raises(FragdecError, match="only a data directory"):
        import_corpus("tidigits", tmp_path / "train", tmp_path / "train.jsonl")


def test_aurora2(tmp_path, text_file, caplog):
    for name in ["testa/N1_SNR-5/FAK_1ZOB.08", "train/clean/MAE_7A.08", "noises/subway.raw"]:
        np.array([16384], ">i2").tofile(text_file(f"aurora/{name}", ""))
    import_corpus("aurora2", tmp_path / "aurora", tmp_path / "all.jsonl")
    assert described(tmp_path / "all.jsonl") == [
        ("testa/N1_SNR-5/FAK_1ZOB", "one zero oh", "fak", "f"),
        ("train/clean/MAE_7A", "seven", "mae", "m"),
    ]
    samples, rate = find_utterances([tmp_path / "all.jsonl"])[0].read()
    assert (samples.tolist(), rate) == ([0.5], 8000)
    assert "left out 1 audio files" in caplog.text
    assert "both training and test" in caplog.text
    with pytest.raises(FragdecError, match=r"write a \.jsonl manifest"):
        import_corpus("aurora2", tmp_path / "aurora", tmp_path / "data")


def test_another_layout_is_refused(tmp_path, text_file):
    text_file("speech/hello.wav", "")
    with pytest.raises(FragdecError, match="no recordings named like"):
        import_corpus("tidigits", tmp_path / "speech", tmp_path / "a.jsonl")
