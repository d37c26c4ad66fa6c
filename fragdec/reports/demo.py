"""The demonstration: a few synthetic strings in noise, heard with and without the fragment search."""

from collections.abc import Iterator
from pathlib import Path

from fragdec.decoder import Decoder
from fragdec.formats.utterances import find_utterances
from fragdec.reports.picture import decode_figure
from fragdec.reports.plots import save_figure
from fragdec.resources import DEMO


def run_demo(folder: Path) -> Iterator[str]:
    """Writes a picture of each string, and yields the lines to print."""
    yield "These voices are synthetic (Piper's ljspeech and john), so they show the method and not its accuracy."
    decoders = {"no mask": Decoder(method="none"), "fixed mask": Decoder(method="fixed"), "fragment search": Decoder()}
    for utterance in find_utterances(DEMO):
        said = " ".join(utterance.words or ())
        yield from ["", utterance.id, f"  {'said':<17}{said}"]
        for name, decoder in decoders.items():
            explanation = decoder.explain(utterance)
            yield f"  {name:<17}{' '.join(explanation.words)}"
        picture = folder / f"{utterance.id}.png"
        save_figure(decode_figure(explanation, f'{utterance.id}: a synthetic voice says "{said}"'), picture)
        yield f"  {'picture':<17}{picture}"
