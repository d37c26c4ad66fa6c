"""Make the demonstration's strings: Piper voices in generated noise. Needs piper-tts and huggingface_hub.

Name the ids to make, or none for all. Piper draws its own random numbers, so each run gives slightly different speech.
"""

import sys
from functools import cache

import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from fragdec import Decoder
from fragdec.corpora.mixing import mix
from fragdec.corpora.strings import Speech, active_rms
from fragdec.formats.audio.output import write_audio
from fragdec.formats.files import write_lines
from fragdec.resources import DEMO

RATE = 8000
SNRS_DB = (5, 3, 1, -1, -3)
MOST_READINGS, MIXTURES_EACH = 400, 120
GAINS = (1, 0.93, 0.71, 0.5, 0.31)  # An answer that changes with rounding would change on another processor.
CLEAR_NATS = 2.5
SURE = 0.3  # A word's confidence.
SEARCH, FIXED = Decoder(), Decoder(method="fixed")
UNAIDED = (
    Decoder(method="fixed", min_confidence=0),
    Decoder(settings={"most_open": 0}, min_confidence=0),
    Decoder(method="none"),
)


@cache
def piper_voice(voice: str) -> PiperVoice:
    name = f"en/en_US/{voice}/medium/en_US-{voice}-medium.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file) for file in (name, f"{name}.json")))


def say(voice: str, text: str) -> np.ndarray:
    piper = piper_voice(voice)
    chunks = piper.synthesize(text, SynthesisConfig(length_scale=1.25))
    samples = soxr.resample(
        np.concatenate([chunk.audio_float_array for chunk in chunks]), piper.config.sample_rate, RATE
    )
    return samples / active_rms(samples, RATE)


def heard_clearly(decoder: Decoder, samples: np.ndarray) -> str | None:
    """The words, if they are sure and well ahead of the next best string."""
    best, *others = decoder.decode(samples, RATE, n_best=2).alternatives
    is_ahead = all(best.log_score - other.log_score > CLEAR_NATS for other in others)
    return best.text if is_ahead and all(word.confidence > SURE for word in best.words) else None


def needs_the_search(samples: np.ndarray, said: str) -> bool:
    """Whether the fixed mask clearly errs, and the search mends that by overruling the prior on one fragment.

    So the gain is not that of rejection, of the settings, or of the prior's labels.
    """
    if any(decoder.decode(samples, RATE).text == said for decoder in UNAIDED):
        return False
    wrong = heard_clearly(FIXED, samples)
    return wrong not in (None, said) and any(
        " ".join(SEARCH.explain(samples, RATE, labels={row["id"]: not row["speech"]}).words) == wrong
        for row in SEARCH.explain(samples, RATE).fragment_table()
        if row["speech"] != (row["prior_log_odds"] > 0)
    )


def illustration(id: str, speech: Speech, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """The first mixture that the search clearly decodes rightly. Against the talker, it must also be needed."""
    said = " ".join(speech.words)
    for _ in range(MIXTURES_EACH):
        samples = mix(speech, [noise], rng.choice(SNRS_DB) if id == "talker" else max(SNRS_DB), rng).samples
        versions = [np.round(gain * samples * 2**15) / 2**15 for gain in GAINS]  # As a file would hold them.
        if all(
            (id != "talker" or needs_the_search(one, said)) and heard_clearly(SEARCH, one) == said for one in versions
        ):
            return versions[0]
    return None


def main(ids: list[str]) -> None:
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
    for id in ids or scenes:
        voice, words, noise = scenes[id]
        for _ in range(MOST_READINGS):
            spoken = np.pad(say(voice, ", ".join(words.split()) + "."), RATE // 3)
            if (samples := illustration(id, Speech(id, tuple(words.split()), spoken, RATE), noise, rng)) is not None:
                write_audio(DEMO / f"{id}.flac", samples, RATE)
                break
        else:
            raise SystemExit(f"{id}: no mixture will do; run this again for other speech")
    write_lines(DEMO / "wav.scp", [f"{id} {id}.flac" for id in scenes])
    write_lines(DEMO / "text", [f"{id} {words}" for id, (_, words, _) in scenes.items()])


if __name__ == "__main__":
    main(sys.argv[1:])
