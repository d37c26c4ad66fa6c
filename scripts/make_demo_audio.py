"""Make the demonstration's strings: Piper voices in generated noise. Needs piper-tts and huggingface_hub.

Piper draws its own random numbers, so each run gives slightly different speech.
"""

import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from fragdec.corpora.mixing import mix
from fragdec.corpora.strings import Speech, active_rms
from fragdec.formats.audio_output import write_audio
from fragdec.formats.files import write_lines
from fragdec.resources import DEMO

RATE = 8000
SNR_DB = 5


def say(voice: str, text: str) -> np.ndarray:
    name = f"en/en_US/{voice}/medium/en_US-{voice}-medium.onnx"
    piper = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file) for file in (name, f"{name}.json")))
    chunks = piper.synthesize(text, SynthesisConfig(length_scale=1.25))
    samples = soxr.resample(
        np.concatenate([chunk.audio_float_array for chunk in chunks]), piper.config.sample_rate, RATE
    )
    return samples / active_rms(samples, RATE)


def main() -> None:
    rng = np.random.default_rng(0)
    times_s = np.arange(8 * RATE) / RATE
    hiss = rng.standard_normal(len(times_s))
    siren = 2 * np.pi * np.cumsum(750 + 250 * np.sin(2 * np.pi * 0.8 * times_s)) / RATE
    scenes = {
        "knocks": ("john", "four seven one nine three", hiss * (np.exp(-(times_s % 0.37) / 0.025) + 0.03)),
        "siren": ("ljspeech", "six two eight five zero", np.sin(siren) + 0.4 * np.sin(2 * siren) + 0.15 * hiss),
        "talker": (
            "ljspeech",
            "nine three five one seven",
            say("john", "The early bus had already left, and we walked up the hill."),
        ),
    }
    for id, (voice, words, noise) in scenes.items():
        speech = Speech(id, (), np.pad(say(voice, ", ".join(words.split()) + "."), RATE // 3), RATE)
        write_audio(DEMO / f"{id}.flac", mix(speech, [noise], SNR_DB, rng).samples, RATE)
    write_lines(DEMO / "wav.scp", [f"{id} {id}.flac" for id in scenes])
    write_lines(DEMO / "text", [f"{id} {words}" for id, (_, words, _) in scenes.items()])


if __name__ == "__main__":
    main()
