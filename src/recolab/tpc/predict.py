"""Applying a network to a whole run, a chunk at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from recolab.progress import progress
from recolab.runs.results import Results
from recolab.runs.table_writer import writing_table
from recolab.tpc.data.events import Events
from recolab.tpc.evaluation.displays import labels_table
from recolab.tpc.evaluation.run_summary import RunSummary
from recolab.tpc.models.base import TOO_FAR, EventNetwork, Inferred
from recolab.tpc.source import TpcSource

log = logging.getLogger(__name__)


def predict(network: EventNetwork, data: TpcSource, folder: Path) -> Results:
    """Write `embeddings.npy` and, row for row, `events.csv`; and `labels.npy` if there are any."""
    if network.classes and network.detector.name != data.detector.name:
        log.warning("The classes were learnt on %s, and mean little here.", network.detector.title)
    network = network.on(data.detector)
    if data.calibration.in_mev and network.charges is None:
        log.warning(
            "data.calibration changes range and energy alone: this network was trained at no known "
            "calibration, or has another detector or typical charge."
        )
    labels = data.streamed_labels() if data.has_labels else None  # a fault shows before the work
    summary = RunSummary(network)
    used, known = list[np.ndarray](), list[pd.DataFrame]()

    def usable() -> Iterator[Events]:
        done = 0
        for chunk in progress(data.stream(), "Predicting"):
            used.append(~network.too_far(chunk))
            rows = slice(done, done := done + len(chunk))
            given = labels[rows] if data.given_labels and labels is not None else None
            known.append(labels_table(chunk, given))
            if len(events := chunk.without(~used[-1], TOO_FAR)):
                yield events

    def work(events: Events) -> tuple[Events, Inferred, pd.DataFrame]:
        inferred = network.infer(events)
        return events, inferred, network.describe(events, inferred, data.range_estimator)

    with (
        _growing_npy(folder / "embeddings.npy", network.width) as matrix,
        writing_table(folder / "events.csv") as table,
    ):
        for events, inferred, described in network.side_by_side(work, usable()):
            matrix.write(inferred.embeddings.astype("<f4").tobytes())
            table.append(described)
            summary.add(events, inferred, described)
    if not (count := sum(int(mask.sum()) for mask in used)):
        raise data.read_log.nothing_usable(data.path)
    if labels is not None:
        np.save(folder / "labels.npy", _plain_labels(labels[np.concatenate(used)]))
    written = f"{count:,} events of {data.path} are in embeddings.npy and events.csv."
    return summary.results(written, pd.concat(known))


def _plain_labels(labels: np.ndarray) -> np.ndarray:
    """Whole numbers stay numbers, with -1 for no label. Other labels are strings, with ""."""
    text = labels.astype(str)
    if all(label.isdecimal() and len(label) < 19 for label in set(text.tolist()) - {""}):
        return np.where(text == "", "-1", text).astype(np.int64)
    return text


@contextmanager
def _growing_npy(path: Path, width: int) -> Iterator[BinaryIO]:
    """A file to append float32 rows to. NumPy pads its header so that the row count can grow."""

    def write_header(file: BinaryIO, rows: int) -> None:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
        np.lib.format.write_array_header_1_0(file, header)

    with path.open("wb") as file:
        write_header(file, 0)
        start = file.tell()
        yield file
        rows = (file.tell() - start) // (4 * width)
        file.seek(0)
        write_header(file, rows)
