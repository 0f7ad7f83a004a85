"""Long TPC runs in each format: the same events again and again, under new numbers."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from scipy.spatial import KDTree

from recolab.tpc.data.events import Events
from recolab.tpc.readers.gadget import HEADER, pad_centres
from recolab.tpc.simulate import ATTPCROOT_HIT

MM_PER_BUCKET = 1.088  # of the raw traces


def write(name: str, events: Events, count: int, folder: Path) -> Path:
    """`count` is a multiple of the number of `events`."""
    writer, suffix = WRITERS[name]
    writer(events, count, path := folder / f"run{suffix}")
    return path


def _datasets(group: h5py.Group, name: str, arrays: list[np.ndarray], count: int) -> None:
    """A dataset for each event, through the low-level calls, which are much the faster."""
    kind, whole = h5py.h5t.py_create(arrays[0].dtype), h5py.h5s.ALL
    for number, hits in zip(range(count), itertools.cycle(arrays), strict=False):
        space = h5py.h5s.create_simple(hits.shape)
        dataset = h5py.h5d.create(group.id, name.format(number).encode(), kind, space)
        dataset.write(whole, whole, hits, kind)


def _attpcroot(events: Events, count: int, path: Path) -> None:
    records = [np.insert(cloud, 3, 0, axis=1).view(ATTPCROOT_HIT)[:, 0] for cloud in events]
    with h5py.File(path, "w") as file:
        _datasets(file, "Event_[{}]", records, count)


def _attpcroot_arrays(events: Events, count: int, path: Path) -> None:
    arrays = [np.insert(cloud, 3, 0, axis=1) for cloud in events]
    with h5py.File(path, "w") as file:
        _datasets(file.create_group("event"), "Event_[{}]", arrays, count)


def _spyral(events: Events, count: int, path: Path) -> None:
    arrays = [np.pad(cloud.astype(float), [(0, 0), (0, 4)]) for cloud in events]
    with h5py.File(path, "w") as file:
        _datasets(file.create_group("cloud"), "cloud_{}", arrays, count)


def _traces(events: Events, count: int, path: Path) -> None:
    """GADGET II's raw traces: a Gaussian pulse on a noisy baseline for each hit."""
    rng, pads, arrays = (
        np.random.default_rng(0),
        KDTree(np.nan_to_num(pad_centres(None), nan=99)),
        [],
    )
    for cloud in events:
        pulses = cloud[:, 3:] * np.exp(
            -(((np.arange(512) - cloud[:, 2:3] / MM_PER_BUCKET) / 8) ** 2)
        )
        traces = np.pad(pulses + rng.normal(400, 5, pulses.shape), [(0, 0), (HEADER, 0)])
        traces[:, HEADER - 1] = pads.query(cloud[:, :2])[1]
        arrays.append(traces.astype(np.int16))
    with h5py.File(path, "w") as file:
        _datasets(file.create_group("get"), "evt{}_data", arrays, count)


def _fill_padded(array: Any, events: Events) -> None:
    block = np.zeros((len(events), *array.shape[1:]), array.dtype)
    block[np.arange(array.shape[1]) < events.lengths[:, None]] = events.points
    for first in range(0, len(array), len(events)):
        array[first : first + len(events)] = block


def _padded_npy(events: Events, count: int, path: Path) -> None:
    shape = count, int(events.lengths.max()), 4
    _fill_padded(np.lib.format.open_memmap(path, "w+", np.float32, shape), events)


def _padded_hdf5(events: Events, count: int, path: Path) -> None:
    with h5py.File(path, "w") as file:
        _fill_padded(file.create_dataset("hits", (count, events.lengths.max(), 4), "f4"), events)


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
    "attpcroot": (_attpcroot, ".h5"),
    "attpcroot_arrays": (_attpcroot_arrays, ".h5"),
    "spyral": (_spyral, ".h5"),
    "padded_hdf5": (_padded_hdf5, ".h5"),
    "padded_npy": (_padded_npy, ".npy"),
    "parquet": (_parquet, ".parquet"),
    "csv": (_csv, ".csv"),
    "text_dump": (_text_dump, ".txt"),
    "traces": (_traces, ".h5"),
}
