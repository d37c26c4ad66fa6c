"""fragdec beside PocketSphinx, hmmlearn, and its own exact search."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pocketsphinx
import soxr
from hmmlearn.hmm import GMMHMM
from material import (
    RATE,
    WIDE_RATE,
    Clip,
    command_recordings,
    duration_s,
    marginals_alone,
    two_talker_recordings,
    wer_percent,
)
from matplotlib.figure import Figure

from fragdec import Decoder, TwoTalkerDecoder
from fragdec.corpora.store import data_folder
from fragdec.errors import FragdecError
from fragdec.experiments.timing import race
from fragdec.reports.tables import Table
from fragdec.resources import RECIPES
from fragdec.search.graph import NO_NODE, Graph
from fragdec.search.viterbi import viterbi

Recognise = Callable[[Clip], str]
_DIGIT_LOOP = "#JSGF V1.0; grammar digits; public <s> = (oh|zero|one|two|three|four|five|six|seven|eight|nine)*;"
_REPEATS = 5


def ours(**arguments: Any) -> Recognise:
    decoder = Decoder(**arguments)
    return lambda recording: decoder.decode(recording.samples, recording.rate).text


def sphinx() -> Recognise:
    """PocketSphinx, with its TIDIGITS model and a digit loop."""
    folder = data_folder() / "pocketsphinx-tidigits"
    if not folder.is_dir():
        raise FragdecError(f"{folder}: copy test/data/tidigits of github.com/cmusphinx/pocketsphinx here")
    files = {"hmm": str(folder / "hmm"), "dict": str(folder / "tidigits.dic")}
    decoder = pocketsphinx.Decoder(**files, lm=None, samprate=RATE, bestpath=False, loglevel="FATAL")
    decoder.add_jsgf_string("digits", _DIGIT_LOOP)
    decoder.activate_search("digits")

    return partial(_hear, decoder, RATE)


def english_sphinx(grammar: Path) -> Recognise:
    """PocketSphinx's `en-us` under a grammar."""
    decoder = pocketsphinx.Decoder(jsgf=str(grammar), bestpath=False, loglevel="FATAL")
    return partial(_hear, decoder, WIDE_RATE)


def _hear(decoder: pocketsphinx.Decoder, rate: int, recording: Clip) -> str:
    samples = recording.samples if recording.rate == rate else soxr.resample(recording.samples, recording.rate, rate)
    decoder.start_utt()
    decoder.process_raw(samples.tobytes(), full_utt=True)
    decoder.end_utt()
    return decoder.hyp().hypstr if decoder.hyp() else ""


