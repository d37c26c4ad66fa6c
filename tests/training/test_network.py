import numpy as np
import pytest

from fragdec.segregation.network import INPUTS, Network


def test_the_exported_network_computes_what_pytorch_did(tmp_path):
    torch = pytest.importorskip("torch")
    from fragdec.training.network import _Trunk

    trunk, inputs = _Trunk(32, 5).eval(), torch.randn(1, 90, INPUTS)
    trunk.export().save(tmp_path / "network.npz")
    found = Network.load(tmp_path / "network.npz").outputs(inputs[0].numpy())
    np.testing.assert_allclose(found, trunk(inputs)[0][0].detach().numpy().transpose(1, 0, 2), atol=0.01)
