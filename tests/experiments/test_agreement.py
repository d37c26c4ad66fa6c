"""A recipe's words are the product's."""

import pytest

from fragdec import Decoder, TwoTalkerDecoder
from fragdec.corpora import catalogue
from fragdec.evaluation.results import Results
from fragdec.experiments.trials.talkers import GROUPS, TwoTalkerCondition
from fragdec.formats.manifests import write_manifest
from fragdec.formats.utterances import find_utterances

ONE_TALKER = """
corpus = { test = "trimmed.jsonl" }
testing = { split = "test", noises = ["events"], snrs_db = [5], measured = 0 }
systems = [
    { name = "default", mask = "learned", method = "fragments" },
    { name = "fixed", mask = "learned" },
    { name = "cues", mask = "cues", method = "fragments", settings = { word_penalty = 0 } },
]
"""
TWO_TALKERS = """
[two_talkers]
split = "dev"
corpora = ["fsdd"]
levels_db = [3]
pairs = 4
tuning_pairs = 1
measured = 0
systems = [{ name = "default" }]
"""


@pytest.fixture
def results_of(corpora, fragdec_command, text_file, tmp_path):
    def run(recipe):
        assert fragdec_command("run", text_file("mine.toml", recipe), "-o", tmp_path).exit_code == 0
        return Results.load(next(tmp_path.glob("mine-*/**/results.json")))

    return run


def test_a_recipe_decode_and_show_hear_the_same_in_trimmed_digits(results_of, fragdec_command, tmp_path):
    write_manifest(tmp_path / "trimmed.jsonl", catalogue.speech("fsdd", "test")[::7])
    results = results_of(ONE_TALKER)
    fragdec_command("run", tmp_path / "mine.toml", "--export", tmp_path / "out")
    exported = {one.id: one for one in find_utterances(tmp_path / "out/test")}
    mixtures = [exported[item.string if item.noise == "clean" else f"test_{item.id}"] for item in results.items]
    decoders = Decoder(), Decoder(method="fixed"), Decoder(mask="cues", settings={"word_penalty": 0})
    differing = [
        (system.name, one.id)
        for system, decoder in zip(results.systems, decoders, strict=True)
        for outcome, one in zip(system.outcomes, mixtures, strict=True)
        if " ".join(outcome.words) != decoder.decode(one).text
    ]
    assert len(differing) <= 1  # The export is in 16 bits, which can tip a tie.
    for index in (1, 20):
        shown = fragdec_command("show", mixtures[index].path, "-o", tmp_path / "shown.png").stdout
        assert tuple(shown.split()[1:]) == results.systems[0].outcomes[index].words != ()


def test_a_recipe_hears_two_talkers_as_the_decoder_does(results_of):
    (system,) = results_of(TWO_TALKERS).systems
    outcomes, decoder = iter(system.outcomes), TwoTalkerDecoder(settings=system.settings)
    for group in GROUPS["fsdd"]:
        for trial in TwoTalkerCondition("dev", "fsdd", group, 3.0, 4):
            heard = sorted(result.text for result in decoder.decode(trial.mixture.samples, 8000))
            assert heard == sorted(" ".join(next(outcomes).words) for _ in range(2))
