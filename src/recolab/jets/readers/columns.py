"""Named columns that can be read some rows at a time: in memory, in Parquet or in a ROOT tree."""

import json
import lzma
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.errors import InputError
from recolab.jets.readers.validation import CHUNK
from recolab.sources.reading import SettingError
from recolab.sources.text import open_text

Batch = dict[str, ak.Array]
KNOWN_TREES = ("Delphes", "Events")


@dataclass(frozen=True)
class Columns:
    """A field of a column of records is called `column.field`."""

    source: str
    names: list[str]
    batches: Callable[[Sequence[str]], Iterator[Batch]]  # of the named columns


def in_memory(table: ak.Array | pd.DataFrame, source: str) -> Columns:
    if isinstance(table, pd.DataFrame):
        try:
            table = _from_arrow(pa.Table.from_pandas(table))  # a named index becomes columns
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"A column of {source} cannot be read: {error}") from error
    array = ak.Array(table)
    paths = _paths(array)
    return Columns(source, list(paths), lambda names: iter([{n: array[paths[n]] for n in names}]))


@contextmanager
def json_file(file: Path) -> Iterator[Columns]:
    """A list of events, alone or under the key `events`."""
    with open_text(file) as stream:
        try:
            content = json.load(stream)
        except json.JSONDecodeError as error:
            raise InputError(f"{file} is cut off, or is not JSON: {error}.") from error
    rows = content.get("events") if isinstance(content, dict) else content
    if not isinstance(rows, list):
        raise InputError(f"{file} must hold a list of events, alone or under the key 'events'.")
    yield in_memory(ak.from_iter(rows), str(file))


@contextmanager
def parquet_file(file: Path) -> Iterator[Columns]:
    def batches(names: Sequence[str]) -> Iterator[Batch]:
        # Awkward writes a bare array of records as one column with no name.
        tops = None if schema.names == [""] else list(dict.fromkeys(paths[n][0] for n in names))
        for batch in content.iter_batches(max(round(CHUNK / width), 1), columns=tops):
            array = _from_arrow(pa.Table.from_batches([batch]).replace_schema_metadata(metadata))
            yield {name: array[paths[name]] for name in names}

    try:
        # With a small buffer, a file that is one large row group streams too.
        with file.open("rb") as stream:
            content = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            schema, layout = content.schema_arrow, content.metadata
            metadata, paths = schema.metadata, _paths(_from_arrow(schema.empty_table()))
            groups = map(layout.row_group, range(layout.num_row_groups))
            width = max(
                (
                    group.column(k).num_values / group.num_rows
                    for group in groups
                    for k in range(group.num_columns * bool(group.num_rows))
                ),
                default=1,
            )
            yield Columns(str(file), list(paths), batches)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is cut off, or cannot be read as Parquet: {error}") from error


@contextmanager
def root_file(file: Path, tree_name: str | None) -> Iterator[Columns]:
    """A TTree or an RNTuple."""
    import uproot  # only here, to spare the other formats its start-up

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        start, rows = 0, 100
        while start < tree.num_entries:
            span = {"entry_start": start, "entry_stop": start + rows}
            yield (batch := {name: tree[name].array(**span) for name in names})
            most = max(ak.count(values, axis=None) for values in batch.values())
            start, rows = start + rows, min(max(4 * CHUNK * rows // max(most, 1), 1), CHUNK)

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


def _paths(array: ak.Array) -> dict[str, tuple[str, ...]]:
    paths: dict[str, tuple[str, ...]] = {}
    for field in array.fields:
        inner = array[field].fields
        paths |= {f"{field}.{name}": (field, name) for name in inner} or {field: (field,)}
    return paths


def _from_arrow(table: pa.Table) -> ak.Array:
    """With categories spelt out, since awkward cannot index by pandas's 8-bit codes."""
    plain = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return ak.from_arrow(table.cast(pa.schema(plain, table.schema.metadata)))
