import pytest

from fragdec import FragdecError
from fragdec.models.english import guessed_phones, readings
from fragdec.models.lexicon import read_pronunciations, typed_words

SAID = {"don't": [("D", "OW", "N", "T"), ("D", "OW", "N")], "café": [("K", "AE", "F", "EY")]}


@pytest.mark.parametrize(
    "text",
    [
        ";;; CMUdict\nDON'T  D OW1 N T\nDON'T(1)  D OW1 N\nCAFÉ  K AE0 F EY1 # foreign\n",
        "\ufeffDon\u2019t\tD OW N T\r\n\r\ndon't\tD OW N\r\ncafe\u0301\tK\tAE\tF\tEY",
        "!SIL SIL\n<UNK> SPN\n[noise] NSN\ndon't D OW N T\ndon't D OW N #1\ncafé K_B AE0_I F_I EY1_E\n",
        "don't 1.0\tD OW N T\ndon't 0.25 0.1 1.5 1.0 D OW N\ncafé 1 K AE F EY\n",
        "DON'T [don't] D OW N T sp\nDON'T [don't] D OW N sil\nCAFÉ K AE F EY sp\nSENT-END [] sil\n",
        'Word,Pronunciation\n"don\'t","D OW N T"\ndon\'t,D OW N,\n,,\ncafé;K;AE;F;EY;;\n',
        "# Mine\ndon't: D OW N T, D OW N\ncafé = /K AE \u02c8F EY/\n",
    ],
    ids=["cmudict", "windows", "kaldi", "probabilities", "htk", "spreadsheet", "notes"],
)
def test_a_lexicon_reads_alike_however_it_was_saved(text, text_file):
    assert read_pronunciations(text_file("lexicon.txt", text)) == SAID


def test_other_languages_keep_their_phones(text_file):
    lexicon = read_pronunciations(text_file("lexicon.txt", "schön S 2: n\nma m a1\nma m a3\n"))
    assert lexicon == {"schön": [("S", "2:", "n")], "ma": [("m", "a1"), ("m", "a3")]}


@pytest.mark.parametrize(("text", "cause"), [("yes Y EH S\nno\n", r"txt:2: 'no' has no phones"), ("", "holds no")])
def test_a_list_of_words_is_no_lexicon(text, cause, text_file):
    with pytest.raises(FragdecError, match=cause):
        read_pronunciations(text_file("lexicon.txt", text))


@pytest.mark.parametrize(
    "typed",
    [
        "Yes don't U.S. 1,000",
        " Yes, don't,U.S.;\t1,000.\n",
        "\u201cYes!\u201d | 'don't' - (U.S.) 1,000",
        ["Yes don't", "U.S.", "1,000"],
    ],
)
def test_words_lose_only_the_punctuation_around_them(typed):
    assert typed_words(typed) == ["Yes", "don't", "U.S.", "1,000"]


def test_numerals_are_read_as_numbers_and_by_their_digits():
    assert [" ".join(one) for one in readings("2,315")] == ["two thousand three hundred fifteen", "2 3 1 5"]
    assert (readings("40"), readings("007")) == ([["forty"], ["4", "0"]], [["0", "0", "7"]])
    assert (readings("mp3"), readings("café-noir"), readings("stop")) == ([["mp", "3"]], [["cafe", "noir"]], [])
    assert guessed_phones("shmorp") == "SH M AO R P"
