"""From PyTorch to ONNX: a function runs once, and each PyTorch call in it adds its operators.

Every training ends with an export, and PyTorch's own exporter takes 20 s for the tracking field's
seed model. It also chooses its operators without regard to the old ONNX Runtimes of many ACTS
installations.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from recolab.errors import InputError
from recolab.sparse.onnx.graph import Graph, Value
from recolab.sparse.onnx.operators import RULES, Traced

_INDEPENDENT_OF_VALUES = ("device", "new_tensor")  # these give the same for any input


def record(function: Callable[..., Any], *arguments: tuple[Value, Tensor]) -> Any:
    """Add to a graph what a PyTorch function computes, by running the function once.

    The graph's inputs can have other lengths than the examples, along any axis whose size the
    function does not fix. Tensors that do not depend on the arguments, such as weights, become
    constants. The function may ask whether a size is zero, and the graph then holds the branch that
    the examples took. No other branch may depend on the arguments.

    Args:
        function: A network or any other function of tensors. It runs once, with gradients off and
            in its current mode, so put a network into evaluation mode first.
        arguments: For each of the function's arguments, the value that stands for it in the graph,
            and an example tensor of the same type and number of axes.

    Returns:
        The `Value` of the function's result, or a tuple of them if the function returns several.

    Raises:
        InputError: If the function calls something that has no entry in `operators.RULES`.
    """
    recorder = _Recorder(arguments[0][0].graph)
    for value, example in arguments:
        recorder.follow(example, value)
    with torch.no_grad(), recorder:
        result = function(*(example for _, example in arguments))
    return _map_tensors(recorder.traced, result)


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
        """Note that `value` stands for `tensor` in the graph."""
        self._followed[id(tensor)] = Traced(self._graph, value.name, tensor)

    def traced(self, tensor: Tensor) -> Traced:
        """Give the value that stands for `tensor`, which is a constant unless it is followed."""
        if id(tensor) in self._followed:
            return self._followed[id(tensor)]
        return Traced(self._graph, self._graph.constant(tensor.clone()).name, tensor)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_attribute = func.__name__ == "__get__"
        name = (func.__self__ if is_attribute else func).__name__.strip("_")
        ids: set[int] = set()
        _map_tensors(lambda tensor: ids.add(id(tensor)), (args, kwargs))
        # A network may ask whether it has any rows. The graph is the one for an event that has.
        asks_for_rows = name == "bool" and ids <= self._sizes
        if ids.isdisjoint(self._followed) or name in _INDEPENDENT_OF_VALUES or asks_for_rows:
            return func(*args, **kwargs)
        if name not in RULES:
            raise InputError(
                f"The network cannot be exported: it calls PyTorch's `{name}`, which is not among "
                "the RULES of recolab.sparse.onnx.operators."
            )
        operands, named = _map_tensors(self.traced, (args, kwargs))
        values = RULES[name](*operands, **named)
        result = func(*args, **kwargs)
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
    """Rebuild `item` with `function` applied to each tensor in it, however deep."""
    if isinstance(item, tuple | list):
        return tuple(_map_tensors(function, part) for part in item)
    if isinstance(item, dict):
        return {key: _map_tensors(function, part) for key, part in item.items()}
    if isinstance(item, slice):
        return slice(*_map_tensors(function, (item.start, item.stop, item.step)))
    return function(item) if isinstance(item, Tensor) else item
