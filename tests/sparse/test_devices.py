"""The CPU's compiled loops against the plain PyTorch that other devices run."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recolab.sparse import pooling, sites, voxelize
from sparse.clouds import EveryLayer, clouds, random_cloud


@given(clouds(), st.integers(1, 4), st.integers(1, 3))
def test_merging_and_searching_find_the_same_pairs(cloud, size, stride):
    merged = voxelize(*cloud).sites.kernel_map(size, stride)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sites, "match_by_merging", sites.match_by_searching)
        searched = voxelize(*cloud).sites.kernel_map(size, stride)
    assert merged.starts.tolist() == searched.starts.tolist()
    assert merged.inputs.tolist() == searched.inputs.tolist()
    assert merged.outputs.tolist() == searched.outputs.tolist()


@given(clouds(), st.integers(1, 3), st.integers(1, 3))
def test_scanning_and_scattering_break_ties_alike(cloud, size, stride):
    x = voxelize(*cloud)
    pairs, tied = x.sites.kernel_map(size, stride), x.features.round()
    assert torch.equal(
        pooling.winners_by_scanning(tied, pairs), pooling.winners_by_scattering(tied, pairs)
    )


def test_bfloat16_autocast_is_close_to_float32():
    network, cloud = EveryLayer(), random_cloud([60, 0, 30], seed=1, dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        rough = network(voxelize(*cloud))
    rough.sum().backward()
    exact = network(voxelize(*cloud))
    assert (rough - exact).abs().max() < 0.03 * exact.abs().max()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@given(clouds())
def test_cuda_agrees_with_the_cpu(cloud):
    results = []
    for device in ("cpu", "cuda"):
        network = EveryLayer().to(device, torch.float64)
        output = network(voxelize(*(part.to(device) for part in cloud[:3]), cloud.event_count))
        output.square().sum().backward()
        results.append([output, *(weight.grad for weight in network.parameters())])
    torch.testing.assert_close(*results, check_device=False)
