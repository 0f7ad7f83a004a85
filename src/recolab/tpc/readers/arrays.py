"""NumPy files: padded arrays, one array an event, and the paper's pickled rows."""

import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recolab.errors import InputError
from recolab.tpc.readers.cloud import BadEvent, Cloud
from recolab.tpc.readers.object_arrays import read_object_array

REMAP_EVERY = 1024  # events; pages of a map count as the process's memory until it is closed


class Row(NamedTuple):
    """An event of the paper's pickled arrays."""

    points: Any
    label: Any
    number: int


@dataclass(frozen=True)
class Arrays:
    """conf/data/tpc_base.yaml explains the settings."""

    charge_column: int | None = None
    lengths: str | None = None

    def read(self, path: Path) -> Iterator[Cloud | BadEvent]:
        if (rows := pickled_rows(path)) is not None:
            return (self._event(row.number, row.points, path) for row in rows)
        array = _mapped(path)
        if array.ndim == 3:
            return self._padded(path)
        if not is_event_file(path):
            raise InputError(
                f"{path} has the shape {array.shape}. A padded array is (events, hits, columns), "
                "and a single event's file is named by its number, as 12.npy."
            )
        return iter([self._event(int(path.stem), array, path)])

    def is_lengths_file(self, path: Path) -> bool:
        given = self.lengths is not None and path.resolve() == self._lengths_of(path).resolve()
        return given or path.name.endswith("_lens.npy")

    def _lengths_of(self, path: Path) -> Path:
        return Path(self.lengths or path.with_name(f"{path.stem}_lens.npy")).expanduser()

    def _padded(self, path: Path) -> Iterator[Cloud | BadEvent]:
        array, lengths_file = _mapped(path), self._lengths_of(path)
        if not lengths_file.is_file():
            raise InputError(
                f"{path} is padded, and its lengths are not in {lengths_file}. Name their file "
                "with data.reader.arrays.lengths=."
            )
        lengths = np.array(_mapped(lengths_file))
        mismatch = f"The lengths in {lengths_file} are not those of {path}"
        if lengths.shape != array.shape[:1]:
            raise InputError(f"{mismatch}: their shapes are {lengths.shape} and {array.shape}.")
        if not np.isin(lengths, range(array.shape[1] + 1)).all():
            raise InputError(f"{mismatch}: each must be a whole number up to {array.shape[1]}.")
        for row, length in enumerate(lengths.astype(int).tolist()):
            if row % REMAP_EVERY == 0:
                array = _mapped(path)
            first_padding = np.nan_to_num(array[row, length : length + 1, :3])
            if first_padding.any() or (length and not array[row, length - 1, :4].any()):
                raise InputError(f"{mismatch}: event {row} does not end after {length} hits.")
            yield self._event(row, array[row, :length], path)

    def _event(self, number: int, stored: Any, path: Path) -> Cloud | BadEvent:
        try:
            hits = np.asarray(stored, float)
        except (TypeError, ValueError):
            return BadEvent(number, "is not an array of numbers")
        if not hits.size:
            return Cloud(number, np.empty((0, 4)))
        if hits.ndim != 2 or hits.shape[1] < 4:
            return BadEvent(number, f"has the shape {hits.shape}, not (hits, 4 or more)")
        charge = 3 if hits.shape[1] == 4 and self.charge_column is None else self.charge_column
        if not isinstance(charge, int) or not 3 <= charge < hits.shape[1]:
            raise InputError(
                f"{path} has {hits.shape[1]} columns, and groups differ on which is the charge. "
                f"Say with data.reader.arrays.charge_column=, from 3 to {hits.shape[1] - 1}; "
                "x, y and z are 0, 1 and 2."
            )
        return Cloud(number, hits[:, [0, 1, 2, charge]])


def is_event_file(path: Path) -> bool:
    return path.suffix.lower() == ".npy" and path.stem.isdecimal()


def pickled_rows(path: Path) -> list[Row] | None:
    """None if the file is a plain array."""
    try:
        with path.open("rb") as file:
            major, _ = np.lib.format.read_magic(file)
            headers = np.lib.format
            read_header = (
                headers.read_array_header_1_0 if major == 1 else headers.read_array_header_2_0
            )
            *_, dtype = read_header(file)
            rows = read_object_array(file, path) if dtype.hasobject else None
    except (OSError, ValueError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise InputError(f"{path} cannot be read as a NumPy file: {error}") from error
    try:
        return None if rows is None else [Row(p, label, _whole(n)) for p, label, n in rows]
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} needs rows of points, label and event number: {error}") from error


def _whole(value: Any) -> int:
    if float(value) % 1:
        raise ValueError(f"{value} is not a whole number")
    return int(np.int64(value))


def _mapped(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is cut off, or is not a plain NumPy array: {error}") from error
    if array.dtype.kind not in "iuf":
        raise InputError(f"{path} holds {array.dtype}, not numbers.")
    return np.asarray(array)
