import pytest
import torch

from recolab.sparse import voxelize
from sparse.clouds import EveryLayer, random_cloud

engine = pytest.importorskip("recolab.sparse.minkowski", exc_type=ModuleNotFoundError)


@pytest.mark.parametrize("lengths", [[60, 40], [80], [0, 50, 0], [1, 1], [0]])
def test_every_layer_and_gradient_agrees_between_engines(lengths):
    results = []
    for convert in (lambda x: x, engine.to_minkowski):
        network = EveryLayer().double()
        output = network(convert(voxelize(*random_cloud(lengths, seed=2))))
        output.square().sum().backward()
        results.append([output, *(weight.grad for weight in network.parameters())])
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-9)
