"""A recording as sound, in parts that add up to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fragdec.decoding.blocks import Block, Explained, join_blocks
from fragdec.decoding.engine import Explanation
from fragdec.decoding.restoration import LEAST_GAIN, speech_gains
from fragdec.formats.audio_output import write_audio
from fragdec.frontend.grid import FRAMES_PER_S
from fragdec.frontend.resynthesis import apply_gains
from fragdec.recording import Recording
from fragdec.result import Result


@dataclass(frozen=True, eq=False)
class Separation:
    """`speech` and `rest` have the shape and the rate of the recording, and no delay."""

    speech: np.ndarray
    rest: np.ndarray
    sample_rate: int
    result: Result

    def save(self, speech_path: Path | str, rest_path: Path | str | None = None) -> None:
        save_parts([(speech_path, self.speech), (rest_path, self.rest)], self.sample_rate)


def save_parts(parts: Sequence[tuple[Path | str | None, np.ndarray]], sample_rate: int) -> None:
    """Those that have a path. If any peaks above full scale, all are scaled down alike, so that they still add up."""
    wanted = [(path, samples) for path, samples in parts if path]
    peak = max(float(np.abs(samples).max(initial=1.0)) for _, samples in wanted)
    for path, samples in wanted:
        write_audio(path, samples / peak, sample_rate)


def separate_blocks(explained: Iterable[Explained], recording: Recording) -> list[Separation]:
    """For each talker."""
    parts = []

    def resynthesised(one: Explained) -> Explained:
        parts.append([_speech_samples(one[0], explanation) for explanation in one[1]])
        return one

    results = join_blocks(map(resynthesised, explained), recording)
    spoken = [
        np.concatenate(own)[recording.pause_samples :][: recording.sample_count] for own in zip(*parts, strict=True)
    ]
    mixture = recording.read(0, len(spoken[0]))
    return [
        Separation(speech, mixture - speech, recording.sample_rate, result)
        for speech, result in zip(spoken, results, strict=True)
    ]


def _speech_samples(block: Block, explanation: Explanation) -> np.ndarray:
    """The block's own stretch of the recording, at its rate and on each of its microphones."""
    scene = block.scene
    if not scene.shape[0]:
        return scene.samples * np.float32(LEAST_GAIN)
    gains, rate = speech_gains(explanation), scene.sample_rate
    microphones = scene.samples.reshape(-1, scene.microphone_count).T
    speech = np.stack([apply_gains(own, rate, gains, scene.centres_hz) for own in microphones], axis=1)
    # Blocks are cut on whole seconds. The last also keeps the samples after its last frame.
    stop = None if block.is_last else block.kept.stop * rate // FRAMES_PER_S
    return speech.reshape(scene.samples.shape)[block.kept.start * rate // FRAMES_PER_S : stop]
