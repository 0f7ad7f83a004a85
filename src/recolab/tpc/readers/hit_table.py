"""CSV and Parquet tables with one hit a row."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.sources.tables import Column, read_chunks, read_table
from recolab.sources.text import whole_numbers
from recolab.tpc.readers.cloud import Cloud

EVENT = Column("event", aliases=("event number", "event id"))
COLUMNS = (
    EVENT,
    *(Column(axis, aliases=(f"{axis} mm", f"{axis} (mm)", f"{axis} [mm]")) for axis in "xyz"),
    Column("q", aliases=("charge", "amplitude")),
)


def read_hit_table(path: Path) -> Iterator[Cloud]:
    """Events in the order of their first rows. It streams if each event's rows stand together."""
    chunks = read_chunks(path, COLUMNS) if _is_grouped(path) else [_grouped(path)]
    number, pieces = None, []
    for chunk in chunks:
        numbers = whole_numbers(chunk["event"], path).to_numpy()
        starts = _run_starts(numbers)
        runs = np.split(chunk[["x", "y", "z", "q"]].to_numpy(float), starts)[1:]
        for current, hits in zip(numbers[starts].tolist(), runs, strict=True):
            if number is not None and current != number:
                yield Cloud(number, np.concatenate(pieces))
                pieces = []
            number = current
            pieces.append(hits)
    if number is not None:
        yield Cloud(number, np.concatenate(pieces))


def _is_grouped(path: Path) -> bool:
    by_chunk = (
        whole_numbers(chunk["event"], path).to_numpy() for chunk in read_chunks(path, COLUMNS)
    )
    runs = np.concatenate([numbers[_run_starts(numbers)] for numbers in by_chunk])
    return len(_run_starts(runs)) == len(np.unique(runs))


def _grouped(path: Path) -> pd.DataFrame:
    table = read_table(path, COLUMNS)
    first_seen, _ = pd.factorize(table["event"])
    return table.iloc[first_seen.argsort(kind="stable")]


def _run_starts(numbers: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(numbers, prepend=numbers[:1] - 1))
