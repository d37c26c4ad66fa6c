"""The fitted weights of the cues, and their file."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from fragdec.errors import FragdecError
from fragdec.formats.files import write_lines
from fragdec.formats.text import read_text
from fragdec.resources import BUNDLED

BUNDLED_WEIGHTS = BUNDLED / "cue-weights.json"
FORMAT_VERSION = 1
Weights = dict[str, float]


@dataclass(frozen=True)
class CueWeights:
    """Logistic regressions. `links` gives the affinities in time and in frequency, and `priors` P(S | Y) by mask."""

    mask: Weights
    links: list[Weights]
    priors: dict[str, Weights]

    def save(self, path: Path) -> None:
        write_lines(path, [json.dumps({"version": FORMAT_VERSION, **asdict(self)}, indent=1)])

    @classmethod
    def load(cls, path: Path) -> "CueWeights":
        try:
            stored = json.loads(read_text(path))
            if stored.pop("version") > FORMAT_VERSION:
                raise FragdecError(f"{path}: its format is newer than version {FORMAT_VERSION}: upgrade fragdec")
            return cls(**stored)
        except (json.JSONDecodeError, KeyError, TypeError, AttributeError):
            raise FragdecError(f"{path}: not a file of cue weights") from None


@cache
def bundled_weights() -> CueWeights:
    return CueWeights.load(BUNDLED_WEIGHTS)
