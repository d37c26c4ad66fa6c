"""The decoder's tunable numbers, their file, and the tuned values that each mask carries. See docs/settings.md."""

import difflib
import math
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import InitVar, asdict, dataclass, fields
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
FORMAT_VERSION = 1
MOST_OPEN = 8
_LARGEST = 1_000_000  # Scores are summed in float32.

# A number's lowest and highest values. Infinity turns a limit off.
NonNegative = Annotated[float, 0, _LARGEST]
Limit = Annotated[float, 0, math.inf]
Count = Annotated[int, 1, _LARGEST]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Given to a decoder, it changes only the settings that were named. The others keep the mask's tuned values."""

    # Scoring a frame.
    marginal: Marginal = "bounded"
    marginal_features: Literal["derivatives", "static"] = "derivatives"  # Static if the model has no others.
    density_db: Annotated[float, 0.001, 1000] = 10.0  # The width that makes a density comparable with a probability.
    mask_bias: float = 0.0  # Added to every cell's log odds of speech.
    mask_sharpness: NonNegative = 1.0  # Multiplies them.
    spectral_weight: NonNegative = 0.3  # On the marginals.
    cepstral_weight: NonNegative = 0.3
    marginal_step: Annotated[int, 1, 4] = 1  # The marginals of one frame serve for so many.
    marginal_beam: NonNegative = 21.0  # Nats. They are scored for the states whose cepstra come so near the best.
    word_penalty: float = 10.0  # Nats.
    filler_cost: Limit = math.inf  # Silence scores at most this far below a frame's best state.
    beam: Annotated[float, 0.001, math.inf] = 120.0  # Nats.
    # Making fragments.
    height_db: float = 3.0  # Cells must stand so far above the floor,
    range_db: Limit = 30.0  # and within this of the speech level.
    smallest: Count = 25  # Cells. Regions of this size stay apart
    weakest_link: float = 4.2  # if the affinity between them is lower, in log odds,
    largest_difference: Limit = 0.3  # or their mean masks differ by more.
    longest: Count = 40  # Frames.
    direction_links: NonNegative = 1.5  # With two microphones, affinities fall by this times a change of direction.
    # Choosing among them.
    direction_prior: NonNegative = 5.0  # With two microphones, the weight in P(S | Y) of a strange direction.
    speech_log_odds: float = 1.0  # The speech label raises a fragment's mean log odds at least this high,
    noise_log_odds: float = -1.0  # and the noise label sinks them at least this low.
    noise_depth_db: Annotated[float, 0, 20] = 0.0  # The speech lies so much deeper under a fragment in doubt.
    prior_weight: NonNegative = 4.0  # On log P(S | Y).
    speech_bonus: float = 0.0  # For each cell that is labelled speech.
    certainty: Limit = 2.1  # A fragment whose log odds under P(S | Y) pass this takes its label without a search.
    most_open: Annotated[int, 0, MOST_OPEN] = 4  # Fragments searched at once.
    divisor: NonNegative = 1.0  # The power of P(X).
    silence_share: Annotated[float, 0.001, _LARGEST] = 10.0  # Silence counts as so many states in P(X).
    # After the search.
    min_confidence: Annotated[float, 0, 1] = 0.05  # Words that are less likely to have been said are dropped.
    # Two talkers.
    swap_cost: NonNegative = 4.0  # For the talkers to change voices where the two masks are alike,
    swap_contrast: NonNegative = 10.0  # and this much more where they differ in every cell.
    pitch_weight: NonNegative = 0.1  # On each frame in which two fragments are voiced at one pitch, or at two.

    _named: InitVar[Iterable[str]] = ()  # Not a field, and yet `dataclasses.replace` hands it on.

    def __new__(cls, **given: Any) -> Self:
        named = given.pop("_named", None)
        if named is not None:  # `dataclasses.replace` passes every field, whether or not its caller named it.
            given = {key: value for key, value in given.items() if key in named or value != getattr(cls, key, None)}
        settings = super().__new__(cls)
        vars(settings)["_named"] = tuple(checked_values(cls, given))
        return settings

    def __post_init__(self, _named: Iterable[str]) -> None:
        vars(self).update(changes_in(self))  # As plain numbers of one type each, so that no kernel is compiled twice.

    def updated(self, changes: "AnySettings | None") -> "Settings":
        """In the result every setting counts as named."""
        return Settings(**asdict(self) | changes_in(changes))


