"""python -m benchmarks.features: every feature from Python, on a small input and a large one."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

import recolab
from benchmarks import configs, files
from benchmarks.timing import in_turns
from recolab import tpc
from recolab.runs.reporting.report import write_results
from recolab.tpc.evaluation import ranking
from recolab.tpc.models.onnx_graph import to_onnx

Feature = tuple[str, int, Callable[[], object]]  # its name, its events, and the work


def of_tpc(count: int, folder: Path) -> Iterator[Feature]:
    data = configs.data(f"data.simulation.events={count}", "data.simulation.seed=77")
    events, encoder = data.events, recolab.load("tpc_encoder", "cpu")
    yield "simulate GADGET II", count, data.simulation.run
    for name in files.WRITERS:
        path = files.write(name, events, count, folder)
        settings: dict[str, Any] = {"calibration": {"counts_per_mev": 3e4}}
        if name == "traces":
            settings["mm_per_bucket"] = files.MM_PER_BUCKET
        yield f"read {name}", count, partial(tpc.read, path, **settings)
    yield "estimate a calibration", count, partial(tpc.read, events.to_frame())
    for precision in ("float32", "int8"):
        network = recolab.load("tpc_encoder", "cpu", precision=precision)
        session = onnxruntime.InferenceSession(to_onnx(network).SerializeToString())
        inputs = [{"points": b.points, "lengths": b.lengths} for b in events.batches(256, 20_000)]
        yield f"embed, {precision}", count, partial(network.embed, events)
        yield f"embed, {precision}, ONNX", count, partial(_run_all, session, inputs)
    labels = data.sample.truth["process"].tolist()
    yield "probe, with its rivals", count, partial(tpc.probe, encoder, events, labels)
    yield "fit a probe", count, partial(tpc.fit_probe, encoder, events, labels)
    classifier = tpc.fit_probe(encoder, events, labels)
    yield "classify", count, partial(classifier.predict, events)
    yield "report", count, lambda: write_results([tpc.summarise(classifier, events)], folder, "")

    many = np.resize(encoder.embed(events), (200 * count, encoder.width))
    many += np.random.default_rng(0).normal(0, 0.1, many.shape).astype(np.float32)
    yield "rank embeddings by likeness", len(many), partial(ranking.similarity, many, [1, 2, 3])
    yield "rank embeddings as unusual", len(many), partial(ranking.unusualness, many)

    data = configs.data("data=attpc", f"data.simulation.events={count // 10}")
    yield "simulate AT-TPC", count // 10, data.simulation.run
    yield "embed AT-TPC", count // 10, partial(encoder.embed, data.events)
    finder = recolab.load("tpc_tracks", "cpu")
    yield "find AT-TPC tracks", count // 10, partial(finder.find, data.events)


def _run_all(session: onnxruntime.InferenceSession, inputs: list[dict[str, np.ndarray]]) -> None:
    for each in inputs:
        session.run(None, each)


if __name__ == "__main__":
    rows = []
    for size, count in {"small": 100, "large": 5000}.items():
        with tempfile.TemporaryDirectory() as folder:
            for name, events, work in of_tpc(count, Path(folder)):
                (timing,) = in_turns(work, seconds=0.3, fewest=1)
                rows.append((name, size, f"{events:,} in {timing.median:.3g} s"))
                print(*rows[-1], sep="; ", flush=True)
    print(pd.DataFrame(rows).pivot_table(2, 0, 1, "first", sort=False).to_string())
