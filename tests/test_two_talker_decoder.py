"""Two talkers at once, through the Python API and the commands."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from fragdec import Decoder, Evidence, FragdecError, Model, Scene, TwoTalkerDecoder
from fragdec.corpora import catalogue
from fragdec.corpora.strings import by_speaker, corpus_speech, join
from fragdec.decoding import blocks
from fragdec.evaluation.alignment import count_errors
from fragdec.evaluation.talkers import pair_talkers
from fragdec.experiments.trials.talkers import TwoTalkerCondition
from fragdec.formats.transcripts.word_maps import DIGIT_WORD_MAP, DIGITS
from fragdec.masks.network import BUNDLED_NETWORKS, bundled_network
from fragdec.search import joint

SPEAKERS = ("jackson", "nicolas", "theo")


@pytest.fixture(scope="module")
def two():
    return TwoTalkerDecoder()


def strings_by(speakers):
    """Eight dev strings of three digits for each speaker."""
    rng, tokens = np.random.default_rng(0), by_speaker(corpus_speech("fsdd", "dev", 8000))
    return {
        name: [join("", list(three), rng) for three in rng.choice(tokens[name], (8, 3), replace=False)]
        for name in speakers
    }


@pytest.fixture(scope="module")
def strings(corpora):
    return strings_by(SPEAKERS)


@pytest.fixture(scope="module")
def pairs(strings):
    return list(zip(strings["jackson"], strings["theo"], strict=True))


@pytest.fixture(scope="module")
def unlike_pairs(corpora):
    """Two voices that one model can keep apart. Those of `pairs` are among the most alike in FSDD."""
    return list(zip(*strings_by(("george", "lucas")).values(), strict=True))


@pytest.fixture(scope="module")
def models(corpora, tmp_path_factory):
    """A folder of speakers' models, each adapted by the command from a quarter of the training split."""
    from click.testing import CliRunner

    from fragdec.cli import main

    folder = tmp_path_factory.mktemp("models")
    rows = [f"{one.id},{one.path},{one.words[0]},{one.speaker}" for one in catalogue.speech("fsdd", "train")[::4]]
    (folder / "all.csv").write_text("\n".join(["id,path,text,speaker", *rows]))
    for number, name in enumerate(SPEAKERS):
        arguments = ["train", str(folder / "all.csv"), "--adapt", "--speaker", name, "-o", f"{folder}/{number}.npz"]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    return folder


@pytest.fixture
def mixture_file(pairs, tmp_path):
    soundfile.write(tmp_path / "mix.wav", apart(pairs[0]).sum(axis=0), 8000, "FLOAT")
    return tmp_path / "mix.wav"


def apart(pair, gains=(0.03, 0.03)):
    length = max(len(one.samples) for one in pair)
    return np.stack(
        [gain * np.pad(one.samples, (0, length - len(one.samples))) for one, gain in zip(pair, gains, strict=True)]
    )


def errors(pair, texts):
    said = [one.words for one in pair]
    heard = pair_talkers(said, [text.split() for text in texts], DIGIT_WORD_MAP)
    return sum(count_errors(*both, DIGIT_WORD_MAP).errors for both in zip(said, heard, strict=True))


def total_errors(decoder, pairs):
    return sum(errors(pair, [own.text for own in decoder.decode(apart(pair).sum(0), 8000)]) for pair in pairs)


def test_both_talkers_are_heard_far_better_than_by_decoding_twice(two, decoder, pairs):
    twice = sum(errors(pair, [decoder.decode(apart(pair).sum(0), 8000).text] * 2) for pair in pairs)
    assert total_errors(two, pairs) <= min(0.35 * 48, 0.6 * twice)


def test_one_talker_leaves_the_second_string_empty(two, strings):
    alone = [one for own in strings.values() for one in own]
    results = [two.decode(0.03 * one.samples, 8000) for one in alone]
    assert sum(not second.words for _, second in results) >= 0.9 * len(alone)
    assert sum(first.text == " ".join(one.words) for (first, _), one in zip(results, alone, strict=True)) >= 18


