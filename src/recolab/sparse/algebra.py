"""The few operations with which a formula is written once, for PyTorch and for ONNX.

Each function computes on PyTorch tensors and, given the `Value`s of an ONNX graph, adds the same
computation to that graph. Most take NumPy arrays too; the exceptions are `to_float64`,
`to_type_of`, `each_column`, `positive`, and the functions from `through` on, for layers, events and
voxels. Arithmetic, `<`, `>`, `&`, `|` and `~` need no function, since all three kinds have them.

ONNX converts no types. So a number that is combined with a float64 matrix must be float64 too, as
in `x * np.float64(2)`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
import torch
from torch import nn

from recolab.sparse import Pointwise, SparseTensor, voxelize
from recolab.sparse.onnx import engine as onnx_engine
from recolab.sparse.onnx.graph import DOUBLE, FLOAT, Value
from recolab.sparse.tensor import Merge

# Each is a tensor, an array, or a value in an ONNX graph.
Matrix = Any  # (rows, columns)
Vector = Any  # (rows,)
Count = Any  # a whole number, or in a graph a value of the shape (1,)


def constant(content: np.ndarray, like: Matrix) -> Matrix:
    """Prepare the NumPy array `content` for arithmetic with `like`.

    If `like` is a tensor, the result is a tensor of its type and on its device. Otherwise `content`
    is returned unchanged, so for a graph it must have the type of `like` already.
    """
    return like.new_tensor(content) if isinstance(like, torch.Tensor) else content


def ones_column(like: Matrix) -> Matrix:
    """Make a (rows, 1) column of ones, with the rows of `like`. In a graph it is float32."""
    if isinstance(like, Value):
        return like.graph.full([like.length(), [1]], 1.0)
    return _library(like).ones_like(like[:, :1])


def to_float64(x: Matrix) -> Matrix:
    """Convert a tensor or a graph's value to float64."""
    return x.to(DOUBLE) if isinstance(x, Value) else x.double()


def to_type_of(x: Matrix, like: Matrix) -> Matrix:
    """Convert a tensor to the type of `like`, or a graph's value to float32."""
    return x.to(FLOAT if isinstance(x, Value) else like.dtype)


def join(*parts: Matrix) -> Matrix:
    """Put matrices of equally many rows side by side."""
    if isinstance(parts[0], Value):
        return parts[0].graph.op("Concat", *parts, axis=1)
    return _library(parts[0]).concatenate(parts, axis=1)


def as_column(x: Vector) -> Matrix:
    """Turn a vector into a matrix of one column."""
    return x.unsqueeze(1) if isinstance(x, Value) else x[:, None]


def columns(x: Matrix, first: int, end: int) -> Matrix:
    """Return `x[:, first:end]`."""
    return x.columns(np.arange(first, end)) if isinstance(x, Value) else x[:, first:end]


def each_column(x: Matrix, count: int) -> Sequence[Matrix]:
    """Split a tensor or a graph's value into its `count` columns, each of the shape (rows, 1).

    The columns are contiguous, which makes arithmetic on them much faster.
    """
    if isinstance(x, Value):
        return [x.columns([index]) for index in range(count)]
    return x.T.contiguous()[:, :, None].unbind()


def rows(x: Matrix, which: Vector) -> Matrix:
    """Return `x[which]`, for a vector `which` of row numbers."""
    return x.index_select(0, which) if isinstance(x, torch.Tensor) else x[which]


def sqrt(x: Matrix) -> Matrix:
    """Take the square root of each element."""
    return _apply("Sqrt", "sqrt", x)


def root(x: Matrix) -> Matrix:
    """Compute `sqrt(x + 1e-4)`, which at 0 has a finite gradient and is safe to divide by."""
    return sqrt(x + 1e-4)


def log(x: Matrix) -> Matrix:
    """Take the natural logarithm of each element."""
    return _apply("Log", "log", x)


def asinh(x: Matrix) -> Matrix:
    """Take the inverse hyperbolic sine, which is linear near zero and logarithmic beyond."""
    return _apply("Asinh", "arcsinh", x)


def floor(x: Matrix) -> Matrix:
    """Round each element down."""
    return _apply("Floor", "floor", x)


def positive(x: Matrix) -> Matrix:
    """Set the negative elements of a tensor or a graph's value to zero."""
    return _apply("Relu", "relu", x)


def squash(x: Matrix) -> Matrix:
    """Compute about `x / sqrt(|x| + 1)`, which keeps small values and compresses large ones."""
    return x / root(_apply("Abs", "abs", x) + 1.0)


def minimum(x: Matrix, other: Matrix) -> Matrix:
    """Take the element-wise minimum of `x` and `other`."""
    return _apply("Min", "minimum", x, other)


def equal(x: Matrix, other: Any) -> Matrix:
    """Return a boolean matrix that is true where `x` equals `other`."""
    return x.equals(other) if isinstance(x, Value) else x == other


def where(condition: Matrix, if_true: Any, if_false: Any) -> Matrix:
    """Take each element from `if_true` where `condition` holds, and from `if_false` elsewhere."""
    return _apply("Where", "where", condition, if_true, if_false)


def matmul(x: Matrix, weights: np.ndarray) -> Matrix:
    """Return `x @ weights`. For a graph, `weights` must have the type of `x` already."""
    return _apply("MatMul", "matmul", x, constant(weights, like=x))


