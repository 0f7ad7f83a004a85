"""HDF5 files of ATTPCROOT, Spyral and attpc_engine."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np

from recolab.errors import InputError
from recolab.tpc.readers.cloud import MAX_HITS, BadEvent, Cloud


def read_hdf5(path: Path) -> Iterator[Cloud | BadEvent]:
    try:
        with h5py.File(path, "r") as file:
            yield from _read_layout(file, path)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path} is cut off, or is not HDF5: {error}") from error


def _read_layout(file: h5py.File, path: Path) -> Iterator[Cloud | BadEvent]:
    for group_name, pattern, to_hits in LAYOUTS:
        group = file.get(group_name)
        if isinstance(group, h5py.Group) and (names := numbered_names(group, pattern)):
            for number, name in names:
                yield read_event(group, name, number, to_hits)
            return
    raise InputError(
        f"{path} has no events in a layout that recolab reads; it holds {list(file)[:5]}. "
        "docs/tpc-files.md lists the layouts."
    )


def numbered_names(group: h5py.Group, pattern: str) -> list[tuple[int, str]]:
    """By event number. The keys decide: numbers have gaps, and `max_event` can be wrong."""
    matches = (re.fullmatch(pattern, name) for name in group)
    return sorted((int(match[1]), match[0]) for match in matches if match)


def read_event(
    group: h5py.Group, name: str, number: int, to_hits: Callable[[np.ndarray], np.ndarray]
) -> Cloud | BadEvent:
    try:
        dataset = group[name]
        if len(dataset) > MAX_HITS:
            return BadEvent(number, f"has {len(dataset)} rows, and the limit is {MAX_HITS}")
        stored = dataset[()]
        return Cloud(number, to_hits(stored) if len(stored) else np.empty((0, 4)))
    except (OSError, LookupError, TypeError, ValueError) as error:
        return BadEvent(number, f"cannot be read ({error})")


def _attpcroot_hits(stored: np.ndarray) -> np.ndarray:
    if stored.dtype.names:
        return np.column_stack([stored[field] for field in ("x", "y", "z", "A")]).astype(float)
    return pick_columns(stored, width=5, columns=[0, 1, 2, 4])


def _spyral_hits(stored: np.ndarray) -> np.ndarray:
    return pick_columns(stored, width=8, columns=[0, 1, 2, 3])  # 3 is the peak's amplitude


def pick_columns(stored: np.ndarray, width: int, columns: list[int]) -> np.ndarray:
    if stored.shape[1:] != (width,):
        raise ValueError(f"its shape is {stored.shape}, not (hits, {width})")
    return stored[:, columns].astype(float)


LAYOUTS = (
    ("cloud", r"cloud_(\d+)", _spyral_hits),
    ("event", r"Event_\[(\d+)\]", _attpcroot_hits),
    ("/", r"Event_\[(\d+)\]", _attpcroot_hits),
)
