import numpy as np
import pytest

from fragdec.corpora.rooms import Room, impulse_response


def test_a_response_does_not_depend_on_the_number_of_threads():
    pra = pytest.importorskip("pyroomacoustics")
    room, found = Room(0.3, 0.1, 1.0, 8000), []
    for threads in (1, 3):
        pra.constants.set("num_threads", threads)
        found.append(impulse_response.__wrapped__(room, room.talker))
    np.testing.assert_array_equal(*found)
