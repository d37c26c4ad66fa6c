from collections import Counter
from functools import partial

import numpy as np
import pytest

from fragdec import Decoder, Evidence, FragdecError
from fragdec.frontend.scene import Scene
from fragdec.kernels.convolution import MOST_STEPS
from fragdec.masks.evidence import WORD_CLASSES
from fragdec.masks.network import Network, Past
from fragdec.masks.network_inputs import INPUT_STEP, input_count
from fragdec.models.model import BUNDLED_MODEL, Model
from fragdec.training.networks.acoustic_loss import AcousticLoss
from fragdec.training.networks.examples import NetworkExample

torch = pytest.importorskip("torch")

from fragdec.training.networks import loop as training  # noqa: E402
from fragdec.training.networks.losses import target_losses  # noqa: E402
from fragdec.training.networks.residual_layer import ResidualLayer  # noqa: E402
from fragdec.training.networks.torch_network import Shape, TorchNetwork  # noqa: E402


@pytest.mark.parametrize(("width", "dilation"), [(32, 1), (192, 4), (96, -3), (256, 40), (64, -16)])
def test_the_residual_layer_and_its_gradients_are_those_of_pytorch(width, dilation):
    torch.manual_seed(0)
    hidden, weight = torch.randint(-20, 20, (25, 3, width)) / 10, torch.randint(-127, 128, (width, 3 * width)) / 4000
    weight[:, 0] = 127 / 4000  # Now both are exact in 8 bits.
    hidden[..., ::9] = 12.5  # Some will hit the bound.
    weight.view(width, 3, width)[..., 9::9] = 0
    parts = [part.requires_grad_() for part in (hidden, weight, torch.randn(width) / 7 - 0.3)]
    kept, above = torch.nn.functional.dropout(torch.ones(3, width), 0.2), torch.randn(hidden.shape)
    taps, edges = weight.view(width, 3, width).transpose(1, 2), (-2 * dilation, 0) if dilation < 0 else (dilation,) * 2
    padded = torch.nn.functional.pad(hidden.permute(1, 2, 0), edges)
    change = torch.nn.functional.conv1d(padded, taps, parts[2], dilation=abs(dilation)).permute(2, 0, 1)
    expected = (hidden + kept * change.relu()).clamp(max=12.7)
    assert (expected == 12.7).any()
    found = ResidualLayer.apply(*parts, kept, dilation)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    for ours, theirs in zip(*(torch.autograd.grad(own, parts, above) for own in (found, expected)), strict=True):
        assert (ours - theirs).norm() < 0.01 * theirs.norm()


@pytest.mark.parametrize(("voices", "size"), [(1, 6), (1, 30), (2, 6)])
def test_a_stored_network_computes_what_pytorch_did_even_at_its_bounds(tmp_path, voices, size):
    torch.manual_seed(0)
    trained = TorchNetwork(Shape(voices, (1, -4), (2,), 0.1), 64, [tuple("abcde"), tuple("xyz")])
    inputs = torch.randn(1, 90, input_count(voices)).clamp(-MOST_STEPS * INPUT_STEP, MOST_STEPS * INPUT_STEP)
    trained.trunk.first.weight.detach().mul_(size)
    trained.exported().save(tmp_path / "network.npz")
    cells, logits = Network.load(tmp_path / "network.npz").outputs(inputs[0].numpy())
    with torch.no_grad():
        outputs, hidden = trained(inputs)
        by_voice = torch.cat([own.log_softmax(2) for own in trained.logits(hidden)], 2).transpose(0, 1).numpy()
    for found, expected in ((cells, outputs[0].numpy().transpose(1, 0, 2)), (logits, by_voice)):
        assert np.std(found - expected) < 0.05 * np.std(expected)


@pytest.mark.parametrize("voices", [1, 2])
def test_a_network_looks_at_most_half_a_second_ahead(voices):
    torch.manual_seed(0)
    network = TorchNetwork(training.SHAPES[voices], 32, [tuple("ab")]).exported()
    inputs = np.random.default_rng(0).normal(0, 3, (400, input_count(voices))).astype(np.float32)
    (cells, logits), (early_cells, early_logits) = network.outputs(inputs), network.outputs(inputs[:300])
    np.testing.assert_allclose(early_cells[:, :250], cells[:, :250], atol=1e-3)
    np.testing.assert_allclose(early_logits[:, :125], logits[:, :125], atol=1e-3)
    assert not np.allclose(early_cells, cells[:, :300], atol=1e-3)


