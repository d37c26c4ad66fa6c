"""Clean word models, with all that is needed to decode with them, and their file."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from fragdec.errors import FragdecError
from fragdec.formats.archive import read_archive, write_archive
from fragdec.formats.word_maps import DIGIT_WORD_MAP, DIGITS
from fragdec.frontend.cepstra import FEATURE_COUNT
from fragdec.frontend.grid import FrontEnd
from fragdec.models.gmm import GMMs
from fragdec.models.topology import Topology
from fragdec.resources import BUNDLED

BUNDLED_MODEL = BUNDLED / "digits.npz"
FORMAT_VERSION = 1
_STREAMS = ("spectral", "cepstral", "prior")


@dataclass(frozen=True, eq=False)
class Model:
    """Each state has two GMMs: one over the ratemap, which is marginalised, and one over cepstra."""

    front_end: FrontEnd
    topology: Topology
    spectral: GMMs
    cepstral: GMMs | None  # Models imported from elsewhere may have none.
    prior: GMMs  # The background model: speech in general, over the ratemap. It fills in masked cells.
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        states, channels = len(self.topology.stay), self.front_end.channels
        expected = {"spectral": (states, channels), "cepstral": (states, FEATURE_COUNT), "prior": (1, channels)}
        for name, shape in expected.items():
            if (stream := getattr(self, name)) and stream.means.shape[::2] != shape:
                raise FragdecError(f"the {name} GMMs have (states, features) {stream.means.shape[::2]}, not {shape}")

    @property
    def speaker(self) -> str:
        """Whom it was adapted to, or nothing."""
        return str(self.provenance.get("speaker", ""))

    @property
    def knows_only_digits(self) -> bool:
        return DIGITS.union(DIGIT_WORD_MAP).issuperset(self.topology.words)

    def save(self, path: Path | str) -> None:
        header = {
            "front_end": asdict(self.front_end),
            "state_counts": self.topology.state_counts,
            "provenance": self.provenance,
        }
        arrays = {"stay": self.topology.stay}
        for name in _STREAMS:
            if stream := getattr(self, name):
                arrays |= {f"{name}_{part}": array.astype(np.float32) for part, array in asdict(stream).items()}
        write_archive(Path(path), "model", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: Path | str = BUNDLED_MODEL) -> "Model":
        def build(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
            def stream(name: str) -> GMMs:
                return GMMs(*(arrays[f"{name}_{part.name}"].astype(float) for part in fields(GMMs)))

            topology = Topology(header["state_counts"], arrays["stay"])
            cepstral = stream("cepstral") if "cepstral_means" in arrays else None
            front_end = FrontEnd(**header["front_end"])
            return cls(front_end, topology, stream("spectral"), cepstral, stream("prior"), header["provenance"])

        return read_archive(Path(path), "model", FORMAT_VERSION, build)
