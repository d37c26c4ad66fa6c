"""How loud each of two voices is, and which is the louder."""

import numpy as np

from fragdec.frontend.cues.level import syllables_db
from fragdec.frontend.grid import frames_in
from fragdec.frontend.scene import Scene
from fragdec.kernels.sliding import sliding_max
from fragdec.masks.evidence import Evidence
from fragdec.masks.permutation import cheapest_crossings

PHRASE = frames_in(3.01)
_STEP = frames_in(0.2)
_MOST_LEAD_DB = 10.0
_SWAP_COST = 60.0  # In dB for each step, so that the other voice must lead for over a second.


def voice_levels_db(scene: Scene, evidence: Evidence) -> np.ndarray:
    """Each voice's level, (voices, frames), averaged over the length of a syllable."""
    return np.array([syllables_db(own**2 * scene.power) for own in evidence.speech])


def louder_first(scene: Scene, evidence: Evidence) -> Evidence:
    """Put first, phrase by phrase, the voice whose loudest syllable is the louder."""
    first, second = (sliding_max(own, PHRASE) for own in voice_levels_db(scene, evidence))
    crossed = cheapest_crossings((second - first)[::_STEP].clip(-_MOST_LEAD_DB, _MOST_LEAD_DB), _SWAP_COST)
    return evidence.exchanged(crossed.repeat(_STEP)[: len(first)])
