import numpy as np
import pytest

from fragdec.corpora.strings import active_rms
from fragdec.evaluation.results import Results
from fragdec.experiments.trials.talkers import GROUPS, TwoTalkerCondition


@pytest.mark.parametrize(("corpus", "group"), [(corpus, group) for corpus, own in GROUPS.items() for group in own])
def test_pairs_are_what_their_group_and_level_say(corpora, corpus, group):
    condition = TwoTalkerCondition("dev", corpus, group, 6, 20)
    assert len(condition) == 20
    for (one, other), trial in zip(condition.pairs, condition, strict=True):
        assert one.id != other.id and (one.speaker == other.speaker) == (group == "same speaker")
        assert corpus == "fsdd" or (one.speaker[0] == other.speaker[0]) == (group == "same sex")
        first, second = trial.by_talker
        ratio = active_rms(first.mixture.speech, 8000) / active_rms(second.mixture.speech, 8000)
        assert 20 * np.log10(ratio) == pytest.approx(first.item.snr_db, abs=0.1) == -second.item.snr_db
        assert np.array_equal(first.scene.samples, second.scene.samples)


def test_the_quick_recipe_reports_each_corpus_and_keeps_the_speakers_models(corpora, fragdec_command, tmp_path):
    printed = fragdec_command("run", "two-talkers", "--quick", "-o", tmp_path).stdout
    assert all(f"{corpus.upper()}, {group}: cpWER" in printed for corpus, own in GROUPS.items() for group in own)
    (folder,) = tmp_path.glob("two-talkers-quick-*")
    assert len(list(folder.glob("speakers/*.npz"))) == 6 and (folder / "report.html").exists()
    results = Results.load(folder / "fsdd/results.json")
    errors = {system.name: results.errors(system, lambda item: True).errors for system in results.systems}
    assert errors["speaker models, joint search"] < errors["speaker models, independent decodes"]
    for system in results.systems:
        assert any(one.words != other.words for one, other in zip(*[iter(system.outcomes)] * 2, strict=True))
    assert "named rightly" in printed
    assert [system.is_oracle for system in results.systems] == ["oracle" in name for name in errors]
    assert not any("speaker" in system.name for system in Results.load(folder / "an4/results.json").systems)
