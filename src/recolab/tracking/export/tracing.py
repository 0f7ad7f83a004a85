"""From ONNX graphs that call networks to plain ones."""

from collections.abc import Mapping
from typing import Any

import onnx
import onnx.inliner
from onnx import helper
from onnxscript import FLOAT, optimizer, script, values
from onnxscript import opset17 as op

from recolab.sparse.onnx.graph import IR_VERSION
from recolab.tracking.export.recording import OPSET

# In a script, `networks.Name(rows)` stands for a network that `assemble` puts in its place.
networks: Any = values.Opset("recolab", 1)


def assemble(graph: Any, parts: Mapping[str, onnx.ModelProto]) -> onnx.ModelProto:
    """A script as one graph of standard operators, with the recorded `parts` that it calls."""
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
