"""Serve spoken commands over a WebSocket: `python command_server.py GRAMMAR.jsgf [PORT]`.

A client sends binary messages of 16-bit little-endian mono samples at 16 kHz, and the text "end" when it has no more.
Each command comes back as JSON. It needs `pip install websockets`, and it listens on this computer alone.
"""

import json
import sys
from functools import partial

import numpy as np
from websockets.sync.server import Server, ServerConnection, serve

import fragdec

RATE = 16000


def hear(decoder: fragdec.Decoder, client: ServerConnection) -> None:
    """Each client has a thread and a stream of its own, and they all share the decoder."""
    stream, spare = decoder.stream(RATE), b""

    def send(results: list[fragdec.Result]) -> None:
        for one in results:
            if one.fits_grammar:
                fields = {name: getattr(one, name) for name in ("text", "confidence", "rule", "slots", "numbers")}
                client.send(json.dumps(fields))

    for message in client:
        if isinstance(message, str):
            return send(stream.finish())
        data = spare + message  # A message may end in the middle of a sample.
        send(stream.feed(np.frombuffer(data, "<i2", len(data) // 2)))
        spare = data[len(data) // 2 * 2 :]


def command_server(grammar: str, port: int) -> Server:
    # A browser sends an Origin, so no web page can connect unless you list it here.
    return serve(partial(hear, fragdec.Decoder(grammar=grammar)), "127.0.0.1", port, origins=[None])


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with command_server(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 8765) as server:
        server.serve_forever()
