"""The built-in engine, for CPU and CUDA tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
import torch
from typing_extensions import override

from recolab.compiling import compiled
from recolab.sparse.builtin import cpu_bytes
from recolab.sparse.builtin.convolution import Pairs, convolve, suits_triton
from recolab.sparse.builtin.pooling import pool, sum_rows
from recolab.sparse.builtin.sites import MAX_EVENTS, KernelMap, Sites, pack
from recolab.sparse.rounding import RoundedKernel
from recolab.sparse.tensor import (
    MAX_COORDINATE,
    NOT_VOXELS,
    CoordinateRangeError,
    Merge,
    Norm,
    Reduction,
    SiteLayer,
    SparseTensor,
    Window,
)


@dataclass(frozen=True, eq=False)
class TorchTensor(SparseTensor):
    """A sparse tensor that is computed in PyTorch, on the CPU or a GPU. `voxelize` makes one.

    Attributes:
        features: (sites, channels), row for row with `sites`.
        sites: The occupied voxels.
    """

    features: torch.Tensor
    sites: Sites

    def to(self, device: torch.device | str, **options: bool) -> Self:
        """Return this tensor on `device`, as Lightning asks of a batch. `options` are PyTorch's."""
        features = self.features.to(device, **options)  # type: ignore[call-overload]
        if features is self.features:
            return self
        keys, of_points = self.sites.keys.to(device), self.sites.of_points
        of_points = None if of_points is None else of_points.to(device)
        return type(self)(features, Sites(keys, self.sites.event_count, of_points))

    @override
    def convolve(
        self,
        kernel: torch.Tensor,
        size: int,
        stride: int,
        read_by: Window | None = None,
        rounded: RoundedKernel | None = None,
    ) -> Self:
        sites, pairs = self.sites.strided(stride), self._pairs(kernel, size, stride)
        if read_by is not None and self.features.is_cpu:  # a GPU would have to wait for the count
            pairs = cast(KernelMap, pairs).leading_to(sites.kernel_map(*read_by).inputs)
        if rounded and cpu_bytes.handles(self.features):
            features = cpu_bytes.apply_kernel(self.features, rounded, cast(KernelMap, pairs))
        else:
            features = convolve(self.features, kernel, pairs)
        return replace(self, features=features, sites=sites)

    @override
    def convolve_transposed(self, kernel: torch.Tensor, size: int, stride: int, onto: Self) -> Self:
        self._check_same_sites(replace(onto, sites=onto.sites.strided(stride)))
        pairs = onto._pairs(kernel, size, stride).reversed
        return replace(onto, features=convolve(self.features, kernel, pairs))

    def _pairs(self, kernel: torch.Tensor, size: int, stride: int) -> Pairs:
        if suits_triton(kernel, len(self.sites.strided(stride))):
            return self.sites.neighbours(size, stride)
        return self.sites.kernel_map(size, stride)

    @override
    def at_points(self) -> torch.Tensor:
        if self.sites.of_points is None:
            raise ValueError(NOT_VOXELS)
        return self.features.index_select(0, self.sites.of_points)

    @override
    def pool(self, reduction: Reduction, size: int, stride: int) -> Self:
        features = pool(self.features, self.sites.kernel_map(size, stride), reduction)
        return replace(self, features=features, sites=self.sites.strided(stride))

    @override
    def pool_events(self, reduction: Reduction) -> Self:
        features = pool(self.features, self.sites.event_map(), reduction)
        return replace(self, features=features, sites=self.sites.one_per_event())

    @override
    def apply(self, layer: SiteLayer) -> Self:
        return replace(self, features=layer.compute(self.features))

    @override
    def normalise(self, norm: Norm, shortcut: Self | None, rectify: bool) -> Self:
        added, x = None, self.features
        if shortcut is not None:
            self._check_same_sites(shortcut)
            added = shortcut.features
        if norm.bn.training or torch.is_grad_enabled() or not x.is_cpu or x.dtype != torch.float32:
            return replace(self, features=norm.compute_with(x, added, rectify))
        bn = norm.bn  # for inference on the CPU, one compiled pass does all three steps
        weight, bias, mean, variance = (
            cast(torch.Tensor, t).numpy(force=True)
            for t in (bn.weight, bn.bias, bn.running_mean, bn.running_var)
        )
        scale = weight / np.sqrt(variance + bn.eps)
        others = (x[:0] if added is None else added.contiguous()).numpy()
        if bn.num_features != x.shape[1] or others.shape[1] != x.shape[1]:
            raise ValueError("The norm and the shortcut must have the convolution's channels.")
        least = np.float32(0 if rectify else -np.inf)
        _normalise_in_place(x.numpy(), scale, bias - mean * scale, others, least)
        return self

    @override
    def __add__(self, other: Self) -> Self:
        self._check_same_sites(other)
        return replace(self, features=self.features + other.features)

    @override
    def concatenate(self, *others: Self) -> Self:
        for other in others:
            self._check_same_sites(other)
        return replace(self, features=torch.cat([x.features for x in (self, *others)], dim=1))

    def _check_same_sites(self, other: Self) -> None:
        if other.sites is not self.sites and not torch.equal(other.sites.keys, self.sites.keys):
            raise ValueError("The two sparse tensors are on different sites.")