def _compare(
    title: str, peer: Recognise, entrants: dict[str, Recognise], recordings: Sequence[Clip]
) -> tuple[Table, dict[str, tuple[float, float]]]:
    entrants, has_words = {"PocketSphinx": peer, **entrants}, any(one.words for one in recordings)
    rates = {name: wer_percent(recognise, recordings) for name, recognise in entrants.items()}  # This warms them up.
    timed = recordings[:: 1 + (len(recordings) - 1) // 300]
    speeds = race(entrants, timed, duration_s(timed), _REPEATS)
    rows = [["system", "WER %", "times real time", "range", "against PocketSphinx"]]
    for name, (median, lowest, highest) in speeds.items():
        ratio, rate = median / speeds["PocketSphinx"].median, f"{rates[name]:.1f}" if has_words else ""
        rows.append([name, rate, f"{median:.0f}", f"{lowest:.0f}-{highest:.0f}", f"{ratio:.2f}"])
    title = (
        f"{title}, from samples to words: {duration_s(recordings):.0f} s, of which {duration_s(timed):.0f} are timed"
    )
    return Table(title, rows), {name: (speeds[name].median, rates[name]) for name in entrants}


def against_pocketsphinx(recordings: Sequence[Clip]) -> list[Table]:
    entrants = {
        f"{method}, {mask}": ours(method=method, mask=mask)
        for mask in ("learned", "cues")
        for method in ("fragments", "fixed")
    }
    two, grammar = TwoTalkerDecoder(), RECIPES / "commands.jsgf"
    both = {"two talkers": lambda one: " ".join(result.text for result in two.decode(one.samples, RATE))}
    return [
        _compare("Digits", sphinx(), entrants, recordings)[0],
        _compare("Two talkers' digits", sphinx(), both, two_talker_recordings())[0],
        _compare("Commands", english_sphinx(grammar), {"english": ours(grammar=grammar)}, command_recordings())[0],
    ]


def narrowing_the_beam(recordings: Sequence[Clip]) -> tuple[list[Table], Figure]:
    table, points = _compare(
        "Digits", sphinx(), {f"beam {beam}": ours(beam=beam) for beam in (200, 50, 8, 5, 3)}, recordings
    )
    figure = Figure((7, 4), layout="constrained")
    ax = figure.subplots()
    peer_speed, peer_rate = points.pop("PocketSphinx")
    ax.plot(*zip(*points.values(), strict=True), marker="o", label="fragdec, by beam")
    for name, point in points.items():
        ax.annotate(name.split()[1], point, xytext=(0, 7), textcoords="offset points", ha="center")
    ax.axvline(peer_speed, color="grey", linestyle="--", label=f"PocketSphinx's speed (its WER is {peer_rate:.0f}%)")
    ax.set(xlabel="Times real time", ylabel="WER (%)")
    ax.margins(y=0.15)
    ax.legend(loc="upper left")
    return [table], figure


def against_exact(recordings: Sequence[Clip]) -> Table:
    entrants = {
        "default": ours(),
        "--set marginal_step=1": ours(settings={"marginal_step": 1}),
        "--set marginal_beam=21": ours(settings={"marginal_beam": 21}),
        "--set certainty=2": ours(settings={"certainty": 2}),
        "--exact": ours(exact=True),
    }
    rows = [[name, f"{wer_percent(recognise, recordings):.2f}"] for name, recognise in entrants.items()]
    return Table(
        f"What pruning and approximation cost, over {sum(len(one.words) for one in recordings)} words",
        [["search", "WER %"], *rows],
    )


def _transitions(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """A word loop's start vector and transition matrix, each normalised for hmmlearn."""
    entries = np.where(graph.entry_node == NO_NODE, 0, np.exp(graph.log_enter))
    matrix = np.diag(np.exp(graph.log_stay)) + np.diag((np.exp(graph.log_enter) - entries)[1:], 1)
    matrix[graph.exit_state] += np.outer(np.exp(graph.log_exit), entries)
    return entries / entries.sum(), matrix / matrix.sum(axis=1, keepdims=True)


def against_hmmlearn(recordings: Sequence[Clip]) -> Table:
    decoder, recordings = Decoder(method="none"), recordings[:: 1 + len(recordings) // 12]
    graph = decoder.pipeline.candidates[0].graph
    gmms = decoder.model.spectral[graph.model_state]
    explanations = [decoder.explain(recording.samples, RATE) for recording in recordings]
    hmm = GMMHMM(*gmms.weights.shape)
    hmm.startprob_, hmm.transmat_ = _transitions(graph)
    hmm.weights_, hmm.means_, hmm.covars_ = gmms.weights, gmms.means, gmms.variances
    entrants = {
        "hmmlearn": lambda explanation: hmm.decode(explanation.seen_db)[1],
        "fragdec, with no beam": lambda explanation: viterbi(graph, *marginals_alone(explanation)).states,
    }
    with np.errstate(divide="ignore"):
        speeds = race(entrants, explanations, duration_s(recordings), _REPEATS)
    rows = [
        [name, f"{speed.median:.0f}", f"{speed.median / speeds['hmmlearn'].median:.0f}"]
        for name, speed in speeds.items()
    ]
    return Table(
        "Likelihoods and Viterbi, on the same model and ratemaps with every cell reliable",
        [["system", "times real time", "against hmmlearn"], *rows],
    )
