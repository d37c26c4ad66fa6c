"""The docs' figures are those of recipes/results."""

import runpy
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(Path(__file__).parents[2] / "scripts/refresh_results.py")
refreshed = SCRIPT["refreshed"]


@pytest.mark.parametrize("path", SCRIPT["PAGES"], ids=lambda path: path.name)
def test_a_page_agrees_with_the_stored_results(path):
    page = path.read_text(encoding="utf-8")
    assert page == refreshed(page), "run scripts/refresh_results.py"


def test_a_wrong_figure_is_corrected_and_an_unknown_row_is_refused():
    lines = (SCRIPT["RESULTS"] / "ceiling/results.md").read_text(encoding="utf-8").splitlines()
    by_noise = lines[lines.index("WER in percent by noise, over all SNRs") :]
    clean = next(line for line in by_noise if line.startswith("| oracle mask")).split("|")[2].strip()
    page = "{0}<!-- ceiling / oracle mask / clean -->\n<!-- recipe: ceiling -->\n| | clean |\n|-|-|\n| {1} | {0} |\n"
    label = "Ideal <!-- oracle mask -->"
    assert refreshed(page.format(99.9, label)) == page.format(clean, label)
    with pytest.raises(LookupError, match="0 figures for 'Ideal'"):
        refreshed(page.format(clean, "Ideal"))