@pytest.mark.parametrize("voices", [1, 2])
def test_a_network_goes_on_from_its_past_as_if_it_had_been_given_all(voices):
    torch.manual_seed(0)
    network, past = TorchNetwork(training.SHAPES[voices], 32, [tuple("ab")]).exported(), Past()
    inputs = np.random.default_rng(0).normal(0, 3, (500, input_count(voices))).astype(np.float32)
    whole = network.outputs(inputs, Past())
    for start in range(0, 400, 100):
        cells, log_posteriors = network.outputs(inputs[start : start + 150], past)
        past.drop(50)
        np.testing.assert_allclose(cells[:, :100], whole[0][:, start : start + 100], atol=1e-3)
        np.testing.assert_allclose(log_posteriors[:, :50], whole[1][:, start // 2 : start // 2 + 50], atol=1e-3)


def test_the_head_reaches_the_explanation_of_a_recording_of_several_blocks(spoken):
    network, samples = Network.load(), np.resize(spoken[0], 62 * 8000 + 80)
    words = Decoder(mask=network, method="fixed").explain(samples, 8000).evidence.words
    assert words.shape == (6201, len(WORD_CLASSES))
    np.testing.assert_allclose(np.exp(words), np.exp(network(Scene(samples, 8000)).words), atol=0.15)
    np.testing.assert_allclose(np.exp(words).sum(axis=1), 1, rtol=1e-5)


def test_a_users_word_classes_are_kept_and_checked(spoken):
    def mask(class_count, scene):
        return Evidence(np.ones(scene.shape), words=np.full((scene.shape[0], class_count), -2.5))

    assert (Decoder(mask=partial(mask, 13)).explain(spoken[0], 8000).evidence.words == -2.5).all()
    with pytest.raises(FragdecError, match="words must be finite numbers, of shape"):
        Decoder(mask=partial(mask, 11)).decode(spoken[0], 8000)


class Killed(Exception):
    pass


def random_example(index):
    rng, frames = np.random.default_rng(index), 40 + index % 3 * 8
    return NetworkExample(
        rng.integers(-60, 60, (frames, input_count(1)), np.int8),
        rng.integers(40, 140, (frames, 2, 32), np.uint8),
        rng.random((frames, 32)) < 0.5,
        rng.integers(0, 100, (frames, 32), np.int8),
        rng.integers(-1, 50, frames, np.int16),
        rng.integers(-1, 13, frames, np.int8),
        np.ones(frames, bool),
    )


def test_a_killed_run_resumes_to_the_same_network_and_sees_each_scene_as_often_as_asked(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHUNK_SCENES", 4)
    stacked, seen = training._stacked, Counter()
    monkeypatch.setattr(
        training, "_stacked", lambda batch: seen.update(e[0].tobytes() for e in batch) or stacked(batch)
    )

    def train(name, killed_at=None):
        def example(_, index):
            if index == killed_at:
                raise Killed
            return random_example(index)

        plan, model = training.Plan(14, 3, 32), Model.load(BUNDLED_MODEL)
        return training.train_network(object, example, plan, [model], 0, tmp_path / name)

    whole = train("whole.pt")
    assert list(seen.values()) == [3] * 14
    with pytest.raises(Killed):
        train("killed.pt", killed_at=13)
    assert Network.load(tmp_path / "killed.npz").head
    resumed = train("killed.pt")
    np.testing.assert_equal(resumed.stored(), whole.stored())


def test_only_the_head_learns_from_a_scene_that_is_not_taught():
    network, acoustic = (
        TorchNetwork(Shape(1, (1,), (), 0), 32, [("",) * 200]),
        AcousticLoss(Model.load(BUNDLED_MODEL).cepstral),
    )
    batch = [torch.tensor(part[None]) for part in random_example(0)._replace(taught=np.zeros(40, bool))]
    assert [
        name for name, loss in target_losses(network, acoustic, batch, np.random.default_rng(0)).items() if loss
    ] == ["classes"]


def test_training_can_start_from_the_weights_of_a_stored_network():
    first, second = (TorchNetwork(training.SHAPES[2], 32, [tuple("ab")]) for _ in range(2))
    second.load(first.exported())
    assert all(map(torch.equal, first.parameters(), second.parameters()))
