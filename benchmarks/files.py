"""Long TPC runs in each format: the same events again and again, under new numbers."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from recolab.tpc.data.events import Events
from recolab.tpc.simulate import ATTPCROOT_HIT


def write(name: str, events: Events, count: int, folder: Path) -> Path:
    """`count` is a multiple of the number of `events`."""
    writer, suffix = WRITERS[name]
    writer(events, count, path := folder / f"run{suffix}")
    return path


def _hdf5(events: Events, count: int, path: Path) -> None:
    records = [np.insert(cloud, 3, 0, axis=1).view(ATTPCROOT_HIT)[:, 0] for cloud in events]
    kind, whole = h5py.h5t.py_create(ATTPCROOT_HIT), h5py.h5s.ALL
    with h5py.File(path, "w") as file:
        for number, hits in zip(range(count), itertools.cycle(records), strict=False):
            name, space = f"Event_[{number}]".encode(), h5py.h5s.create_simple(hits.shape)
            h5py.h5d.create(file.id, name, kind, space).write(whole, whole, hits, kind)


def _tables(events: Events, count: int) -> Iterator[pa.Table]:
    hits = events.to_frame().drop(columns="file").round(2)
    for first in range(0, count, len(events)):
        yield pa.Table.from_pandas(hits.assign(event=hits["event"] + first))


def _parquet(events: Events, count: int, path: Path) -> None:
    with pyarrow.parquet.ParquetWriter(path, next(_tables(events, 1)).schema) as file:
        for table in _tables(events, count):
            file.write(table)


def _csv(events: Events, count: int, path: Path) -> None:
    with pyarrow.csv.CSVWriter(path, next(_tables(events, 1)).schema) as file:
        for table in _tables(events, count):
            file.write(table)


def _text_dump(events: Events, count: int, path: Path) -> None:
    bodies = ["".join(f"{x:g} {y:g} {z:g} 0 {q:g}\n" for x, y, z, q in cloud) for cloud in events]
    with path.open("w") as file:
        for number, body in zip(range(count), itertools.cycle(bodies), strict=False):
            file.write(f"Event ID : {number}\n{body}")


WRITERS = {
    "hdf5": (_hdf5, ".h5"),
    "parquet": (_parquet, ".parquet"),
    "csv": (_csv, ".csv"),
    "text dump": (_text_dump, ".txt"),
}
