"""From PyTorch to ONNX, and from ONNX graphs that call networks to plain ones."""

import logging
import warnings
from collections.abc import Mapping
from typing import Any

import onnx
import onnx.inliner
import torch
from onnx import helper
from onnxscript import FLOAT, opset18, optimizer, script, values
from onnxscript import opset17 as op

from recolab.tracking.models.networks import RowNetwork

# The newest that ONNX Runtime 1.12, the oldest that ACTS builds against, can load.
OPSET, IR_VERSION = 17, 8
# In a script, `networks.Name(rows)` stands for a network that `assemble` puts in its place.
networks: Any = values.Opset("recolab", 1)


def trace(network: RowNetwork) -> onnx.ModelProto:
    for name in ("torch.onnx", "onnxscript"):  # advice about torchvision, and notes on the opset
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network.eval(),
            (torch.ones(2, network.width),),
            input_names=["x"],
            output_names=["y"],
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET + 1,  # its oldest; it converts only before it simplifies, and fails
            verbose=False,
            custom_translation_table={torch.ops.aten.sort.stable: _stable_sort},
        )
    assert program is not None
    model = onnx.version_converter.convert_version(program.model_proto, OPSET)
    return _without_notes(model)


def _stable_sort(values: Any, stable: bool, dim: int = -1, descending: bool = False) -> Any:
    """Of a vector. ONNX's TopK puts the lower index first on a tie."""
    return opset18.TopK(values, opset18.Shape(values), largest=int(descending))


def assemble(graph: Any, parts: Mapping[str, onnx.ModelProto]) -> onnx.ModelProto:
    """A script as one graph of standard operators, with the traced `parts` that it calls."""
    model = graph.to_model_proto(ir_version=IR_VERSION)
    opsets = [helper.make_opsetid("", OPSET)]
    for name, part in parts.items():
        weights = [
            helper.make_node("Constant", [], [w.name], value=w) for w in part.graph.initializer
        ]
        nodes = [*weights, *part.graph.node]
        model.functions.append(
            helper.make_function(networks.domain, name, ["x"], ["y"], nodes, opsets)
        )
    model = onnx.inliner.inline_local_functions(model)
    del model.opset_import[:]
    model.opset_import.extend(opsets)
    # ONNX Runtime would warn of each cast of a constant.
    optimizer.fold_constants(model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(model)
    return _without_notes(model)


@script()
def allowing_no_seeds(x: FLOAT["batch", 14]) -> FLOAT["batch", 1]:
    """A network that looks at the whole event needs a row, and an event may be empty."""
    count = op.Shape(x, end=1)
    rows = op.Slice(op.Pad(x, [0, 0, 1, 0]), [0], op.Max(count, 1))
    y = op.Slice(networks.Ranker(rows), [0], count)
    return y


def _without_notes(model: onnx.ModelProto) -> onnx.ModelProto:
    """They hold source paths, in a field that IR 8 lacks."""

    def clear(graph: onnx.GraphProto) -> None:
        values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
        for part in (graph, *graph.node, *values):
            del part.metadata_props[:]
        for attribute in (attribute for node in graph.node for attribute in node.attribute):
            if attribute.HasField("g"):
                clear(attribute.g)

    clear(model.graph)
    model.ir_version = IR_VERSION
    return model
