"""Readers of NumPy arrays, in files or in memory.

An array is padded, with the shape (events, hits, columns), or holds a single event, or is a pickled
array of objects with a row of hits, label and event number for each event.
"""

import tokenize
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recolab.errors import InputError
from recolab.sources.reading import SettingError
from recolab.tpc.readers.cloud import BadEvent, Cloud, Clouds, Found
from recolab.tpc.readers.object_arrays import read_object_array

BLOCK_BYTES = 1 << 24  # of a padded array, read at a time
IN_MEMORY = "<arrays>"


class Row(NamedTuple):
    """One event of a pickled array of objects, as the file stores it.

    Attributes:
        points: The event's hits, (hits, columns), not yet checked.
        label: The event's label.
        number: The event's number.
    """

    points: Any
    label: Any
    number: int


@dataclass(frozen=True)
class Arrays:
    """The settings for reading NumPy files and padded arrays, and the code that reads them.

    The first three columns of an array are x, y and z in mm.

    Attributes:
        charge_column: The column of the charge, counted from 0. It must be given if the arrays have
            more than four columns.
        lengths: Each event's number of hits, as an array or a .npy file. With None, the lengths for
            `run.npy` are read from `run_lens.npy` if that exists. Otherwise the padding is
            recognised by its values, as `padded` describes.
    """

    charge_column: int | None = None
    lengths: str | Path | ArrayLike | None = None

    def read(self, path: Path) -> Iterator[Found]:
        """Read a .npy file: a padded array, pickled `Row`s, or one event in a file like 12.npy.

        Returns:
            An iterator over the events in the file's order. They are numbered by their place in a
            padded array, by the number in a pickled row, or by the file's name.

        Raises:
            InputError: If the file is none of these.
        """
        if (rows := pickled_rows(path)) is not None:
            return (self._event(row.number, row.points, path) for row in rows)
        array = _mapped(path)
        if array.ndim == 3:
            # Pages of a map count as the process's memory until it is closed.
            return self.padded(array.shape, lambda rows: np.array(_mapped(path)[rows]), path)
        if not is_event_file(path):
            raise InputError(
                f"{path} has the shape {array.shape}. A padded array is (events, hits, columns), "
                "and a single event's file is named by its number, as 12.npy."
            )
        return iter([self._event(int(path.stem), array, path)])

    def in_memory(self, source: Any) -> Iterator[Found]:
        """Read events from arrays in memory, and number them from 0.

        Args:
            source: A list with a (hits, columns) array for each event; a padded (events, hits,
                columns) array; or one (hits, columns) array, which `lengths` may cut into events.

        Raises:
            SettingError: If `lengths` or `charge_column` does not suit the source.
        """
        axes = len(getattr(source, "shape", ()))
        if axes == 3:
            return self.padded(source.shape, lambda rows: _array(source[rows]), IN_MEMORY)
        lengths = self._lengths(IN_MEMORY)
        if axes == 2:
            if lengths is not None and (lengths.ndim != 1 or lengths.sum() != len(source)):
                raise SettingError(f"The lengths must add up to the {len(source)} hits.")
            source = np.split(_array(source), [] if lengths is None else lengths.cumsum()[:-1])
        elif lengths is not None:
            raise SettingError("lengths= has no effect with a list of events. Leave it out.")
        return (self._event(row, hits, IN_MEMORY) for row, hits in enumerate(source))

    def padded(
        self, shape: tuple[int, ...], rows_of: Callable[[slice], np.ndarray], path: Path | str
    ) -> Iterator[Found]:
        """Read the events of a padded array a block at a time, and number them by their rows.

        With no lengths, a hit is padding if its first four values are all NaN or masked, or all
        equal one number that is 0 or less. Such rows are dropped wherever they stand.

        Args:
            shape: The array's (events, hits, columns).
            rows_of: A function that returns `array[rows]` for a slice of the events.
            path: The array's file or name, for messages and to find its lengths.

        Raises:
            InputError: If the lengths do not fit the array.
        """
        lengths = self._lengths(path)
        fault = InputError if self.lengths is None else SettingError
        mismatch = (
            f"The lengths in {self._lengths_file(path) or 'lengths='} are not those of {path}"
        )
        if lengths is not None and lengths.shape != tuple(shape[:1]):
            raise fault(f"{mismatch}: their shapes are {lengths.shape} and {shape}.")
        if lengths is not None and lengths.max(initial=0) > shape[1]:
            raise fault(f"{mismatch}: none can be above {shape[1]}.")
        step = BLOCK_BYTES // (8 * shape[1] * shape[2] + 1) + 1
        for first in range(0, shape[0], step):
            block = rows_of(slice(first, first + step))
            is_hit, good = ~_is_padding(block), len(block)
            if lengths is not None:
                own = lengths[first : first + step]
                is_inside = np.arange(shape[1]) < own[:, None]
                is_wrong = (is_hit & ~is_inside).any(axis=1)
                filled = np.flatnonzero(own)
                is_wrong[filled] |= ~_floats(block[filled, own[filled] - 1, :4]).any(axis=1)
                is_hit, good = is_inside, int(is_wrong.argmax()) if is_wrong.any() else good
            yield from self._block(first, block[:good], is_hit[:good], path)
            if lengths is not None and good < len(block):
                row = first + good
                raise fault(f"{mismatch}: event {row} does not end after {lengths[row]} hits.")

    def _block(
        self, first: int, block: np.ndarray, is_hit: np.ndarray, path: Path | str
    ) -> Iterator[Found]:
        """Yield the events of some rows of a padded array, which are numbered from `first`."""
        numbers = range(first, first + len(block))
        if block.shape[2] < 4 or not _is_plain(block):  # then each event may be bad by itself
            for number, stored, kept in zip(numbers, block, is_hit, strict=True):
                yield self._event(number, stored[kept], path)
            return
        hits = block.reshape(-1, block.shape[2]).compress(is_hit.ravel(), axis=0)
        together = self._event(first, hits, path)
        assert isinstance(together, Cloud)
        yield Clouds(list(numbers), np.count_nonzero(is_hit, axis=1), together.hits)

    def _lengths_file(self, path: Path | str) -> Path | None:
        if isinstance(self.lengths, str | Path):
            return Path(self.lengths).expanduser()
        if self.lengths is None and isinstance(path, Path):
            beside = path.with_name(f"{path.stem}_lens.npy")
            return beside if beside.is_file() else None
        return None

    def _lengths(self, path: Path | str) -> np.ndarray | None:
        file = self._lengths_file(path)
        if file is None and self.lengths is None:
            return None
        given = _mapped(file) if file else self.lengths
        lengths = np.array(None if np.ma.is_masked(given) else given)
        if lengths.dtype.kind not in "iuf" or not ((lengths >= 0) & (lengths % 1 == 0)).all():
            raise InputError(
                f"The lengths in {file or 'lengths='} are not those of {path}: each must be a "
                "whole number of 0 or more."
            )
        return lengths.astype(np.int64)

    def _event(self, number: int, stored: Any, path: Path | str) -> Cloud | BadEvent:
        if isinstance(stored, pd.DataFrame):  # its headings, not its order, say what is what
            raise SettingError("Join the DataFrames into one, with a column `event`.")
        try:
            hits = _array(stored, float)
        except (TypeError, ValueError):
            return BadEvent(number, "is not an array of numbers")
        if not hits.size:
            return Cloud(number, np.empty((0, 4)))
        if hits.ndim != 2 or hits.shape[1] < 4:
            return BadEvent(number, f"has the shape {hits.shape}, not (hits, 4 or more)")
        charge = 3 if hits.shape[1] == 4 and self.charge_column is None else self.charge_column
        if not isinstance(charge, int | np.integer) or not 3 <= charge < hits.shape[1]:
            raise SettingError(
                f"{path} has {hits.shape[1]} columns, and groups differ on which is the charge. "
                f"Say with data.reader.arrays.charge_column= (in Python, charge_column=), from 3 "
                f"to {hits.shape[1] - 1}; x, y and z are 0, 1 and 2."
            )
        return Cloud(number, hits[:, :4].copy() if charge == 3 else hits[:, [0, 1, 2, charge]])


