"""The PyTorch functions that `recording.record` knows, each as ONNX operators of opset 17 or 18.

A rule takes its PyTorch function's arguments, with a `Traced` for each tensor. It uses only the
operators and types that ONNX Runtime 1.12 has kernels for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from recolab.sparse.onnx.graph import BOOL, DOUBLE, FLOAT, INT64, Graph, Value

_TYPES = {
    torch.bool: BOOL,
    torch.int64: INT64,
    torch.float32: FLOAT,
    torch.float64: DOUBLE,
}
_END = 2**63 - 1  # of any axis


@dataclass(frozen=True, eq=False)
class Traced(Value):
    """A tensor in the graph, and the `example` that PyTorch computed in its place."""

    example: torch.Tensor


def _typed(operand: Any, dtype: torch.dtype) -> Any:
    """Convert a tensor or a number to an operand of this type, as ONNX converts none by itself."""
    if not isinstance(operand, Traced):
        return torch.tensor(operand, dtype=dtype)
    return operand if operand.example.dtype == dtype else operand.to(_TYPES[dtype])


def _common_type(*operands: Any) -> torch.dtype:
    return torch.result_type(*(x.example if isinstance(x, Traced) else x for x in operands))


def _vector(graph: Graph, sizes: Sequence[Any]) -> Value:
    """Make a vector of whole numbers, some of which may be known only when the graph runs."""
    if not any(isinstance(size, Value) for size in sizes):
        return graph.constant(torch.tensor(sizes, dtype=torch.int64))
    parts = [size.unsqueeze(0) if isinstance(size, Value) else [size] for size in sizes]
    return graph.op("Concat", *parts, axis=0)


def _shape(x: Value) -> Value:
    return x.graph.op("Shape", x)


def _unary(kind: str, x: Traced) -> Value:
    return x.graph.op(kind, x)


def _binary(kind: str, x: Traced, y: Any, reflected: bool = False) -> Value:
    dtype = _common_type(x, y)
    if kind == "Div" and not dtype.is_floating_point:
        dtype = torch.float32
    left, right = (y, x) if reflected else (x, y)
    return x.graph.op(kind, _typed(left, dtype), _typed(right, dtype))


def _floor_divide(x: Traced, divisor: int) -> Value:
    # Div truncates whole numbers, and Mod takes the divisor's sign: together they floor.
    return (x - x.graph.op("Mod", x, divisor)) / divisor


def _clamp(x: Traced, min: Any = None, max: Any = None) -> Value:
    dtype = x.example.dtype
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    ends = limits.min if min is None else min, limits.max if max is None else max
    return x.graph.op("Clip", x, *(_typed(end, dtype) for end in ends))


def _nan_to_num(x: Traced) -> Value:
    finite = _clamp(x)
    return x.graph.op("Where", _unary("IsNaN", x), _typed(0, x.example.dtype), finite)


def _where(condition: Traced, x: Any, y: Any) -> Value:
    dtype = _common_type(x, y)
    return condition.graph.op("Where", condition, _typed(x, dtype), _typed(y, dtype))


def _linear(x: Traced, weight: Traced, bias: Traced | None = None) -> Value:
    return x.graph.op("Gemm", x, weight, *([] if bias is None else [bias]), transB=1)


def _sum(x: Traced, dim: int | None = None, keepdim: bool = False) -> Value:
    return x.graph.op("ReduceSum", x, *([] if dim is None else [[dim]]), keepdims=int(keepdim))


def _sort(x: Traced, *, stable: bool = True) -> list[Value]:
    # TopK is always stable: it puts the lower index first on a tie.
    return x.graph.op_with_outputs(2, "TopK", x, x.graph.op("Shape", x, start=-1), largest=0)


def _cat(parts: Sequence[Value], dim: int = 0) -> Value:
    return parts[0].graph.op("Concat", *parts, axis=dim)


def _unbind(x: Traced, dim: int = 0) -> list[Value]:
    return [x.graph.op("Gather", x, place, axis=dim) for place in range(x.example.shape[dim])]


def _transpose(x: Traced, first: int, second: int) -> Value:
    axes = list(range(x.example.ndim))
    axes[first], axes[second] = axes[second], axes[first]
    return x.graph.op("Transpose", x, perm=axes)


def _flatten(x: Traced, start_dim: int = 0, end_dim: int = -1) -> Value:
    sizes, last = _sizes(x), end_dim % x.example.ndim
    return _reshape(x, *sizes[:start_dim], -1, *sizes[last + 1 :])


def _reshape(x: Traced, *sizes: Any) -> Value:
    return x.graph.op("Reshape", x, _vector(x.graph, sizes))


def _expand(x: Traced, *sizes: Any) -> Value:
    # Where PyTorch keeps a size with -1, ONNX does so with 1.
    return x.graph.op("Expand", x, _vector(x.graph, [1 if n == -1 else n for n in sizes]))


def _sizes(x: Traced) -> list[Value]:
    shape = _shape(x)
    return [shape[axis] for axis in range(x.example.ndim)]


def _full(shape: Value, fill: int, dtype: torch.dtype) -> Value:
    return shape.graph.op("Expand", _typed(fill, dtype), shape)


def _full_like(fill: int, x: Traced, dtype: torch.dtype | None = None) -> Value:
    return _full(_shape(x), fill, dtype or x.example.dtype)


def _index(x: Traced, index: Any) -> Value:
    """Index by numbers, slices, None, or one tensor of positions."""
    graph, axis = x.graph, 0
    result: Value = x
    for part in index if isinstance(index, tuple) else (index,):
        if part is None:
            result, axis = result.unsqueeze(axis), axis + 1
        elif isinstance(part, slice):
            if part != slice(None):
                stop = _END if part.stop is None else part.stop
                limits = part.start or 0, stop, axis, part.step or 1
                result = graph.op("Slice", result, *(_vector(graph, [n]) for n in limits))
            axis += 1
        else:
            result = graph.op("Gather", result, part, axis=axis)
            axis += part.example.ndim if isinstance(part, Traced) else 0
    return result


def _scatter(x: Traced, dim: int, index: Traced, source: Traced, **how: str) -> Value:
    return x.graph.op("ScatterElements", x, index, source, axis=dim, **how)


_UNARY = {
    name: name.capitalize() for name in ("abs", "exp", "log", "neg", "sigmoid", "sign", "sqrt")
}
_BINARY = {
    **{name: name.capitalize() for name in ("add", "sub", "mul", "div", "and", "or")},
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "eq": "Equal",
    "minimum": "Min",
    "pow": "Pow",
}

# By the name of a function, method or attribute, without the underscores at its ends.
RULES: dict[str, Callable[..., Any]] = {
    **{name: partial(_unary, kind) for name, kind in _UNARY.items()},
    **{name: partial(_binary, kind) for name, kind in _BINARY.items()},
    "rsub": partial(_binary, "Sub", reflected=True),
    "rdiv": partial(_binary, "Div", reflected=True),
    "rpow": partial(_binary, "Pow", reflected=True),
    "floordiv": _floor_divide,
    "ne": lambda x, y: x.graph.op("Not", _binary("Equal", x, y)),
    "invert": partial(_unary, "Not"),
    "relu": lambda x, inplace=False: _unary("Relu", x),
    "silu": lambda x, inplace=False: x * _unary("Sigmoid", x),
    "clamp": _clamp,
    "clip": _clamp,
    "nan_to_num": _nan_to_num,
    "where": _where,
    # Types
    "float": partial(_typed, dtype=torch.float32),
    "double": partial(_typed, dtype=torch.float64),
    "long": partial(_typed, dtype=torch.int64),
    "contiguous": lambda x: x,
    "detach": lambda x: x,
    # Along an axis
    "linear": _linear,
    "matmul": partial(_binary, "MatMul"),
    "addmm": lambda bias, x, y: x.graph.op("Gemm", x, y, bias),
    "sum": _sum,
    "mean": lambda x: x.graph.op("ReduceMean", x, keepdims=0),
    "max": lambda x: x.graph.op("ReduceMax", x, keepdims=0),
    "cumsum": lambda x, dim: x.graph.op("CumSum", x, dim),
    "sort": _sort,
    # Shapes
    "shape": _sizes,
    "cat": _cat,
    "stack": lambda parts, dim=0: _cat([part.unsqueeze(dim) for part in parts], dim),
    "unbind": _unbind,
    "t": lambda x: _transpose(x, 0, 1),
    "T": partial(_unary, "Transpose"),
    "transpose": _transpose,
    "flatten": _flatten,
    "reshape": _reshape,
    "reshape_as": lambda x, other: x.graph.op("Reshape", x, _shape(other)),
    "expand": _expand,
    "expand_as": lambda x, other: x.graph.op("Expand", x, _shape(other)),
    # Positions
    "getitem": _index,
    "gather": lambda x, dim, index: x.graph.op("GatherElements", x, index, axis=dim),
    "scatter": _scatter,
    "scatter_add": partial(_scatter, reduction="add"),
    "nonzero": lambda x: x.graph.op("Transpose", _unary("NonZero", x)),
    # New tensors
    "arange": lambda end, device=None: end.graph.op("Range", 0, end, 1),
    "zeros_like": partial(_full_like, 0),
    "ones_like": partial(_full_like, 1),
    "new_zeros": lambda x, *sizes: _full(_vector(x.graph, sizes), 0, x.example.dtype),
}
