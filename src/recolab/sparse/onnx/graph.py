"""A small builder of ONNX graphs, through which recolab writes every ONNX file.

`torch.onnx.export` cannot trace shapes that depend on the data as a kernel map's do, and it chooses
its operators without regard to old ONNX Runtimes. A graph is written here operator by operator, or
from a run of a PyTorch function with `recording.record`.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from recolab.lazy import lazy_module

if TYPE_CHECKING:
    import onnx
else:
    onnx = lazy_module("onnx")

OPSET = 18  # the first whose scatters can take a maximum
IR_VERSION = 8

FLOAT, DOUBLE, INT64, UINT8, BOOL = 1, 11, 7, 2, 9  # of onnx.TensorProto

Shape = Sequence[int | str]  # a name stands for a size that differs from call to call


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Arithmetic, `<`, `>`, `&`, `|`, `~` and indexing add nodes to the graph.

    ONNX converts no types. Both operands must have the same one, so a float64 value needs
    `np.float64(2)` where a float32 value takes `2.0`. `==` compares two Values as Python objects;
    `equals` compares their elements.

    Attributes:
        graph: The graph that computes the tensor.
        name: The tensor's name in that graph.
    """

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # so that NumPy leaves `array * value` to this class

    def __add__(self, other: Any) -> "Value":
        return self.graph.op("Add", self, other)

    def __radd__(self, other: Any) -> "Value":
        return self.graph.op("Add", other, self)

    def __sub__(self, other: Any) -> "Value":
        return self.graph.op("Sub", self, other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.op("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.graph.op("Mul", self, other)

    def __rmul__(self, other: Any) -> "Value":
        return self.graph.op("Mul", other, self)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph.op("Div", self, other)

    def __rtruediv__(self, other: Any) -> "Value":
        return self.graph.op("Div", other, self)

    def __neg__(self) -> "Value":
        return self.graph.op("Neg", self)

    def __lt__(self, other: Any) -> "Value":
        return self.graph.op("Less", self, other)

    def __le__(self, other: Any) -> "Value":
        return self.graph.op("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> "Value":
        return self.graph.op("Greater", self, other)

    def __ge__(self, other: Any) -> "Value":
        return self.graph.op("GreaterOrEqual", self, other)

    def __and__(self, other: Any) -> "Value":
        return self.graph.op("And", self, other)

    def __or__(self, other: Any) -> "Value":
        return self.graph.op("Or", self, other)

    def __invert__(self) -> "Value":
        return self.graph.op("Not", self)

    def __getitem__(self, rows: Any) -> "Value":
        return self.graph.op("Gather", self, rows)

    def equals(self, other: Any) -> "Value":
        """Compare with `other`, element by element."""
        return self.graph.op("Equal", self, other)

    def take(self, places: "Value") -> "Value":
        """Return `self[places]`, for two vectors. This runs faster than indexing does."""
        return self.graph.op("GatherElements", self, places)

    def places(self) -> "Value":
        """Return the int64 indices at which this boolean vector is true, in rising order."""
        return self.graph.op("NonZero", self)[0]

    def columns(self, which: Any) -> "Value":
        """Pick columns, as `[:, which]` does. A single number gives a vector."""
        return self.graph.op("Gather", self, which, axis=1)

    def to(self, dtype: int) -> "Value":
        """Convert to one of this module's types, such as `FLOAT`."""
        return self.graph.op("Cast", self, to=dtype)

    def unsqueeze(self, axis: int) -> "Value":
        """Insert an axis of length 1 at the position `axis`."""
        return self.graph.op("Unsqueeze", self, [axis])

    def flatten(self) -> "Value":
        """Lay all elements out as a vector, row after row."""
        return self.graph.op("Reshape", self, [-1])

    def reduce(self, kind: str, axis: int) -> "Value":
        """Remove `axis` by taking the "Max", "Min", "Sum" or "Prod" along it.

        All but "Sum" need a graph of opset 18.
        """
        # Before 1.17, ONNX Runtime refuses keepdims=0 for a tensor with no rows.
        return self.graph.op("Squeeze", self.graph.op(f"Reduce{kind}", self, [axis]), [axis])

    def length(self) -> "Value":
        """Count the rows. The result is int64, with the shape (1,)."""
        return self.graph.op("Shape", self, end=1)


class Output(NamedTuple):
    """One output of a finished graph, with the shape and the type that the file states for it."""

    value: Value
    shape: Shape
    dtype: int = FLOAT


class Graph:
    """An ONNX graph that is being written. `finish` turns it into a model.

    An operand may be a `Value`, an array, a tensor, or Python numbers, which become float32 or
    int64 constants.

    Args:
        opset: The version of ONNX's operators that the file asks of a runtime.
    """

    def __init__(self, opset: int = OPSET) -> None:
        self._opset = opset
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._shapes: list[onnx.ValueInfoProto] = []
        self._numbers = itertools.count()

    def input(self, name: str, dtype: int, shape: Shape) -> Value:
        """Add an input, which the caller of the finished file gives by this `name`."""
        self._inputs.append(onnx.helper.make_tensor_value_info(name, dtype, shape))
        return Value(self, name)

    def constant(self, content: Any) -> Value:
        """Store an array, a tensor or Python numbers in the graph."""
        return Value(self, self._name_of(content))

    def declare(self, value: Value, shape: Shape) -> None:
        """State the shape of a float32 value, where a runtime cannot infer it."""
        self._shapes.append(onnx.helper.make_tensor_value_info(value.name, FLOAT, shape))

    def op(self, kind: str, *operands: Any, **attributes: Any) -> Value:
        """Add the ONNX operator named `kind`, such as "MatMul", and return its first output."""
        return self.op_with_outputs(1, kind, *operands, **attributes)[0]

    def op_with_outputs(
        self, count: int, kind: str, *operands: Any, **attributes: Any
    ) -> list[Value]:
        """Add the ONNX operator named `kind`, and return its first `count` outputs."""
        inputs = [self._name_of(operand) for operand in operands]
        outputs = [self._new_name(kind) for _ in range(count)]
        # ONNX Runtime 1.18 and 1.19 name a fused node after its parts, and refuse a name twice.
        attributes.setdefault("name", outputs[0])
        self._nodes.append(onnx.helper.make_node(kind, inputs, outputs, **attributes))
        return [Value(self, name) for name in outputs]

    def full(self, shape: Sequence[Any], fill: float | int) -> Value:
        """Make a tensor of this `shape` that holds `fill` everywhere, with the type of `fill`.

        Each size in `shape` is a list of one number or a `Value` of the shape (1,), as in
        `graph.full([x.length(), [3]], 0.0)`.
        """
        size = self.op("Concat", *shape, axis=0)
        return self.op("ConstantOfShape", size, value=onnx.numpy_helper.from_array(_array([fill])))

    def arange(self, length: Value) -> Value:
        """Count from 0 to below `length`, which has the shape (1,)."""
        return self.op("Range", 0, self.op("Squeeze", length), 1)

    def checked(self, value: Value, conditions: Value, complaint: str) -> Value:
        """Return an int64 `value` that makes the runtime fail unless all `conditions` hold.

        The result equals `value`. The check runs only if an output depends on that result. ONNX has
        no assertion, so the check is an index that goes out of bounds. The runtime's error names
        that node, and `complaint` is its name.
        """
        failed = self.op("NonZero", self.op("Not", conditions))
        failures = self.op("Shape", failed)[1]
        return value + self.op("Gather", [0], failures, name=complaint)

    def either(
        self,
        condition: Value,
        if_true: Callable[[], Value],
        if_false: Callable[[], Value],
        dtype: int,
    ) -> Value:
        """Add two branches, of which the runtime computes only the one that `condition` chooses.

        Args:
            condition: One boolean.
            if_true: Writes the branch for a true condition, and returns its result.
            if_false: Writes the other branch.
            dtype: The type of both results.
        """
        then_branch = self._subgraph([], lambda: [if_true()], [dtype])
        else_branch = self._subgraph([], lambda: [if_false()], [dtype])
        return self.op("If", condition, then_branch=then_branch, else_branch=else_branch)

    def repeat(
        self, step: Callable[[Value], tuple[Value, Value]], start: Value, dtype: int
    ) -> Value:
        """Add a loop that updates a tensor at least once, and return the tensor's last state.

        Args:
            step: A function that writes the loop's body. It takes the current state, and returns a
                single boolean, which is true to go round again, and the next state.
            start: The first state.
            dtype: The type of the state.
        """
        # ONNX gives each round its number and the condition too, which `step` has no use for.
        inputs: list[tuple[int, Shape | None]] = [(INT64, ()), (BOOL, ()), (dtype, None)]
        body = self._subgraph(inputs, lambda _number, _going, state: step(state), [BOOL, dtype])
        no_limit = Value(self, "")  # ONNX's mark of an operand that is left out
        return self.op("Loop", no_limit, True, start, body=body)

    def finish(
        self,
        outputs: Mapping[str, Output | tuple[Value, Shape]],
        counts: Mapping[str, Value] = {},
    ) -> "onnx.ModelProto":
        """Return the ONNX model that computes `outputs`, without the nodes that they do not need.

        Args:
            outputs: By name, an `Output`, or a float32 value with its shape.
            counts: By name, further outputs: int64 vectors with as many rows as the first output.
        """
        named = {name: Output(*output) for name, output in outputs.items()}
        rows = next(iter(named.values())).shape[:1]
        named |= {name: Output(value, rows, INT64) for name, value in counts.items()}
        nodes, described = list(self._nodes), []
        for name, output in named.items():
            nodes.append(onnx.helper.make_node("Identity", [output.value.name], [name]))
            described.append(onnx.helper.make_tensor_value_info(name, output.dtype, output.shape))
        nodes, needed = _needed_for(set(named), nodes)
        graph = onnx.helper.make_graph(
            nodes,
            "recolab",
            self._inputs,
            described,
            [constant for constant in self._constants if constant.name in needed],
            value_info=[shape for shape in self._shapes if shape.name in needed],
        )
        return onnx.helper.make_model(
            graph,
            producer_name="recolab",
            ir_version=IR_VERSION,
            opset_imports=[onnx.helper.make_opsetid("", self._opset)],
        )

    def _subgraph(
        self,
        inputs: Sequence[tuple[int, Shape | None]],
        write: Callable[..., Sequence[Value]],
        output_types: Sequence[int],
    ) -> "onnx.GraphProto":
        """Collect the nodes that `write` adds in a graph of their own, for a branch or a loop."""
        describe = onnx.helper.make_tensor_value_info
        arguments = [describe(self._new_name("argument"), *kind) for kind in inputs]
        outer_nodes, self._nodes = self._nodes, []
        try:
            values = write(*(Value(self, argument.name) for argument in arguments))
            # A subgraph may read the values round it, but must compute its outputs itself.
            results = [
                describe(self.op("Identity", value).name, dtype, None)
                for value, dtype in zip(values, output_types, strict=True)
            ]
            return onnx.helper.make_graph(self._nodes, self._new_name("graph"), arguments, results)
        finally:
            self._nodes = outer_nodes

    def _name_of(self, operand: Any) -> str:
        if isinstance(operand, Value):
            return operand.name
        name = self._new_name("constant")
        self._constants.append(onnx.numpy_helper.from_array(_array(operand), name))
        return name

    def _new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"


def _array(operand: Any) -> np.ndarray:
    """Convert a constant. Subnormal numbers, which are slow on Intel's processors, become zero."""
    is_of_numpy = isinstance(operand, np.ndarray | np.generic)
    array = np.asarray(operand) if is_of_numpy else torch.as_tensor(operand).numpy(force=True)
    if array.dtype.kind != "f":
        return array
    return np.where(np.abs(array) < np.finfo(array.dtype).tiny, array.dtype.type(0), array)


def _needed_for(
    outputs: set[str], nodes: Sequence["onnx.NodeProto"]
) -> tuple[list["onnx.NodeProto"], set[str]]:
    """Find the nodes that `outputs` depend on, and the names of all the tensors that they read."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            kept.append(node)
            needed.update(_names_read_by(node))
    return kept[::-1], needed


def _names_read_by(node: "onnx.NodeProto") -> Iterator[str]:
    """Yield the names of a node's inputs, and of those of the nodes in its subgraphs."""
    yield from node.input
    for attribute in node.attribute:
        for inner_node in attribute.g.node:
            yield from _names_read_by(inner_node)
