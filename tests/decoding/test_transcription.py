import numpy as np

from fragdec.decoding.transcription import Track
from fragdec.search.graph import EPSILON, PAUSE


def test_words_and_their_features_do_not_depend_on_the_blocks(decoder):
    rng, topology = np.random.default_rng(0), decoder.model.topology
    arcs = np.where(rng.random(9000) < 0.03, rng.integers(PAUSE, 5, 9000), EPSILON)
    arcs[2500:4600] = [3] + [EPSILON] * 2099  # One word outlasts a block.
    measures, whole, cut = rng.random((9000, 6), np.float32), Track(), Track()
    whole.add(arcs, measures, topology, True)
    for start in range(0, 9000, 1000):
        cut.add(arcs[start : start + 1000], measures[start : start + 1000], topology, start == 8000)
    assert len(cut.spans) > 100 and cut.spans == whole.spans
    assert np.array_equal(np.concatenate(cut.features), *whole.features)
