import pytest

from fragdec.corpora.catalogue import NOISE_CLASSES, noise_clips, speech
from fragdec.errors import FragdecError

SPLITS = ("train", "dev", "test")


def test_fsdd_is_split_by_take(corpora):
    splits = [speech("fsdd", split) for split in SPLITS]
    assert [{int(u.id.split("_")[2]) for u in split} for split in splits] == [
        set(range(10, 50)),
        set(range(5, 10)),
        set(range(5)),
    ]
    assert [len(split) for split in splits] == [2400, 300, 300]
    last = splits[2][-1]
    assert (last.id, last.words, last.speaker, last.read()[1]) == ("9_yweweler_4", ("nine",), "yweweler", 8000)


def test_an4_is_split_by_speaker(corpora):
    splits = [speech("an4", split) for split in SPLITS]
    everything = [utterance for split in splits for utterance in split]
    assert [len({utterance.speaker for utterance in split}) for split in splits] == [44, 14, 26]
    assert len({utterance.id for utterance in everything}) == len(everything) == 1078
    assert len({utterance.speaker for utterance in everything if utterance.sex == "f"}) == 24
    assert all(word.isalpha() and word.islower() for utterance in everything for word in utterance.words)


def test_noise_is_split_by_fold(corpora):
    splits = [noise_clips(split) for split in SPLITS]
    assert [{path.name[0] for paths in split.values() for path in paths} for split in splits] == [
        {"1", "2", "3"},
        {"4"},
        {"5"},
    ]
    assert all(kind in path.parent.name.lower() for kind in NOISE_CLASSES for path in splits[1][kind])
    assert [sum(map(len, split.values())) for split in splits] == [238, 80, 80]


@pytest.mark.parametrize(
    ("name", "split", "cause"), [("esc10", "dev", "an4, fsdd"), ("an4", "eval", "train, dev, test")]
)
def test_a_wrong_name_lists_the_right_ones(name, split, cause):
    with pytest.raises(FragdecError, match=cause):
        speech(name, split)
