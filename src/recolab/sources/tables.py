"""Tables in CSV or Parquet, as programs, spreadsheets and people save them."""

import csv
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.errors import InputError
from recolab.sources.text import open_text, parse_numbers

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_SEARCH_LINES = 50
CHUNK_ROWS = 200_000


class MissingColumnError(InputError):
    """No row of the file names all the required columns."""


@dataclass(frozen=True)
class Column:
    """A wanted column. Headings match whatever their case, and `_` matches a space."""

    name: str
    numeric: bool = True
    required: bool = True
    aliases: tuple[str, ...] = ()


def other_headings(path: Path, columns: Sequence[Column]) -> list[str]:
    """The named columns that the file has besides `columns`."""
    if _is_parquet(path):
        with _open_parquet(path) as file:
            headings = file.schema_arrow.names
    else:
        _, _, headings = _find_header(path, columns)
    found = _locate(headings, columns, path)
    return [
        name.strip() for index, name in enumerate(headings) if index not in found and name.strip()
    ]


def read_table(path: Path, columns: Sequence[Column]) -> pd.DataFrame:
    return pd.concat(read_chunks(path, columns))


def read_chunks(path: Path, columns: Sequence[Column]) -> Iterator[pd.DataFrame]:
    """The wanted columns, in at least one piece, indexed by line (in Parquet, row) from 1.

    A title above the header and empty rows are passed over. An empty cell is NaN or "".
    """
    read = _parquet_chunks if _is_parquet(path) else _csv_chunks
    for chunk in read(path, columns):
        present = [column for column in columns if column.name in chunk]
        for column in present:
            if not column.numeric:
                chunk[column.name] = chunk[column.name].fillna("").astype(str).str.strip()
        numeric = [column.name for column in present if column.numeric]
        chunk[numeric] = parse_numbers(chunk[numeric], path)
        yield chunk


def _locate(headings: Sequence[str], columns: Sequence[Column], path: Path) -> dict[int, str]:
    """Position in `headings` to column name, for the wanted columns that are there."""
    plain = [plain_heading(heading) for heading in headings]
    found = {}
    for column in columns:
        names = (plain_heading(name) for name in (column.name, *column.aliases))
        name = next((name for name in names if name in plain), None)
        if name is None:
            continue
        if plain.count(name) > 1:
            raise InputError(f"{path} has two columns called '{name}'. Rename or remove one.")
        found[plain.index(name)] = column.name
    return found


def plain_heading(heading: str) -> str:
    """Without case, spaces and underscores, so that `eventNumber` is `Event number`."""
    return "".join(heading.lstrip("# ").replace("_", " ").lower().split())


def _missing(found: Mapping[int, str], columns: Sequence[Column]) -> list[str]:
    return [c.name for c in columns if c.required and c.name not in found.values()]


def _no_header(path: Path, found: Mapping[int, str], columns: Sequence[Column]) -> InputError:
    needed = ", ".join(column.name for column in columns if column.required)
    return MissingColumnError(
        f"{path} has no column {', '.join(_missing(found, columns))}. "
        f"It needs a header row with {needed}."
    )


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


@contextmanager
def _open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is cut off, or is not Parquet: {error}") from error


def _parquet_chunks(path: Path, columns: Sequence[Column]) -> Iterator[pd.DataFrame]:
    with _open_parquet(path) as file:
        headings = file.schema_arrow.names
        found = _locate(headings, columns, path)
        if _missing(found, columns):
            raise _no_header(path, found, columns)
        if not file.metadata.num_rows:
            yield pd.DataFrame(columns=list(found.values()))
        first = 1
        for batch in file.iter_batches(CHUNK_ROWS, columns=[headings[i] for i in found]):
            chunk = batch.rename_columns(list(found.values())).to_pandas(ignore_metadata=True)
            yield chunk.set_axis(range(first, first + len(chunk)))
            first += len(chunk)


def _csv_chunks(path: Path, columns: Sequence[Column]) -> Iterator[pd.DataFrame]:
    header_line, separator, headings = _find_header(path, columns)
    found, width = _locate(headings, columns, path), len(headings)
    text = {column.name for column in columns if not column.numeric}
    with open_text(path) as file:
        try:
            for chunk in pd.read_csv(
                file,
                sep=r"\s+" if separator == " " else separator,
                skiprows=header_line,
                names=range(width + 1),  # one spare, to see rows that are wider than the header
                dtype={index: str for index, name in found.items() if name in text},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=CHUNK_ROWS,
            ):
                if not isinstance(chunk.index, pd.RangeIndex) and len(chunk):
                    raise _too_wide(path, header_line + 1)
                chunk.index += header_line + 1
                if chunk[width].notna().any():
                    raise _too_wide(path, chunk[width].first_valid_index())
                yield chunk.dropna(how="all")[list(found)].rename(columns=found)
        except pd.errors.ParserError as error:
            raise InputError(f"{path} is not a regular table: {error}".strip()) from error


def _too_wide(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: the row has more cells than the header.")


def _find_header(path: Path, columns: Sequence[Column]) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its cells."""
    closest: dict[int, str] = {}
    with open_text(path) as file:
        for number, line in enumerate(itertools.islice(file, HEADER_SEARCH_LINES), start=1):
            for separator in SEPARATORS:
                row = line.strip() if separator == " " else line
                try:
                    headings = next(csv.reader([row], delimiter=separator, skipinitialspace=True))
                except csv.Error as error:
                    raise InputError(f"{path}, line {number}: {error}.") from error
                found = _locate(headings, columns, path)
                if not _missing(found, columns):
                    return number, separator, headings
                closest = max(closest, found, key=len)
    raise _no_header(path, closest, columns)
