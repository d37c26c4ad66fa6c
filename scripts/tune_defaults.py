"""Tune fragdec/bundled/settings.toml on dev, with the search that recipes and `fragdec tune` use, and pick each beam.

Name the tables to tune, or none for all. Each is written as soon as it is done, so two processes may share them out.
The search starts from the values that are there, with nothing rejected. What it does not tune, such as the grouping and
`min_confidence`, is kept.
"""

import argparse
import time
import tomllib
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fragdec.corpora.everyday import spread
from fragdec.evaluation.alignment import WordErrors
from fragdec.experiments.recognition import LoadedSystem, SystemConfig, SystemFiles
from fragdec.experiments.schema.systems import System, TwoTalkerSystem
from fragdec.experiments.trials import Condition
from fragdec.experiments.trials.everyday import STRANGERS, EverydayCondition
from fragdec.experiments.trials.noise import READER, NoiseCondition
from fragdec.experiments.trials.talkers import GROUPS, TwoTalkerCondition
from fragdec.experiments.tuning.rows import DevSet
from fragdec.experiments.tuning.search import CLEAR, DECODES, Values, narrowest_beam, search
from fragdec.experiments.tuning.steps import steps_for, without
from fragdec.formats.files import write_lines
from fragdec.masks.estimators import find_estimator
from fragdec.models.jsgf import read_jsgf
from fragdec.resources import BUNDLED, RECIPES
from fragdec.settings import BUNDLED_SETTINGS, PRESETS, Defaults, Method, Settings, bundled_tables, toml_lines

NOISES = ("steady", "events", "babble", "talker")
USERS_MASKS = (f"{Path(__file__).resolve().parents[1] / 'examples/wiener.py'}:mask", f"{__file__}:network", "oracle")
TYPED = {  # The phone models, under each grammar.
    name: SystemFiles(BUNDLED / "english.npz", grammar=RECIPES / f"{name}.jsgf") for name in ("commands", "an4")
}
SEARCHED_BY_DEFAULT = ("learned", "general", "cues")  # They get the larger budget.
FOR_WORDS = ("word_penalty", "filler_cost", "spectral_weight", "cepstral_weight")
WIDEST_BEAM = 500.0  # With no beam, nothing would limit the live states of a large vocabulary.
WIDE_BEAM = 100.0  # So that the weights are not fitted to what a narrow one prunes.


class Part(NamedTuple):
    """One system's share of a table's trials."""

    system: System
    files: SystemFiles
    dev: DevSet
    share: float = 1.0


def network(scene):
    """It stands for a user's own network, which gives a mask and no more."""
    return find_estimator("learned")(scene).speech[0]


@cache
def dev_set(name: str, scale: float) -> DevSet:
    def in_noise(noises: Sequence[str], **keys) -> list[Condition]:
        return [NoiseCondition("dev", **keys), *(NoiseCondition("dev", noise, 5, **keys) for noise in noises)]

    conditions: list[Condition]
    match name:
        case "digits":
            conditions, most = in_noise(NOISES), 600
        case "readers":
            conditions, most = [NoiseCondition("dev", READER, snr_db) for snr_db in (5, 0)], 200
        case "strangers":
            keys = {"set": STRANGERS, "most_strings": 60, "talk": "librispeech"}
            corpora = ("speechocean762", "speech-commands")
            conditions, most = [EverydayCondition("dev", corpus=corpus, **keys) for corpus in corpora], 120
        case "commands":
            words = tuple(arc.word for arc in read_jsgf(TYPED[name].grammar).arcs)
            conditions, most = in_noise([*NOISES[:3], READER], corpus="speech-commands", vocabulary=words), 400
        case "an4":
            conditions, most = in_noise(NOISES[:2], corpus="an4"), 45
        case "pairs":
            groups = [(corpus, group) for corpus, own in GROUPS.items() for group in own]
            conditions, most = [TwoTalkerCondition("dev", *own, db, 25) for own in groups for db in (0, 3)], 200
    return DevSet(conditions, 0, max(round(scale * most), 3))


def parts_of(table: str, method: Method, digits: bool, scale: float) -> list[Part]:
    if table == "voices":
        return [Part(TwoTalkerSystem(name=table, method=method), SystemFiles(), dev_set("pairs", scale))]
    if table in PRESETS:
        systems = [System(name=table, preset=table)]
    else:
        masks = USERS_MASKS if table == "other" else [table]
        systems = [System(name=table, mask=mask, method=method) for mask in masks]
    also = {"learned": ["readers", "strangers"], "general": ["readers", "commands"]}.get(table, [])
    return [
        Part(system, TYPED.get(name, SystemFiles()), dev_set(name, scale), 1 / len(systems))
        for system in systems
        for name in (["digits", *also] if digits else TYPED)
    ]


