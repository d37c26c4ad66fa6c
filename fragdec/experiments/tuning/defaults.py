"""Tune the bundled settings on dev, table by table, with the search that recipes and `fragdec tune` use."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from fragdec.corpora.everyday import spread
from fragdec.evaluation.alignment import WordErrors
from fragdec.experiments.recognition import LoadedSystem, SharedMasks, SystemConfig, SystemFiles
from fragdec.experiments.schema.systems import System, TwoTalkerSystem
from fragdec.experiments.trials import Condition
from fragdec.experiments.trials.everyday import STRANGERS, EverydayCondition
from fragdec.experiments.trials.noise import READER, NoiseCondition
from fragdec.experiments.trials.talkers import GROUPS, TwoTalkerCondition
from fragdec.experiments.tuning.rows import DevSet
from fragdec.experiments.tuning.search import CLEAR, Values, search
from fragdec.experiments.tuning.steps import ANY_MASK, POSTERIORS, steps_for, without
from fragdec.formats.files import write_lines
from fragdec.frontend.scene import Scene
from fragdec.masks.estimators import MaskFunction, find_estimator
from fragdec.masks.network import BUNDLED_NETWORKS
from fragdec.masks.simple import ideal_ratio_mask
from fragdec.models.jsgf import read_jsgf
from fragdec.plugins import oracle
from fragdec.resources import RECIPES
from fragdec.runtime.progress import track
from fragdec.settings import PRESETS, TUNED_MASKS, merged_tables, read_tables, table_names, toml_lines
from fragdec.training.fragment_scenes import first_voice, wiener_gains

STARTING_SETTINGS = Path(__file__).with_name("start.toml")
_HEADER = "# `fragdec run bundle` writes this file. fragdec/experiments/tuning/start.toml explains the tables."
_NOISES = ("steady", "events", "babble", "talker")
_Method = Literal["fixed", "fragments"]
_METHODS: tuple[_Method, ...] = ("fixed", "fragments")
_TYPED_SETS = ("commands", "an4")
_MORE_SETS = {  # Beside the digits in noise.
    "learned": ["readers", "strangers"],
    "general": ["readers", "commands"],
    "cues": ["everyday", "readers", "talker"],
    "other": ["readers"],
}
_FOR_TYPED_WORDS = ("word_penalty", "filler_cost", "spectral_weight", "cepstral_weight")
_TYPED_SHARE = 1 / 3  # Of the decodes, as fewer settings are tuned.
_FULL_SETS = 2000  # With fewer decodes, the dev sets shrink too.
# The default decoders' settings also shape what is rejected, which the tuning does not score.
_DEFAULTS, _VERY_CLEAR = {("learned", "digits"), ("general", "english")}, 2.0


class Trained(NamedTuple):
    """The files that the settings are tuned for."""

    models: Mapping[str, Path]  # By bundle.
    networks: Mapping[str, Path]  # By mask.
    weights: Path


class _Table(NamedTuple):
    mask: str
    method: _Method
    bundle: str
    hybrid: bool = True


def tune_defaults(trained: Trained, decodes: int, path: Path) -> None:
    """Write the tables of settings. Each is searched for about so many `decodes`, with nothing rejected."""
    start, tables = read_tables(STARTING_SETTINGS), _tables()
    found = dict(start)
    for table in track(tables, "Tuning the settings", len(tables)):
        *outer, name = names = table_names(*table)
        values, inherited = _tuned(table, merged_tables(start, names), trained, decodes), merged_tables(found, outer)
        # A table for the GMMs alone also follows those of English, so it must name all that it tunes.
        named = {*start.get(name, ()), *ANY_MASK} if not table.hybrid else ()
        found[name] = {key: value for key, value in values.items() if value != inherited[key] or key in named}
    names = sorted(filter(found.get, found), key=lambda name: (name != "all", name.startswith("english"), name))
    write_lines(path, [_HEADER, *(line for name in names for line in ["", f'["{name}"]', *toml_lines(found[name])])])
    _dev_set.cache_clear()


def _tables() -> list[_Table]:
    """Each comes after those that it inherits from."""
    tables = [_Table(mask, one, bundle) for bundle in ("digits", "english") for mask in TUNED_MASKS for one in _METHODS]
    tables += [_Table(mask, one, "digits", False) for mask in BUNDLED_NETWORKS for one in _METHODS]
    return tables + [_Table(preset, "fragments", "digits") for preset in PRESETS]


def _tuned(table: _Table, start: Values, trained: Trained, decodes: int) -> Values:
    mask, _, bundle, hybrid = table
    if (mask, bundle) == ("voices", "english"):  # Dev has no two talkers who say other words than digits.
        return start
    held = dict(PRESETS[mask].held) if mask in PRESETS else {}
    if not hybrid:
        held["posterior_share"] = 0.0
    if mask == "voices":  # It matters to speakers' models. Dev's one model cannot tell the voices apart at any cost.
        held["swap_cost"] = start["swap_cost"]
    parts = _parts(table, trained, min(decodes / _FULL_SETS, 1))
    every = [(k, number) for k, (_, _, numbers) in enumerate(parts) for number in numbers]
    trials = np.random.default_rng(0).permutation(every)

    def score(values: Values, numbers: Sequence[int]) -> list[WordErrors]:
        chosen, values = trials[numbers].tolist(), values | held | {"min_confidence": 0.0}
        by_part = [
            iter(dev.score(system, values, [number for own, number in chosen if own == k]))
            for k, (system, dev, _) in enumerate(parts)
        ]
        return [next(by_part[k]) for k, _ in chosen]

    steps = without(steps_for(parts[0][0].pipeline), {*held, *(() if hybrid else POSTERIORS)})
    if bundle == "english":
        steps, decodes = {name: steps[name] for name in _FOR_TYPED_WORDS}, round(_TYPED_SHARE * decodes)
    margin = _VERY_CLEAR if hybrid and (mask, bundle) in _DEFAULTS else CLEAR
    return search(score, len(trials), start, steps, (), decodes, margin).values


def _parts(table: _Table, trained: Trained, share: float) -> list[tuple[LoadedSystem, DevSet, Sequence[int]]]:
    """Each system that the table serves, with a dev set and its own trials there."""
    (mask, method, bundle, _), given = table, dict[str, MaskFunction]()
    sets: Sequence[str] = ["digits", *_MORE_SETS.get(mask, [])] if bundle == "digits" else _TYPED_SETS
    if mask == "voices":
        systems: list[System] = [TwoTalkerSystem(name=mask, method=method)]
        sets = ["pairs"]
    elif mask in PRESETS:
        systems = [System(name=mask, preset=mask)]
    elif mask == "other":  # Stand-ins for a user's filter, network, enhancer and ideal mask.
        given = {name: partial(first_voice, find_estimator(trained.networks[name])) for name in ("learned", "general")}
        given["soft"] = wiener_gains
        systems = [System(name=mask, mask=name, method=method) for name in [*given, "oracle"]]
    elif mask == "oracle":  # A user's oracle starts from these too, and need not be binary.
        given["soft"] = cast(MaskFunction, _ideal_ratio_mask)
        systems = [System(name=mask, mask=name, method=method) for name in [*given, "oracle"]]
    else:
        systems = [System(name=mask, mask=mask, method=method)]
    parts: list[tuple[LoadedSystem, DevSet, Sequence[int]]] = []
    for name in sets:
        dev, grammar = _dev_set(name, share), RECIPES / f"{name}.jsgf" if name in _TYPED_SETS else None
        model = trained.models["english" if grammar else "digits"]
        files = SystemFiles(model, trained.weights, trained.networks.get(mask), grammar)
        for system in systems:
            loaded = LoadedSystem(SystemConfig(system, {}, files), SharedMasks(2 * len(dev), given))
            parts.append((loaded, dev, spread(range(len(dev)), -(-len(dev) // len(systems)))))
    return parts


@oracle
def _ideal_ratio_mask(scene: Scene, speech: Scene, noise: Scene) -> np.ndarray:
    return ideal_ratio_mask(speech, noise)


@cache
def _dev_set(name: str, share: float) -> DevSet:
    def in_noise(noises: Sequence[str], **keys: Any) -> list[Condition]:
        noisy = (NoiseCondition("dev", noise, 5, **keys) for noise in noises)
        return [NoiseCondition("dev", **keys), *noisy]

    conditions: list[Condition]
    match name:
        case "digits":
            conditions, most = in_noise(_NOISES), 600
        case "readers":
            conditions, most = [NoiseCondition("dev", READER, snr_db) for snr_db in (5, 0)], 200
        case "talker":
            conditions, most = [NoiseCondition("dev", "talker", snr_db, 1) for snr_db in (10, 5, 0)], 300
        case "everyday":
            conditions, most = [NoiseCondition("dev", noise, db, 1) for noise in _NOISES[:2] for db in (5, 0)], 400
        case "strangers":
            speakers = partial(EverydayCondition, "dev", set=STRANGERS, most_strings=60, talk="librispeech")
            conditions, most = [speakers(corpus=corpus) for corpus in ("speechocean762", "speech-commands")], 120
        case "commands":
            words = tuple(arc.word for arc in read_jsgf(RECIPES / "commands.jsgf").arcs)
            conditions, most = in_noise([*_NOISES[:3], READER], corpus="speech-commands", vocabulary=words), 400
        case "an4":
            conditions, most = in_noise(_NOISES[:2], corpus="an4"), 45
        case _:
            groups = [(corpus, group) for corpus, own in GROUPS.items() for group in own]
            conditions, most = [TwoTalkerCondition("dev", *own, db, 50) for own in groups for db in (0, 3)], 400
    return DevSet(conditions, 0, max(round(share * most), 3))