@compiled
def _normalise_in_place(
    x: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    added: np.ndarray,
    least: np.float32,
) -> None:
    """Do `BatchNorm.compute_with` for inference in one pass; `added` has no rows if unused."""
    adds = len(added) > 0
    for index in range(len(x)):
        row, other = x[index], added[index] if adds else shift
        for channel in range(len(row)):
            value = row[channel] * scale[channel] + shift[channel]
            value = value + other[channel] if adds else value
            row[channel] = least if value < least else value  # keeps NaN


def voxelize(
    positions: torch.Tensor,
    features: torch.Tensor,
    events: torch.Tensor,
    event_count: int,
    merge: Merge = "first",
) -> TorchTensor:
    """Put points into voxels, as the input of a sparse network.

    Args:
        positions: (points, 3) in units of a voxel. A point's voxel is the floor of its position.
        features: (points, channels).
        events: (points,) each point's event, counted from 0.
        event_count: The number of events, including empty ones.
        merge: What a voxel with several points gets: the features of the "first", as in
            MinkowskiEngine, or their "mean" or "sum".

    Returns:
        A tensor with a row for each occupied voxel, sorted by event and then by z, y and x.

    Raises:
        CoordinateRangeError: If a voxel is beyond ±`MAX_COORDINATE`, or a position is not finite.
        ValueError: If there are more than 32,768 events, or `merge` is none of the three.
    """
    if event_count > MAX_EVENTS:
        raise ValueError(f"A batch has {event_count} events, and the limit is {MAX_EVENTS}.")
    coordinates = positions.floor()
    inside = (coordinates.abs() <= MAX_COORDINATE).all(dim=1)
    if not inside.all():
        raise CoordinateRangeError(int(events[~inside][0]))
    keys, voxels, counts = pack(events, coordinates.long()).unique(
        return_inverse=True, return_counts=True
    )
    if merge == "first":
        points = torch.arange(len(voxels), device=voxels.device)
        first = torch.full_like(keys, len(points)).scatter_reduce_(0, voxels, points, "amin")
        merged = features[first]
    elif merge in ("mean", "sum"):
        totals = sum_rows(features, voxels, len(keys))
        merged = (totals / counts[:, None] if merge == "mean" else totals).to(features.dtype)
    else:
        raise ValueError(f"merge must be 'first', 'mean' or 'sum', not {merge!r}.")
    return TorchTensor(merged, Sites(keys, event_count, voxels))


def stack(batches: Sequence[TorchTensor]) -> TorchTensor:
    """Join batches into one that has the events of all, renumbered in the batches' order.

    The result no longer knows the points, so its `at_points` raises a `ValueError`. The batches
    must have at most 32,768 events in all.
    """
    keys, count = [], 0
    for batch in batches:
        keys.append(pack(batch.sites.events + count, batch.sites.coordinates))
        count += batch.sites.event_count
    if count > MAX_EVENTS:
        raise ValueError(f"The batches have {count} events, and the limit is {MAX_EVENTS}.")
    return TorchTensor(torch.cat([x.features for x in batches]), Sites(torch.cat(keys), count))
