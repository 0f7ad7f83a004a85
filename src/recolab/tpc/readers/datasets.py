"""HDF5 groups with one dataset for each event."""

import math
import re
from collections.abc import Callable

import h5py
import numpy as np

from recolab.tpc.readers.cloud import MAX_HITS, BadEvent, Cloud

MAX_BYTES = 1 << 28  # of one event's dataset


def numbered_names(file: h5py.File, group_name: str, pattern: str) -> dict[int, str]:
    """By rising event number. The keys decide: numbers have gaps, and `max_event` can be wrong."""
    group = file.get(group_name)
    if not isinstance(group, h5py.Group):
        return {}
    names: list[bytes] = []
    group.id.links.iterate(names.append)  # one pass; iterating the group searches for each name
    matches = map(re.compile(pattern).fullmatch, (name.decode(errors="replace") for name in names))
    return dict(sorted((int(match[1]), match[0]) for match in matches if match))


def read_event(
    group: h5py.Group, name: str, number: int, to_hits: Callable[[np.ndarray], np.ndarray]
) -> Cloud | BadEvent:
    try:
        # The low-level calls take a third of the time of `group[name][()]`.
        dataset = h5py.h5d.open(group.id, name.encode())
        shape, dtype = dataset.shape, dataset.dtype
        if shape[0] > MAX_HITS or math.prod(shape) * dtype.itemsize > MAX_BYTES:
            return BadEvent(
                number, f"has the shape {shape}; the limit is {MAX_HITS} rows or 256 MB"
            )
        if not shape[0]:
            return Cloud(number, np.empty((0, 4)))
        stored = np.empty(shape, dtype)
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, stored)
        return Cloud(number, to_hits(stored))
    except (OSError, LookupError, TypeError, ValueError) as error:
        return BadEvent(number, f"cannot be read ({error})")


def pick_columns(stored: np.ndarray, width: int, columns: list[int]) -> np.ndarray:
    if stored.shape[1:] != (width,):
        raise ValueError(f"its shape is {stored.shape}, not (hits, {width})")
    return stored[:, columns].astype(float)
