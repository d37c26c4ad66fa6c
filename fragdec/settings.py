"""The decoder's settings: their ranges, their files, the presets, and the values that were tuned for each mask."""

import difflib
import math
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin

from fragdec.errors import FragdecError
from fragdec.formats.files import write_lines
from fragdec.resources import BUNDLED

Marginal = Literal["bounded", "plain", "averaged"]
Method = Literal["fragments", "fixed", "none"]

BUNDLED_SETTINGS = BUNDLED / "settings.toml"
# "voices" is the network of two talkers, and "other" is any mask of the user's.
TUNED_MASKS = ("learned", "general", "voices", "cues", "soft", "hard", "none", "oracle", "other")
FORMAT_VERSION = 1
MOST_OPEN = 8
_LARGEST = 1_000_000  # Scores are summed in float32.

# A number's lowest and highest values. Infinity turns a limit off.
NonNegative = Annotated[float, 0, _LARGEST]
Limit = Annotated[float, 0, math.inf]
Count = Annotated[int, 1, _LARGEST]

_TUNED: Any = None  # Typed so, because the settings in force inside a decoder are never None.


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The decoder's weights, beams and thresholds. A setting that is None keeps the value that was tuned for the mask.

    docs/settings.md gives each setting's meaning and range. A decoder's `pipeline.settings` holds every value in force.

    Raises:
        FragdecError: If a value is of the wrong type or out of range.

    Example:
        >>> decoder = fragdec.Decoder(mask="cues", settings=fragdec.Settings(marginal="plain"))
        >>> decoder.pipeline.settings.marginal
        'plain'
    """

    # Scoring a frame.
    marginal: Marginal = _TUNED
    marginal_features: Literal["derivatives", "static"] = _TUNED  # Static if the model has no others.
    density_db: Annotated[float, 0.001, 1000] = _TUNED  # The width that makes a density comparable with a probability.
    mask_bias: float = _TUNED  # Added to every cell's log odds of speech.
    mask_sharpness: NonNegative = _TUNED  # Multiplies them.
    spectral_weight: NonNegative = _TUNED  # On the marginals.
    cepstral_weight: NonNegative = _TUNED
    posterior_share: Annotated[float, 0, 1] = _TUNED  # Of the score, for a network's posteriors. The GMMs get the rest.
    posterior_weight: NonNegative = _TUNED
    posterior_beam: Limit = _TUNED  # Nats. The GMMs are scored for the states whose posteriors come so near the best.
    marginal_step: Annotated[int, 1, 4] = _TUNED  # The marginals of one frame serve for so many.
    marginal_beam: NonNegative = _TUNED  # Nats. They are scored for the states whose cepstra come so near the best.
    word_penalty: float = _TUNED  # Nats.
    filler_cost: Limit = _TUNED  # Silence scores at most this far below a frame's best state.
    beam: Annotated[float, 0.001, math.inf] = _TUNED  # Nats.
    # Making fragments.
    height_db: float = _TUNED  # Cells must stand so far above the floor,
    range_db: Limit = _TUNED  # and within this of the speech level.
    smallest: Count = _TUNED  # Cells. Regions of this size stay apart
    weakest_link: float = _TUNED  # if the affinity between them is lower, in log odds,
    largest_difference: Limit = _TUNED  # or their mean masks differ by more.
    longest: Count = _TUNED  # Frames.
    direction_links: NonNegative = _TUNED  # With two microphones, affinities fall by this times a change of direction.
    # Choosing among them.
    direction_prior: NonNegative = _TUNED  # With two microphones, the weight in P(S | Y) of a strange direction.
    speech_log_odds: float = _TUNED  # The speech label raises a fragment's mean log odds at least this high,
    noise_log_odds: float = _TUNED  # and the noise label sinks them at least this low.
    noise_depth_db: Annotated[float, 0, 20] = _TUNED  # The speech lies so much deeper under a fragment in doubt.
    prior_weight: NonNegative = _TUNED  # On log P(S | Y).
    speech_bonus: float = _TUNED  # For each cell that is labelled speech.
    certainty: Limit = _TUNED  # A fragment whose log odds under P(S | Y) pass this takes its label without a search.
    most_open: Annotated[int, 0, MOST_OPEN] = _TUNED  # Fragments searched at once.
    divisor: NonNegative = _TUNED  # The power of P(X).
    silence_share: Annotated[float, 0.001, _LARGEST] = _TUNED  # Silence counts as so many states in P(X).
    voice_margin: Limit = _TUNED  # In the choice of voice, other speech scores at most this far below the best state.
    # Rejecting other speech.
    min_confidence: Annotated[float, 0, 1] = _TUNED  # Less likely phrases are dropped. 0 also turns the next four off.
    garbage_cost: Limit = _TUNED  # The filler's cost where other speech fits as well as the words,
    garbage_weight: NonNegative = _TUNED  # and how much it falls for each nat by which that fits better.
    leaving_cost: Limit = _TUNED  # Nats, to leave a grammar,
    stray_word_cost: NonNegative = _TUNED  # and for each word after that.
    # Two talkers.
    swap_cost: NonNegative = _TUNED  # For the talkers to change voices where the two masks are alike,
    swap_contrast: NonNegative = _TUNED  # and this much more where they differ in every cell.
    pitch_weight: NonNegative = _TUNED  # On each frame in which two fragments are voiced at one pitch, or at two.

    def __new__(cls, **given: Any) -> Self:
        refuse_unknown_keys(cls, given)  # Python's own message would not name the nearest.
        return super().__new__(cls)

    def __post_init__(self) -> None:
        vars(self).update(changes_in(self))  # As plain numbers of one type each, so that no kernel is compiled twice.

    def updated(self, changes: "AnySettings | None") -> "Settings":
        """A copy with the values that a mapping, a file or another Settings names."""
        return replace(self, **changes_in(changes))


AnySettings = Settings | Mapping[str, Any] | str | os.PathLike[str]


def changes_in(settings: AnySettings | None) -> dict[str, Any]:
    """The checked values of the keys that a Settings, a mapping or a file names."""
    match settings:
        case None:
            return {}
        case Settings():
            return checked_values(Settings, {key: value for key, value in vars(settings).items() if value is not None})
        case Mapping():
            return checked_values(Settings, settings)
        case str() | os.PathLike():
            return read_settings(settings)
    raise FragdecError(f"settings are a mapping such as {{'beam': 80}}, a Settings or a file, not {settings!r}")


def checked_values(kind: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Values for some fields of the dataclass `kind`, each as the type that its field declares."""
    types = {field.name: field.type for field in fields(kind)}
    refuse_unknown_keys(kind, values)
    return {key: _checked(key, value, types[key]) for key, value in values.items()}


