"""The networks as ONNX files that ACTS's C++ can load, and the whole track solver as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recolab.runs.onnx_export import Case, OnnxExport
from recolab.tracking.export.recording import record
from recolab.tracking.export.solver import solver_graph
from recolab.tracking.export.tracing import allowing_no_seeds, assemble
from recolab.tracking.models.networks import RowNetwork
from recolab.tracking.models.seed_graph import SeedGraph
from recolab.tracking.models.selector import Selector, Stopwatch
from recolab.tracking.models.solvers import BestFirstSolver
from recolab.tracking.tracks.candidates import Tracks
from recolab.tracking.tracks.rivals import WIDE_INPUTS


def export_ranker(model: Selector, data: object) -> list[OnnxExport]:
    """`model.onnx`, and a copy under the name that ACTS's chain loads."""
    ranker = model.ranker_for_acts()
    network = ranker if isinstance(ranker, RowNetwork) else model.network  # which refuses
    export = _export(network, model.INPUTS, ["model.onnx", model.ACTS_FILE_NAME])
    return [replace(export, metadata={**export.metadata, **model.notes()})]


def export_all_stages(model: BestFirstSolver, data: object) -> list[OnnxExport]:
    """The ranker, the two networks for which ACTS's C++ has no step, and the whole solver."""
    (ranker,) = export_ranker(model, data)
    reranker = _export(model.reranker, WIDE_INPUTS, ["reranker.onnx"])
    cleaner = _export(model.cleaner, model.INPUTS, ["cleaner.onnx"])
    solver = OnnxExport(
        solver_graph(model, reranker.model, cleaner.model),
        [_solver_case(model, count) for count in (0, 1, 300)],
        ranker.metadata,
        ["solver.onnx"],
    )
    return [ranker, reranker, cleaner, solver]


def _export(network: RowNetwork, inputs: Sequence[str], file_names: list[str]) -> OnnxExport:
    cases = [
        Case({"x": rows}, {"y": network.score(rows)[:, None]})
        for rows in (_plausible_rows(inputs, count) for count in (0, 1, 1000))
    ]
    graph = record(network)
    if isinstance(network, SeedGraph):
        graph = assemble(allowing_no_seeds, {"Ranker": graph})
    return OnnxExport(graph, cases, {"inputs": ",".join(inputs)}, file_names)


def _solver_case(model: BestFirstSolver, count: int) -> Case:
    """Each particle has a few tracks, which differ in some of their hits."""
    rng, rows = np.random.default_rng(count), _plausible_rows(model.INPUTS, count)
    hits = 12 * rng.integers(0, 1 + count // 4, (count, 1)) + np.arange(12)
    hits = np.where(rng.random(hits.shape) < 0.1, rng.integers(0, 3 * count + 1, hits.shape), hits)
    tracks = Tracks.from_arrays(rows, hits.ravel(), np.full(count, 12))
    kept = np.zeros(count, np.int64)
    kept[model.solve(tracks, Stopwatch())[0].kept] = 1
    return Case({"x": rows, "hits": hits}, {"kept": kept})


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
    for name in (name for name in columns if name[0] == "m"):  # seeds then have rivals
        columns[name][1::2] = columns[name][: count - 1 : 2]
    rows = [columns[name] if name in columns else rng.uniform(0, 2, count) for name in inputs]
    return np.column_stack(rows).astype(np.float32)
