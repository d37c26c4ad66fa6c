"""The speech that the search chose: as a ratemap with its masked cells filled in, and as gains on the recording."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fragdec.acoustic.imputation import expected_if_masked
from fragdec.cues.level import DEPTH_DB
from fragdec.decoding.engine import Engine, Explanation
from fragdec.errors import FragdecError
from fragdec.frontend.decibels import to_db, to_power
from fragdec.repair.exemplars import Exemplars, bundled_exemplars

_FLOOR_POWER = 10 ** (-DEPTH_DB / 10)
_LEAST_POWER = _FLOOR_POWER / 10
LEAST_GAIN = 0.01  # Speech that the mask missed is turned down by 40 dB, and never lost.


def find_imputer(engine: Engine, imputation: str | Exemplars) -> Callable[[Explanation], np.ndarray]:
    """A function that gives the repaired ratemap, (frames, channels) in dB of full scale."""
    if imputation == "states":
        return partial(_from_states, engine)
    exemplars = bundled_exemplars() if imputation == "exemplars" else imputation
    if not isinstance(exemplars, Exemplars):
        raise FragdecError(f"the imputation is states or exemplars, not {imputation!r}")
    if exemplars.front_end != engine.model.front_end:
        raise FragdecError("the exemplars are for another front end than the model's: a recipe can cut new ones")
    return partial(_from_exemplars, exemplars)


def _from_states(engine: Engine, explanation: Explanation) -> np.ndarray:
    seen_db, density_db = explanation.view.seen_db, float(engine.settings.density_db)
    return _filled(
        explanation, expected_if_masked(engine.spectral, seen_db, explanation.mask, density_db, explanation.states)
    )


def _from_exemplars(exemplars: Exemplars, explanation: Explanation) -> np.ndarray:
    if not explanation.scene.shape[0]:
        return explanation.scene.ratemap
    return _filled(explanation, exemplars.reconstruct(explanation.repaired_db, explanation.mask))


def _filled(explanation: Explanation, estimate_db: np.ndarray) -> np.ndarray:
    """`estimate_db` is as the word models see it, so their floor is taken out and the speech level put back."""
    observed_db = explanation.scene.ratemap
    hidden_db = to_db(np.maximum(to_power(estimate_db) - _FLOOR_POWER, _LEAST_POWER)) + explanation.level_db
    return observed_db - (1 - explanation.mask) * np.maximum(observed_db - hidden_db, 0)


def speech_gains(explanation: Explanation) -> np.ndarray:
    """(frames, channels), on amplitudes. They follow the chosen mask, whether or not any word was recognised."""
    return np.maximum(explanation.evidence.gains(explanation.mask), LEAST_GAIN)