def softmax(x: Matrix) -> Matrix:
    """Turn each row of logits into probabilities."""
    if isinstance(x, Value):
        return x.graph.op("Softmax", x)
    return x.softmax(dim=1) if isinstance(x, torch.Tensor) else scipy.special.softmax(x, axis=1)


def row_sum(x: Matrix) -> Vector:
    """Sum each row."""
    return x.reduce("Sum", 1) if isinstance(x, Value) else x.sum(1)


def row_max(x: Matrix) -> Vector:
    """Find the largest element of each row."""
    return x.reduce("Max", 1) if isinstance(x, Value) else _library(x).amax(x, 1)


def row_min(x: Matrix) -> Vector:
    """Find the smallest element of each row."""
    return x.reduce("Min", 1) if isinstance(x, Value) else _library(x).amin(x, 1)


def row_argmax(x: Matrix) -> Vector:
    """Find the column of each row's largest element."""
    return x.graph.op("ArgMax", x, axis=1, keepdims=0) if isinstance(x, Value) else x.argmax(1)


def through(layers: nn.Sequential, x: Matrix) -> Matrix:
    """Pass each row through `Pointwise` layers, such as `Linear` and `ReLU`."""
    for layer in layers:
        assert isinstance(layer, Pointwise)
        x = layer.write_onnx(x.graph, x) if isinstance(x, Value) else layer.compute(x)
    return x


def event_of_each_hit(points: Matrix, lengths: Vector) -> Vector:
    """Return (rows,) the event of each row of `points`, counted from 0.

    `lengths` is (events,), the number of rows of each event. A graph fails at run time if `lengths`
    has a negative entry or does not add up to the rows.
    """
    if not isinstance(points, Value):
        return torch.repeat_interleave(lengths, output_size=len(points))
    graph = points.graph
    total = graph.op("ReduceSum", lengths)
    valid = graph.op("Concat", total.equals(points.length()), lengths >= 0, axis=0)
    ends = graph.checked(graph.op("CumSum", lengths, 0), valid, "lengths do not add up to the hits")
    # Mark the row at which each event ends, and count the marks up to each row.
    ones, no_marks = graph.full([lengths.length()], 1), graph.full([total + 1], 0)
    marks = graph.op("ScatterElements", no_marks, ends, ones, reduction="add")
    return graph.op("Slice", graph.op("CumSum", marks, 0), [0], total)


def sum_by_event(x: Matrix, events: Vector, count: Count) -> Matrix:
    """Sum the rows of `x` within each event, into a (count, columns) matrix.

    `events` is (rows,), each row's event from 0 to `count` - 1. An event with no rows gets zeros.
    """
    if isinstance(x, Value):
        return onnx_engine.reduce_groups(x, events, count, "sum")
    return x.new_zeros(count, x.shape[1]).index_add_(0, events, x)


def event_mean(x: Matrix, events: Vector, count: Count) -> Matrix:
    """Replace each row of `x` by the mean of its event's rows; the result has the shape of `x`.

    `events` and `count` are as for `sum_by_event`.
    """
    if isinstance(x, Value):
        return onnx_engine.reduce_groups(x, events, count, "mean")[events]
    sizes = events.bincount(minlength=count)
    return rows(sum_by_event(x, events, count) / as_column(sizes.clamp(min=1)), events)


def event_max(column: Matrix, events: Vector, count: Count) -> Matrix:
    """Replace each value of a (rows, 1) `column` by the largest value in its event.

    `events` and `count` are as for `sum_by_event`.
    """
    if isinstance(column, Value):
        return onnx_engine.reduce_groups(column, events, count, "max")[events]
    lowest = column.new_full((count,), -torch.inf)
    return as_column(lowest.scatter_reduce(0, events, column[:, 0], "amax")[events])


def on_grid(places: Matrix, per_mm: np.ndarray) -> tuple[Matrix, Matrix]:
    """Convert positions from mm to units of a voxel, without rounding them.

    Args:
        places: (rows, 3): x, y and z in mm.
        per_mm: (3,) float64: the number of voxels in a mm along each axis.

    Returns:
        Two (rows, 3) matrices: the positions in voxels, as float64; and each position within its
        voxel, from -1 at the lower face to 1 at the upper one.
    """
    precise = to_float64(places)
    positions = precise * constant(per_mm, like=precise)
    return positions, to_type_of(positions - floor(positions), places) * 2.0 - 1.0


def voxels(
    positions: Matrix, features: Matrix, events: Vector, count: Count, merge: Merge
) -> SparseTensor:
    """Put points into voxels, as `recolab.sparse.voxelize` does, in PyTorch or in a graph.

    Args:
        positions: (points, 3), in units of a voxel.
        features: (points, channels).
        events: Each point's event.
        count: The number of events.
        merge: Of several points in one voxel, keep the "first", or their "mean" or "sum".
    """
    if isinstance(positions, Value):
        return onnx_engine.voxelize(positions, features, events, count, merge)
    return voxelize(positions, features, events, count, merge)


def _library(x: Matrix) -> Any:
    return torch if isinstance(x, torch.Tensor) else np


def _apply(operator: str, function: str, x: Matrix, *others: Any) -> Matrix:
    """Add an ONNX operator, or call the function that has this name in both PyTorch and NumPy."""
    if isinstance(x, Value):
        return x.graph.op(operator, x, *others)
    return getattr(_library(x), function)(x, *others)
