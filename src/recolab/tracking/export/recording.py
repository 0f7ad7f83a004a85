"""From PyTorch to ONNX: a network runs once, and each function that it calls adds its operators.

Every training ends with an export, and PyTorch's own exporter takes 20 s for the seed graph. It
also chooses its operators without regard to the old ONNX Runtimes of many ACTS installations.
"""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from recolab.errors import InputError
from recolab.sparse.onnx.graph import FLOAT, Graph, Value
from recolab.tracking.export.operators import RULES, Traced
from recolab.tracking.models.networks import RowNetwork

OPSET = 17  # the newest that ONNX Runtime 1.12, the oldest that ACTS builds against, can load
_OF_NO_VALUES = ("device", "new_tensor")  # these give the same for any input


def record(network: RowNetwork) -> onnx.ModelProto:
    """The graph from `x`, (batch, width), to `y`, (batch, 1). It leaves the network as it was."""
    graph, rows = Graph(OPSET), network.mean.new_ones(2, network.width)
    recorder = _Recorder(graph)
    recorder.follow(rows, graph.input("x", FLOAT, ["batch", network.width]))
    with torch.no_grad(), recorder:
        scores = network(rows)
    return graph.finish({"y": (recorder.traced(scores), ["batch", 1])})


class _Recorder(TorchFunctionMode):
    """Follows the tensors that depend on the input, in this thread alone. Others are constants.

    The sizes of a followed tensor are followed tensors too, so that the graph takes any batch.
    """

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph = graph
        self._followed: dict[int, Traced] = {}  # each holds its tensor, so no id is used twice
        self._sizes: set[int] = set()

    def follow(self, tensor: Tensor, value: Value) -> None:
        self._followed[id(tensor)] = Traced(self._graph, value.name, tensor)

    def traced(self, tensor: Tensor) -> Traced:
        if id(tensor) in self._followed:
            return self._followed[id(tensor)]
        return Traced(self._graph, self._graph.constant(tensor.clone()).name, tensor)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, is_attribute = kwargs or {}, func.__name__ == "__get__"
        name = (func.__self__ if is_attribute else func).__name__.strip("_")
        ids: set[int] = set()
        _map_tensors(lambda tensor: ids.add(id(tensor)), (args, kwargs))
        # A network may ask whether it has any rows. The graph is the one for an event that has.
        asks_for_rows = name == "bool" and ids <= self._sizes
        if ids.isdisjoint(self._followed) or name in _OF_NO_VALUES or asks_for_rows:
            return func(*args, **kwargs)
        if name not in RULES:
            raise InputError(
                f"The network cannot be exported: it calls PyTorch's `{name}`, which is not among "
                "the RULES of recolab.tracking.export.operators."
            )
        operands, named = _map_tensors(self.traced, (args, kwargs))
        values, result = RULES[name](*operands, **named), func(*args, **kwargs)
        if name == "shape":
            result = tuple(map(torch.tensor, result))
            self._sizes.update(map(id, result))
        if isinstance(result, Tensor):
            self.follow(result, values)
        else:
            for tensor, value in zip(result, values, strict=True):
                self.follow(tensor, value)
        return result


def _map_tensors(function: Callable[[Tensor], Any], item: Any) -> Any:
    """`item`, with `function` applied to each tensor in it, however deep."""
    if isinstance(item, tuple | list):
        return tuple(_map_tensors(function, part) for part in item)
    if isinstance(item, dict):
        return {key: _map_tensors(function, part) for key, part in item.items()}
    if isinstance(item, slice):
        return slice(*_map_tensors(function, (item.start, item.stop, item.step)))
    return function(item) if isinstance(item, Tensor) else item
