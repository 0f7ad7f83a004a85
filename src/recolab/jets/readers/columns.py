"""Named columns that can be read some rows at a time: in memory, in Parquet or in a ROOT tree."""

import json
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.errors import InputError
from recolab.jets.data.masks import as_awkward
from recolab.jets.readers import arrow
from recolab.jets.readers.validation import CHUNK
from recolab.sources.reading import SettingError
from recolab.sources.text import open_text

Batch = dict[str, ak.Array]
KNOWN_TREES = ("Delphes", "Events")


@dataclass(frozen=True)
class Columns:
    """A table of any format, whose columns can be read some rows at a time.

    Attributes:
        source: What messages call the table.
        names: The columns. A field of a column of records is called `column.field`.
        batches: A function that takes some of `names`, and yields successive chunks of rows, each
            as a dict from name to array.
        has_masks: Whether a missing value means that its particle is masked and is to be dropped.
            That is not so for pandas and JSON, which also write NaN as a missing value.
    """

    source: str
    names: list[str]
    batches: Callable[[Sequence[str]], Iterator[Batch]]
    has_masks: bool = False


def in_memory(table: Any, source: str) -> Columns:
    """Wrap a DataFrame, an Arrow table or anything that `as_awkward` takes as `Columns`.

    All rows come in one batch. `source` is what messages call the table.
    """
    if isinstance(table, pd.DataFrame):
        return _data_frame(table, source)
    if isinstance(table, pa.Table):
        paths = _named(arrow.leaf_paths(table.schema))
        return Columns(source, [*paths], lambda names: iter([_taken(table, paths, names, source)]))
    array = as_awkward(table)
    paths = _named(_record_paths(array))

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        yield {name: array[paths[name]] for name in names}

    return Columns(source, [*paths], batches, has_masks=True)


@contextmanager
def json_file(file: Path) -> Iterator[Columns]:
    """Read a whole JSON file as `Columns`: a list of events, alone or under the key `events`.

    Raises:
        InputError: If the file is not JSON, or holds no such list.
    """
    with open_text(file) as stream:
        try:
            content = json.load(stream)
        except json.JSONDecodeError as error:
            raise InputError(f"{file} is cut off, or is not JSON: {error}.") from error
    rows = content.get("events") if isinstance(content, dict) else content
    if not isinstance(rows, list):
        raise InputError(f"{file} must hold a list of events, alone or under the key 'events'.")
    yield replace(in_memory(rows, str(file)), has_masks=False)


@contextmanager
def parquet_file(file: Path) -> Iterator[Columns]:
    """Open a Parquet file as `Columns`, whose batches have about `CHUNK` particles.

    Raises:
        InputError: If the file is damaged, which may show only as its batches are read.
    """

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        stored = [name for name in names if name not in indices]
        tops = None if "" in schema.names else list(dict.fromkeys(paths[n][0] for n in stored))
        done = 0
        for batch in content.iter_batches(max(round(CHUNK / width), 1), columns=tops):
            spans = {n: indices[n][done : done + len(batch)] for n in names if n in indices}
            numbers = {n: ak.Array(np.arange(s.start, s.stop, s.step)) for n, s in spans.items()}
            yield _taken(batch, paths, stored, str(file)) | numbers
            done += len(batch)

    try:
        # With a small buffer, a file that is one large row group streams too.
        with file.open("rb") as stream:
            content = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            schema, layout = content.schema_arrow, content.metadata
            paths = _named(arrow.leaf_paths(schema))
            indices = arrow.range_indices(schema, layout.num_rows)
            width = _most_values_in_a_row(layout)
            by_awkward = any(key.startswith((b"ak:", b"awkward")) for key in schema.metadata or ())
            yield Columns(str(file), [*paths, *indices], batches, by_awkward)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is cut off, or cannot be read as Parquet: {error}") from error


def _most_values_in_a_row(layout: pq.FileMetaData) -> float:
    """Return the greatest mean length of a column's lists, in any row group."""
    lengths = []
    for group in map(layout.row_group, range(layout.num_row_groups)):
        if group.num_rows:
            counts = [group.column(k).num_values for k in range(group.num_columns)]
            lengths += [count / group.num_rows for count in counts]
    return max(lengths, default=1)


