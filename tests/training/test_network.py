import numpy as np
import pytest

from fragdec.masks.network import INPUTS, Network
from fragdec.masks.voice_network import VoiceNetwork


def test_the_exported_network_computes_what_pytorch_did(tmp_path):
    torch = pytest.importorskip("torch")
    from fragdec.training.trunk import TorchTrunk

    trunk, inputs = TorchTrunk(Network, 32, [1, 4], 5, 0.1).eval(), torch.randn(1, 90, INPUTS)
    Network(trunk.layers(), [1, 4], {}).save(tmp_path / "network.npz")
    found = Network.load(tmp_path / "network.npz").outputs(inputs[0].numpy())
    np.testing.assert_allclose(found, trunk(inputs)[0][0].detach().numpy().transpose(1, 0, 2), atol=0.01)


def test_a_stored_voice_network_is_close_to_the_one_that_was_trained(tmp_path):
    torch = pytest.importorskip("torch")
    from fragdec.training.trunk import TorchTrunk

    trunk, inputs = TorchTrunk(VoiceNetwork, 32, [1, 4], 5, 0.1).eval(), torch.randn(1, 90, VoiceNetwork.input_count)
    VoiceNetwork(trunk.layers(), [1, 4], {}).save(tmp_path / "voices.npz")
    found = VoiceNetwork.load(tmp_path / "voices.npz").outputs(inputs[0].numpy())
    expected = trunk(inputs)[0][0].detach().numpy().transpose(1, 0, 2)
    assert np.std(found - expected) < 0.15 * np.std(expected)
