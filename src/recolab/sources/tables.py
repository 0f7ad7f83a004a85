"""Tables in CSV or Parquet, as programs, spreadsheets and people save them."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.errors import InputError
from recolab.sources.headings import (
    Column,
    Found,
    MissingColumnError,
    locate,
    missing_names,
    no_header,
    plain_heading,
    require,
)
from recolab.sources.text import EXACT_FLOATS, open_text, try_numbers, with_every_digit

__all__ = [
    "Column",
    "MissingColumnError",
    "other_headings",
    "plain_heading",
    "read_chunks",
    "read_table",
]

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_SEARCH_LINES = 50
CHUNK_ROWS = 200_000
PROBLEM = "problem with the row"  # the heading under which `read_chunks` explains bad rows
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # a spreadsheet's #N/A or #REF! is a cell

Table: TypeAlias = Path | pd.DataFrame


class Header(NamedTuple):
    """How the rows of a text table are laid out.

    Attributes:
        line: The number of lines above the first row of data, including the header's line.
        separator: What stands between cells. A space means any run of spaces and tabs.
        headings: The heading of each column.
        has_comments: Whether `#` starts a comment.
    """

    line: int
    separator: str
    headings: list[str]
    has_comments: bool = False


def table_name(table: Table) -> str:
    """Name a table for a message: by its path, or as "<DataFrame>"."""
    return str(table) if isinstance(table, Path) else "<DataFrame>"


def other_headings(table: Table, columns: Sequence[Column]) -> list[str]:
    """List the headings that the table has besides those of `columns`, without empty ones.

    Raises:
        MissingColumnError: If the table lacks a required one of `columns`.
    """
    if isinstance(table, pd.DataFrame):
        headings = list(map(str, _with_named_index(table)))
    elif _is_parquet(table):
        with _open_parquet(table) as file:
            headings = file.schema_arrow.names
    else:
        headings = _find_header(table, columns).headings
    found = require(headings, columns, table_name(table))
    return [
        name.strip() for index, name in enumerate(headings) if index not in found and name.strip()
    ]


def read_table(
    table: Table, columns: Sequence[Column], header: Header | None = None
) -> pd.DataFrame:
    """Read the wanted `columns` of a whole table, as `read_chunks` does, into one DataFrame.

    Raises:
        InputError: If a required column is missing, or a row is bad. The message gives its line.
    """
    return joined(read_chunks(table, columns, header=header))


def joined(chunks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the pieces of a table, and keep every digit of large integers.

    `pd.concat` alone would round them if another piece has floats in their column.

    The pieces keep their index.
    """
    pieces = list(chunks)
    large = {}  # the columns that must be joined as Python's integers
    for piece in pieces:
        for name, column in piece.select_dtypes("integer").items():
            is_large = (column.abs() >= EXACT_FLOATS).any()
            if is_large and any(other[name].dtype != column.dtype for other in pieces):
                large[name] = object
    return pd.concat(piece.astype(large) if large else piece for piece in pieces)


def read_chunks(
    table: Table,
    columns: Sequence[Column],
    keep_bad_rows: bool = False,
    header: Header | None = None,
) -> Iterator[pd.DataFrame]:
    """Read the wanted columns of a table, a piece at a time.

    A title above the header, and empty rows, are passed over. Values are converted from the unit
    that their heading names.

    Args:
        table: A DataFrame, or the path of a Parquet file or of a text table.
        columns: The wanted columns.
        keep_bad_rows: If true, a bad row does not raise an error, and a cell that is no number
            becomes NaN. A piece with bad rows gets the further column `PROBLEM`, which says what is
            wrong with each and is NaN for good rows.
        header: The layout of a text table. With None, its header is searched for.

    Yields:
        At least one DataFrame, in the table's order: up to 200,000 rows of a file, or all of a
        DataFrame. It has the wanted columns that were found, under their `Column.name`. The index
        is the line number in a text file, and otherwise the row's number from 1. An empty cell is
        "" in a text column. In a numeric column it is NaN, and so is a word such as NA.

    Raises:
        InputError: If the file is unreadable or a required column is missing; or, without
            `keep_bad_rows`, if a cell is no number or a row has too many cells.
    """
    name = table_name(table)
    if isinstance(table, pd.DataFrame):
        pieces = _frame_chunks(_with_named_index(table), columns, name)
    elif _is_parquet(table):
        pieces = _parquet_chunks(table, columns)
    else:
        pieces = _csv_chunks(table, header or _find_header(table, columns), columns, keep_bad_rows)
    for chunk, found in pieces:
        present = [column for column in columns if column.name in chunk]
        for column in present:
            if not column.numeric:
                chunk[column.name] = chunk[column.name].astype(str).fillna("").str.strip()
        numeric = [column.name for column in present if column.numeric]
        cells = chunk[numeric]
        chunk[numeric], problems = try_numbers(cells, name)
        for key in (column.name for column in present if column.is_id):
            chunk[key], rounded = with_every_digit(chunk[key], cells[key])
            problems = problems.combine_first(rounded) if len(rounded) else problems
        for scaled in (one for one in found.values() if one.factor != 1):
            chunk[scaled.name] = chunk[scaled.name] * scaled.factor
        if PROBLEM in chunk:
            problems = chunk.pop(PROBLEM).dropna().combine_first(problems)
        if len(problems) and not keep_bad_rows:
            raise InputError(f"{name}, line {problems.index[0]}: {problems.iloc[0]}.")
        yield chunk.assign(**{PROBLEM: problems}) if len(problems) else chunk


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


