"""Applying a network to a whole run, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from scipy.special import softmax

from recolab.atomic import atomic_path
from recolab.errors import InputError
from recolab.progress import progress
from recolab.runs.reporting.spreadsheet import write_csv
from recolab.runs.results import Results, Table
from recolab.tpc.data.gates import label_by_gates
from recolab.tpc.data.module import TpcData
from recolab.tpc.evaluation.overview import with_read_log
from recolab.tpc.events import Events
from recolab.tpc.networks.base import EventNetwork
from recolab.tpc.networks.inference import infer
from recolab.tpc.range_energy import range_and_energy


def predict(network: EventNetwork, data: TpcData, folder: Path) -> Results:
    """Write `embeddings.npy` and, row for row, `events.csv`; and `labels.npy` if there are any."""
    remark = ""
    if network.classes and network.detector.name != data.detector.name:
        remark = f" The classes were learnt on {network.detector.title}, and mean little here."
    network = network.on(data.detector)
    numbers: list[np.ndarray] = []
    files, gated = [], []
    verdicts = Counter[str]()
    with ExitStack() as stack:
        table_draft = stack.enter_context(atomic_path(folder / "events.csv"))
        table = stack.enter_context(table_draft.open("w", encoding="utf-8", newline=""))
        matrix = stack.enter_context(_growing_npy(folder / "embeddings.npy", network.width))
        for events in progress(data.stream(), "Predicting"):
            embeddings, logits = infer(network, events)
            rows = _describe(events, logits, network.classes)
            matrix.write(embeddings.astype("<f4").tobytes())
            write_csv(rows, table, header=not numbers)
            verdicts.update(rows.get("prediction", []))
            numbers.append(events.numbers)
            files.append(events.files)
            if data.gates:
                plane = range_and_energy(events, data.calibration, data.range_estimator)
                gated.append(label_by_gates(plane, data.gates))
        if not numbers:
            raise InputError(f"{data.path} has no events.")
        if data.label_file is not None:
            labels = data.label_file.labels_for(np.concatenate(numbers), np.concatenate(files))
            _save_labels(labels, folder)
        elif gated:
            _save_labels(np.concatenate(gated), folder)

    count = sum(map(len, numbers))
    shares = {name: verdicts[name] / count for name in network.classes}
    tally = pd.DataFrame(
        [(name, verdicts[name], share) for name, share in shares.items()],
        columns=["prediction", "events", "share"],
    )
    results = Results(
        "Prediction",
        f"{count:,} events of {data.path} are in embeddings.npy and events.csv.{remark}",
        {"predict/events": count, **{f"predict/share/{k}": share for k, share in shares.items()}},
        [Table("predictions", "Events by class.", tally, headline=not remark)] if shares else [],
    )
    return with_read_log(results, data.tpc_log)


def _describe(events: Events, logits: np.ndarray, classes: list[str]) -> pd.DataFrame:
    rows = pd.DataFrame({"file": events.files, "event": events.numbers, "hits": events.lengths})
    if not classes:
        return rows
    answers = pd.DataFrame(softmax(logits, axis=1), columns=[f"p_{name}" for name in classes])
    answers.insert(0, "prediction", np.array(classes)[logits.argmax(axis=1)])
    return rows.join(answers[events.lengths > 0])  # an empty event is of no class


def _save_labels(labels: np.ndarray, folder: Path) -> None:
    """Whole numbers stay numbers, with -1 for no label. Other labels are strings, with ""."""
    text = labels.astype(str)
    if all(label.isdecimal() for label in set(text.tolist()) - {""}):
        text = np.where(text == "", "-1", text).astype(np.int64)
    with atomic_path(folder / "labels.npy") as draft:
        np.save(draft, text)


@contextmanager
def _growing_npy(path: Path, width: int) -> Iterator[BinaryIO]:
    """A file to append float32 rows to. NumPy pads its header so that the row count can grow."""

    def write_header(file: BinaryIO, rows: int) -> None:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
        np.lib.format.write_array_header_1_0(file, header)

    with atomic_path(path) as draft, draft.open("wb") as file:
        write_header(file, 0)
        start = file.tell()
        yield file
        rows = (file.tell() - start) // (4 * width)
        file.seek(0)
        write_header(file, rows)