AnySettings = Settings | Mapping[str, Any] | str | os.PathLike[str]


def changes_in(settings: AnySettings | None) -> dict[str, Any]:
    """The checked values of the keys that a Settings, a mapping or a file names."""
    match settings:
        case None:
            return {}
        case Settings():
            return checked_values(Settings, {key: getattr(settings, key) for key in vars(settings)["_named"]})
        case Mapping():
            return checked_values(Settings, settings)
        case str() | os.PathLike():
            return read_settings(settings)
    raise FragdecError(f"settings are a mapping such as {{'beam': 80}}, a Settings or a file, not {settings!r}")


def checked_values(kind: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Values for some fields of the dataclass `kind`, each as the type that its field declares."""
    types = {field.name: field.type for field in fields(kind)}
    for key in values:
        if key not in types:
            nearest = difflib.get_close_matches(str(key).lower(), types, n=1, cutoff=0.5)
            advice = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(types)}"
            raise FragdecError(f"there is no setting {key!r}: {advice}")
    return {key: _checked(key, value, types[key]) for key, value in values.items()}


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
    """From `--set`'s "KEY=VALUE". Of two for one key, the later holds."""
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
    """The values that a file names. One that a person wrote needs no version."""
    from fragdec.formats.toml_tables import read_toml  # It imports pydantic, which is slow.

    values = read_toml(Path(path))
    if (version := values.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise FragdecError(f"{path}: has version {version!r}, and this fragdec reads settings of {FORMAT_VERSION}")
    try:
        return changes_in(values)
    except FragdecError as error:
        raise FragdecError(f"{path}: {error}") from None


def write_settings(path: str | os.PathLike[str], settings: AnySettings, comment: str = "") -> None:
    notes = [f"# {line}" for line in comment.splitlines()]
    write_lines(Path(path), [*notes, f"version = {FORMAT_VERSION}", *toml_lines(changes_in(settings))])


def toml_lines(values: Mapping[str, Any]) -> list[str]:
    return [f'{key} = "{value}"' if isinstance(value, str) else f"{key} = {value}" for key, value in values.items()]


class Preset(NamedTuple):
    """A whole decoder under one name. Whatever is given beside it comes first."""

    name: str
    mask: str
    fragments: str
    prior: str
    held: Mapping[str, Any]  # The settings that make it what it is, and so are never tuned.

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(bundled_defaults(self.name).fragments) | dict(self.held)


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


class Defaults(NamedTuple):
    """What was tuned for one mask: its settings as a fixed mask and under the search, and its weights in P(S | Y)."""

    fixed: Settings
    fragments: Settings
    fixed_words: Settings  # For a model of other words than digits, whose right state lies further behind the best.
    fragments_words: Settings
    prior: str  # A key of `CueWeights.priors`.

    @classmethod
    def of(cls, table: dict[str, Any]) -> "Defaults":
        """Each table of `bundled/settings.toml` changes the one that it lies in."""

        def inside(outer: Settings, own: Mapping[str, Any]) -> Settings:
            return outer.updated({key: own[key] for key in own.keys() - {"prior", "fragments", "words"}})

        searched = table.get("fragments", {})
        fixed = inside(Settings(), table)
        fragments = inside(fixed, searched)
        for_words = inside(fixed, table.get("words", {})), inside(fragments, searched.get("words", {}))
        return cls(fixed, fragments, *for_words, table.get("prior", "cues"))

    def settings(self, method: Method, digits: bool = True) -> Settings:
        if method == "fragments":
            return self.fragments if digits else self.fragments_words
        return self.fixed if digits else self.fixed_words


@cache
def bundled_tables() -> dict[str, Defaults]:
    tables = tomllib.loads(BUNDLED_SETTINGS.read_text(encoding="utf-8"))
    return {mask: Defaults.of(table) for mask, table in tables.items()}


def bundled_defaults(mask: str) -> Defaults:
    return bundled_tables()[mask]
