"""A small builder of ONNX graphs.

`torch.onnx.export` cannot trace shapes that depend on the data as a kernel map's do.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from recolab.lazy import lazy_module

if TYPE_CHECKING:
    import onnx
else:
    onnx = lazy_module("onnx")

OPSET = 18  # the first whose scatters can take a maximum
IR_VERSION = 8

FLOAT, DOUBLE, INT64, UINT8 = 1, 11, 7, 2  # of onnx.TensorProto


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Arithmetic on it adds nodes."""

    graph: "Graph"
    name: str

    def __add__(self, other: Any) -> "Value":
        return self.graph.op("Add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.graph.op("Sub", self, other)

    def __mul__(self, other: Any) -> "Value":
        return self.graph.op("Mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph.op("Div", self, other)

    def __getitem__(self, rows: Any) -> "Value":
        return self.graph.op("Gather", self, rows)

    def take(self, places: "Value") -> "Value":
        """As indexing, for a vector, and faster."""
        return self.graph.op("GatherElements", self, places)

    def places(self) -> "Value":
        """Where a boolean vector is true."""
        return self.graph.op("NonZero", self)[0]

    def columns(self, which: Any) -> "Value":
        return self.graph.op("Gather", self, which, axis=1)

    def to(self, dtype: int) -> "Value":
        return self.graph.op("Cast", self, to=dtype)

    def unsqueeze(self, axis: int) -> "Value":
        return self.graph.op("Unsqueeze", self, [axis])

    def reduce(self, kind: str, axis: int) -> "Value":
        """`kind` is Max, Min, Sum or Prod."""
        # Before 1.17, ONNX Runtime refuses keepdims=0 for a tensor with no rows.
        return self.graph.op("Squeeze", self.graph.op(f"Reduce{kind}", self, [axis]), [axis])

    def length(self) -> "Value":
        """The number of rows, with the shape (1,)."""
        return self.graph.op("Shape", self, end=1)


class Graph:
    """Operands may be Values, arrays, tensors or Python numbers, which become float32 or int64."""

    def __init__(self, opset: int = OPSET) -> None:
        self._opset = opset
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._shapes: list[onnx.ValueInfoProto] = []
        self._numbers = itertools.count()

    def input(self, name: str, dtype: int, shape: Sequence[int | str]) -> Value:
        self._inputs.append(onnx.helper.make_tensor_value_info(name, dtype, shape))
        return Value(self, name)

    def constant(self, content: Any) -> Value:
        return Value(self, self._name_of(content))

    def declare(self, value: Value, shape: Sequence[int | str]) -> None:
        """State the shape of a float32 value."""
        self._shapes.append(onnx.helper.make_tensor_value_info(value.name, FLOAT, shape))

    def op(self, kind: str, *operands: Any, **attributes: Any) -> Value:
        return self.op_with_outputs(1, kind, *operands, **attributes)[0]

    def op_with_outputs(
        self, count: int, kind: str, *operands: Any, **attributes: Any
    ) -> list[Value]:
        inputs = [self._name_of(operand) for operand in operands]
        outputs = [f"{kind}_{next(self._numbers)}" for _ in range(count)]
        # ONNX Runtime 1.18 and 1.19 name a fused node after its parts, and refuse a name twice.
        attributes.setdefault("name", outputs[0])
        self._nodes.append(onnx.helper.make_node(kind, inputs, outputs, **attributes))
        return [Value(self, name) for name in outputs]

    def full(self, shape: Sequence[Any], fill: float | int) -> Value:
        """Each entry of `shape` has the shape (1,)."""
        size = self.op("Concat", *shape, axis=0)
        return self.op("ConstantOfShape", size, value=onnx.numpy_helper.from_array(_array([fill])))

    def arange(self, length: Value) -> Value:
        return self.op("Range", 0, self.op("Squeeze", length), 1)

    def checked(self, value: Value, conditions: Value, complaint: str) -> Value:
        """`value` (int64), or a failure of the runtime that quotes `complaint`.

        ONNX has no assertion. An index past the end is an error, which names its node.
        """
        failed = self.op("NonZero", self.op("Not", conditions))
        failures = self.op("Shape", failed)[1]
        return value + self.op("Gather", [0], failures, name=complaint)

    def finish(
        self,
        outputs: Mapping[str, tuple[Value, Sequence[int | str]]],
        counts: Mapping[str, Value] = {},
    ) -> "onnx.ModelProto":
        """Each float32 output with its shape, and int64 `counts` with as many rows as the first."""
        rows, described = next(iter(outputs.values()))[1][:1], []
        for name, (value, shape) in {
            **outputs,
            **{k: (v, rows) for k, v in counts.items()},
        }.items():
            self._nodes.append(onnx.helper.make_node("Identity", [value.name], [name]))
            described.append(
                onnx.helper.make_tensor_value_info(name, INT64 if name in counts else FLOAT, shape)
            )
        graph = onnx.helper.make_graph(
            self._nodes,
            "recolab",
            self._inputs,
            described,
            self._constants,
            value_info=self._shapes,
        )
        return onnx.helper.make_model(
            graph,
            producer_name="recolab",
            ir_version=IR_VERSION,
            opset_imports=[onnx.helper.make_opsetid("", self._opset)],
        )

    def _name_of(self, operand: Any) -> str:
        if isinstance(operand, Value):
            return operand.name
        name = f"constant_{next(self._numbers)}"
        self._constants.append(onnx.numpy_helper.from_array(_array(operand), name))
        return name


def _array(operand: Any) -> np.ndarray:
    if isinstance(operand, np.ndarray | np.generic):
        return np.asarray(operand)
    return torch.as_tensor(operand).detach().cpu().numpy()