@contextmanager
def root_file(file: Path, tree_name: str | None) -> Iterator[Columns]:
    """Open a TTree or an RNTuple of a ROOT file as `Columns`.

    Args:
        file: The ROOT file.
        tree_name: The tree; with None, one of `KNOWN_TREES` or else the only one.

    Raises:
        InputError: If the tree is not there, or the file is damaged, which may show only as its
            batches are read.
    """
    import uproot  # only here, to spare the other formats its start-up

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        start, rows = 0, 100
        while start < tree.num_entries:
            span = {"entry_start": start, "entry_stop": start + rows}
            batch = {name: tree[name].array(**span) for name in names}
            yield batch
            most = max(ak.count(values, axis=None) for values in batch.values())
            start += rows
            rows = min(max(4 * CHUNK * rows // max(most, 1), 1), CHUNK)

    try:
        with file.open("rb") as stream, uproot.open(stream, array_cache=None) as content:
            tree = content[_choose_tree(content, tree_name, file)]
            is_split = isinstance(tree, uproot.TTree)  # its branches repeat their parent's name
            names = tree.keys(full_paths=not is_split)
            counters = {f"n{name}" for name in names}
            yield Columns(str(file), [name for name in names if name not in counters], batches)
    except InputError:
        raise
    except uproot.KeyInFileError as error:
        raise InputError(f"{file} lacks the branch {error.key}.") from error
    except PermissionError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error
    except (OSError, ValueError, uproot.DeserializationError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{file} is cut off or damaged, or is not a ROOT file.") from error


def _choose_tree(content: Any, wanted: str | None, file: Path) -> str:
    trees = content.keys(filter_classname=["TTree", "TNtuple*", "*RNTuple"], cycle=False)
    if not trees:
        raise InputError(f"{file} holds no tree.")
    known = [name for name in KNOWN_TREES if name in trees] or (trees if len(trees) == 1 else [])
    if wanted in trees or (wanted is None and known):
        return wanted or known[0]
    raise SettingError(f"{file} has the trees {', '.join(trees)}. Name one as data.reader.tree.")


def _data_frame(frame: pd.DataFrame, source: str) -> Columns:
    """A named index counts as columns. A column that Arrow refuses matters only if it is wanted."""
    given = {str(k): frame.index.get_level_values(k).to_series() for k in frame.index.names if k}
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{source} has two columns called '{twice}'. Rename or remove one.")
    given |= {str(name): series for name, series in frame.items()}
    arrays, refused = {}, {}
    for name, series in given.items():
        try:
            arrays[name] = arrow.from_series(series)
        except (pa.ArrowException, OverflowError) as error:
            refused[name] = error
    table = in_memory(pa.table(arrays), source)

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        for name in refused.keys() & {*names}:
            raise InputError(f"The column {name} of {source} cannot be read: {refused[name]}")
        return table.batches(names)

    cells = (cell for series in given.values() if series.dtype == object for cell in series)
    has_masks = any(isinstance(cell, np.ma.MaskedArray) for cell in cells)
    return Columns(source, [*table.names, *refused], batches, has_masks)


def _taken(
    table: pa.Table | pa.RecordBatch,
    paths: Mapping[str, arrow.Path],
    names: Sequence[str],
    source: str,
) -> Batch:
    """Convert the named arrays. Other columns are not touched, and so may be of any type."""
    tops = {}
    for top in {paths[name][0] for name in names}:
        try:
            tops[top] = arrow.to_awkward(table[top])
        except (pa.ArrowException, KeyError) as error:
            raise InputError(f"The column {top} of {source} cannot be read: {error}") from error
    return {name: reduce(getitem, paths[name], tops) for name in names}


def _record_paths(array: ak.Array) -> Iterator[arrow.Path]:
    for field in array.fields:
        yield from ((field, *path) for path in [*_record_paths(array[field])] or [()])


def _named(paths: Iterable[arrow.Path]) -> dict[str, arrow.Path]:
    """Name each path with dots. Awkward writes bare records as one column with no name."""
    return {name: path for path in paths if (name := ".".join(filter(None, path)))}
