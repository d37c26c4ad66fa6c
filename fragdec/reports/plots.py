"""Plots of results. They use no pyplot, so they need no screen and keep no global state."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from fragdec.errors import FragdecError
from fragdec.evaluation.results import Results
from fragdec.formats.files import write_atomically
from fragdec.reports.tables import having, snrs_db


def plain(text: str) -> str:
    """Users' text, which matplotlib would otherwise read as mathematics between dollar signs."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> None:
    kinds = figure.canvas.get_supported_filetypes()
    if path.suffix[1:].lower() not in kinds:
        raise FragdecError(f"{path}: a picture's name must end in .png, .svg, .pdf or another of matplotlib's formats")
    with write_atomically(path) as temporary:
        figure.savefig(temporary, dpi=110)


def plot_wer_against_snr(results: Results, ax: Axes) -> None:
    snrs = snrs_db(results)
    for index, system in enumerate(results.systems):
        rates = [results.errors(system, having(snr_db=snr_db)).rate_percent for snr_db in snrs]
        ax.plot(
            snrs,
            rates,
            marker="os^vD"[index % 5],
            linestyle="--" if system.is_oracle else "-",
            label=plain(system.label),
        )
    ax.set_yscale("symlog", linthresh=1, linscale=0.3)
    ax.set_yticks([1, 2, 5, 10, 20, 50, 100])
    ax.yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    ax.set(xlabel="SNR (dB)", ylabel="WER (%), over all noises", xticks=snrs)
    ax.grid(alpha=0.3)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def wer_figure(results: Results) -> Figure:
    figure = Figure((9, 4.5), layout="constrained")
    plot_wer_against_snr(results, figure.subplots())
    return figure
