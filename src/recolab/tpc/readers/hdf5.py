"""HDF5 files with one dataset for each event: those of ATTPCROOT, Spyral and attpc_engine."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from pathlib import Path

import h5py
import numpy as np

from recolab.cores import usable_cores
from recolab.errors import InputError
from recolab.locks import NO_LOCKS
from recolab.runs.background import computed_ahead
from recolab.sources.reading import SettingError
from recolab.tpc.readers.cloud import MAX_HITS, BadEvent, Cloud, Clouds, Found

MAX_BYTES = 1 << 28  # of one event's dataset
BLOCK_EVENTS, BLOCK_BYTES = 512, 1 << 25  # datasets are read together, until either is reached
COLUMN_COUNTS = range(4, 33)  # of a padded array of hits; images and traces have more
# By their registered numbers, the usual compression filters that h5py does not have itself.
PLUGINS = {307: "BZip2", 32001: "Blosc", 32004: "LZ4", 32008: "Bitshuffle", 32013: "ZFP"}
PLUGINS |= {32015: "Zstd", 32017: "SZ", 32024: "SZ3", 32026: "Blosc2"}

Stored = tuple[int, np.ndarray]  # an event's number, and its dataset's content
Converter = Callable[[Sequence[Stored]], list[Found]]
_UNREADABLE = OSError, RuntimeError, LookupError, TypeError, ValueError


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open an HDF5 file for reading, with hdf5plugin's compression filters if they are installed.

    Raises:
        InputError: If the file is locked, cut off or not HDF5. An `OSError`, `RuntimeError` or
            `KeyError` inside the `with` block is also turned into this error.
    """
    _load_plugins()
    try:
        with _open(path) as file:
            yield file
    except (PermissionError, BlockingIOError) as error:
        raise InputError(f"{path} may not be read, or is still being written: {error}") from error
    except (OSError, RuntimeError, KeyError) as error:
        raise InputError(f"{path} is cut off, or is not HDF5: {error}") from error


