"""The networks as ONNX files that ACTS's C++ can load, and the whole track solver as one file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx

from recolab.runs.onnx_export import Case, OnnxExport
from recolab.sparse.onnx.graph import FLOAT, INT64, Graph, Output
from recolab.tracking.data.tracks import Tracks
from recolab.tracking.models.networks import RowNetwork
from recolab.tracking.models.selector import Selector, Stopwatch
from recolab.tracking.models.tracks.competitors import WIDE_INPUTS
from recolab.tracking.models.tracks.graph import write_solver
from recolab.tracking.models.tracks.solvers import BestFirstSolver

OPSET = 17  # the newest that ONNX Runtime 1.12, the oldest that ACTS builds against, can load


def export_ranker(model: Selector, source: object = None) -> list[OnnxExport]:
    """Build the ONNX graph of a solver's or filter's ranker, with the interface that ACTS needs.

    The ranker is the network that scores the candidates. The graph maps `x`, float32 (batch, 8) for
    tracks or (batch, 14) for seeds, to the scores `y`, (batch, 1), which are at most 1 and higher
    for better candidates. No file is written here.

    A batch of seeds must be one whole event, since a seed's score can depend on the others. If the
    filter has a `coverage`, the graph also lifts the scores of out-of-domain seeds above ACTS's
    cut; see `SeedGraph`.

    Args:
        model: A track solver or a seed filter.
        source: Not used, since the test cases are made up. The commands pass one to any exporter.

    Returns:
        One graph with its test cases, which `write_exports` checks and writes twice: as
        `model.onnx`, and under the name that ACTS's example chain loads.

    Raises:
        InputError: If the model was itself loaded from an ONNX file.
    """
    ranker = model.ranker_for_acts()
    network = ranker if isinstance(ranker, RowNetwork) else model.network  # which raises
    export = _export_network(network, model.INPUTS, ["model.onnx", model.ACTS_FILE_NAME])
    return [replace(export, metadata={**export.metadata, **model.onnx_metadata()})]


def export_all_stages(model: BestFirstSolver, source: object = None) -> list[OnnxExport]:
    """Build the four ONNX graphs of a `BestFirstSolver`, for `write_exports` to check and write.

    Args:
        model: The solver, with the settings that `solver.onnx` is to have.
        source: Not used, as in `export_ranker`.

    Returns:
        Four graphs, of which ACTS's C++ has a step only for the first:

        1. The graph of `export_ranker`.
        2. `reranker.onnx`, which scores tracks in view of their competitors, from `x` (batch, 14)
           with the columns `WIDE_INPUTS` to `y` (batch, 1).
        3. `cleaner.onnx`, from `x` (batch, 8) to `y` (batch, 1), which is below 0.5 for a fake.
        4. `solver.onnx`, which does the whole selection for one event. It takes `x` (tracks, 8) and
           `hits`, int64 (tracks, slots): each track's hit ids from the innermost on, padded with
           -1. It gives `kept`, int64 (tracks,), which is 1 for a kept track and otherwise 0.

    Raises:
        InputError: If the model was itself loaded from an ONNX file.
    """
    (ranker,) = export_ranker(model)
    reranker = _export_network(model.reranker, WIDE_INPUTS, ["reranker.onnx"])
    cleaner = _export_network(model.cleaner, model.INPUTS, ["cleaner.onnx"])
    cases = [_solver_case(model, count) for count in (0, 1, 300)]
    solver = OnnxExport(_solver_graph(model), cases, ranker.metadata, ["solver.onnx"])
    return [ranker, reranker, cleaner, solver]


def _export_network(
    network: RowNetwork, inputs: Sequence[str], file_names: list[str]
) -> OnnxExport:
    graph = Graph(OPSET)
    scores = network.write_onnx(graph.input("x", FLOAT, ["batch", network.width]))
    cases = []
    for count in (0, 1, 1000):
        rows = _plausible_rows(inputs, count)
        cases.append(Case({"x": rows}, {"y": network.score(rows)[:, None]}))
    finished = graph.finish({"y": Output(scores, ["batch", 1])})
    return OnnxExport(finished, cases, {"inputs": ",".join(inputs)}, file_names)


def _solver_graph(model: BestFirstSolver) -> onnx.ModelProto:
    graph = Graph(OPSET)
    rows = graph.input("x", FLOAT, ["tracks", len(model.INPUTS)])
    hits = graph.input("hits", INT64, ["tracks", "slots"])
    return graph.finish({"kept": Output(write_solver(model, rows, hits), ["tracks"], INT64)})


def _solver_case(model: BestFirstSolver, count: int) -> Case:
    """Make up an event in which each particle has a few tracks that differ in some hits."""
    rng, length = np.random.default_rng(count), 12
    particles = rng.integers(0, 1 + count // 4, (count, 1))
    hits = length * particles + np.arange(length)
    is_stray = rng.random(hits.shape) < 0.1
    hits = np.where(is_stray, rng.integers(0, 3 * count + 1, hits.shape), hits)
    rows = _plausible_rows(model.INPUTS, count)
    tracks = Tracks.from_arrays(rows, hits.ravel(), np.full(count, length))
    verdict, _ = model.solve(tracks, Stopwatch())
    kept = np.zeros(count, np.int64)
    kept[verdict.kept] = 1
    return Case({"x": rows, "hits": hits}, {"kept": kept})


def _plausible_rows(inputs: Sequence[str], count: int) -> np.ndarray:
    """Make up rows like real ones, which score between the extremes, where a fault would show."""
    rng = np.random.default_rng(count)
    eta, phi = rng.uniform(-2.5, 2.5, count), rng.uniform(-np.pi, np.pi, count)
    pt, z0 = rng.uniform(0.5, 3, count), rng.normal(0, 50, count)
    hits, holes = rng.integers(7, 16, count), rng.integers(0, 6, count)
    columns = {"pT": pt, "eta": eta, "phi": phi, "vertexZ": z0, "nMeasurements": hits}
    columns |= {"nHoles": holes, "nStates": hits + holes + 10, "ndf": 2 * hits - 2}
    for point, radius in zip("bmt", (32, 72, 116), strict=True):
        angle = phi + 3e-4 * radius / pt + rng.normal(0, 5e-4, count)
        columns[f"{point}X"] = radius * np.cos(angle)
        columns[f"{point}Y"] = radius * np.sin(angle)
        columns[f"{point}Z"] = z0 + radius * np.sinh(eta) + rng.normal(0, 0.1, count)
    for name in ("mX", "mY", "mZ"):  # each pair of seeds then competes for a middle point
        columns[name][1::2] = columns[name][: count - 1 : 2]
    rows = [columns[name] if name in columns else rng.uniform(0, 2, count) for name in inputs]
    return np.column_stack(rows).astype(np.float32)
