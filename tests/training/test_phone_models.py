import numpy as np
import pytest

from fragdec import FragdecError, Model
from fragdec.cues.normalisation import LEVEL_ONLY
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.grid import FrontEnd
from fragdec.models.grammar import word_loop
from fragdec.models.lexicon import read_pronunciations
from fragdec.search.graph import compile_graph, word_spans
from fragdec.search.recogniser import Recogniser
from fragdec.training.example import Example
from fragdec.training.phone_models import PhoneHmms, align_phones, train_phone_model
from fragdec.training.state_tying import tie_states

LEXICON = {word: [tuple(word)] for word in ("ab", "bc", "cda", "dc", "bad", "ac")} | {
    "either": [("a", "d"), ("c", "b")]
}


def ratemap(pronunciations, rng):
    """Each phone is a hump in its own channels for 12 frames, and 10 frames of silence surround each word."""
    rows = [np.full((10, 32), -45.0)]
    for phones in pronunciations:
        rows += [np.tile(-np.abs(np.arange(32.0) - 4 - 8 * "abcd".index(phone)), (12, 1)) for phone in phones]
        rows.append(rows[0])
    levels_db = np.concatenate(rows)
    return (levels_db + rng.normal(0, 2, levels_db.shape)).astype(np.float32)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("phones") / "model.npz"
    said = [tuple(rng.choice(list(LEXICON)[:-1], 3)) for _ in range(150)]
    examples = [Example(str(k), ratemap(words, rng), words) for k, words in enumerate(said)]
    train_phone_model(examples, LEXICON, ["ab"], FrontEnd(), LEVEL_ONLY, states=20, gaussians=2).save(path)
    return Model.load(path)


def test_stored_phone_models_recognise_words_that_training_never_heard(model):
    assert (len(model.topology.stay), model.topology.words) == (20, ("ab",))
    topology = model.with_words({word: word for word in ("cab", "dab", "bda")}).topology
    said = ["dab", "bda", "cab", "cab"]
    features = cepstral_features(ratemap(said, np.random.default_rng(1)))
    path = Recogniser(model.cepstral).best_path(compile_graph(topology, word_loop(topology.words)), features)
    assert [span.word for span in word_spans(topology.words, path.arcs)] == said


def test_alignment_finds_the_times_under_either_pronunciation(model):
    features = cepstral_features(ratemap(["cb", "bad", "ad"], np.random.default_rng(1)))
    words, hmms = ("either", "bad", "either"), PhoneHmms(model.triphones, model.topology.stay, model.cepstral)
    path, too_short = align_phones(hmms, LEXICON, [Example("", own, words) for own in (features, features[:9])])
    assert tuple(span.word for span in path.spans) == words
    np.testing.assert_allclose([span[1:] for span in path.spans], [(10, 34), (44, 80), (90, 114)], atol=4)
    assert too_short is None


def test_a_word_needs_the_models_phones(model):
    with pytest.raises(FragdecError, match="no phone z"):
        model.with_words({"az": "az"})
    with pytest.raises(FragdecError, match="whole words"):
        Model.load().with_words({"ab": "ab"})


def test_the_tree_splits_where_context_matters_and_serves_unseen_contexts():
    rng = np.random.default_rng(0)
    left, phone, right, position = rng.integers((0, 1, 0, 0), (3, 4, 4, 3), (20_000, 4)).T
    frames = rng.normal(3 * ((phone == 2) & (position == 0) & (left == 2)), 1)[:, None].astype(np.float32)
    untied = np.ravel_multi_index((left, phone, right, position), (4, 4, 4, 3))
    table = tie_states(frames, untied, np.array([[1, 0, 0, 0], [0, 0, 1, 1], [0, 1, 0, 0]], bool), 11, np.full(1, 0.1))
    assert len(np.unique(table)) == 11
    assert (table[:2, 2, :, 0] == table[0, 2, 0, 0]).all()
    assert (table[2:, 2, :, 0] == table[2, 2, 0, 0]).all()  # Phone 3 was never on the left, but it is like 2.
    assert table[0, 2, 0, 0] != table[2, 2, 0, 0]


def test_a_dictionary_loses_its_stress_and_comments(text_file):
    path = text_file("words.dict", "ZERO  Z IH1 R OW0\r\nzero(2) Z IY1 R OW0 # a note\nzero(3) Z IY2 R OW1\n")
    assert read_pronunciations(path) == {"zero": [("Z", "IH", "R", "OW"), ("Z", "IY", "R", "OW")]}
