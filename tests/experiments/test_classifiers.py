import csv
import itertools

import numpy as np
import pytest

from fragdec import FragdecError
from fragdec.corpora import catalogue
from fragdec.corpora.noises import FOLDS
from fragdec.corpora.rooms import Room, impulse_response
from fragdec.corpora.strings import active_rms
from fragdec.experiments.recipe import load_recipe
from fragdec.experiments.trials.noise import NoiseCondition
from fragdec.experiments.trials.room import RoomCondition

ROOM = Room(0.3, 0.18, 2.0, 8000)
SMALL = """
[classifier]
split = "dev"
noises = ["pink"]
snrs_db = [0]
rows = [{ name = "mono", features = ["frame"] }, { name = "stereo", features = ["frame", "speaker", "place"] }]
systems = [{ name = "no mask" }]
curve = [200]
training_mixtures = 45
test_mixtures = 6
frames = 900
places = 5
linear_costs = [0.1]
"""


def test_the_room_has_its_reverberation_and_its_spacing():
    assert 0.3 <= ROOM.measured_reverberation_s() < 0.45
    ahead, beside = (
        np.abs(impulse_response(ROOM, place))[:40].argmax(axis=0) for place in (ROOM.talker, (1.2, 0.8, 1.3))
    )
    assert ahead[1] == ahead[0] and beside[1] - beside[0] == pytest.approx(0.18 / 343 * 8000, abs=1)


def test_mixtures_have_their_snr_no_added_silence_and_separate_folds(corpora):
    trials = RoomCondition(NoiseCondition("train", "white", -6), ROOM, 1, tuple(range(2000)))
    recorded = sum(len(utterance.read()[0]) for utterance in catalogue.speech("fsdd", "train"))
    assert sum(len(string.samples) for string in trials.strings) == recorded
    mixture = trials.trial(0).mixture
    speech, noise = mixture.speech.mean(axis=1), mixture.noise.mean(axis=1)
    assert 20 * np.log10(active_rms(speech, 8000) / noise.std()) == pytest.approx(-6, abs=0.01)
    folds = {(trials._string_number(index), trials.fold(index)) for index in range(2 * len(trials.strings))}
    assert len(folds) == len(trials.strings)
    groups = [*(catalogue.noise_clips("train", fold) for fold in range(FOLDS)), catalogue.noise_clips("test")]
    sources = [{path.name.split("-")[1] for paths in group.values() for path in paths} for group in groups]
    assert all(one and one.isdisjoint(other) for one, other in itertools.permutations(sources, 2))


def test_a_study_trains_classifiers_that_beat_guessing_and_resumes(corpora, fragdec_command, text_file, tmp_path):
    command = ["run", text_file("mine.toml", SMALL), "-o", tmp_path]
    first = fragdec_command(*command)
    assert first.exit_code == 0 and "HIT-FA" in first.stdout
    (folder,) = tmp_path.glob("mine-*")
    assert {"learning-curve.png", "masks.png", "report.html", "mono.npz", "stereo.npz"} <= {
        path.name for path in folder.rglob("*")
    }
    mono, stereo, _ = csv.DictReader((folder / "cell-counts.csv").read_text().splitlines())
    for row in (mono, stereo):
        hits, misses, false_alarms, rejections = map(int, list(row.values())[-4:])
        assert hits + rejections > max(hits + misses, false_alarms + rejections)
    again = fragdec_command(*command)
    assert again.stdout == first.stdout and "Training" not in again.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('["frame"] }', '["frames"] }', "classifier.rows.0.features.0"),
        ('"mono"', '"../mono"', "classifier.rows.0.name"),
        ("curve", 'featured = "other"\ncurve', "not a row"),
        ('"pink"', '"pnk"', "classifier.noises.0"),
    ],
)
def test_a_mistake_in_a_study_is_named(text_file, right, wrong, cause):
    with pytest.raises(FragdecError, match=cause):
        load_recipe(str(text_file("mine.toml", SMALL.replace(right, wrong))))


def test_an_exact_kernel_refuses_a_set_that_would_take_hours(text_file):
    recipe = SMALL.replace("frames = 900", "frames = 50000").replace('["frame"] }', '["frame"], kernel = "rbf" }')
    with pytest.raises(FragdecError, match="use nystroem"):
        load_recipe(str(text_file("mine.toml", recipe)))
