import pytest

from fragdec import Decoder, FragdecError
from fragdec.evaluation.results import Results
from fragdec.experiments.recipe import load_recipe
from fragdec.reports.remarks import remarks

DEFAULT = Decoder().pipeline.settings.min_confidence
TESTING = 'testing = { split = "dev", noises = ["babble"], snrs_db = [-5], clean = false, strings = 6, measured = 0 }\n'
OURS = '{ name = "ours", mask = "learned" }'
MFCC = '{ name = "MFCCs", recogniser = "mfcc-clean" }'
SMALL_BASELINE = "training = { strings = 50, gaussians = 1, discriminative_rounds = 0 }\n"


@pytest.fixture
def run(corpora, fragdec_command, text_file, tmp_path):
    """Returns the results, once it has seen that every output gives the thresholds as `stated`."""

    def run(name, keys, systems, stated):
        recipe = text_file(f"{name}.toml", f"{keys}\n{TESTING}systems = [{systems}]")
        printed = fragdec_command("run", recipe, "-o", tmp_path).stdout
        (folder,) = tmp_path.glob(f"{name}-*")
        written = [(folder / file).read_text(encoding="utf-8") for file in ("results.md", "report.html")]
        assert all(f"min_confidence is {stated}" in text.replace("&#34;", '"') for text in [printed, *written])
        return Results.load(folder / "results.json")

    return run


def word_count(system):
    return sum(len(outcome.words) for outcome in system.outcomes)


def test_a_recipe_has_decodes_threshold_unless_it_or_a_row_names_another(run):
    (default,) = run("default", "", OURS, f"{DEFAULT:g}.").systems
    own = '{ name = "own", mask = "learned", settings = { min_confidence = 0 } }'
    strict, off = run("named", "min_confidence = 0.95", f"{OURS}, {own}", '0.95 for "ours"; 0 for "own".').systems
    assert [system.settings["min_confidence"] for system in (default, strict, off)] == [DEFAULT, 0.95, 0]
    assert word_count(strict) < word_count(default) <= word_count(off)


def test_rows_that_cannot_reject_are_compared_with_ours_at_0(run, text_file):
    results = run("mixed", SMALL_BASELINE, f"{OURS}, {MFCC}", "0.")
    assert [system.settings.get("min_confidence") for system in results.systems] == [0, None]
    named = text_file("named.toml", f"min_confidence = 0.5\n{TESTING}systems = [{OURS}, {MFCC}]")
    assert load_recipe(str(named)).rejection == {"min_confidence": 0.5}


def test_the_built_in_recipes_that_study_the_method_reject_nothing():
    for name in ("digits", "ablation", "ceiling", "holdout", "mask-classifier"):
        assert load_recipe(name).rejection == {"min_confidence": 0}
    for name in ("everyday", "rooms", "an4", "two-talkers"):
        assert load_recipe(name).rejection == {}


@pytest.mark.parametrize("value", ["-0.1", "20", "nan", '"high"'])
def test_a_threshold_that_is_no_probability_is_refused(text_file, value):
    with pytest.raises(FragdecError, match="min_confidence"):
        load_recipe(str(text_file("mine.toml", f"min_confidence = {value}\n{TESTING}systems = [{OURS}]")))


def test_results_from_before_rejection_state_no_threshold(text_file):
    system = '{"name": "ours", "is_oracle": false, "settings": {}, "outcomes": [[["one"], 0, 0, "", null, {}]]}'
    results = Results.load(
        text_file("old.json", f'{{"version": 2, "about": {{}}, "items": [], "systems": [{system}]}}')
    )
    assert remarks(results) == [] and results.systems[0].outcomes[0].candidates == ()
