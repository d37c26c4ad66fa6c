import json
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import soxr
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

EXAMPLE = runpy.run_path(Path(__file__).parents[1] / "examples/command_server.py")
GRAMMAR = "import <fragdec.numbers.*>; public <code> = <digit> {first} <digit> <digit> <digit> <digit>;"


@pytest.fixture
def address(text_file, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with EXAMPLE["command_server"](text_file("g.jsgf", GRAMMAR), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


def test_each_client_gets_its_own_commands(address, spoken):
    data = (32767 * soxr.resample(spoken[0], 8000, 16000)).astype("<i2").tobytes()

    def talk(times):
        with connect(address) as server:
            said = (data + bytes(48000)) * times
            for start in range(0, len(said), 3201):
                server.send(said[start : start + 3201])
            server.send("end")
            return [(one["text"], one["rule"], one["numbers"]) for one in map(json.loads, server)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(talk, range(3))) == [[(spoken[1], "code", {"first": 4})] * times for times in range(3)]


def test_a_web_page_cannot_connect(address):
    with pytest.raises(InvalidStatus, match="403"), connect(address, origin="http://127.0.0.1:1"):
        pass
