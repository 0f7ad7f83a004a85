"""The same layers and weights, computed by MinkowskiEngine."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import torch
from typing_extensions import override

from recolab.sparse.builtin.engine import TorchTensor
from recolab.sparse.builtin.pooling import pool
from recolab.sparse.builtin.sites import Sites, pack
from recolab.sparse.rounding import RoundedKernel
from recolab.sparse.tensor import NOT_VOXELS, Norm, Reduction, SiteLayer, SparseTensor, Window

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it warns on import that it was built for the CPU
    import MinkowskiEngine as ME
    from MinkowskiEngineBackend._C import ConvolutionMode

_POOLS = {
    "max": ME.MinkowskiMaxPooling,
    "mean": ME.MinkowskiAvgPooling,
    "sum": ME.MinkowskiSumPooling,
}


def to_minkowski(x: TorchTensor) -> SparseTensor:
    """Convert the result of `voxelize`, so that the layers compute on it in MinkowskiEngine.

    A tensor with no sites is returned as it is.
    """
    if not len(x.sites):
        return x  # an empty tensor crashes MinkowskiEngine, and leaves it nothing to compute
    coordinates = torch.cat([x.sites.events[:, None], x.sites.coordinates], dim=1).int()
    inner = ME.SparseTensor(x.features, coordinates)
    key, manager = inner.coordinate_map_key, inner.coordinate_manager
    return MinkowskiTensor(inner.F, key, manager, x.sites)


@dataclass(frozen=True, eq=False)
class MinkowskiTensor(SparseTensor):
    """A sparse tensor whose convolutions and poolings MinkowskiEngine computes.

    Attributes:
        features: (sites, channels) in MinkowskiEngine's order of rows.
        key: Names this tensor's sites in `manager`.
        manager: MinkowskiEngine's store of the batch's sites and kernel maps.
        voxels: The sites of the network's input, which know the points and the number of events.
    """

    features: torch.Tensor
    key: ME.CoordinateMapKey
    manager: ME.CoordinateManager
    voxels: Sites

    @override
    def convolve(
        self,
        kernel: torch.Tensor,
        size: int,
        stride: int,
        read_by: Window | None = None,
        rounded: RoundedKernel | None = None,
    ) -> Self:
        if size == stride == 1:
            return replace(self, features=self.features @ kernel[0])
        shape = ME.KernelGenerator(kernel_size=size, stride=stride, dilation=1, dimension=3)
        key = ME.CoordinateMapKey(self.key.get_coordinate_size())
        features = ME.MinkowskiConvolutionFunction.apply(
            self.features, kernel, shape, ConvolutionMode.DEFAULT, self.key, key, self.manager
        )
        return replace(self, features=features, key=key)

    @override
    def convolve_transposed(self, kernel: torch.Tensor, size: int, stride: int, onto: Self) -> Self:
        shape = ME.KernelGenerator(
            kernel_size=size, stride=stride, dilation=1, is_transpose=True, dimension=3
        )
        features = ME.MinkowskiConvolutionTransposeFunction.apply(
            self.features, kernel, shape, ConvolutionMode.DEFAULT, self.key, onto.key, self.manager
        )
        return replace(onto, features=features)

    @override
    def at_points(self) -> torch.Tensor:
        if self.voxels.of_points is None or max(self.key.get_tensor_stride()) > 1:
            raise ValueError(NOT_VOXELS)
        rows = self.manager.get_coordinates(self.key).long().to(self.features.device)
        return self.features[pack(rows[:, 0], rows[:, 1:]).argsort()[self.voxels.of_points]]

    @override
    def pool(self, reduction: Reduction, size: int, stride: int) -> Self:
        inner = ME.SparseTensor(
            self.features, coordinate_map_key=self.key, coordinate_manager=self.manager
        )
        pooled = _POOLS[reduction](kernel_size=size, stride=stride, dimension=3)(inner)
        return replace(self, features=pooled.F, key=pooled.coordinate_map_key)

    @override
    def pool_events(self, reduction: Reduction) -> TorchTensor:  # type: ignore[override]
        # MinkowskiEngine's global pooling orders rows by hash, loses empty events, refuses a batch
        # with one site an event, and has a wrong gradient for a batch of one.
        events = self.manager.get_coordinates(self.key)[:, 0].long().to(self.features.device)
        sites = Sites(pack(events, events.new_zeros(len(events), 3)), self.voxels.event_count)
        return TorchTensor(pool(self.features, sites.event_map(), reduction), sites.one_per_event())

    @override
    def apply(self, layer: SiteLayer) -> Self:
        return replace(self, features=layer.compute(self.features))

    @override
    def normalise(self, norm: Norm, shortcut: Self | None, rectify: bool) -> Self:
        added = None if shortcut is None else shortcut.features
        return replace(self, features=norm.compute_with(self.features, added, rectify))

    @override
    def __add__(self, other: Self) -> Self:
        return replace(self, features=self.features + other.features)

    @override
    def concatenate(self, *others: Self) -> Self:
        return replace(self, features=torch.cat([x.features for x in (self, *others)], dim=1))
