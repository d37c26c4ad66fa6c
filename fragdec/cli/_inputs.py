"""Options that say how to read a command's recordings."""

import functools
from typing import Any

import click

from fragdec.cli._options import grouped

allow_pipes_option = click.option("--allow-pipes", is_flag=True, help="Run the commands in a wav.scp.")


def _utterance_finder(allow_pipes: bool, raw_rate: int | None, raw_order: Any) -> Any:
    from fragdec.formats.audio import RawFormat
    from fragdec.formats.utterances import find_utterances

    if bool(raw_rate) != bool(raw_order):
        raise click.ClickException("headerless audio needs both --raw-rate and --raw-order")
    return functools.partial(
        find_utterances, allow_pipes=allow_pipes, raw=RawFormat(raw_rate, raw_order) if raw_rate else None
    )


input_options = grouped(
    "find_utterances",
    {
        "allow_pipes": allow_pipes_option,
        "raw_rate": click.option("--raw-rate", type=int, metavar="HZ", help="The rate of headerless 16-bit audio."),
        "raw_order": click.option("--raw-order", type=click.Choice(["little", "big"]), help="Its byte order."),
    },
    _utterance_finder,
)