def test_the_talkers_own_disjoint_fragments_and_the_first_speaks_first(two, pairs):
    for pair in pairs[:3]:
        first, second = two.decode(apart(pair).sum(0), 8000)
        owned = np.array([[fragment.speech for fragment in own.fragments] for own in (first, second)])
        assert owned.any(axis=1).all() and not owned.all(axis=0).any()
        assert first.words[0].start_s <= second.words[0].start_s


def test_each_talkers_level_is_found_blind(two, pairs):
    def difference_db(pair, gains):
        tracks = apart(pair, gains)
        talkers, louder = two.explain(tracks.sum(0), 8000), np.subtract(*(Scene(own, 8000).ratemap for own in tracks))
        first, second = sorted(talkers, key=lambda talker: -(talker.mask * np.sign(louder)).sum())
        return first.level_db.max() - second.level_db.max()

    shifts_db = [difference_db(pair, (0.04, 0.02)) - difference_db(pair, (0.02, 0.04)) for pair in pairs]
    assert np.median(shifts_db) == pytest.approx(12, abs=5)


def test_the_quieter_talkers_level_is_near_that_of_its_clean_speech(two, pairs):
    errors_db = []
    for pair in [*pairs, *(pair[::-1] for pair in pairs)]:
        tracks = apart(pair, (0.04, 0.02))
        loud, quiet = (Scene(own, 8000) for own in tracks)
        heard = max(
            two.explain(tracks.sum(0), 8000), key=lambda one: (one.mask * np.sign(quiet.power - loud.power)).sum()
        )
        speaking = quiet.power.sum(axis=1) > quiet.power.sum(axis=1).max() / 30
        clean_db = heard.acoustic.model.normalisation(quiet.power, quiet.power, quiet.floor_db)
        errors_db.append((heard.level_db - clean_db)[speaking].mean())
    assert np.median(errors_db) == pytest.approx(0, abs=1.5)


def test_the_pair_that_is_talking_is_picked_and_named(models, strings, pairs):
    decoder, named = TwoTalkerDecoder(models), 0
    for pair in pairs:
        results = decoder.decode(apart(pair).sum(0), 8000)
        named += sorted(result.speaker for result in results) == ["jackson", "theo"]
    assert named >= 7
    assert total_errors(decoder, pairs) <= 0.25 * 48
    assert [own.speaker for own in decoder.decode(0.03 * strings["nicolas"][0].samples, 8000)] == ["nicolas", ""]


def test_the_exact_search_scores_at_least_as_well_as_the_fast_one_on_its_scores(pairs, monkeypatch):
    decoder, scene = TwoTalkerDecoder(exact=True), Scene(apart(pairs[0]).sum(0)[:7000], 8000)
    exact = decoder.decode(scene)[0].log_score
    monkeypatch.setattr(joint, "search_exactly", joint.alternate)
    assert exact >= decoder.decode(scene)[0].log_score - 1e-6
    with pytest.raises(FragdecError, match="the limit is 500,000,000"):
        TwoTalkerDecoder(exact=True, settings={"most_open": 5}).decode(np.tile(apart(pairs[0]).sum(0), 40), 8000)


@pytest.mark.parametrize("named", [False, True])
def test_talkers_keep_their_places_across_blocks(two, models, pairs, unlike_pairs, monkeypatch, named):
    decoder, pairs = (TwoTalkerDecoder(models), pairs) if named else (two, unlike_pairs)
    tracks = np.concatenate([apart(pair) for pair in pairs], axis=1)
    said = [replace(one[0], words=sum((own.words for own in one), ())) for one in zip(*pairs, strict=True)]
    whole = errors(said, [own.text for own in decoder.decode(tracks.sum(0), 8000)])
    in_blocks = []
    for block_s in (3, 4, 5, 6):
        monkeypatch.setattr(blocks, "BLOCK_S", block_s)
        in_blocks.append(errors(said, [own.text for own in decoder.decode(tracks.sum(0), 8000)]))
    assert whole <= 0.4 * 48 and np.mean(in_blocks) <= (whole if named else 0.4 * 48) + 3


