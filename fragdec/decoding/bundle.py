"""Which of the bundled files and settings belong together."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from fragdec.acoustic.posteriors import state_columns
from fragdec.decoding.confidence.phones import Phones
from fragdec.decoding.confidence.verifier import Verifier, bundled_phones, bundled_verifier
from fragdec.formats.transcripts import word_maps
from fragdec.masks.estimators import MaskEstimator
from fragdec.masks.network import Network
from fragdec.models.lexicon import folded
from fragdec.models.model import Model, bundled_model
from fragdec.settings import BUNDLED_SETTINGS, Method, Settings, tuned_settings


class Bundle(NamedTuple):
    """A bundled model and the parts that were tuned with it. A user's own model takes the parts of the nearest one."""

    name: str  # Of the model, and of its tables in bundled/settings.toml.
    mask: str
    two_talker_mask: str
    verifier: Callable[[], Verifier] = bundled_verifier  # These two are loaded when they are first needed.
    garbage_phones: Callable[[], Phones] = bundled_phones

    @property
    def model(self) -> Model:
        return bundled_model(self.name)

    def settings(self, model: Model, mask: MaskEstimator, method: Method, tables: Path = BUNDLED_SETTINGS) -> Settings:
        """The tuned settings. Those of English are for phone models, so whole words take the digits'."""
        bundle, network = self.name if model.topology.tied is not None else DIGITS.name, mask.function
        hybrid = not isinstance(network, Network) or state_columns(network.states, model) is not None
        return tuned_settings(mask.tuned_as, method, bundle, hybrid, tables)

    def default_mask(self, talkers: int) -> str:
        return self.mask if talkers == 1 else self.two_talker_mask


# The networks of `learned` have learnt to pick digits out of other talk, so they would mask other words.
DIGITS = Bundle("digits", mask="learned", two_talker_mask="learned")
ENGLISH = Bundle("english", mask="general", two_talker_mask="general")


def bundle_for(words: Iterable[str]) -> Bundle:
    """The digits' bundle if every word is a digit, as a name or a numeral, and otherwise that of the English phones."""
    digits = word_maps.DIGITS.union(word_maps.DIGIT_WORD_MAP)
    return DIGITS if digits.issuperset(map(folded, words)) else ENGLISH
