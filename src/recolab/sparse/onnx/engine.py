"""An engine that computes nothing: passing its tensor through a network writes the ONNX graph."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from typing_extensions import override

from recolab.sparse.onnx.graph import FLOAT, INT64, UINT8, Value
from recolab.sparse.onnx.sites import OnnxKernelMap, OnnxSites, place_values_for
from recolab.sparse.rounding import LEVELS, RoundedKernel
from recolab.sparse.tensor import (
    MAX_COORDINATE,
    NOT_VOXELS,
    Merge,
    Norm,
    Reduction,
    SiteLayer,
    SparseTensor,
    Window,
)

# With fewer weights than this in an offset, rounding the features costs more than 8 bits gain.
LEAST_FOR_BYTES = 256 * 256


@dataclass(frozen=True, eq=False)
class OnnxTensor(SparseTensor):
    """A sparse tensor whose operations add their nodes to an ONNX graph. `voxelize` makes one.

    Attributes:
        features: (sites, channels), row for row with `sites`.
        sites: The occupied voxels.
    """

    features: Value
    sites: OnnxSites

    @override
    def convolve(
        self,
        kernel: torch.Tensor,
        size: int,
        stride: int,
        read_by: Window | None = None,
        rounded: RoundedKernel | None = None,
    ) -> Self:
        graph = self.features.graph
        in_bytes = rounded is not None and kernel[0].numel() >= LEAST_FOR_BYTES
        weights: Any = kernel
        if rounded and not in_bytes:  # the runtime widens them once, when it opens the file
            weights = [graph.op("Cast", one, to=FLOAT) * rounded.scales for one in rounded.whole]
        if size == stride == 1 and not in_bytes:
            return replace(self, features=graph.op("MatMul", self.features, weights[0]))
        sites, pairs = self.sites.strided(stride), self.sites.kernel_map(size, stride)
        result, centre = graph.full([sites.cells.length(), [kernel.shape[2]]], 0.0), None
        if read_by is not None:
            pairs = pairs.leading_to(sites.kernel_map(*read_by).inputs, sites.cells.length())
        elif stride == 1 and size % 2 and not in_bytes:
            # The centre joins each row to itself, and needs no copies.
            centre = len(kernel) // 2
            result = graph.op("MatMul", self.features, weights[centre])
            pairs = pairs.where(graph.op("Not", graph.op("Equal", pairs.offsets, centre)))
        if rounded and in_bytes:
            result = _scattered(result, self._byte_products(rounded, pairs), pairs, kernel)
            return replace(self, features=result * rounded.scales, sites=sites)
        products = self._products(weights, pairs, centre)
        return replace(self, features=_scattered(result, products, pairs, kernel), sites=sites)

    @override
    def convolve_transposed(self, kernel: torch.Tensor, size: int, stride: int, onto: Self) -> Self:
        down = onto.sites.kernel_map(size, stride)
        pairs = OnnxKernelMap(down.outputs, down.inputs, down.offsets)
        zeros = self.features.graph.full([onto.sites.cells.length(), [kernel.shape[2]]], 0.0)
        return replace(
            onto, features=_scattered(zeros, self._products(kernel, pairs), pairs, kernel)
        )

    @override
    def at_points(self) -> Value:
        if self.sites.of_points is None:
            raise ValueError(NOT_VOXELS)
        return self.features[self.sites.of_points]

    def _products(
        self, kernel: Any, pairs: OnnxKernelMap, centre: int | None = None
    ) -> dict[int, Value]:
        """Return each offset's products, with a row for each pair, except those of `centre`."""
        gathered = pairs.by_offset(self.features[pairs.inputs], len(kernel))
        return {
            offset: rows.graph.op("MatMul", rows, kernel[offset])
            for offset, rows in enumerate(gathered)
            if offset != centre
        }

    def _byte_products(self, kernel: RoundedKernel, pairs: OnnxKernelMap) -> dict[int, Value]:
        """Return each offset's products in 8 bits, not yet multiplied by the kernel's scales."""
        op, offsets = self.features.graph.op, len(kernel.whole)
        lowest, highest = (self.features.reduce(kind, 1).unsqueeze(1) for kind in ("Min", "Max"))
        factor = op("Div", float(LEVELS), op("Max", highest - lowest, 1e-30))
        rounded = op("Round", (self.features - lowest) * factor).to(UINT8)
        gathered = pairs.by_offset(rounded[pairs.inputs], offsets)
        sums = (op("MatMulInteger", *each) for each in zip(gathered, kernel.whole, strict=True))
        steps = ((highest - lowest) / float(LEVELS))[pairs.inputs]
        floors = op("Gather", kernel.totals, pairs.offsets) * lowest[pairs.inputs]
        products = op("Concat", *sums, axis=0).to(FLOAT) * steps + floors
        return dict(enumerate(pairs.by_offset(products, offsets)))

    @override
    def pool(self, reduction: Reduction, size: int, stride: int) -> Self:
        sites, pairs = self.sites.strided(stride), self.sites.kernel_map(size, stride)
        values = self.features[pairs.inputs]
        features = reduce_groups(values, pairs.outputs, sites.cells.length(), reduction)
        return replace(self, features=features, sites=sites)

    @override
    def pool_events(self, reduction: Reduction) -> Self:
        count = self.sites.event_count
        features = reduce_groups(self.features, self.sites.cells.columns(3), count, reduction)
        cells = self.features.graph.arange(count).unsqueeze(1) * [0, 0, 0, 1]
        return replace(
            self, features=features, sites=OnnxSites(cells, self.sites.place_values, count)
        )

    @override
    def apply(self, layer: SiteLayer) -> Self:
        return replace(self, features=layer.write_onnx(self.features.graph, self.features))

    @override
    def normalise(self, norm: Norm, shortcut: Self | None, rectify: bool) -> Self:
        result = self.apply(norm) if shortcut is None else self.apply(norm) + shortcut
        if rectify:
            return replace(result, features=self.features.graph.op("Relu", result.features))
        return result

    @override
    def __add__(self, other: Self) -> Self:
        return replace(self, features=self.features + other.features)

    @override
    def concatenate(self, *others: Self) -> Self:
        parts = [x.features for x in (self, *others)]
        return replace(self, features=self.features.graph.op("Concat", *parts, axis=1))