def _array(values: Any, dtype: type | None = None) -> np.ndarray:
    """Convert to an array and keep any mask, which `np.asarray` would drop."""
    parts = values if isinstance(values, list | tuple) else [values]
    has_mask = any(isinstance(part, np.ma.MaskedArray) for part in parts)
    return np.ma.asarray(values, dtype) if has_mask else np.asarray(values, dtype)


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ma.filled(values.astype(float), np.nan)


def _is_plain(array: np.ndarray) -> bool:
    """Tell whether an array holds real numbers, and has no mask."""
    return array.dtype.kind in "iuf" and not isinstance(array, np.ma.MaskedArray)


def _is_padding(rows: np.ndarray) -> np.ndarray:
    """Mark rows that start with four masked values or NaNs, or four times a filler such as -1."""
    first, *others = np.moveaxis(
        rows[..., :4] if _is_plain(rows) else _floats(rows[..., :4]), -1, 0
    )
    is_filler, is_nan = first <= 0, np.isnan(first)
    for column in others:
        is_filler &= column == first
        if is_nan.any():
            is_nan &= np.isnan(column)
    return is_filler | is_nan


def is_event_file(path: Path) -> bool:
    """Return whether a file is named by an event's number, like 12.npy. It is not opened."""
    return path.suffix.lower() == ".npy" and path.stem.isdecimal()


def pickled_rows(path: Path) -> list[Row] | None:
    """Read a .npy file with a pickled `Row` for each event, without running any code in it.

    Returns:
        The rows, or None if the file is a plain array.

    Raises:
        InputError: If the file is damaged, or its rows are not of hits, label and event number.
    """
    try:
        with path.open("rb") as file:
            major, _ = np.lib.format.read_magic(file)
            if major == 1:
                *_, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                *_, dtype = np.lib.format.read_array_header_2_0(file)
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