def _open(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r")
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        return h5py.File(path, "r", locking=False)


@cache
def _load_plugins() -> None:
    with suppress(ImportError):
        import hdf5plugin  # noqa: F401  (importing it gives HDF5 its filters)


def _check_filters(dataset: h5py.h5d.DatasetID, path: object) -> None:
    """Raise a `SettingError` if the dataset needs a compression filter that is not installed."""
    settings = dataset.get_create_plist()
    for code, *_, stored_name in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            name = PLUGINS.get(code) or stored_name.decode(errors="replace")[:60] or "a plugin"
            raise SettingError(
                f"{path} is compressed with {name} (HDF5 filter {code}), which is not installed. "
                "`pip install hdf5plugin` adds the usual filters, and recolab then uses them. "
                "Or save the file again with gzip."
            )


def read_rows(dataset: h5py.Dataset, rows: slice) -> np.ndarray:
    """Read a slice of a dataset's rows.

    Raises:
        SettingError: If the dataset needs a compression filter that is not installed.
    """
    try:
        return dataset[rows]
    except OSError:
        _check_filters(dataset.id, dataset.file.filename)
        raise


def read_datasets(file: h5py.File) -> Iterator[Found] | None:
    """Read a file that has a dataset for each event, in any of the `LAYOUTS`.

    Returns:
        An iterator over the events by rising number, or None if the file has no such layout.
    """
    for group_name, pattern, to_hits in LAYOUTS:
        if names := numbered_names(file, group_name, pattern):
            group = file[group_name]
            # AtHDF5WriteTask gives each event a group, for its hits and its trace.
            first = group.get(next(iter(names.values())))
            inner = "/HitArray" if isinstance(first, h5py.Group) else ""
            paths = {number: name + inner for number, name in names.items()} if inner else names
            return read_events(group, paths, partial(_all_at_once, to_hits))
    return None


def padded_dataset(file: h5py.File, path: Path) -> h5py.Dataset:
    """Find the file's one padded array of (events, hits, columns), whatever its name.

    Raises:
        InputError: If the file has none or several, or an event of the array is over 256 MB.
    """
    found = []

    def visit(_: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.ndim == 3 and item.shape[2] in COLUMN_COUNTS:
            found.append(item)

    file.visititems(visit)
    if len(found) > 1:
        raise InputError(
            f"{path} has several padded arrays, {[array.name for array in found[:5]]}. Save each "
            "in a file of its own, or give one to recolab.tpc.read."
        )
    if not found:
        raise InputError(
            f"{path} has no events in a layout that recolab reads; it holds {list(file)[:5]}. "
            "docs/tpc-files.md lists the layouts."
        )
    if math.prod(found[0].shape[1:]) * found[0].dtype.itemsize > MAX_BYTES:
        raise InputError(f"{path} has the shape {found[0].shape}; the limit is 256 MB an event.")
    return found[0]


def numbered_names(file: h5py.File, group_name: str, pattern: str) -> dict[int, str]:
    """Find the members of a group whose names hold an event number.

    Only the names count, since numbers have gaps and a file's `max_event` can be wrong.

    Args:
        file: The open file.
        group_name: The group, which the file need not have.
        pattern: A regular expression for a whole name, whose first group is the number.

    Returns:
        The names by event number, in rising order.
    """
    group = file.get(group_name)
    if not isinstance(group, h5py.Group):
        return {}
    names: list[bytes] = []
    group.id.links.iterate(names.append)  # one pass; iterating the group searches for each name
    fullmatch = re.compile(pattern).fullmatch
    matches = (fullmatch(name.decode(errors="replace")) for name in names)
    found = {int(match[1]): match[0] for match in matches if match}
    return {number: found[number] for number in sorted(found)}


def read_events(
    group: h5py.Group, names: Mapping[int, str | None], convert: Converter
) -> Iterator[Found]:
    """Read the datasets of events in order. With several cores, a second process reads a long file.

    A second thread would not do, since HDF5 holds Python's global lock while it opens a dataset.

    Args:
        group: The group that holds them.
        names: By each event's number, its dataset's name in the group, or None if it has no hits.
        convert: Makes events of some consecutive datasets. All but the empty ones have the same
            type and number of columns.

    Yields:
        What `convert` returns, and a `BadEvent` for each dataset that is damaged or too large.

    Raises:
        SettingError: If a dataset needs a compression filter that is not installed.
    """
    numbers = list(names)

    def read(rows: range) -> tuple[list[Found], range]:
        """Return the events of the first rows, and the rows that would take too much memory."""
        found: list[Found] = []
        alike: list[Stored] = []
        kind, size = None, 0
        for count, number in enumerate(numbers[rows.start : rows.stop], start=1):
            stored = _read_dataset(group, names[number], number)
            if isinstance(stored, BadEvent):
                found, alike = [*found, *convert(alike), stored], []
                continue
            if len(stored) and (own := (stored.dtype, stored.shape[1:])) != kind:
                found, alike, kind = [*found, *convert(alike)], [], own
            alike.append((number, stored))
            if (size := size + stored.nbytes) > BLOCK_BYTES:
                return [*found, *convert(alike)], rows[count:]
        return [*found, *convert(alike)], range(0)

    every = range(len(numbers))
    blocks = [every[first : first + BLOCK_EVENTS] for first in every[::BLOCK_EVENTS]]
    for found, rest in computed_ahead(read, blocks) if usable_cores() > 1 else map(read, blocks):
        yield from found
        while rest:
            found, rest = read(rest)
            yield from found


def converted(
    number: int, stored: np.ndarray, to_hits: Callable[[np.ndarray], np.ndarray]
) -> Cloud | BadEvent:
    """Make an event of one dataset's content.

    Args:
        number: The event's number.
        stored: The content. If it has no rows, the event has no hits.
        to_hits: Turns the content into hits, or raises `ValueError` with the reason why not, which
            gives a `BadEvent`. A `SettingError` is passed on.
    """
    try:
        return Cloud(number, to_hits(stored) if len(stored) else np.empty((0, 4)))
    except SettingError:
        raise
    except _UNREADABLE as error:
        return BadEvent(number, f"cannot be read ({error})")


def _all_at_once(
    to_hits: Callable[[np.ndarray], np.ndarray], events: Sequence[Stored]
) -> list[Found]:
    """Convert datasets whose rows are hits, together if they are sound and otherwise one by one."""
    if filled := [stored for _, stored in events if len(stored)]:
        with suppress(*_UNREADABLE):
            hits = to_hits(np.concatenate(filled, dtype=filled[0].dtype))
            lengths = np.array([len(stored) for _, stored in events])
            if hits.ndim == 2:
                return [_with_integrals(Clouds([number for number, _ in events], lengths, hits))]
    return [_with_integrals(converted(number, stored, to_hits)) for number, stored in events]


def _with_integrals(found: Found) -> Found:
    """Move the fifth column of the hits, in a layout that has one, to their `integrals`."""
    if isinstance(found, BadEvent) or found.hits.shape[1:] != (5,):
        return found
    return found._replace(hits=found.hits[:, :4], integrals=found.hits[:, 4])


def _read_dataset(group: h5py.Group, name: str | None, number: int) -> np.ndarray | BadEvent:
    if name is None:
        return np.empty(0)
    try:
        # The low-level calls are several times faster than `group[name][()]`.
        dataset = h5py.h5d.open(group.id, name.encode())
        shape, (dtype, in_memory) = dataset.shape, _types(dataset.get_type().encode())
        if shape[0] > MAX_HITS or math.prod(shape) * dtype.itemsize > MAX_BYTES:
            return BadEvent(
                number, f"has the shape {shape}; the limit is {MAX_HITS} rows or 256 MB"
            )
        if not shape[0]:
            return np.empty(0)
        stored = np.empty(shape, dtype)
        try:
            dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, stored, in_memory)
        except OSError:
            _check_filters(dataset, group.file.filename)
            raise
        return stored
    except SettingError:
        raise
    except _UNREADABLE as error:
        return BadEvent(number, f"cannot be read ({error})")


@lru_cache(64)
def _types(stored: bytes) -> tuple[np.dtype, h5py.h5t.TypeID]:
    """Translate a stored type once, since that takes three times as long as to read an event."""
    dtype = h5py.h5t.decode(stored).dtype
    return dtype, h5py.h5t.py_create(dtype)


def pick_columns(stored: np.ndarray, width: int, columns: list[int]) -> np.ndarray:
    """Return these `columns` of an array as floats.

    Raises:
        ValueError: If the array's shape is not (hits, `width`).
    """
    if stored.shape[1:] != (width,):
        raise ValueError(f"its shape is {stored.shape}, not (hits, {width})")
    return stored[:, columns].astype(float)


def _attpcroot_hits(stored: np.ndarray) -> np.ndarray:
    if stored.dtype.names:
        return np.array([stored[field] for field in ("x", "y", "z", "A")], float).T
    return pick_columns(stored, width=5, columns=[0, 1, 2, 4])


def _spyral_hits(stored: np.ndarray) -> np.ndarray:
    return pick_columns(stored, width=8, columns=[0, 1, 2, 3, 4])  # 3 is amplitude, 4 integral


# The group of the events, the pattern of their datasets' names, and what makes hits of a dataset.
LAYOUTS = (
    ("cloud", r"cloud_(\d+)", _spyral_hits),
    ("event", r"Event_\[(\d+)\]", _attpcroot_hits),
    ("/", r"Event_\[(\d+)\]", _attpcroot_hits),
)
