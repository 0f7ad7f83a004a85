"""Writing a table in parts, so that it need not fit in memory. `predict` does so."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.runs.reporting.spreadsheet import write_csv

FIRST_COLUMNS = ("file", "run", "lumi")  # with `event`, they name an event
ROW_GROUP = 2**23  # bytes


class TableWriter:
    """Collects the rows of one table, in order. `writing_table` makes one.

    A later input file may bring a column, such as `run`, that the earlier ones lack. So the parts
    wait in temporary files until all columns are known, and memory stays flat.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: list[Path] = []  # a new one begins wherever the columns change
        self._schemas: list[pa.Schema] = []
        self._stream: pa.RecordBatchStreamWriter | None = None

    def append(self, rows: pd.DataFrame | pa.Table) -> None:
        """Add `rows` to the end of the table. A DataFrame's index is left out."""
        if isinstance(rows, pd.DataFrame):
            rows = pa.Table.from_pandas(rows, preserve_index=False)
        if self._stream is None or rows.schema != self._schemas[-1]:
            self._close()
            self._files.append(self._folder / str(len(self._files)))
            self._schemas.append(rows.schema)
            self._stream = pa.ipc.new_stream(str(self._files[-1]), rows.schema)
        self._stream.write_table(rows)

    def _close(self) -> None:
        if self._stream is not None:
            self._stream.close()

    def _parts(self) -> Iterator[pa.Table]:
        for file in self._files:
            with pa.OSFile(str(file)) as content, pa.ipc.open_stream(content) as stream:
                yield from (pa.Table.from_batches([batch]) for batch in stream)
            file.unlink()


@contextmanager
def writing_table(path: Path, defaults: Mapping[str, float] = {}) -> Iterator[TableWriter]:
    """Write the rows that are appended within the `with` block to one file.

    The file is written when the block ends, and replaces any that exists. It has every column that
    any part has, with `file`, `run` and `lumi` first. A column whose type differs between the parts
    becomes text.

    Args:
        path: The file, in a folder that exists. It is Parquet if its name ends in `.parquet`, and
            else CSV.
        defaults: By column, the value to fill in for parts that lack the column. Without a default,
            those cells are empty.

    Yields:
        The writer to append rows to. If it gets none, or the block raises, no file is written.
    """
    with TemporaryDirectory(dir=path.parent) as folder:
        writer = TableWriter(Path(folder))
        try:
            yield writer
        finally:
            writer._close()
        if writer._schemas:
            schema = _shared_schema(writer._schemas)
            parts = (_conformed(part, schema, defaults) for part in writer._parts())
            (_write_parquet if path.suffix == ".parquet" else _write_csv)(parts, schema, path)


def joined_tables(tables: Sequence[pa.Table], defaults: Mapping[str, float] = {}) -> pa.Table:
    """Concatenate the rows of `tables` in memory, with columns as `writing_table` gives them."""
    schema = _shared_schema([table.schema for table in tables])
    return pa.concat_tables(_conformed(table, schema, defaults) for table in tables)


def _shared_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Every column, in the order of the widest part. One whose type differs becomes text."""
    widest_first = sorted(schemas, key=len, reverse=True)
    names = [name for schema in widest_first for name in schema.names]
    columns = []
    for name in dict.fromkeys([*(name for name in FIRST_COLUMNS if name in names), *names]):
        types = {schema.field(name).type for schema in schemas if name in schema.names}
        types = types - {pa.null()} or types
        columns.append((name, types.pop() if len(types) == 1 else pa.string()))
    return pa.schema(columns)


def _conformed(table: pa.Table, schema: pa.Schema, defaults: Mapping[str, float]) -> pa.Table:
    for name in {*schema.names} - {*table.column_names}:
        table = table.append_column(name, pa.repeat(defaults.get(name), len(table)))
    return table.select(schema.names).cast(schema)


def _write_parquet(parts: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    with pq.ParquetWriter(path, schema) as file:
        held = schema.empty_table()
        for part in parts:
            if held.nbytes > ROW_GROUP:
                file.write_table(held)
                held = schema.empty_table()
            held = pa.concat_tables([held, part])
        file.write_table(held)


def _write_csv(parts: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(schema.empty_table().to_pandas(), file)
        for part in parts:
            write_csv(part.to_pandas(), file, header=False)
