"""HDF5 files of ATTPCROOT, Spyral, attpc_engine and GADGET II's merger."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from recolab.errors import InputError
from recolab.tpc.readers.cloud import BadEvent, Cloud
from recolab.tpc.readers.datasets import numbered_names, pick_columns, read_event
from recolab.tpc.readers.gadget_runs import GadgetRuns


def read_hdf5(path: Path, gadget: GadgetRuns) -> Iterator[Cloud | BadEvent]:
    try:
        with h5py.File(path, "r") as file:
            is_merged = "get" in file or "clouds" in file
            yield from gadget.read(file, path) if is_merged else _read_layout(file, path)
    except (OSError, RuntimeError, KeyError) as error:
        raise InputError(f"{path} is cut off, or is not HDF5: {error}") from error


def _read_layout(file: h5py.File, path: Path) -> Iterator[Cloud | BadEvent]:
    for group_name, pattern, to_hits in LAYOUTS:
        if names := numbered_names(file, group_name, pattern):
            group = file[group_name]
            return (read_event(group, name, number, to_hits) for number, name in names.items())
    raise InputError(
        f"{path} has no events in a layout that recolab reads; it holds {list(file)[:5]}. "
        "docs/tpc-files.md lists the layouts."
    )


def _attpcroot_hits(stored: np.ndarray) -> np.ndarray:
    if stored.dtype.names:
        return np.array([stored[field] for field in ("x", "y", "z", "A")], float).T
    return pick_columns(stored, width=5, columns=[0, 1, 2, 4])


def _spyral_hits(stored: np.ndarray) -> np.ndarray:
    return pick_columns(stored, width=8, columns=[0, 1, 2, 3])  # 3 is the peak's amplitude


LAYOUTS = (
    ("cloud", r"cloud_(\d+)", _spyral_hits),
    ("event", r"Event_\[(\d+)\]", _attpcroot_hits),
    ("/", r"Event_\[(\d+)\]", _attpcroot_hits),
)
