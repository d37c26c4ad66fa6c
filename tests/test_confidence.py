import numpy as np

from fragdec import Decoder
from fragdec.models.grammar import word_sequence


def test_words_that_were_not_said_get_less_confidence_than_those_that_were(spoken):
    said = spoken[1].split()
    forced = ["six" if word != "six" else "one" for word in said]
    right, wrong = (
        [word.confidence for word in Decoder(grammar=word_sequence(words)).decode(spoken[0], 8000).words]
        for words in (said, forced)
    )
    assert 0 <= min(wrong) <= np.mean(wrong) < 0.5 < np.mean(right) <= max(right) <= 1
