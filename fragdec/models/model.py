"""The acoustic model, which is GMM-HMMs of clean speech, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fragdec.errors import FragdecError
from fragdec.formats.archive import read_archive, write_archive
from fragdec.frontend.bands import band_spans
from fragdec.frontend.cepstra import FEATURE_COUNT
from fragdec.frontend.cues.normalisation import Normalisation
from fragdec.frontend.grid import FrontEnd
from fragdec.models.gmm import GMMs
from fragdec.models.topology import Topology
from fragdec.models.triphones import Triphones
from fragdec.resources import BUNDLED

BUNDLED_MODEL = BUNDLED / "digits.npz"
FORMAT_VERSION = 2
_STREAMS = ("spectral", "cepstral", "prior", "bands")
_NOT_GIVEN: Any = object()


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """GMM-HMMs of whole words or of phones, trained on clean speech, with the features that they expect.

    Each state has a GMM over the ratemap, one over cepstra, and one over bands and their derivatives. The decoder
    marginalises the last of these over masked cells, or the first if the model has no `bands`. To change one part of a
    model and keep the others, use `dataclasses.replace`.

    Attributes:
        front_end: The sample rate and the filterbank that make the ratemap.
        topology: Each word's states, and their transition probabilities.
        spectral: Each state's GMM over the normalised ratemap, in dB.
        cepstral: Each state's GMM over 13 cepstra and their two derivatives. An imported model may have None.
        prior: The universal background model, one GMM of all speech over the ratemap. It fills in masked cells.
        provenance: How the model was made. It is saved as JSON.
        normalisation: How the level and the channel were taken out of the training speech. It must be given, because
            any other makes the GMMs hear wrong words.
        triphones: The tied states from which phone models build any word. Models of whole words have None.
        bands: Each state's GMM over bands of two channels and their derivatives. A model with `cepstral` GMMs must
            give these too, or None, as those of file version 1 do.

    Example:
        ```python
        model = Model.load()  # The bundled digits.
        print(model.topology.words)
        model.save("copy.npz")
        ```
    """

    front_end: FrontEnd
    topology: Topology
    spectral: GMMs
    cepstral: GMMs | None
    prior: GMMs
    provenance: dict[str, Any] = field(default_factory=dict)
    normalisation: Normalisation = _NOT_GIVEN
    triphones: Triphones | None = None
    bands: GMMs | None = _NOT_GIVEN

    def __post_init__(self) -> None:
        if self.normalisation is _NOT_GIVEN:
            raise FragdecError(
                "a Model needs the normalisation that its GMMs were trained with: pass"
                " normalisation=other.normalisation, or LEVEL_ONLY from fragdec.frontend.cues.normalisation"
            )
        if self.bands is _NOT_GIVEN:
            if self.cepstral:
                raise FragdecError("a Model with cepstral GMMs needs its bands too: pass bands=other.bands, or None")
            object.__setattr__(self, "bands", None)
        states, channels = len(self.topology.stay), self.front_end.channels
        expected = {"spectral": (states, channels), "cepstral": (states, FEATURE_COUNT), "prior": (1, channels)}
        expected["bands"] = states, len(band_spans(channels).reach)
        for name, shape in expected.items():
            if (stream := getattr(self, name)) and stream.means.shape[::2] != shape:
                raise FragdecError(f"the {name} GMMs have (states, features) {stream.means.shape[::2]}, not {shape}")
        typical_db = self.normalisation.typical_db
        if typical_db is not None and (np.shape(typical_db) != (channels,) or not np.isfinite(typical_db).all()):
            raise FragdecError(f"the normalisation needs a finite level for each of the {channels} channels")
        if self.triphones and self.triphones.states.max() >= states:
            raise FragdecError("the triphones' tied states are not the model's")

    def __repr__(self) -> str:
        return f"<Model of {len(self.topology.words)} words and {len(self.topology.stay)} states>"

    @property
    def speaker(self) -> str:
        """The speaker to whom the model was adapted, or "" if it is speaker-independent."""
        return str(self.provenance.get("speaker", ""))

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """A name for each state: "silence", "seven/3" in a whole word, or "EH/2/417" for a phone's tied state."""
        if self.triphones:
            return tuple(self.triphones.state_names.get(state, "") for state in range(len(self.topology.stay)))
        return self.topology.state_names

    def with_words(self, pronunciations: Mapping[str, Sequence[str]]) -> "Model":
        """Give phone models another vocabulary.

        Args:
            pronunciations: Each word's phones. A second pronunciation of "zero" goes under "zero(2)".

        Returns:
            A model with the same states and these words.

        Raises:
            FragdecError: If this is a model of whole words, or lacks one of the phones.
        """
        if not self.triphones:
            raise FragdecError("a model of whole words cannot spell other words")
        return replace(self, topology=self.triphones.topology(pronunciations, self.topology.stay))

    def save(self, path: Path | str) -> None:
        """Write the model as a `.npz` of plain arrays, with no pickle.

        Args:
            path: The file to write. An earlier one is replaced only once the new one is whole.
        """
        header = {
            "front_end": asdict(self.front_end),
            "state_counts": self.topology.state_counts,
            "provenance": self.provenance,
            "normalisation": asdict(self.normalisation),
            "phones": self.triphones and self.triphones.phones,
        }
        arrays = {"stay": self.topology.stay}
        if self.topology.tied is not None:
            arrays["tied"] = self.topology.tied
        if self.triphones:
            arrays["triphones"] = self.triphones.states
        for name in _STREAMS:
            if stream := getattr(self, name):
                arrays |= {f"{name}_{part}": self._stored(array) for part, array in asdict(stream).items()}
                arrays[f"{name}_weights"] = stream.weights.astype(np.float32)
        write_archive(Path(path), "model", FORMAT_VERSION, header, arrays)

    def _stored(self, array: np.ndarray) -> np.ndarray:
        """The array in half precision if that loses nothing, or if these are phone models, which are large."""
        with np.errstate(over="ignore"):
            half = array.astype(np.float16)
        return half if self.triphones or np.array_equal(half, array) else array.astype(np.float32)

    @classmethod
    def load(cls, path: Path | str = BUNDLED_MODEL) -> "Model":
        """Read a model that any release of fragdec wrote. Loading never runs code from the file.

        Args:
            path: The model's file. The default is the bundled model of the digits.

        Returns:
            The model.

        Raises:
            FragdecError: If the file is missing, damaged, not a model, or of a newer format.
        """

        def build(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
            def stream(name: str) -> GMMs:
                return GMMs(*(arrays[f"{name}_{part.name}"].astype(float) for part in fields(GMMs)))

            topology = Topology(header["state_counts"], arrays["stay"], arrays.get("tied"))
            cepstral, bands = (stream(name) if f"{name}_means" in arrays else None for name in ("cepstral", "bands"))
            front_end = FrontEnd(**header["front_end"])
            typical_db = header["normalisation"]["typical_db"] if header["version"] > 1 else None
            normalisation = Normalisation(None if typical_db is None else tuple(typical_db))
            triphones = Triphones(tuple(header["phones"]), arrays["triphones"]) if "triphones" in arrays else None
            streams = stream("spectral"), cepstral, stream("prior")
            return cls(front_end, topology, *streams, header["provenance"], normalisation, triphones, bands)

        return read_archive(Path(path), "model", FORMAT_VERSION, build)


@cache
def bundled_model(name: str) -> Model:
    """The bundled model "digits" or "english", which is loaded once."""
    return Model.load(BUNDLED / f"{name}.npz")
