"""The networks as ONNX files that ACTS's C++ can load."""

import json
import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
import torch

from recolab.runs.onnx_export import Case, OnnxExport
from recolab.tracking.models.networks import RowNetwork
from recolab.tracking.models.selector import Selector
from recolab.tracking.models.solvers import BestFirstSolver
from recolab.tracking.tracks.rivals import WIDE_INPUTS

# The newest that ONNX Runtime 1.12, the oldest that ACTS builds against, can load.
OPSET, IR_VERSION = 17, 8


def export_ranker(model: Selector, data: object) -> list[OnnxExport]:
    """`model.onnx`, and a copy under the name that ACTS's chain loads."""
    ranker = model.ranker_for_acts()
    network = ranker if isinstance(ranker, RowNetwork) else model.network  # which refuses
    export = _export(network, model.INPUTS, ["model.onnx", model.ACTS_FILE_NAME])
    record = {"trained_on": json.dumps(model.arguments["trained_on"])}  # for `from_onnx`
    return [replace(export, metadata={**export.metadata, **record})]


def export_all_stages(model: BestFirstSolver, data: object) -> list[OnnxExport]:
    """The ranker, and apart from it the two networks for which ACTS's C++ has no step."""
    return [
        *export_ranker(model, data),
        _export(model.reranker, WIDE_INPUTS, ["reranker.onnx"]),
        _export(model.cleaner, model.INPUTS, ["cleaner.onnx"]),
    ]


def _export(network: RowNetwork, inputs: Sequence[str], file_names: list[str]) -> OnnxExport:
    cases = [
        Case({"x": rows}, {"y": network.score(rows)[:, None]})
        for rows in (_plausible_rows(inputs, count) for count in (0, 1, 1000))
    ]
    return OnnxExport(_trace(network), cases, {"inputs": ",".join(inputs)}, file_names)


def _trace(network: RowNetwork) -> onnx.ModelProto:
    for name in ("torch.onnx", "onnxscript"):  # advice about torchvision, and notes on the opset
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network.eval(),
            (torch.ones(2, network.width),),
            input_names=["x"],
            output_names=["y"],
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    opsets = {(entry.domain, entry.version) for entry in model.opset_import}
    if opsets != {("", OPSET)}:  # the exporter falls back to its own without raising
        raise RuntimeError(f"PyTorch wrote the opsets {opsets} instead of {OPSET}.")
    model.ir_version = IR_VERSION
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]  # source paths, in a field that IR 8 lacks
    for tensor in graph.initializer:
        del tensor.metadata_props[:]
    return model


def _plausible_rows(inputs: Sequence[str], count: int) -> np.ndarray:
    """Rows like real ones, which score between the extremes, where a wrong graph would show."""
    rng = np.random.default_rng(count)
    eta, phi = rng.uniform(-2.5, 2.5, count), rng.uniform(-np.pi, np.pi, count)
    pt, z0 = rng.uniform(0.5, 3, count), rng.normal(0, 50, count)
    hits, holes = rng.integers(7, 16, count), rng.integers(0, 6, count)
    columns = {"pT": pt, "eta": eta, "phi": phi, "vertexZ": z0, "nMeasurements": hits}
    columns |= {"nHoles": holes, "nStates": hits + holes + 10, "ndf": 2 * hits - 2}
    for point, radius in zip("bmt", (32, 72, 116), strict=True):
        angle = phi + 3e-4 * radius / pt + rng.normal(0, 5e-4, count)
        columns[f"{point}X"], columns[f"{point}Y"] = radius * np.cos(angle), radius * np.sin(angle)
        columns[f"{point}Z"] = z0 + radius * np.sinh(eta) + rng.normal(0, 0.1, count)
    rows = [columns[name] if name in columns else rng.uniform(0, 2, count) for name in inputs]
    return np.column_stack(rows).astype(np.float32)
