"""Convolutions in 8 bits, against the same rounding done by hand and multiplied in float64."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recolab.sparse import Convolution, round_to_int8, voxelize
from recolab.sparse.builtin import cpu_products
from recolab.sparse.builtin.cpu_tile import MULTIPLIES_BYTES
from recolab.sparse.onnx import engine as onnx_engine
from recolab.sparse.onnx.graph import Graph
from sparse.clouds import INPUTS, clouds, declare_inputs, random_cloud

pytestmark = pytest.mark.skipif(not MULTIPLIES_BYTES, reason="needs AVX2")


def rounded_layer(depth, width, size=3, stride=1):
    torch.manual_seed(0)
    layer = Convolution(depth, width, size, stride).eval()
    assert round_to_int8(layer) == 1
    return layer


@torch.no_grad()
@given(
    clouds(),
    st.sampled_from([32, 36, 128]),
    st.sampled_from([16, 48, 80, 128]),
    st.integers(1, 3),
    st.integers(1, 2),
)
def test_the_products_are_those_of_the_rounded_numbers(cloud, depth, width, size, stride):
    layer = rounded_layer(depth, width, size, stride)
    # Multiples of each site's own step, from its own lowest value, so that rounding loses nothing.
    levels = torch.randint(128, (len(cloud.events), depth))
    levels[:, :2] = torch.tensor([0, 127])
    features = levels * (0.1 + torch.rand(len(levels), 1)) + 30 * torch.randn(len(levels), 1)
    exact = Convolution(depth, width, size, stride).double()
    steps = layer.kernel.flatten(0, -2).abs().amax(0) / 127
    exact.kernel.copy_((layer.kernel / steps).round() * steps)
    actual, expected = (
        each(voxelize(cloud.positions, features.to(each.kernel), *cloud[2:])).features
        for each in (layer, exact)
    )
    torch.testing.assert_close(actual, expected.float(), rtol=1e-4, atol=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("width", [48, 128])
def test_threads_change_no_bit(width, monkeypatch):
    monkeypatch.setattr(cpu_products, "SHORT_JOB", 0)
    layer, cloud = rounded_layer(64, width), random_cloud([900], seed=0)
    x, results = voxelize(cloud.positions, torch.randn(900, 64), *cloud[2:]), []
    for threads in (1, 2):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(layer(x).features)
    assert torch.equal(*results)


@torch.no_grad()
@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf])
def test_a_feature_that_is_not_finite_is_not_hidden(value):
    cloud, features = random_cloud([1], seed=0), torch.ones(1, 32)
    features[0, 5] = value
    output = rounded_layer(32, 16)(voxelize(cloud.positions, features, *cloud[2:]))
    assert not output.features.isfinite().any()


@pytest.mark.parametrize("change", ["train", "load", "reset"])
def test_new_weights_drop_the_rounded_ones(change):
    layer, cloud = rounded_layer(32, 16), random_cloud([5], seed=0)
    x = voxelize(cloud.positions, torch.randn(5, 32), *cloud[2:])
    if change == "train":
        layer.train()(x).features.sum().backward()
        torch.optim.SGD(layer.parameters(), 1.0).step()
    elif change == "load":
        layer.load_state_dict({"kernel": -layer.kernel})
    else:
        layer.reset_parameters()
    expected = layer.eval()(x).features  # with gradients, which are never rounded
    with torch.no_grad():
        assert torch.equal(layer(x).features, expected)


@torch.no_grad()
@pytest.mark.parametrize(("width", "operator"), [(32, "MatMul"), (256, "MatMulInteger")])
def test_the_graph_holds_bytes_and_agrees(width, operator):
    network = torch.nn.Sequential(Convolution(3, width, 1), Convolution(width, width, 2)).eval()
    round_to_int8(network)
    graph = Graph()
    output = network(onnx_engine.voxelize(*declare_inputs(graph))).features
    model = graph.finish({"output": (output, ["sites", width])})
    assert sum(node.op_type == operator for node in model.graph.node) >= 8
    weights = sum(len(constant.raw_data) for constant in model.graph.initializer)
    assert weights < 0.35 * network[1].kernel.nbytes
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for lengths in ([0], [60, 9]):
        cloud = random_cloud(lengths, seed=0, reach=2.0, dtype=torch.float32)
        arrays = [*(part.numpy() for part in cloud[:3]), np.array([cloud.event_count])]
        (actual,) = session.run(None, dict(zip(INPUTS, arrays, strict=True)))
        expected = network(voxelize(*cloud)).features.numpy()
        assert np.linalg.norm(actual - expected) <= 0.02 * np.linalg.norm(expected)
