"""The few operations on matrices with which a formula is written once, for PyTorch and for ONNX.

Arithmetic and the choice of rows need none: tensors and a graph's values both have them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from recolab.sparse import Pointwise, SparseTensor, voxelize
from recolab.sparse.onnx import engine as onnx_engine
from recolab.sparse.onnx.graph import DOUBLE, FLOAT, Value

Matrix = Any  # (rows, columns): a tensor, or a value in an ONNX graph


def join(*parts: Matrix) -> Matrix:
    if isinstance(parts[0], Value):
        return parts[0].graph.op("Concat", *parts, axis=1)
    return torch.cat(parts, dim=1)


def columns(x: Matrix, first: int, end: int) -> Matrix:
    return x.columns(np.arange(first, end)) if isinstance(x, Value) else x[:, first:end]


def each_column(x: Matrix, count: int) -> Sequence[Matrix]:
    """Each with the shape (rows, 1), and contiguous, which makes arithmetic much faster."""
    if isinstance(x, Value):
        return [x.columns([index]) for index in range(count)]
    return x.T.contiguous()[:, :, None].unbind()


def rows(x: Matrix, which: Matrix) -> Matrix:
    return x[which] if isinstance(x, Value) else x.index_select(0, which)


def root(x: Matrix) -> Matrix:
    """Kept off zero, where it has no gradient and nothing can be divided by it."""
    return x.graph.op("Sqrt", x + 1e-4) if isinstance(x, Value) else (x + 1e-4).sqrt()


def log(x: Matrix) -> Matrix:
    return x.graph.op("Log", x) if isinstance(x, Value) else x.log()


def positive(x: Matrix) -> Matrix:
    return x.graph.op("Relu", x) if isinstance(x, Value) else x.relu()


def squash(x: Matrix) -> Matrix:
    """Linear near zero, and like a root beyond."""
    return x / root((x.graph.op("Abs", x) if isinstance(x, Value) else x.abs()) + 1.0)


def through(layers: nn.Sequential, x: Matrix) -> Matrix:
    for layer in layers:
        assert isinstance(layer, Pointwise)
        x = layer.write_onnx(x.graph, x) if isinstance(x, Value) else layer.compute(x)
    return x


def event_mean(x: Matrix, events: Matrix, count: Any) -> Matrix:
    """For each row, the mean over its event's rows."""
    if isinstance(x, Value):
        return onnx_engine.reduce_groups(x, events, count, "mean")[events]
    totals = x.new_zeros(count, x.shape[1]).index_add_(0, events, x)
    return totals[events] / events.bincount(minlength=count)[events, None]


def on_grid(places: Matrix, per_mm: np.ndarray) -> tuple[Matrix, Matrix]:
    """Places in voxels, in float64, and where in its voxel each lies, from -1 to 1."""
    if isinstance(places, Value):
        positions = places.to(DOUBLE) * per_mm
        return positions, (positions - places.graph.op("Floor", positions)).to(FLOAT) * 2.0 - 1.0
    positions = places.double() * torch.from_numpy(per_mm).to(places.device)
    return positions, (positions - positions.floor()).to(places.dtype) * 2 - 1


def summed_voxels(positions: Matrix, features: Matrix, events: Matrix, count: Any) -> SparseTensor:
    if isinstance(positions, Value):
        return onnx_engine.voxelize(positions, features, events, count, "sum")
    return voxelize(positions, features, events, count, "sum")
