"""The mixtures that P(S | Y) is fitted on: any voice, among as many kinds of sound as there are.

Only the true mask is needed, so no words are aligned and no model has to be trained first.
"""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, partial

import numpy as np

from fragdec.corpora import catalogue
from fragdec.corpora.everyday import spread
from fragdec.corpora.mixing import excerpt
from fragdec.corpora.strings import active_rms, read_speech, seeded
from fragdec.frontend.decibels import to_power
from fragdec.frontend.scene import OracleScene, Scene
from fragdec.masks.estimators import MaskEstimator
from fragdec.masks.simple import estimated_snr_db, hard_mask, ideal_binary_mask, ideal_ratio_mask
from fragdec.training.simulation.digit_strings import StringMaker
from fragdec.training.simulation.interference import TALKERS, Interference
from fragdec.training.simulation.perturbation import choose, often_perturbed
from fragdec.training.simulation.scene_material import Aligned, scene_material
from fragdec.training.simulation.training_scene import RATE

_SOUNDS = {
    "recorded": 0.44,
    "hiss": 0.08,
    "tones": 0.07,
    "knocks": 0.07,
    "music": 0.07,
    "babble": 0.07,
    "speller": 0.1,
    "reader": 0.1,
}
_MOST_UTTERANCES = 1000  # Of each corpus.
_SENTENCE_SHARE = 0.35
_NEARLY_CLEAN_SHARE = 0.12
_SECOND_SOUND_SHARE = 0.2
_DEGRADED_SHARE = 0.08
_LONGEST_S = 4
_SCENES_PER_SOUND = 2

OracleMask = Callable[[OracleScene], np.ndarray]


class VoicesAmongSounds:
    """Endless mixtures from the training splits. Each depends only on the seed and its index."""

    def __init__(
        self,
        corpora: Collection[str],
        seed: int,
        without_speakers: Collection[str] = (),
        without_noises: Collection[str] = (),
    ):
        speech = [
            read_speech(one, RATE, corpus)
            for corpus in sorted(set(corpora) - {"speech-commands"})  # Its clips have noises of their own.
            for one in spread(catalogue.speech(corpus, "train"), _MOST_UTTERANCES)
            if one.speaker not in without_speakers
        ]
        material = scene_material([Aligned(one, []) for one in speech], [], "train", seed)
        self._seed, self._sentences = seed, material.talk
        self._strings = StringMaker(material.digits.cut, seed, _DEGRADED_SHARE)
        self._interference = Interference(material, without_noises)
        self._sound = lru_cache(4)(self._make_sound)

    def scene(self, index: int) -> OracleScene:
        rng = seeded(self._seed, "voice among sounds", index)
        if rng.random() < _SENTENCE_SHARE:
            speech = often_perturbed(self._sentences[int(rng.integers(len(self._sentences)))], rng).samples
            speech = speech[: _LONGEST_S * RATE] / active_rms(speech[: _LONGEST_S * RATE], RATE)
        else:
            speech = self._strings.string(index).samples
        snr_db = rng.uniform(25, 60) if rng.random() < _NEARLY_CLEAN_SHARE else rng.uniform(-3, 15)
        noise = np.zeros_like(speech)
        for k, quieter_db in enumerate([0, rng.uniform(3, 20)][: 1 + (rng.random() < _SECOND_SOUND_SHARE)]):
            kind, sound = self._sound(index // _SCENES_PER_SOUND + k)
            quieter_db += 2 * (kind in TALKERS)  # Only its level tells such a voice from the target.
            noise += excerpt(sound, len(speech), rng) * 10 ** (-(snr_db + quieter_db) / 20)
        mixture, *sources = (Scene(0.03 * own, RATE) for own in (speech + noise, speech, noise))
        return OracleScene(mixture, sources)

    def _make_sound(self, index: int) -> tuple[str, np.ndarray]:
        rng = seeded(self._seed, "sound behind a voice", index)
        return self._interference.draw((_LONGEST_S + 1) * RATE, rng, choose(_SOUNDS, rng))


def wiener_gains(scene: Scene, margin_db: float = 0.0) -> np.ndarray:
    return np.maximum(1 - 10 ** (margin_db / 10) / (1 + to_power(estimated_snr_db(scene))), 0)


def first_voice(network: MaskEstimator, scene: Scene) -> np.ndarray:
    return network(scene).speech[0]


def users_masks(networks: Iterable[MaskEstimator]) -> list[OracleMask]:
    """Stand-ins for the masks that users bring: gains from the noise floor, networks' masks, and ideal ones."""

    def ideal_binary(scene: OracleScene, threshold_db: float) -> np.ndarray:
        return ideal_binary_mask(scene.sources[0], scene.sources[1], threshold_db)

    def ideal_ratio(scene: OracleScene) -> np.ndarray:
        return ideal_ratio_mask(scene.sources[0], scene.sources[1])

    return [
        *(partial(wiener_gains, margin_db=db) for db in (0, 4)),
        hard_mask,
        *(partial(ideal_binary, threshold_db=db) for db in (-3, 0)),
        ideal_ratio,
        *[partial(first_voice, network) for network in networks] * 2,
    ]