def test_nearly_the_same_words_at_another_rate_and_level(two, unlike_pairs):
    changed = 0
    for samples in (apart(pair).sum(0) for pair in unlike_pairs):
        other = np.stack([soxr.resample(samples, 8000, 44100) / 30 + 0.01] * 2, axis=1)
        both = zip(two.decode(samples, 8000), two.decode(other, 44100), strict=True)
        changed += sum(count_errors(first.text.split(), second.text.split()).errors for first, second in both)
    assert changed <= 0.1 * 48


@pytest.mark.parametrize("count", [0, 50, 80, 500, 4000, 16000])
@pytest.mark.parametrize("hiss", [0, 0.01])
def test_silence_and_steady_noise_hold_no_words(two, models, count, hiss):
    samples = hiss * np.random.default_rng(0).standard_normal(count)
    for decoder in (two, TwoTalkerDecoder(models)):
        assert [(own.text, own.speaker) for own in decoder.decode(samples, 8000)] == [("", "")] * 2
    assert all(own.speech.shape == (count,) and np.isfinite(own.speech).all() for own in two.separate(samples, 8000))


@pytest.mark.parametrize("hiss", [0, 1e-4])
def test_a_long_pause_holds_no_words(two, unlike_pairs, hiss):
    samples = np.concatenate([apart(unlike_pairs[0]).sum(0), np.zeros(160_000), apart(unlike_pairs[1]).sum(0)])
    results = two.decode(samples + hiss * np.random.default_rng(0).standard_normal(len(samples)), 8000)
    assert [
        sum(low < word.end_s < high for own in results for word in own.words) for low, high in [(0, 3), (3, 21)]
    ] == [6, 0]


@pytest.mark.parametrize(
    "form", [np.stack, tuple, lambda masks: [Evidence(mask) for mask in masks], lambda masks: Evidence(np.stack(masks))]
)
def test_a_users_pair_of_masks_is_followed(pairs, form):
    count = 0
    for pair in pairs[:4]:
        tracks = apart(pair)
        first, second = (Scene(own, 8000).ratemap for own in tracks)
        decoder = TwoTalkerDecoder(mask=lambda scene, masks=(first > second, second > first): form(masks))
        count += total_errors(decoder, [pair])
    assert count <= 0.3 * 24


@pytest.mark.parametrize("mask", ["cues", np.ones, np.zeros, lambda shape: np.indices(shape).sum(0) % 2])
def test_any_single_mask_gives_two_results(pairs, mask):
    decoder = TwoTalkerDecoder(mask=mask if mask == "cues" else lambda scene: mask(scene.shape))
    assert all(np.isfinite(own.log_score) for own in decoder.decode(apart(pairs[0]).sum(0), 8000))


def test_a_grammar_binds_both_talkers(pairs, text_file):
    grammar = text_file("two.jsgf", "#JSGF V1.0; grammar g; <d> = one | two | three; public <s> = <d> <d>;")
    for own in TwoTalkerDecoder(grammar=grammar, min_confidence=0).decode(apart(pairs[0]).sum(0), 8000):
        assert len(own.words) == 2 and {word.text for word in own.words} <= {"one", "two", "three"}


