import numpy as np
import pytest

from fragdec.masks.network import BUNDLED_NETWORKS, Network, input_count


@pytest.mark.parametrize("voices", [1, 2])
def test_the_stored_network_computes_what_pytorch_did(tmp_path, voices):
    torch = pytest.importorskip("torch")
    from fragdec.training.network import TorchNetwork

    network, inputs = TorchNetwork(voices, 32, [1, 4], 5, 0.1).eval(), torch.randn(1, 90, input_count(voices))
    Network(network.layers(), [1, 4], voices, {}).save(tmp_path / "network.npz")
    found = Network.load(tmp_path / "network.npz").outputs(inputs[0].numpy())
    np.testing.assert_allclose(found, network(inputs)[0][0].detach().numpy().transpose(1, 0, 2), atol=0.02)


@pytest.mark.parametrize("voices", [1, 2])
def test_both_formats_of_version_1_open_and_survive_being_saved_again(tmp_path, voices):
    released = Network.load(BUNDLED_NETWORKS[voices])
    released.save(tmp_path / "network.npz")
    saved, inputs = (
        Network.load(tmp_path / "network.npz"),
        np.random.default_rng(0).normal(size=(50, input_count(voices))),
    )
    assert (saved.voices, saved.provenance) == (voices, released.provenance)
    assert np.std(saved.outputs(inputs) - released.outputs(inputs)) < 0.05 * np.std(released.outputs(inputs))
