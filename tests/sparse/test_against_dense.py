"""The built-in engine against PyTorch's dense operations, masked to the occupied sites."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from recolab.sparse import BatchNorm, Convolution, CoordinateRangeError, GlobalPool, Pool, voxelize
from sparse.clouds import CHANNELS, clouds, random_cloud

HALF = 12  # of the dense grid's side; a multiple of every stride here
sizes, strides = st.integers(1, 5), st.integers(1, 4)
reductions = st.sampled_from(["max", "mean", "sum"])


def to_dense(x, features, fill=0.0):
    """(events, channels, z, y, x)."""
    grid = features.new_full((x.sites.event_count, *[2 * HALF] * 3, features.shape[1]), fill)
    i, j, k = (x.sites.coordinates + HALF).T
    return grid.index_put((x.sites.events, k, j, i), features).permute(0, 4, 1, 2, 3)


def padded(grid, size, fill=0.0):
    before = size // 2 if size % 2 else 0
    return functional.pad(grid, [before, size] * 3, value=fill)


def at_sites(grid, y, stride):
    i, j, k = (y.sites.coordinates + HALF // stride).T
    return grid[y.sites.events, :, k, j, i]


def assert_same_with_gradients(actual, expected, leaves):
    torch.testing.assert_close(actual, expected)
    weights = torch.randn_like(expected)
    for ours, theirs in zip(
        torch.autograd.grad(actual, leaves, weights, retain_graph=True),
        torch.autograd.grad(expected, leaves, weights),
        strict=True,
    ):
        torch.testing.assert_close(ours, theirs)


@given(clouds(), sizes, strides)
def test_convolution(cloud, size, stride):
    x = voxelize(*cloud)
    x.features.requires_grad_()
    layer = Convolution(CHANNELS, 5, size, stride).double()
    y = layer(x)

    weight = layer.kernel.reshape(size, size, size, CHANNELS, 5).permute(4, 3, 0, 1, 2)
    dense = functional.conv3d(padded(to_dense(x, x.features), size), weight, stride=stride)
    assert_same_with_gradients(y.features, at_sites(dense, y, stride), [x.features, layer.kernel])


@given(clouds(), st.integers(1, 3), strides, reductions)
def test_pooling(cloud, size, stride, reduction):
    x = voxelize(*cloud)
    x.features.requires_grad_()
    y = Pool(reduction, size, stride)(x)

    def window_sums(features):
        grid = padded(to_dense(x, features), size)
        return at_sites(functional.avg_pool3d(grid, size, stride, divisor_override=1), y, stride)

    counts = window_sums(torch.ones_like(x.features))
    if reduction == "max":
        grid = padded(to_dense(x, x.features, -1e9), size, -1e9)
        expected = at_sites(functional.max_pool3d(grid, size, stride), y, stride) * (counts > 0)
    else:
        expected = window_sums(x.features) / (counts.clamp(min=1) if reduction == "mean" else 1)
    assert_same_with_gradients(y.features, expected, [x.features])


@given(clouds(), strides)
def test_a_stride_floors_the_sites_and_adds_none(cloud, stride):
    positions, _, events, _ = cloud
    sites = Pool("max", 3, stride)(voxelize(*cloud)).sites
    actual = torch.column_stack([sites.events, sites.coordinates]).tolist()
    expected = np.column_stack([events, np.floor(positions.numpy() / stride)]).tolist()
    assert sorted(map(tuple, actual)) == sorted(set(map(tuple, expected)))


@given(clouds(), reductions)
def test_global_pooling_gives_each_event_its_row(cloud, reduction):
    x = voxelize(*cloud)
    pooled = GlobalPool(reduction)(x).features
    assert len(pooled) == cloud.event_count
    reduce = {"max": torch.amax, "mean": torch.mean, "sum": torch.sum}[reduction]
    for event, row in enumerate(pooled):
        own = x.features[x.sites.events == event]
        torch.testing.assert_close(row, reduce(own, 0) if len(own) else torch.zeros_like(row))


@given(clouds(), st.sampled_from(["first", "mean"]))
def test_points_in_one_voxel_merge(cloud, merge):
    voxels = {}
    for position, feature, event in zip(*cloud[:3], strict=True):
        voxels.setdefault((int(event), *position.floor().tolist()), []).append(feature)
    x = voxelize(*cloud, merge)
    assert len(x.features) == len(voxels)
    for event, site, feature in zip(x.sites.events, x.sites.coordinates, x.features, strict=True):
        points = torch.stack(voxels[int(event), *site.tolist()])
        torch.testing.assert_close(feature, points[0] if merge == "first" else points.mean(0))


@pytest.mark.parametrize("value", [32_001, -32_000.5, 1e30, np.inf, np.nan])
def test_a_coordinate_out_of_range_raises_and_names_its_event(value):
    cloud = random_cloud([3, 4], seed=0)
    cloud.positions[5, 1] = value
    with pytest.raises(CoordinateRangeError, match="Event 1 "):
        voxelize(*cloud)


def test_opposite_ends_of_the_range_are_not_neighbours():
    positions = torch.tensor([[32_000.0, 0, 0], [-32_000, 1, 0]])
    x = voxelize(positions, torch.ones(2, 1), torch.zeros(2, dtype=torch.long), 1)
    assert Pool("sum", 5, 1)(x).features.tolist() == [[1], [1]]


def test_batch_norm_of_one_site_uses_the_running_statistics():
    x = voxelize(*random_cloud([1], seed=0))
    layer = BatchNorm(CHANNELS).double()
    layer.bn.running_mean += 2
    layer.bn.running_var *= 4
    torch.testing.assert_close(layer.train()(x).features, (x.features - 2) / (4 + 1e-5) ** 0.5)


def test_maximum_does_not_hide_nan():
    cloud = random_cloud([20], seed=0)
    x = voxelize(*cloud)
    x.features[7, 1] = torch.nan
    assert GlobalPool("max")(x).features.isnan().tolist() == [[False, True, False]]