def test_every_format_gives_both_talkers(fragdec_command, models, mixture_file, pairs, text_file):
    options = "decode", mixture_file, "--sources", 2, "--model", models
    text = fragdec_command(*options)
    lines = [line.split() for line in text.stdout.splitlines()]
    assert [line[0] for line in lines] == ["mix#1", "mix#2"]
    rows = [json.loads(line) for line in fragdec_command(*options, "--format", "json").stdout.splitlines()]
    assert [[row["id"], *row["text"].split()] for row in rows] == lines
    assert f"mix#1 is {rows[0]['speaker']}, and mix#2 is {rows[1]['speaker']}" in text.stderr
    reference = text_file("text", "\n".join(f"mix#{k} {' '.join(one.words)}" for k, one in enumerate(pairs[0], 1)))
    for format in ("text", "trn", "ctm"):
        path = text_file(f"hyp.{format}", fragdec_command(*options, "--format", format).stdout)
        counts = json.loads(fragdec_command("score", reference, path, "--format", "json").stdout)
        expected = errors(pairs[0], [row["text"] for row in rows])
        assert counts["substitutions"] + counts["deletions"] + counts["insertions"] == expected


def test_separate_writes_each_talker_and_the_rest(fragdec_command, mixture_file, models, pairs, tmp_path):
    tracks = apart(pairs[2])  # The first pair say nearly the same words.
    soundfile.write(mixture_file, tracks.sum(axis=0), 8000, "FLOAT")
    options = mixture_file, "--sources", 2, "--model", models
    result = fragdec_command("separate", *options, "-o", tmp_path / "out.wav", "--rest", tmp_path / "rest.wav")
    assert result.stdout == fragdec_command("decode", *options).stdout
    parts = np.stack([soundfile.read(tmp_path / f"{name}.wav")[0] for name in ("out-1", "out-2", "rest")])
    assert parts.sum(0) == pytest.approx(tracks.sum(0), abs=1e-3)
    likeness = np.corrcoef(parts[:2], tracks)[:2, 2:]
    assert max(likeness.diagonal().min(), likeness[::-1].diagonal().min()) > 0.8  # The mixture has 0.71.
    assert fragdec_command("show", *options, "-o", tmp_path / "mix.png").stdout == result.stdout
    assert (tmp_path / "mix.png").stat().st_size > 20_000


def test_the_bundled_model_separates_each_talker_from_the_other(two, unlike_pairs):
    gains_db = []
    for pair in unlike_pairs:
        tracks = apart(pair)
        parts = [own.speech for own in two.separate(tracks.sum(0), 8000)]
        likeness = np.corrcoef([*parts, tracks.sum(0)], tracks)[:3, 3:] ** 2
        si_sdr_db = 10 * np.log10(likeness / (1 - likeness))
        gains_db.append(max(si_sdr_db[:2].trace(), si_sdr_db[1::-1].trace()) / 2 - si_sdr_db[2].mean())
    assert np.mean(gains_db) >= 5


def test_no_input_is_overwritten(fragdec_command, mixture_file, models):
    recording = mixture_file.rename(mixture_file.with_name("mix-2.wav"))
    for arguments in (
        ["separate", recording, "--sources", 2, "-o", mixture_file],
        ["decode", recording, "--sources", 2, "--model", models, "-o", models / "0.npz"],
        ["train", models / "all.csv", "--adapt", "--model", models / "0.npz", "-o", models / "0.npz"],
    ):
        assert "is an input" in fragdec_command(*arguments).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--sources", 3], "--sources is 1 or 2, not 3"),
        (["--sources", 0], "--sources is 1 or 2, not 0"),
        (["--model", "digits", "--model", "digits"], "its speaker picks the model"),
        (["--sources", 2, "--beam", 10], "--beam is for one talker"),
        (["--sources", 2, "--method", "none"], "fragments or fixed"),
        (["--sources", 2, "--mask", BUNDLED_NETWORKS["learned"]], "suppress a second talker"),
    ],
)
def test_what_cannot_be_done_is_said_in_one_line(fragdec_command, mixture_file, options, cause):
    result = fragdec_command("decode", mixture_file, *options)
    assert result.exit_code == 1 and cause in result.stderr and len(result.stderr.splitlines()) == 1


def test_models_that_cannot_be_compared_are_refused():
    with pytest.raises(FragdecError, match="model 2: its front end or its features differ"):
        TwoTalkerDecoder([Model.load(), replace(Model.load(), cepstral=None)])


