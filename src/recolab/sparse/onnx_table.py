"""Looking up keys in ONNX, which has no search."""

from recolab.sparse.onnx_graph import Value

SLOTS_PER_KEY = 16


class KeyTable:
    """A hash table of distinct keys. A slot holds one; the few others are searched the slow way."""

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
