"""From PyTorch to ONNX, and from ONNX graphs that call networks to plain ones."""

import warnings
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import onnx
import onnx.inliner
import torch
from onnx import helper
from onnxscript import FLOAT, optimizer, script, values
from onnxscript import opset17 as op

from recolab.tracking.models.networks import RowNetwork

# The newest that ONNX Runtime 1.12, the oldest that ACTS builds against, can load.
OPSET, IR_VERSION = 17, 8
# In a script, `networks.Name(rows)` stands for a network that `assemble` puts in its place.
networks: Any = values.Opset("recolab", 1)


def trace(network: RowNetwork) -> onnx.ModelProto:
    """With the TorchScript exporter: it takes a second for the seed graph, and the newer one 20."""
    file = BytesIO()
    torch.onnx.register_custom_op_symbolic("aten::sort", _sort, OPSET)
    # It warns that it is the older one, and of each constant and each check of a shape.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.ones(2, network.width),),
            file,  # type: ignore[arg-type]
            input_names=["x"],
            output_names=["y"],
            dynamic_axes={"x": {0: "batch"}, "y": {0: "batch"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _sort(graph: Any, values: Any, *options: Any) -> Any:
    """Of a vector, ascending. ONNX's TopK is stable: it puts the lower index first on a tie."""
    return graph.op("TopK", values, graph.op("Shape", values), largest_i=0, outputs=2)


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
    return model


@script()
def allowing_no_seeds(x: FLOAT["batch", 14]) -> FLOAT["batch", 1]:
    """A network that looks at the whole event needs a row, and an event may be empty."""
    count = op.Shape(x, end=1)
    rows = op.Slice(op.Pad(x, [0, 0, 1, 0]), [0], op.Max(count, 1))
    y = op.Slice(networks.Ranker(rows), [0], count)
    return y
