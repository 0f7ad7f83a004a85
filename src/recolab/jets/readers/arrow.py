"""From the many types in which pandas and Arrow hold a column to a few that awkward takes."""

from collections.abc import Iterable, Iterator
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa

from recolab.jets.data.masks import as_awkward

Path = tuple[str, ...]  # a column's name, and those of the fields that lead to one array in it
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def leaf_paths(fields: Iterable[pa.Field]) -> Iterator[Path]:
    """Yield, for each leaf of the Arrow columns, the column's name and the fields down to it."""
    for field in fields:
        kind = _plain_type(field.type)
        while isinstance(kind, LISTS):
            kind = kind.value_type
        inner = [*leaf_paths(kind)] if isinstance(kind, pa.StructType) else []
        yield from ((field.name, *path) for path in inner or [()])


def to_awkward(values: pa.Array | pa.ChunkedArray) -> ak.Array:
    """Convert one Arrow column to an awkward array of a plain type.

    Raises:
        pyarrow.ArrowException: If the column cannot be cast to a type that awkward takes.
    """
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if isinstance(values.type, pa.FixedShapeTensorType):
        return ak.from_numpy(values.to_numpy_ndarray())
    plain = _plain_type(values.type)
    if "list_view" in str(values.type):  # Arrow's cast of these gives wrong offsets
        values = pa.array(values.to_pylist(), plain)
    return ak.from_arrow(values.cast(plain))


def from_series(series: pd.Series) -> pa.Array:
    """Convert a column of a DataFrame to Arrow. Its cells may be any NumPy arrays."""
    cells = [*map(_plain_cell, series)] if series.dtype == object else series
    return pa.array(cells, from_pandas=True)


def range_indices(schema: pa.Schema, rows: int) -> dict[str, range]:
    """Recover, by name, the evenly spaced indices that pandas stores only in a file's metadata.

    An index counts only if it has as many entries as the file has `rows`, and no column has its
    name.
    """
    indices = (schema.pandas_metadata or {}).get("index_columns", [])
    spans = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indices
        if isinstance(index, dict) and index["name"] is not None
    }
    return {k: span for k, span in spans.items() if len(span) == rows and k not in schema.names}


def _plain_cell(cell: Any) -> Any:
    """Make lists of the arrays that Arrow cannot take: masked, of records or of several axes."""
    if not isinstance(cell, np.ndarray):
        return cell
    if isinstance(cell, np.ma.MaskedArray) or cell.dtype.names:
        return as_awkward(cell).tolist()
    return list(cell) if cell.ndim > 1 else cell


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if isinstance(kind, pa.DictionaryType):
        return _plain_type(kind.value_type)
    if isinstance(kind, pa.MapType):
        return pa.list_(_plain_type(pa.struct([kind.key_field, kind.item_field])))
    if isinstance(kind, LISTS):
        item = kind.value_field  # of the type null if every list is empty
        inner = pa.float64() if pa.types.is_null(item.type) else _plain_type(item.type)
        return pa.large_list(item.with_type(inner))
    if isinstance(kind, pa.StructType):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if pa.types.is_decimal(kind):
        return pa.float64()
    return pa.large_string() if pa.types.is_string_view(kind) else kind