def test_adaptation_fits_its_speaker_best_and_still_decodes_one_talker(models, strings):
    decoders = {name: Decoder(models / f"{k}.npz", method="none") for k, name in enumerate(SPEAKERS)}
    wrong = 0
    for name, own in strings.items():
        results = {who: [one.decode(s.samples / 30, 8000) for s in own] for who, one in decoders.items()}
        assert max(results, key=lambda who: sum(result.log_score for result in results[who])) == name
        wrong += sum(count_errors(s.words, one.text.split()).errors for one, s in zip(results[name], own, strict=True))
    assert wrong <= 0.1 * 72


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--adapt"], "give --speaker with one of george, jackson"),
        (["--adapt", "--speaker", "nobody"], "give --speaker with one of"),
        (["--adapt", "--gaussians", 4], "does not apply with --adapt"),
        (["--speaker", "theo"], "--speaker needs --adapt"),
    ],
)
def test_adaptation_says_what_it_needs(fragdec_command, models, tmp_path, options, cause):
    result = fragdec_command("train", models / "all.csv", "-o", tmp_path / "new.npz", *options)
    assert result.exit_code == 1 and cause in result.stderr and not (tmp_path / "new.npz").exists()


@pytest.mark.parametrize("named", [False, True])
def test_a_grammar_for_each_talker_says_who_is_first(pairs, models, text_file, named):
    digits = " | ".join(sorted(DIGITS))
    found = []
    if not named:  # One model cannot mend the network's swaps of two men's voices.
        pairs = TwoTalkerCondition("dev", "an4", "different sexes", 0, 10).pairs
    for pair in (pair for pair in pairs if pair[0].words[0] != pair[1].words[0]):
        grammars = [text_file(f"{k}.jsgf", f"public <s> = {one.words[0]} ({digits})+;") for k, one in enumerate(pair)]
        for target in (0, 1):
            decoder = TwoTalkerDecoder(models if named else None, grammar=grammars[:: 1 - 2 * target])
            heard = decoder.decode(apart(pair).sum(0), 8000)[0].text.split()
            own, other = (count_errors(pair[k].words, heard, DIGIT_WORD_MAP).errors for k in (target, 1 - target))
            found.append(own < other)
    assert len(found) >= 10 and np.mean(found) >= 0.85


def test_one_talker_takes_one_grammar(text_file):
    with pytest.raises(FragdecError, match="2 grammars"):
        Decoder(grammar=[text_file("g.jsgf", "public <s> = one;")] * 2)


def test_a_folder_of_models_serves_one_talker_by_the_speaker(models, strings, fragdec_command, text_file, tmp_path):
    for name in SPEAKERS:
        soundfile.write(tmp_path / f"{name}.wav", 0.03 * strings[name][0].samples, 8000)
    listing = text_file("list.csv", "path,speaker\njackson.wav,Jackson\ntheo.wav,theo\nnicolas.wav,ann\n")
    outcome = fragdec_command("decode", listing, "--model", models, "--format", "json", "--n-best", 2)
    heard = [json.loads(line) for line in outcome.stdout.splitlines()]
    assert [(one["speaker"], one["text"]) for one in heard] == [
        (name, " ".join(strings[name][0].words)) for name in ("jackson", "theo")
    ]
    assert outcome.exit_code == 1 and "no model is for the speaker 'ann'" in outcome.stderr
    assert Decoder(models, speaker="theo").align(tmp_path / "theo.wav", strings["theo"][0].words).speaker == "theo"
    with pytest.raises(FragdecError, match="is not known"):
        Decoder(models).decode(tmp_path / "theo.wav")


def test_typed_words_get_the_network_that_serves_any_words():
    chosen = [TwoTalkerDecoder(words=words).pipeline.mask.function for words in ("yes no", "one two")]
    assert chosen == [bundled_network("general"), bundled_network("voices")]