def refuse_unknown_keys(kind: type, keys: Iterable[str]) -> None:
    """Raise FragdecError, with the nearest name, for a key that is no field of the dataclass `kind`."""
    names = [field.name for field in fields(kind)]
    for key in (key for key in keys if key not in names):
        nearest = difflib.get_close_matches(str(key).lower(), names, n=1, cutoff=0.5)
        advice = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
        raise FragdecError(f"there is no setting {key!r}: {advice}")


def _checked(key: str, value: Any, kind: Any) -> Any:
    if get_origin(kind) is Literal:
        *others, last = get_args(kind)
        if isinstance(value, str) and value in get_args(kind):
            return str(value)
        raise FragdecError(f"{key} must be {', '.join(others)} or {last}, not {value!r}")
    number, low, high = get_args(kind) or (kind, -_LARGEST, _LARGEST)
    given: Any = value if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if low <= given <= high and (number is float or given == int(given)):
        return number(given)
    wanted = "a whole number" if number is int else "a number"
    raise FragdecError(f"{key} must be {wanted} from {low} to {high}, not {value!r}")


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """The values that the options `--set KEY=VALUE` give. Of two for one key, the later holds."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip().strip("'\"") for part in assignment.partition("="))
        if not equals:
            raise FragdecError(f"{assignment!r} sets nothing: write KEY=VALUE, such as beam=80")
        try:
            values[key.replace("-", "_")] = float(text.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            values[key.replace("-", "_")] = text
    return changes_in(values)


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The values that a TOML file names. A file that a person wrote needs no version."""
    from fragdec.formats.toml_tables import read_toml  # It imports pydantic, which is slow.

    values = read_toml(Path(path))
    if (version := values.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise FragdecError(f"{path}: has version {version!r}, and this fragdec reads settings of {FORMAT_VERSION}")
    try:
        return changes_in(values)
    except FragdecError as error:
        raise FragdecError(f"{path}: {error}") from None


def write_settings(path: str | os.PathLike[str], settings: AnySettings, comment: str = "") -> None:
    """Write the values that `settings` names as a TOML file, under a comment of any number of lines."""
    notes = [f"# {line}" for line in comment.splitlines()]
    write_lines(Path(path), [*notes, f"version = {FORMAT_VERSION}", *toml_lines(changes_in(settings))])


def toml_lines(values: Mapping[str, Any]) -> list[str]:
    return [f'{key} = "{value}"' if isinstance(value, str) else f"{key} = {value}" for key, value in values.items()]


class Preset(NamedTuple):
    """A mask, fragments, a prior and settings under one name. An argument that is given beside it replaces its own."""

    name: str
    mask: str
    fragments: str
    prior: str
    held: Mapping[str, Any]  # The settings that make it what it is, and so are never tuned.

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(tuned_settings(self.name, "fragments")) | dict(self.held)


PRESETS = {
    # Barker, Cooke and Ellis (2005): cells above a steady noise are cut into four bands, every labelling is as likely
    # as any other, a label is all or nothing, and a masked cell counts as its mean likelihood below the observation.
    "textbook": Preset(
        "textbook",
        "hard",
        "bands",
        "uniform",
        {
            "marginal": "averaged",
            "marginal_features": "static",
            "mask_bias": 0.0,
            "mask_sharpness": 1.0,
            "cepstral_weight": 0.0,
            "speech_log_odds": 9.0,
            "noise_log_odds": -9.0,
            "speech_bonus": 0.0,
            "most_open": 6,
            "divisor": 0.0,
            "min_confidence": 0.0,
        },
    )
}


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise FragdecError(f"there is no preset {name!r}: choose from {', '.join(PRESETS)}")
    return PRESETS[name]


def tuned_settings(
    mask: str,
    method: Method = "fragments",
    bundle: str = "digits",
    hybrid: bool = True,
    tables: Path = BUNDLED_SETTINGS,
) -> Settings:
    """Every setting, as it was tuned for a mask and a method with the models of a bundle.

    A decoder is `hybrid` unless its mask is a network that was not trained on its model's states.
    """
    return Settings(**merged_tables(read_tables(tables), table_names(mask, method, bundle, hybrid)))


def table_names(mask: str, method: Method, bundle: str, hybrid: bool = True) -> list[str]:
    """The tables of bundled/settings.toml that apply, each of which changes those before it."""
    own = [mask, f"{mask}.fragments"] if method == "fragments" else [mask]
    of_bundle = [bundle, *(f"{bundle}.{name}" for name in own)]
    return ["all", *own] + of_bundle * (bundle != "digits") + [f"{own[-1]}.gmms"] * (not hybrid)


def merged_tables(tables: Mapping[str, Mapping[str, Any]], names: Iterable[str]) -> dict[str, Any]:
    return {key: value for name in names for key, value in tables.get(name, {}).items()}


@cache
def read_tables(path: Path = BUNDLED_SETTINGS) -> dict[str, dict[str, Any]]:
    return tomllib.loads(path.read_text(encoding="utf-8"))
