"""Feeds live audio to a Stream, which is made once the first block gives the sample rate."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import soxr

from fragdec.decoding.streaming.stream import Stream
from fragdec.errors import FragdecError
from fragdec.formats.audio.decoding import Block
from fragdec.formats.audio.reading import microphone_columns, read_audio
from fragdec.resources import DEMO
from fragdec.result import Result

_WARM_UP_RATE = 16000


def utterances_in(
    blocks: Iterable[Block], name: str, channel: int | None, new_stream: Callable[[int], Stream]
) -> Iterator[Result | str]:
    """Each utterance's result as it ends, and its partial text as that changes. Errors are given the audio's `name`."""
    # Kernels load before the first block is asked for, so that a microphone's audio need not wait for them.
    warm_up, stream = new_stream(_WARM_UP_RATE), None
    warm_up.feed(soxr.resample(*read_audio(DEMO / "talker.flac"), _WARM_UP_RATE))
    warm_up.finish()
    partial = ""
    for samples, rate in _in_pieces(blocks):
        columns = microphone_columns(samples.shape[1], channel, name)
        try:
            stream = stream or new_stream(rate)
            yield from (ended := stream.feed(samples[:, columns]))
        except FragdecError as error:
            raise FragdecError(f"{name}: {error}") from None
        if stream.partial and (ended or stream.partial != partial):
            yield stream.partial
        partial = stream.partial
    yield from stream.finish() if stream else ()


def _in_pieces(blocks: Iterable[Block]) -> Iterator[tuple[np.ndarray, int]]:
    """A file's blocks are long, and would hide the partial texts."""
    for samples, rate in blocks:
        yield from ((piece, rate) for piece in np.array_split(samples, 1 + 2 * len(samples) // rate))