def _scattered(
    result: Value, products: dict[int, Value], pairs: OnnxKernelMap, kernel: torch.Tensor
) -> Value:
    """Add each pair's product to its output row of `result`."""
    graph, rows = result.graph, pairs.by_offset(pairs.outputs.unsqueeze(1), len(kernel))
    # Told that the shapes are equal, the runtime scatters in place instead of into copies.
    shape = (f"rows_of_{result.name}", kernel.shape[2])
    graph.declare(result, shape)
    # One scatter an offset: ONNX Runtime's ScatterND races on a row that repeats.
    for offset, product in products.items():
        result = graph.op("ScatterND", result, rows[offset], product, reduction="add")
        graph.declare(result, shape)
    return result


def voxelize(
    positions: Value, features: Value, events: Value, event_count: Value, merge: Merge = "first"
) -> OnnxTensor:
    """Write the nodes that put points into voxels, as `recolab.sparse.voxelize` does in PyTorch.

    The arguments are that function's, as values of a graph; `event_count` has the shape (1,). The
    graph fails as it runs if a voxel is beyond ±`MAX_COORDINATE`.
    """
    graph = positions.graph
    floored = graph.op("Floor", positions)
    inside = graph.op("LessOrEqual", graph.op("Abs", floored).to(FLOAT), float(MAX_COORDINATE))
    coordinates = graph.checked(floored.to(INT64), inside, "a coordinate is out of range")
    cells = graph.op("Concat", coordinates, events.unsqueeze(1), axis=1)
    points = OnnxSites(cells, place_values_for(cells, event_count), event_count)
    sites, first, voxels = points.unique(cells)
    sites = replace(sites, of_points=voxels)
    if merge == "first":
        return OnnxTensor(features[first], sites)
    return OnnxTensor(reduce_groups(features, voxels, first.length(), merge), sites)


def reduce_groups(values: Value, groups: Value, count: Value, reduction: Reduction) -> Value:
    """Write the nodes that take the "max", "mean" or "sum" of each group's rows.

    Args:
        values: (rows, channels) float32.
        groups: (rows,) each row's group, counted from 0.
        count: (1,) the number of groups.
        reduction: Which of the three is taken, channel by channel.

    Returns:
        (count, channels), with zeros for a group that has no row.
    """
    graph = values.graph
    shape = [count, graph.op("Shape", values, start=1)]
    targets = graph.op("Expand", groups.unsqueeze(1), graph.op("Shape", values))
    # ScatterElements, unlike ScatterND, is safe with repeated rows.
    ones = graph.full([groups.length()], 1.0)
    sizes = graph.op("ScatterElements", graph.full([count], 0.0), groups, ones, reduction="add")
    sizes = sizes.unsqueeze(1)
    if reduction == "max":
        lowest = graph.full(shape, -float("inf"))
        largest = graph.op("ScatterElements", lowest, targets, values, reduction="max")
        return graph.op("Where", graph.op("Greater", sizes, 0.0), largest, 0.0)
    totals = graph.op("ScatterElements", graph.full(shape, 0.0), targets, values, reduction="add")
    return totals if reduction == "sum" else totals / graph.op("Max", sizes, 1.0)
