import io
import json
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner

from fragdec.cli import main

RATE = 8000


@pytest.fixture(scope="module")
def pcm(spoken):
    """One utterance, and the pause that ends it."""
    return (np.concatenate([spoken[0], np.zeros(RATE)]) * 32767).astype("<i2")


def encoded(samples, format="WAV", subtype=None):
    soundfile.write(file := io.BytesIO(), samples, RATE, subtype, format=format)
    return file.getvalue()


def wav_header(size):
    header = encoded(np.zeros(0))
    return header[:4] + size.to_bytes(4, "little") + header[8:40] + size.to_bytes(4, "little")


def listen(*arguments, input=None):
    return CliRunner().invoke(main, ["listen", *arguments], input, catch_exceptions=False)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGTERM] * 2], ids=["ctrl-c", "timeout"])
def test_a_line_comes_while_the_pipe_is_open_and_a_signal_prints_the_rest(pcm, spoken, decoder, signals):
    stream = decoder.stream(RATE)
    (result,) = stream.feed(pcm)
    enough = round((result.duration_s + 0.1) * RATE)
    command = [sys.executable, "-m", "fragdec", "listen", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        process.stdin.write(wav_header(0) + pcm[:enough].tobytes())
        first = process.stdout.readline()
        # More than a pipe holds, so the first words have been read once this returns. There is no pause in it.
        start, stop = (round(time_s * RATE) for time_s in (result.words[0].start_s, result.words[-1].end_s))
        process.stdin.write(np.tile(pcm[start:stop], 5).tobytes())
        for number in signals:
            process.send_signal(number)
        rest, status = process.stdout.read(), process.wait()
        watchdog.cancel()
    assert (first.decode().strip(), status) == (spoken[1], 0)
    assert rest.decode().startswith(spoken[1])


@pytest.mark.parametrize(
    "kind", [0, 100, 0x7FFFF000, 0xFFFFFFFF, "FLAC", "OGG", "MP3", "WAV PCM_U8", "WAV FLOAT", "little", "big"]
)
def test_what_programs_write_to_a_pipe(pcm, spoken, kind):
    samples, options = np.tile(pcm, 2), []
    if kind in ("little", "big"):
        data = samples.astype("<i2" if kind == "little" else ">i2").tobytes() + b"\0"
        options = ["--raw-rate", str(RATE), "--raw-order", kind]
    else:
        data = wav_header(kind) + samples.tobytes() if isinstance(kind, int) else encoded(samples, *kind.split())
    assert listen("-", *options, input=data).stdout.splitlines() == [spoken[1]] * 2


def test_joined_wav_files_may_differ_in_rate_and_channels(pcm, spoken):
    stereo = soxr.resample(np.stack([pcm, pcm], axis=1), RATE, 44100)
    soundfile.write(second := io.BytesIO(), stereo, 44100, format="WAV")
    assert listen("-", input=encoded(pcm) + second.getvalue()).stdout.splitlines() == [spoken[1]] * 2


def test_a_file_whose_index_comes_last_is_heard_by_name_or_from_a_pipe(tmp_path, pcm, spoken):
    with av.open(path := tmp_path / "my talk.m4a", "w") as container:
        stream = container.add_stream("alac", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.tile(pcm, 3)[None], "s16", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    records = map(json.loads, listen(str(path), "--format", "json").stdout.splitlines())
    assert [(record["id"], record["text"]) for record in records] == [("my_talk", spoken[1])] * 3
    assert listen("-", input=path.read_bytes()).stdout.splitlines() == [spoken[1]] * 3


def test_under_a_grammar_only_its_sentences_are_printed_unless_all_is_asked_for(pcm, spoken, text_file):
    data = encoded(np.concatenate([pcm, np.zeros(2 * RATE, pcm.dtype)]))
    whole, longer = (str(text_file(f"{k}.jsgf", f"public <s> = {spoken[1]}{' two six' * k};")) for k in range(2))
    assert listen("-", "--grammar", whole, input=data).stdout.splitlines() == [spoken[1]]
    assert listen("-", "--grammar", longer, input=data).stdout == ""
    assert listen("-", "--grammar", longer, "--all", input=data).stdout.splitlines() == [spoken[1]]


def test_partial_results_and_boxes_come_only_when_asked_for(pcm, spoken, tmp_path):
    assert "fragments" not in json.loads(listen("-", "--format", "json", input=encoded(pcm)).stdout)
    lines = listen("-", "--format", "json", "--partial", "--boxes", input=encoded(pcm)).stdout.splitlines()
    *partials, last = map(json.loads, lines)
    assert last["fragments"] and last["text"] == spoken[1] and 0.5 < last["confidence"] <= 1
    assert len(partials) > 1 and all(one.keys() == {"id", "partial"} for one in partials)
    *partials, last = listen("-", "--partial", input=encoded(pcm)).stdout.splitlines()
    assert (partials[-1], last) == (f"{spoken[1]} ...", spoken[1])


def test_formats_and_a_channel(pcm, spoken):
    data = encoded(np.stack([0 * pcm, pcm], axis=1))
    record = json.loads(listen("-", "--format", "json", input=data).stdout)
    assert (record["id"], record["text"]) == ("stdin", spoken[1])
    rows = [line.split() for line in listen("-", "--format", "ctm", "--channel", "2", input=data).stdout.splitlines()]
    assert [(row[4], float(row[2])) for row in rows] == [(one["text"], one["start_s"]) for one in record["words"]]
    assert listen("-", "--channel", "1", input=data).stdout == ""


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        ("-", b"", "no audio came"),
        ("-", b"some words" * 99, "give its sample rate"),
        ("- --channel 2", encoded(np.zeros(RATE)), "has no channel 2"),
        ("- --raw-rate 4000 --raw-order big", bytes(99), "too low"),
        ("- --partial --format ctm", b"", "have no times"),
        ("- --pause 99", b"", "the pause must"),
        ("- --device 1", b"", "not both"),
        ("--raw-rate 8000 --raw-order big", b"", "is for a pipe"),
        ("missing.wav", b"", "missing.wav: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes(arguments, data, message):
    result = listen(*arguments.split(), input=data)
    assert result.exit_code == 1 and message in result.stderr


def test_the_microphone_needs_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "pip install sounddevice" in listen().stderr


def sound_card(monkeypatch, inputs):
    """CI has no sound card, so this stands in for sounddevice. It plays the inputs, and then Ctrl-C is pressed."""
    closed = []

    def input_stream(rate, size, device, channels, callback):
        def start():
            for piece in np.array_split(np.stack(inputs[:channels], axis=1) / 32768, len(inputs[0]) // size):
                callback(piece, size, None, SimpleNamespace(input_overflow=True))
            signal.raise_signal(signal.SIGINT)

        return SimpleNamespace(start=start, abort=list, close=lambda: closed.append(device), active=True)

    def query_devices(device, kind):
        return {"default_samplerate": RATE, "index": device, "name": "a stand-in", "max_input_channels": len(inputs)}

    module = SimpleNamespace(query_devices=query_devices, InputStream=input_stream)
    monkeypatch.setitem(sys.modules, "sounddevice", module)
    return closed


def test_the_microphone_is_heard_until_ctrl_c_and_an_overflow_is_reported(monkeypatch, pcm, spoken):
    closed = sound_card(monkeypatch, [pcm])
    result = listen("--device", "3")
    assert (result.stdout.splitlines(), result.exit_code, closed) == ([spoken[1]], 0, [3])
    assert result.stderr.count("dropped") == 1


def test_a_talker_on_any_input_is_heard_or_the_option_is_named(monkeypatch, pcm, spoken):
    unplugged = np.random.default_rng(0).normal(0, 3, len(pcm))
    sound_card(monkeypatch, [unplugged, pcm])
    assert listen().stdout.splitlines() == [spoken[1]]
    assert "a stand-in: has no channel 3: it has 2" in listen("--channel", "3").stderr
    sound_card(monkeypatch, [unplugged, unplugged, pcm])
    assert "--channel" in listen().stderr
    assert listen("--channel", "3").stdout.splitlines() == [spoken[1]]
