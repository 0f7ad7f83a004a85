"""Sites and kernel maps in standard ONNX operators, for any number of points and events."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recolab.sparse.onnx.graph import DOUBLE, Graph, Value
from recolab.sparse.tensor import kernel_offsets

# Room round the occupied voxels for a window, or a coarser site's origin, to lie in.
MARGIN = 64
SLOTS_PER_KEY = 16


class KeyTable:
    """A hash table, since ONNX has no search. A slot holds one key; the few others are slower."""

    def __init__(self, keys: Value) -> None:
        graph = self.graph = keys.graph
        self.keys, self.count = keys, keys.length()
        self.size = self.count * SLOTS_PER_KEY + 1021
        slots, rows = graph.op("Mod", keys, self.size), graph.arange(self.count)
        self.rows = graph.op("ScatterElements", graph.full([self.size], -1), slots, rows)
        self.displaced = graph.op("Not", graph.op("Equal", self.rows.take(slots), rows)).places()
        self.crowded = graph.op(
            "ScatterElements",
            graph.full([self.size], False),
            slots.take(self.displaced),
            graph.full([self.displaced.length()], True),
        )

    def find(self, wanted: Value) -> tuple[Value, Value]:
        """The places in `wanted` of the keys that are present, and their rows."""
        graph = self.graph
        slots = graph.op("Mod", wanted, self.size)
        rows = self.rows.take(slots)
        filled = graph.op("GreaterOrEqual", rows, 0).places()
        wanted, slots, rows = (vector.take(filled) for vector in (wanted, slots, rows))
        doubtful = self.crowded.take(slots).places()
        better = self._search(wanted.take(doubtful), otherwise=rows.take(doubtful))
        rows = graph.op("ScatterElements", rows, doubtful, better)
        found = graph.op("Equal", self.keys.take(rows), wanted).places()
        return filled.take(found), rows.take(found)

    def _search(self, wanted: Value, otherwise: Value) -> Value:
        """Rows among the displaced keys. Unique tells where in a list each key first stands."""
        graph = self.graph
        both = graph.op("Concat", self.keys.take(self.displaced), wanted, axis=0)
        _, first, inverse = graph.op_with_outputs(3, "Unique", both)
        places = first.take(graph.op("Slice", inverse, self.displaced.length(), both.length()))
        return graph.op("Concat", self.displaced, otherwise, axis=0).take(places)


@dataclass(frozen=True)
class OnnxKernelMap:
    """As `sites.KernelMap`, with each pair's offset in `offsets`."""

    inputs: Value
    outputs: Value
    offsets: Value

    def by_offset(self, values: Value, offset_count: int) -> list[Value]:
        """`values`, which have a row a pair, cut where the offset changes."""
        graph = self.offsets.graph
        zeros, ones = graph.full([[offset_count]], 0), graph.full([self.offsets.length()], 1)
        counts = graph.op("ScatterElements", zeros, self.offsets, ones, reduction="add")
        return graph.op_with_outputs(offset_count, "Split", values, counts)

    def leading_to(self, outputs: Value, output_count: Value) -> "OnnxKernelMap":
        """Only the pairs with one of these output rows."""
        graph = outputs.graph
        none, marks = graph.full([output_count], False), graph.full([outputs.length()], True)
        wanted = graph.op("ScatterElements", none, outputs, marks)
        return self.where(wanted.take(self.outputs))

    def where(self, condition: Value) -> "OnnxKernelMap":
        kept = condition.places()
        return OnnxKernelMap(*(v.take(kept) for v in (self.inputs, self.outputs, self.offsets)))


@dataclass(frozen=True, eq=False)
class OnnxSites:
    cells: Value  # (sites, 4) as x, y, z, event; unique, and in the built-in engine's order
    place_values: Value  # (4,): a cell's key is its dot product with these
    event_count: Value
    of_points: Value | None = None  # each point's row, if these are the points' own voxels
    _coarser: dict[int, "OnnxSites"] = field(default_factory=dict)
    _maps: dict[tuple[int, int], OnnxKernelMap] = field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        return self.cells.graph

    def keys(self, cells: Value) -> Value:
        # ONNX Runtime up to 1.30 cannot multiply a matrix of no rows by a vector.
        return self.graph.op("MatMul", cells, self.place_values.unsqueeze(1)).columns(0)

    def unique(self, cells: Value) -> tuple["OnnxSites", Value, Value]:
        """The distinct `cells`, the first row with each, and each row's site."""
        _, first, inverse = self.graph.op_with_outputs(3, "Unique", self.keys(cells))
        return OnnxSites(cells[first], self.place_values, self.event_count), first, inverse

    def strided(self, stride: int) -> "OnnxSites":
        if stride == 1:
            return self
        if stride not in self._coarser:
            strides = [stride, stride, stride, 1]
            # Div truncates, and Mod takes the divisor's sign: together they floor.
            coarse = (self.cells - self.graph.op("Mod", self.cells, strides)) / strides
            self._coarser[stride], _, _ = self.unique(coarse)
        return self._coarser[stride]

    def kernel_map(self, size: int, stride: int) -> OnnxKernelMap:
        if size + stride > MARGIN:
            raise ValueError(f"For ONNX, kernel size plus stride must be at most {MARGIN}.")
        if (size, stride) not in self._maps:
            graph = self.graph
            origins = self.keys(self.strided(stride).cells * [stride, stride, stride, 1])
            offsets = np.pad(kernel_offsets(size), [(0, 0), (0, 1)])
            shifts = graph.op("MatMul", offsets, self.place_values)
            wanted = graph.op("Reshape", shifts.unsqueeze(1) + origins, [-1])  # offset by offset
            pairs, rows = self._table.find(wanted)
            width = graph.op("Max", origins.length(), 1)
            self._maps[size, stride] = OnnxKernelMap(
                inputs=rows,
                outputs=graph.op("Mod", pairs, width),
                offsets=pairs / width,
            )
        return self._maps[size, stride]

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.keys(self.cells))


def place_values_for(cells: Value, event_count: Value) -> Value:
    """Digits only as wide as these cells need, which leaves the rest of a key to the events."""
    graph = cells.graph
    reach = graph.op("Abs", cells.columns([0, 1, 2]))
    reach = graph.op("Concat", reach, [[0, 0, 0]], axis=0).reduce("Max", 0)
    widths = (reach + MARGIN) * 2 + 1
    x, y, z = (widths[[axis]] for axis in range(3))
    place_values = graph.op("Concat", [1], x, x * y, x * y * z, axis=0)
    key_count = (x * y * z).to(DOUBLE) * event_count.to(DOUBLE)
    fits = graph.op("Less", key_count, np.float64(2**62))
    return graph.checked(place_values, fits, "too many events for their extent")
