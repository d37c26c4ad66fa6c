"""Speech separation: resynthesise the speech under the chosen mask, and what is left of the recording."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fragdec.decoding.blocks import Block
from fragdec.decoding.explanation import DecodedBlock, Explanation
from fragdec.formats.audio.output import write_parts
from fragdec.frontend.grid import FRAMES_PER_S
from fragdec.frontend.recording import Recording
from fragdec.frontend.resynthesis import apply_gains
from fragdec.result import Result

MASK_POWER = 1.5  # From `scripts/measure_on_dev.py separation`.
_LEAST_GAIN = 0.01  # Speech that the mask missed is turned down by 40 dB, and never lost.


@dataclass(frozen=True, eq=False)
class Separation:
    """A recording split into its speech and the rest, as `Decoder.separate` returns it.

    Attributes:
        speech: The speech's samples, with the shape of the recording, a full scale of 1 and no delay.
        rest: The recording less the speech.
        sample_rate: The recording's own rate, in Hz.
        result: The words that were recognised.
    """

    speech: np.ndarray
    rest: np.ndarray
    sample_rate: int
    result: Result

    def save(self, speech_path: Path | str, rest_path: Path | str | None = None) -> None:
        """Write the speech, and the rest if it is wanted, as audio files.

        If either peaks above full scale, both are scaled down alike, so that they still add up.

        Args:
            speech_path: The speech's file, whose suffix gives the format.
            rest_path: The file for the rest.
        """
        paths = [speech_path, *filter(None, [rest_path])]
        write_parts(paths, [[self.speech, self.rest][: len(paths)]], self.sample_rate)


def speech_gains(explanation: Explanation) -> np.ndarray:
    """Each cell's amplitude gain, whether or not any word was recognised.

    It is the chosen mask. A network's own mask for the chosen voice distorts less, as it has no fragments' edges.
    """
    evidence = explanation.evidence
    return np.maximum(explanation.mask if evidence.depth_db is None else evidence.speech**MASK_POWER, _LEAST_GAIN)


def separate_block(decoded: DecodedBlock, recording: Recording) -> list[np.ndarray]:
    """Separate a block's own stretch of the recording, into each talker's speech and then the rest."""
    block, rate = decoded.block, recording.sample_rate
    start, stop = ((block.first_frame + edge) * rate // FRAMES_PER_S for edge in (block.own.start, block.own.stop))
    mixture = recording.read(start, recording.sample_count if block.is_last else stop)
    first = start - round(block.first_frame * rate / FRAMES_PER_S)
    spoken = [_resynthesised(block, own)[first : first + len(mixture)] for own in decoded.explanations]
    return [*spoken, mixture - sum(spoken)]


def _resynthesised(block: Block, explanation: Explanation) -> np.ndarray:
    scene = block.scene
    if not scene.shape[0]:
        return scene.samples * np.float32(_LEAST_GAIN)
    gains, microphones = speech_gains(explanation), scene.samples.reshape(-1, scene.microphone_count).T
    speech = [apply_gains(own, scene.sample_rate, gains, scene.centres_hz) for own in microphones]
    return np.stack(speech, axis=1).reshape(scene.samples.shape)
