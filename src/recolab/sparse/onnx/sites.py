"""Sites and kernel maps in standard ONNX operators, for any number of points and events."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recolab.sparse.onnx.graph import DOUBLE, Graph, Value
from recolab.sparse.tensor import kernel_offsets

# Room round the occupied voxels for a window, or a coarser site's origin, to lie in.
MARGIN = 64
SLOTS_PER_KEY = 16  # in the hash table, so that few keys share a slot


class KeyTable:
    """A hash table of distinct int64 `keys`, built in an ONNX graph since ONNX has no search.

    A slot holds one key. The few keys that are displaced from their slots are found more slowly.
    """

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
        """Look up the `wanted` keys.

        Returns:
            Two vectors of equal length: the indices in `wanted` of the keys that were found, in
            rising order, and the index of each of them in `keys`.
        """
        graph = self.graph
        slots = graph.op("Mod", wanted, self.size)
        rows = self.rows.take(slots)
        filled = graph.op("GreaterOrEqual", rows, 0).places()
        wanted, slots, rows = (vector.take(filled) for vector in (wanted, slots, rows))
        in_crowded = self.crowded.take(slots).places()
        better = self._search(wanted.take(in_crowded), otherwise=rows.take(in_crowded))
        rows = graph.op("ScatterElements", rows, in_crowded, better)
        found = graph.op("Equal", self.keys.take(rows), wanted).places()
        return filled.take(found), rows.take(found)

    def _search(self, wanted: Value, otherwise: Value) -> Value:
        """Return the row of each wanted key among the displaced ones, or else its `otherwise`."""
        graph = self.graph
        both = graph.op("Concat", self.keys.take(self.displaced), wanted, axis=0)
        # Unique gives the first position of each key in the list.
        _, first, inverse = graph.op_with_outputs(3, "Unique", both)
        places = first.take(graph.op("Slice", inverse, self.displaced.length(), both.length()))
        return graph.op("Concat", self.displaced, otherwise, axis=0).take(places)


@dataclass(frozen=True)
class OnnxKernelMap:
    """Which input row each offset of a kernel connects to which output row, in an ONNX graph.

    Attributes:
        inputs: (pairs,) each pair's input row.
        outputs: (pairs,) each pair's output row.
        offsets: (pairs,) each pair's offset in the kernel, ascending.
    """

    inputs: Value
    outputs: Value
    offsets: Value

    def by_offset(self, values: Value, offset_count: int) -> list[Value]:
        """Split `values`, which have a row for each pair, into a piece for each offset."""
        graph = self.offsets.graph
        zeros, ones = graph.full([[offset_count]], 0), graph.full([self.offsets.length()], 1)
        counts = graph.op("ScatterElements", zeros, self.offsets, ones, reduction="add")
        return graph.op_with_outputs(offset_count, "Split", values, counts)

    def leading_to(self, outputs: Value, output_count: Value) -> "OnnxKernelMap":
        """Return only the pairs whose output row, of `output_count` in all, is among `outputs`."""
        graph = outputs.graph
        none, marks = graph.full([output_count], False), graph.full([outputs.length()], True)
        wanted = graph.op("ScatterElements", none, outputs, marks)
        return self.where(wanted.take(self.outputs))

    def where(self, condition: Value) -> "OnnxKernelMap":
        """Return only the pairs for which `condition`, of shape (pairs,), is true."""
        kept = condition.places()
        return OnnxKernelMap(*(v.take(kept) for v in (self.inputs, self.outputs, self.offsets)))


@dataclass(frozen=True, eq=False)
class OnnxSites:
    """The occupied voxels of a batch at one resolution, as values of an ONNX graph.

    Attributes:
        cells: (sites, 4) x, y, z and event; distinct, and in the built-in engine's order.
        place_values: (4,) from `place_values_for`. A cell's key is its dot product with these.
        event_count: (1,) the number of events.
        of_points: (points,) the row of each point's voxel, if `voxelize` made these sites.
    """

    cells: Value
    place_values: Value
    event_count: Value
    of_points: Value | None = None
    _coarser: dict[int, "OnnxSites"] = field(default_factory=dict)
    _maps: dict[tuple[int, int], OnnxKernelMap] = field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        """The graph that these sites are values of."""
        return self.cells.graph

    def keys(self, cells: Value) -> Value:
        """Turn (rows, 4) `cells` into one int64 each, which sorts by event, then by z, y and x."""
        # ONNX Runtime up to 1.30 cannot multiply a matrix of no rows by a vector.
        return self.graph.op("MatMul", cells, self.place_values.unsqueeze(1)).columns(0)

    def unique(self, cells: Value) -> tuple["OnnxSites", Value, Value]:
        """Merge the equal rows of `cells`.

        Returns:
            The distinct cells as sites, each site's first row in `cells`, and each row's site.
        """
        _, first, inverse = self.graph.op_with_outputs(3, "Unique", self.keys(cells))
        return OnnxSites(cells[first], self.place_values, self.event_count), first, inverse

    def strided(self, stride: int) -> "OnnxSites":
        """Return the sites of voxels that are `stride` times as large."""
        if stride == 1:
            return self
        if stride not in self._coarser:
            strides = [stride, stride, stride, 1]
            # Div truncates, and Mod takes the divisor's sign: together they floor.
            coarse = (self.cells - self.graph.op("Mod", self.cells, strides)) / strides
            self._coarser[stride], _, _ = self.unique(coarse)
        return self._coarser[stride]

    def kernel_map(self, size: int, stride: int) -> OnnxKernelMap:
        """Return the rows that a kernel of side `size` connects, from here to `strided(stride)`.

        Raises:
            ValueError: If `size + stride` is above 64.
        """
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
    """Compute the (4,) factors that turn a cell's x, y, z and event into one int64 key.

    Each coordinate gets only the range that these `cells` need, which leaves the rest of a key to
    the events. The graph fails as it runs if the keys of `event_count` events would not fit.
    """
    graph = cells.graph
    reach = graph.op("Abs", cells.columns([0, 1, 2]))
    reach = graph.op("Concat", reach, [[0, 0, 0]], axis=0).reduce("Max", 0)
    widths = (reach + MARGIN) * 2 + 1
    x, y, z = (widths[[axis]] for axis in range(3))
    place_values = graph.op("Concat", [1], x, x * y, x * y * z, axis=0)
    key_count = (x * y * z).to(DOUBLE) * event_count.to(DOUBLE)
    fits = graph.op("Less", key_count, np.float64(2**62))
    return graph.checked(place_values, fits, "too many events for their extent")
