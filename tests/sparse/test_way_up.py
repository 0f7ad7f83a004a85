"""Transposed convolution and the map back to points, on all three engines."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from torch import nn

from recolab import sparse
from recolab.sparse.onnx import engine as onnx_engine
from recolab.sparse.onnx.graph import Graph
from sparse.clouds import CHANNELS, INPUTS, clouds, declare_inputs, random_cloud


class DownAndUp(nn.Module):
    def __init__(self, size):
        super().__init__()
        torch.manual_seed(0)
        self.down = sparse.Convolution(CHANNELS, 16, size, stride=2)
        self.up = sparse.TransposedConvolution(16, 5, size, stride=2)

    def forward(self, x):
        return self.up(self.down(x), x).at_points()


@given(clouds())
def test_each_point_gets_its_coarse_voxel_through_the_offset_that_it_lies_at(cloud):
    network, cells = DownAndUp(2).double(), cloud.positions.floor().long()
    x = sparse.voxelize(*cloud)
    coarse = network.down(x)
    sites = torch.column_stack([coarse.sites.events, coarse.sites.coordinates]).tolist()
    for row, event, cell in zip(network(x), cloud.events.tolist(), cells, strict=True):
        source = coarse.features[sites.index([event, *(cell // 2).tolist()])]
        offset = (cell % 2) @ torch.tensor([1, 2, 4])
        torch.testing.assert_close(row, source @ network.up.kernel[offset])


@pytest.mark.parametrize("size", [2, 3])
def test_values_and_gradients_are_those_of_minkowskis_own_layers(size):
    engine = pytest.importorskip("recolab.sparse.minkowski", exc_type=ModuleNotFoundError)
    cloud, results = random_cloud([60, 40], seed=2), []

    def theirs(network):
        field = engine.ME.TensorField(
            cloud.features, torch.column_stack([cloud.events, cloud.positions.floor()]).float()
        )
        shape = {"kernel_size": size, "stride": 2, "dimension": 3}
        down = engine.ME.MinkowskiConvolution(CHANNELS, 16, **shape)
        up = engine.ME.MinkowskiConvolutionTranspose(16, 5, **shape)
        down.kernel, up.kernel = network.down.kernel, network.up.kernel
        return up(down(field.sparse())).slice(field).F

    x = sparse.voxelize(*cloud, "mean")
    for run in (theirs, lambda net: net(x), lambda net: net(engine.to_minkowski(x))):
        output = run(network := DownAndUp(size).double())
        output.square().sum().backward()
        results.append([output, *(weight.grad for weight in network.parameters())])
    for result in results[1:]:
        torch.testing.assert_close(result, results[0], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("size", [2, 3])
def test_onnx_agrees(size):
    network, graph = DownAndUp(size), Graph()
    values = declare_inputs(graph)
    model = graph.finish({"output": (network(onnx_engine.voxelize(*values)), ["hits", 5])})
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for lengths in ([60, 0, 200], [1], [0]):
        cloud = random_cloud(lengths, seed=1, dtype=torch.float32)
        arrays = [*(part.numpy() for part in cloud[:3]), np.array([cloud.event_count])]
        (actual,) = session.run(None, dict(zip(INPUTS, arrays, strict=True)))
        np.testing.assert_allclose(actual, network(sparse.voxelize(*cloud)).detach(), atol=1e-5)


def test_coarser_sites_know_no_points():
    with pytest.raises(ValueError, match="voxelize"):
        DownAndUp(2).double().down(sparse.voxelize(*random_cloud([9], seed=0))).at_points()
