"""The affinity network as an ONNX file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recolab.errors import InputError
from recolab.jets.data.kinematics import massless
from recolab.jets.models.cells import find_cells
from recolab.jets.models.learnt.definition import LearntDefinition
from recolab.jets.models.learnt.flow import FEATURES, build_graph
from recolab.jets.models.learnt.network import Affinity
from recolab.runs.onnx_export import Case, OnnxExport, write_exports
from recolab.runs.results import Results
from recolab.sparse.onnx.graph import FLOAT, Graph
from recolab.sparse.onnx.recording import record

INPUTS, OUTPUTS = ("lengths", "features"), ("log_affinity", "reach")


def export_onnx(model: LearntDefinition | Affinity, file: str | Path = "model.onnx") -> Results:
    """Write the network of `LearntDefinition` to `file`, if ONNX Runtime agrees with PyTorch.

    The file holds only the network, not the clustering. It takes the `lengths`, (edges,), and
    `features`, (edges, 18), of the edges that `build_graph` makes, and gives each edge's
    `log_affinity` and `reach`, as `judge_edges` describes them.

    Returns:
        The largest difference from PyTorch, as a section of a report.

    Raises:
        InputError: If the model has no network or has a `scale` other than 1, or if `file` exists.
        ExportMismatchError: If ONNX Runtime and PyTorch disagree. Nothing is written then.
    """
    file = Path(file).expanduser()
    return write_exports([_checked_graph(model, file.name)], file.parent)


def export(model: Any, source: object) -> list[OnnxExport]:
    """Build the ONNX graph that the commands write as model.onnx, with the cases that check it.

    Args:
        model: A `LearntDefinition`, or its `Affinity` network.
        source: Not used, since the check runs on a made-up event.

    Raises:
        InputError: If the model has no network, or has a `scale` other than 1.
    """
    return [_checked_graph(model, "model.onnx")]


def _checked_graph(model: Any, file_name: str) -> OnnxExport:
    if isinstance(model, LearntDefinition) and model.scale != 1:
        raise InputError("scale has no effect in an export: it acts on the edges. Leave it out.")
    network = model.network if isinstance(model, LearntDefinition) else model
    if not isinstance(network, Affinity):
        raise InputError("These jets have no network to export. Only model=learnt has one.")
    edges, cases = _sample_edges(), []
    with network.inferring() as view:
        for count in (0, 1, len(edges[0])):
            inputs = [values[:count] for values in edges]
            outputs = view(*(torch.from_numpy(each).to(network.device) for each in inputs))
            expected = {k: each.numpy(force=True) for k, each in zip(OUTPUTS, outputs, strict=True)}
            cases.append(Case(dict(zip(INPUTS, inputs, strict=True)), expected))
    graph = Graph()
    lengths = graph.input("lengths", FLOAT, ["edges"])
    features = graph.input("features", FLOAT, ["edges", len(FEATURES)])
    examples = [torch.from_numpy(each).to(network.device) for each in edges]
    log_affinity, reach = record(view, (lengths, examples[0]), (features, examples[1]))
    finished = graph.finish(
        {"log_affinity": (log_affinity, ["edges"]), "reach": (reach, ["edges"])}
    )
    metadata = {"features": json.dumps(FEATURES), "quiet_flow": str(network.quiet_flow)}
    return OnnxExport(finished, cases, metadata, [file_name])


def _sample_edges() -> tuple[np.ndarray, np.ndarray]:
    """The lengths and features of a made-up event's edges, from soft to hard."""
    rng = np.random.default_rng(0)
    y, phi = rng.uniform(-1, 1, (2, 300)) * [[2.5], [np.pi]]
    places = find_cells(massless(0.5 + rng.pareto(1.0, len(y)), y, phi)).places
    graph = build_graph(places)
    return graph.lengths.astype(np.float32), graph.features.astype(np.float32)