def tuned(table: str, method: Method, digits: bool, start: Values, decodes: int, scale: float) -> Values:
    parts = parts_of(table, method, digits, scale)
    loaded = [LoadedSystem(SystemConfig(part.system, {}, part.files), part.dev.masks) for part in parts]
    shares = [spread(range(len(part.dev)), round(part.share * len(part.dev))) for part in parts]
    trials = np.random.default_rng(0).permutation([(k, number) for k, own in enumerate(shares) for number in own])

    def score(values: Values, numbers: Sequence[int]) -> list[WordErrors]:
        chosen = trials[numbers].tolist()
        by_part = {
            k: iter(parts[k].dev.score(loaded[k], values, [number for own, number in chosen if own == k]))
            for k in {k for k, _ in chosen}
        }
        return [next(by_part[k]) for k, _ in chosen]

    steps = without(steps_for(loaded[0].pipeline), parts[0].system.held)
    steps = steps if digits else {name: steps[name] for name in FOR_WORDS}
    held = PRESETS[table].held if table in PRESETS else {}
    first = start | held | {"min_confidence": 0.0, "beam": WIDE_BEAM}
    # Under a poor mask the check is too noisy to see a gain of a point or two, so there any gain will do.
    margin = CLEAR if table in ("learned", "voices", "oracle") or not digits else 0.0
    values, before, after = search(score, len(trials), first, steps, (), decodes, margin)
    beam, cost = narrowest_beam(score, len(trials), values)
    wers = f"{before.rate_percent:.1f} | {after.rate_percent:.1f}"
    print(f"| {table} | {method} | {'digits' if digits else 'words'} | {wers} | {beam:g} | {cost:.2f} |", end="")
    return start | {name: values[name] for name in steps} | {"beam": min(beam, WIDEST_BEAM)}


def tune_table(table: str, defaults: Defaults, decodes: int, scale: float) -> Defaults:
    methods: list[Method] = ["fragments"] if table in PRESETS else ["fixed", "fragments"]
    for method in methods:
        budget = decodes * 2 if table in SEARCHED_BY_DEFAULT else decodes // 2 if table == "voices" else decodes
        for digits in (True,) if table in (*PRESETS, "voices") else (True, False):
            field, started = method if digits else f"{method}_words", time.process_time()
            start = asdict(defaults.settings(method))
            if not digits:
                start |= {name: getattr(getattr(defaults, field), name) for name in (*FOR_WORDS, "min_confidence")}
            values = tuned(table, method, digits, start, budget if digits else decodes // 3, scale)
            defaults = defaults._replace(**{field: Settings(**values)})
            print(f" {time.process_time() - started:.0f} |", flush=True)
    is_preset = table in PRESETS  # It has the same numbers for any words.
    return defaults._replace(fragments_words=defaults.fragments) if is_preset else defaults


def write_table(path: Path, table: str, defaults: Defaults) -> None:
    text = (path if path.exists() else BUNDLED_SETTINGS).read_text(encoding="utf-8")
    tables = {mask: Defaults.of(own) for mask, own in tomllib.loads(text).items()} | {table: defaults}
    lines = text.partition("\n\n")[0].splitlines()
    for mask, (fixed, fragments, fixed_words, fragments_words, prior) in tables.items():
        nested = {
            mask: (Settings(), fixed),
            f"{mask}.words": (fixed, fixed_words),
            f"{mask}.fragments": (fixed, fragments),
            f"{mask}.fragments.words": (fragments, fragments_words),
        }
        for name, (outer, own) in nested.items():
            changes = {key: value for key, value in asdict(own).items() if value != getattr(outer, key)}
            changes = {"prior": prior} | changes if name == mask and prior != "cues" else changes
            lines += ["", f"[{name}]", *toml_lines(changes)] if changes or name == mask else []
    write_lines(path, lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--decodes", type=int, default=DECODES, help="for each search; the main masks get twice this")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the dev mixtures to use")
    parser.add_argument("--output", "-o", type=Path, default=BUNDLED_SETTINGS)
    arguments = parser.parse_args()
    tables = bundled_tables()
    if unknown := set(arguments.tables) - tables.keys():
        parser.error(f"there is no table {min(unknown)!r}: choose from {', '.join(tables)}")
    print("| Table | Method | Model | Held-out WER before | After | Beam | Its cost in points | CPU seconds |")
    print("|---|---|---|---:|---:|---:|---:|---:|")
    for name in arguments.tables or tables:
        write_table(arguments.output, name, tune_table(name, tables[name], arguments.decodes, arguments.scale))
