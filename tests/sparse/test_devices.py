"""The CPU's compiled loops against the plain PyTorch that other devices run."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recolab.sparse import Convolution, GlobalPool, Pool, voxelize
from recolab.sparse.builtin import pooling
from sparse.clouds import EveryLayer, clouds, random_cloud


@given(clouds(), st.integers(1, 4), st.integers(1, 3), st.booleans())
def test_merging_and_searching_find_the_same_pairs(cloud, size, stride, backwards):
    sites = voxelize(*cloud).sites
    merged, neighbours = sites.kernel_map(size, stride), sites.neighbours(size, stride)
    if backwards:
        merged, neighbours = merged.reversed, neighbours.reversed
    searched = neighbours.pairs()
    assert merged.starts.tolist() == searched.starts.tolist()
    assert merged.inputs.tolist() == searched.inputs.tolist()
    assert merged.outputs.tolist() == searched.outputs.tolist()


@given(clouds(), st.integers(1, 3), st.integers(1, 3))
def test_scanning_and_scattering_break_ties_alike(cloud, size, stride):
    x = voxelize(*cloud)
    pairs, tied = x.sites.kernel_map(size, stride), x.features.round()
    tied = tied.detach().requires_grad_()
    winners = pooling.winners_by_scattering(tied.detach(), pairs)
    gathered = tied.gather(0, winners.clamp(min=0)) * (winners >= 0)
    pooled, weights = pooling.pool(tied, pairs, "max"), torch.rand_like(gathered)
    assert torch.equal(pooled, gathered)
    torch.testing.assert_close(*(torch.autograd.grad(y, tied, weights) for y in (pooled, gathered)))


def test_bfloat16_autocast_is_close_to_float32():
    network, cloud = EveryLayer(), random_cloud([60, 0, 30], seed=1, dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        rough = network(voxelize(*cloud))
    rough.sum().backward()
    exact = network(voxelize(*cloud))
    assert (rough - exact).abs().max() < 0.03 * exact.abs().max()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("step", ["event", "window", "voxel", "convolution"])
def test_sums_in_half_precision_are_rounded_only_once(dtype, reduction, step):
    positions, features, events, _ = random_cloud([6000], seed=0, reach=8.0)
    features = (features.abs() + 1).to(dtype)
    convolution = Convolution(3, 1, 7)
    torch.nn.init.constant_(convolution.kernel, 0.25)

    def result(features):
        if step == "voxel":
            return voxelize(positions / 8, features, events, 1, reduction).features
        layers = {"event": GlobalPool(reduction), "window": Pool(reduction, 8, 8)}
        layer = layers.get(step, convolution.to(features.dtype))
        return layer(voxelize(positions, features, events, 1)).features

    rough = result(features)
    assert rough.dtype == dtype
    limit = 0.7 * torch.finfo(dtype).eps
    torch.testing.assert_close(rough.double(), result(features.double()), rtol=limit, atol=0)


def test_a_sum_under_autocast_does_not_overflow_float16():
    positions, features, events, _ = random_cloud([900], seed=0, reach=50.0)
    x = voxelize(positions, torch.full_like(features, 100, dtype=torch.float16), events, 1)
    with torch.autocast("cpu", torch.float16):
        assert GlobalPool("sum")(x).features.tolist() == [[100 * len(x.sites)] * 3]


@pytest.mark.cuda
@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
@given(cloud=clouds())
def test_cuda_agrees_with_the_cpu(cloud, dtype, error):
    results = []
    for device, precision in (("cpu", torch.float64), ("cuda", dtype)):
        network = EveryLayer().to(device, precision).eval()
        positions, features, events = (part.to(device) for part in cloud[:3])
        output = network(voxelize(positions, features.to(precision), events, cloud.event_count))
        output.square().sum().backward()
        results.append([output, *(weight.grad for weight in network.parameters())])
    for expected, actual in zip(*results, strict=True):
        assert (actual.cpu() - expected).norm() <= error * expected.norm()