@contextmanager
def _open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is cut off, or is not Parquet: {error}") from error


_Pieces = Iterator[tuple[pd.DataFrame, dict[int, Found]]]


def _named(chunk: pd.DataFrame, found: Mapping[int, Found]) -> pd.DataFrame:
    return chunk.iloc[:, list(found)].set_axis([one.name for one in found.values()], axis=1)


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reset_index([n for n in frame.index.names if n is not None and n not in frame])


def _frame_chunks(frame: pd.DataFrame, columns: Sequence[Column], name: str) -> _Pieces:
    found = require(list(map(str, frame)), columns, name)
    yield _named(frame, found).set_axis(range(1, len(frame) + 1)), found


def _parquet_chunks(path: Path, columns: Sequence[Column]) -> _Pieces:
    with _open_parquet(path) as file:
        headings = file.schema_arrow.names
        found = require(headings, columns, path)
        names, first = [one.name for one in found.values()], 1
        if not file.metadata.num_rows:
            yield pd.DataFrame(columns=names), found
        for batch in file.iter_batches(CHUNK_ROWS, columns=[headings[i] for i in found]):
            chunk = batch.rename_columns(names).to_pandas(
                ignore_metadata=True, integer_object_nulls=True
            )
            yield chunk.set_axis(range(first, first + len(chunk))), found
            first += len(chunk)


def _csv_chunks(
    path: Path, header: Header, columns: Sequence[Column], keep_bad_rows: bool
) -> _Pieces:
    found = require(header.headings, columns, path)
    text = [column.name for column in columns if not column.numeric]
    ids = [column.name for column in columns if column.is_id]
    for done, rows in enumerate(_csv_rows(path, header, found, text, keep_bad_rows)):
        # One empty cell or row makes floats of a column. Reading ids as text is exact, but slow.
        if (rows.filter(ids).select_dtypes("float").abs() >= EXACT_FLOATS).any(axis=None):
            again = _csv_rows(path, header, found, [*text, *ids], keep_bad_rows)
            yield from ((rest, found) for rest in itertools.islice(again, done, None))
            return
        yield rows, found


def _csv_rows(
    path: Path,
    header: Header,
    found: Mapping[int, Found],
    text: Collection[str],
    keep_bad_rows: bool,
) -> Iterator[pd.DataFrame]:
    header_line, separator, width = header.line, header.separator, len(header.headings)
    too_wide = "the row has more cells than the header"
    with open_text(path) as file:
        content = io.StringIO(COMMENT.sub("", file.read())) if header.has_comments else file
        visible: Any = _VisibleNuls(content)
        try:
            for chunk in pd.read_csv(
                visible,
                sep=r"\s+" if separator == " " else separator,
                skiprows=header_line,
                # Spare columns show rows that are too wide, up to two that have run together.
                names=range(width + (width if keep_bad_rows else 1)),
                dtype={index: str for index, one in found.items() if one.name in text},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=CHUNK_ROWS,
            ):
                if not isinstance(chunk.index, pd.RangeIndex) and len(chunk):
                    raise InputError(f"{path}, line {header_line + 1}: {too_wide}.")
                chunk.index += header_line + 1
                wide = chunk.index[chunk.iloc[:, width:].notna().any(axis=1)]
                rows = _named(chunk.dropna(how="all"), found)
                if len(wide):
                    rows[PROBLEM] = pd.Series(too_wide, wide)
                yield rows
        except pd.errors.ParserError as error:
            raise InputError(f"{path} is not a regular table: {error}".strip()) from error


@dataclass
class _VisibleNuls:
    """Shows a file's NULs as text, since pandas would silently end a cell at the first one."""

    file: TextIO

    def read(self, size: int = -1) -> str:
        return self.file.read(size).replace("\0", "\\x00")

    def __iter__(self) -> Iterator[str]:
        raise NotImplementedError  # pandas asks for it of a file, and only calls `read`


def _find_header(path: Path, columns: Sequence[Column]) -> Header:
    """Find the first line that names all required columns, with any of the separators."""
    with open_text(path) as file:
        lines = list(itertools.islice(file, HEADER_SEARCH_LINES))
    closest: dict[int, Found] = {}
    for number, (line, below) in enumerate(itertools.pairwise([*lines, ""]), start=1):
        for separator in SEPARATORS:
            try:
                headings, row = (split_cells(text, separator) for text in (line, below))
            except csv.Error as error:
                raise InputError(f"{path}, near line {number}: {error}.") from error
            if separator == " " and headings[:1] == ["#"] and len(row) != len(headings):
                del headings[0]  # NumPy's savetxt
            elif (
                line[0] == below[:1] == '"'
                and len(row) == len(headings) + 1
                and row[0] == "1"
                and row[-1]
            ):
                headings.insert(0, "")  # R's write.table has no heading for its row names
            found = locate(headings, columns, path)
            if not missing_names(found, columns):
                return Header(number, separator, headings)
            closest = max(closest, found, key=len)
    raise no_header(path, closest, columns)


def split_cells(line: str, separator: str) -> list[str]:
    """Split one line into its cells. A space as `separator` means any run of spaces and tabs."""
    if separator == " ":  # the unit in `x (mm)` is no cell of its own
        line = re.sub(r" (?=[(\[])", "", " ".join(line.split()))
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
