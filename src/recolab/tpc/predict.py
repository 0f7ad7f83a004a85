"""`recolab predict` for whole events: a network is applied to runs of any length, in chunks."""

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
from recolab.tpc.evaluation.labelling import labelling_steps, labels_table
from recolab.tpc.evaluation.run_summary import RunSummary
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import TOO_FAR, Inferred, infer, map_on_threads, too_far
from recolab.tpc.models.tables import event_table
from recolab.tpc.models.variants import with_detector
from recolab.tpc.source import TpcSource

log = logging.getLogger(__name__)


def predict(network: EventNetwork, source: TpcSource, folder: Path) -> Results:
    """Embed and classify the events of a source's files, and write the results into `folder`.

    Each file has one row for each event, in the order of reading. An event that is skipped as bad
    has no row in any of them.

    - `embeddings.npy`: float32, of the shape (events, width).
    - `events.csv`: the table of `EventNetwork.predict`.
    - `labels.npy`, if the source has labels or gates: int64 with -1 for no label if all labels are
      whole numbers, and otherwise strings with "" for no label.

    Returns:
        The report's section, with spectra, galleries and the calibration of each run.

    Raises:
        InputError: An event cannot be used and `skip_bad_events` is off, or no event can be used.
    """
    if network.classes and network.detector.name != source.detector.name:
        log.warning("The classes were learnt on %s, and mean little here.", network.detector.title)
    network = with_detector(network, source.detector)
    if source.calibration.in_mev and network.charges is None:
        log.warning(
            "data.calibration changes range and energy alone: this network was trained at no known "
            "calibration, or has another detector or typical charge."
        )
    # The labels come first, so that a fault in them shows before the long work.
    labels = source.streamed_labels() if source.has_labels else None
    users_labels = labels if source.given_labels else None
    summary = RunSummary(network)
    usable_masks: list[np.ndarray] = []
    label_tables: list[pd.DataFrame] = []

    def usable_chunks() -> Iterator[Events]:
        first = 0
        for chunk in progress(source.stream(), "Predicting"):
            rows = slice(first, first + len(chunk))
            first = rows.stop
            is_too_far = too_far(network, chunk)
            usable_masks.append(~is_too_far)
            chunk_labels = None if users_labels is None else users_labels[rows]
            label_tables.append(labels_table(chunk, chunk_labels))
            events = chunk.without(is_too_far, TOO_FAR)
            if len(events):
                yield events

    def work(events: Events) -> tuple[Events, Inferred, pd.DataFrame]:
        inferred = infer(network, events)
        rows = event_table(events, inferred, network.classes, source.range_estimator)
        return events, inferred, rows

    with (
        _growing_npy(folder / "embeddings.npy", network.width) as matrix,
        writing_table(folder / "events.csv") as table,
    ):
        for events, inferred, rows in map_on_threads(network, work, usable_chunks()):
            matrix.write(inferred.embeddings.astype("<f4").tobytes())
            table.append(rows)
            summary.add(events, inferred, rows)
    count = sum(int(mask.sum()) for mask in usable_masks)
    if not count:
        raise source.read_log.nothing_usable(source.path)
    if labels is not None:
        np.save(folder / "labels.npy", _plain_labels(labels[np.concatenate(usable_masks)]))
    written = f"{count:,} events of {source.path} are in embeddings.npy and events.csv."
    return summary.results(written, pd.concat(label_tables), labelling_steps(source))


def _plain_labels(labels: np.ndarray) -> np.ndarray:
    """Return labels as int64 with -1 for none if all are whole numbers, and else as strings."""
    text = labels.astype(str)
    if all(label.isdecimal() and len(label) < 19 for label in set(text.tolist()) - {""}):
        return np.where(text == "", "-1", text).astype(np.int64)
    return text


@contextmanager
def _growing_npy(path: Path, width: int) -> Iterator[BinaryIO]:
    """Open a file to append float32 rows to. NumPy pads its header, so the count can grow."""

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
