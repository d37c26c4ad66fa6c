"""Options that several commands share."""

import functools
import gc
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from fragdec.errors import FragdecError

Command = Callable[..., Any]

PLUGIN = "NAME|FILE.py:FUNC|MODULE:FUNC"
_FOR_ONE_TALKER = ("beam", "preset", "prior", "speaker")


def grouped(
    name: str, options: dict[str, Callable[[Command], Command]], build: Callable[..., Any]
) -> Callable[[Command], Command]:
    """Add `options` to a command, which gets them as one argument: `name=build(**their values)`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**values: Any) -> Any:
            built = build(**{key: values.pop(key) for key in options})
            return command(**values, **{name: built})

        for option in reversed(options.values()):
            option(wrapper)
        return wrapper

    return decorate


@functools.cache
def _import_the_decoder() -> None:
    """Import it with the garbage collector off, which would otherwise take a fifth of a short run."""
    gc.disable()
    try:
        importlib.import_module("fragdec.decoder")
        gc.freeze()
    finally:
        gc.enable()


def decoder_maker(
    mask: str | None,
    mask_dir: Path | None,
    settings: Path | None,
    assignments: Sequence[str],
    sources: int = 1,
    **arguments: Any,
) -> Any:
    """A function that makes the decoder which the options describe. It can be sent to a worker."""
    _import_the_decoder()
    import fragdec
    from fragdec.settings import changes_in, parse_assignments

    if sources not in (1, 2):
        raise click.ClickException(f"--sources is 1 or 2, not {sources}: fragdec decodes one talker, or two at once")
    if mask and mask_dir:
        raise click.ClickException("give --mask or --mask-dir, and not both")
    if (mask or mask_dir) and arguments["method"] == "none":
        raise click.ClickException("--method none uses no mask")
    chosen = fragdec.MaskFolder(mask_dir) if mask_dir else mask
    changes = changes_in(settings) | parse_assignments(assignments)
    return functools.partial(_decoder, sources=sources, mask=chosen, settings=changes, **arguments)


def _decoder(sources: int, model: Sequence[Path], **arguments: Any) -> Any:
    import fragdec

    if sources == 1:
        return fragdec.Decoder(model, **arguments)
    for name in _FOR_ONE_TALKER:
        if arguments.pop(name) is not None:
            raise FragdecError(f"--{name} is for one talker, and does not apply with --sources 2")
    return fragdec.TwoTalkerDecoder(model, **arguments)


def _workers(jobs: int, scheduler: str | None) -> Any:
    _import_the_decoder()
    from fragdec.runtime.workers import Workers

    return Workers(jobs, scheduler)


DECODER_OPTIONS: dict[str, Callable[[Command], Command]] = {
    "method": click.option(
        "--method",
        type=click.Choice(["fragments", "fixed", "none"]),
        default="fragments",
        show_default=True,
        help="The joint search, one fixed mask, or no mask.",
    ),
    "mask": click.option(
        "--mask",
        metavar=PLUGIN,
        help="Each cell's evidence: learned (the default for digits), general (for others), cues, soft, hard or yours.",
    ),
    "mask_dir": click.option(
        "--mask-dir", type=Path, metavar="DIR", help="Masks as ID.npy or ID.mat, or enhanced speech as ID.wav."
    ),
    "fragments": click.option("--fragments", metavar=PLUGIN, help="grouped, bands, or a plug-in.  [default: grouped]"),
    "prior": click.option("--prior", metavar=PLUGIN, help="P(S | Y): cues, uniform, or a plug-in.  [default: cues]"),
    "speaker": click.option("--speaker", metavar="NAME", help="Who is talking, for speakers' models or a classifier."),
    "model": click.option(
        "--model",
        type=Path,
        multiple=True,
        metavar="digits|english|PATH",
        help="The speech models, or a folder of speakers' models.  [default: digits, or english for other words]",
    ),
    "words": click.option(
        "--words",
        multiple=True,
        callback=lambda _, __, lists: " ".join(lists) if lists else None,
        metavar='"WORD WORD ..."',
        help="The words to listen for.  [default: the model's]",
    ),
    "lexicon": click.option(
        "--lexicon", type=Path, metavar="FILE", help="Pronunciations, which come before CMUdict's."
    ),
    "grammar": click.option(
        "--grammar",
        type=Path,
        multiple=True,
        help="A JSGF file, or one for each talker.  [default: any words, in any order]",
    ),
    "min_confidence": click.option(
        "--min-confidence",
        type=click.FloatRange(0, 1),
        metavar="P",
        help="Drop phrases that are less likely than this to have been said. 0 rejects nothing.  [default: 0.13]",
    ),
    "beam": click.option("--beam", type=float, help="Prune hypotheses this far behind the best.  [default: tuned]"),
    "exact": click.option("--exact", is_flag=True, help="Prune nothing and approximate nothing. It is slow."),
    "preset": click.option(
        "--preset", metavar="textbook", help="The published decoder: its mask, fragments and settings."
    ),
    "settings": click.option("--settings", type=Path, metavar="FILE", help="Settings to change, in TOML."),
    "assignments": click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change one setting."),
}
SOURCES_OPTION = click.option(
    "--sources",
    type=int,
    default=1,
    show_default=True,
    metavar="1|2",
    help="How many talkers. For 2, give --model once for each possible speaker, or give a folder of models.",
)
one_talker_options = grouped("make_decoder", DECODER_OPTIONS, decoder_maker)
decoder_options = grouped("make_decoder", {"sources": SOURCES_OPTION, **DECODER_OPTIONS}, decoder_maker)
worker_options = grouped(
    "workers",
    {
        "jobs": click.option("--jobs", "-j", type=click.IntRange(1), default=1, show_default=True, help="Processes."),
        "scheduler": click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
    },
    _workers,
)
