"""ACTS's CSV files: one for each event and kind, named `event<number>-<stem>.csv`."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recolab.errors import InputError
from recolab.progress import progress
from recolab.sources.paths import find_files
from recolab.sources.reading import ReadLog
from recolab.sources.tables import Column, read_table
from recolab.tracking.data.tracks import Label

Event = TypeVar("Event")
Rows: TypeAlias = str | Path | pd.DataFrame  # one event: its file, or the same columns in memory

TRACK_STEMS = ("tracks_ckf", "CKFtracks")
SEED_STEMS = ("seed",)

# The form of a particle's id changed in ACTS v41, so it is kept as text.
PARTICLE = Column("particleId", numeric=False)
LABEL = Column("good/duplicate/fake", numeric=False)

# An infinite pT or quality is a valid estimate. This stands in for it, and keeps distances finite.
LARGEST_VALUE = 1e9

_WRITE_CSV = "recolab reads the CSV files that ACTS's CsvTrackWriter and CsvSeedWriter write."
_SIGNATURES = {
    rb"root\x00": "a ROOT file",
    rb"\x89HDF": "an HDF5 file",
    rb"PAR1": "a Parquet file, and ACTS's have no seeds, chi2, holes or outliers",
    rb"\x1f\x8b|PK\x03\x04|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d": "compressed, so unpack it",
    rb"(?s)(?!\xff\xfe|\xfe\xff).*\x00": "a binary file",  # but for UTF-16's marks
}


def find_events(path: str | Path, stems: Sequence[str]) -> list[Path]:
    """List one file for each event, in natural order: `event2` comes before `event10`.

    Args:
        path: A folder or a glob, in which the files `…-<stem>.csv` count; or one file of any name.
        stems: The kinds of file to look for, such as `SEED_STEMS`.

    Raises:
        InputError: If there is no such file, or if one event has files of two of the `stems`.
    """
    try:
        files = find_files(path, [f"-{stem.lower()}.csv" for stem in stems])
    except InputError as error:
        try:
            root = find_files(path, [".root"])[0]
        except InputError:
            raise error from None
        raise InputError(f"{error} {root.name} is a ROOT file. {_WRITE_CSV}") from error
    seen: dict[Path, Path] = {}
    for file in files:
        other = seen.setdefault(file.with_name(event_name(file)), file)
        if other != file:
            raise InputError(
                f"{other} and {file.name} are the same event. Choose one kind with a glob."
            )
    return files


def read_each(
    files: Sequence[Path], read: Callable[[Path], Event], read_log: ReadLog
) -> Iterator[tuple[Path, Event]]:
    """Read one file after another, with a progress bar.

    Yields:
        Each file with what `read` makes of it, but for the bad files that `read_log` skips.

    Raises:
        InputError: If a file is bad and `read_log` does not skip, or if all files are bad.
    """
    usable = 0
    for file in progress(files, "Reading events"):
        events = []
        with read_log.bad_file(file):
            events.append(read(file))
        usable += len(events)
        yield from ((file, event) for event in events)
    if files and not usable:
        raise read_log.nothing_usable(files[0].parent)


def event_name(file: Path) -> str:
    """Give the part of a file's name before its stem, such as "event000000007"."""
    return file.stem.rpartition("-")[0] or file.stem


def event_number(file: Path) -> int | None:
    """Read the event's number from a file's name, or return None if the name has none."""
    found = re.search(r"event(\d+)$", event_name(file))
    return int(found[1]) if found else None


def partner(file: Path, stems: Sequence[str]) -> Path | None:
    """Return the same event's file of another kind, in the same folder, or None.

    `stems` are tried in order, and the first whose file exists wins.
    """
    siblings = (file.with_name(f"{event_name(file)}-{stem}{file.suffix}") for stem in stems)
    return next((sibling for sibling in siblings if sibling.is_file()), None)


def fingerprint(file: Path) -> str:
    """Hash a file's first 64 KiB, by which its event is recognised after a renaming or a move."""
    return hashlib.sha256(head(file)).hexdigest()[:12]


def read_rows(source: Rows, key: str, columns: Sequence[Column]) -> pd.DataFrame:
    """Read these columns of one event's table, in which no cell may be empty.

    Args:
        source: The event's CSV file, or a DataFrame with its columns.
        key: The column that numbers a file's rows, such as "track_id". A DataFrame needs none.
        columns: The other columns to read.

    Returns:
        The rows. A file's are indexed by line number and sorted by `key`, which is the order of
        ACTS's container, on which ties depend. A DataFrame's keep their order. `attrs["source"]`
        has the words that name a row in error messages.

    Raises:
        InputError: If the file is no CSV file, is cut off, lacks a column or a cell, or has a `key`
            twice.
    """
    if isinstance(source, pd.DataFrame):
        return full_rows(read_table(source, columns), "<DataFrame>, row")
    file = Path(source).expanduser()
    start = head(file)[:64]
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, start):
            raise InputError(f"{file} is {kind}. {_WRITE_CSV}")
    try:
        rows = full_rows(read_table(file, [Column(key), *columns]), f"{file}, line")
    except InputError as error:
        if file.read_bytes().endswith((b"\n", b"\r")):
            raise
        raise InputError(f"{error} The file stops in mid-line, so it may be cut off.") from error
    repeated = rows[key][rows[key].duplicated()]
    if len(repeated):
        raise InputError(
            f"{file}, line {repeated.index[0]}: {key} {repeated.iloc[0]} comes twice. "
            "A file must hold one event."
        )
    return rows.sort_values(key)


def as_features(rows: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Turn the named columns into a float32 array (rows, names), clipped to within ±1e9."""
    values = rows[list(names)].to_numpy(np.float64).clip(-LARGEST_VALUE, LARGEST_VALUE)
    return np.ascontiguousarray(values, np.float32)


def parse_hits(rows: pd.DataFrame, column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Parse a column of hit lists, whose cells read like `[12,40,77,]`.

    Returns:
        The hit ids of one row after another, and how many ids each row has.

    Raises:
        InputError: If a cell is no such list.
    """
    cells = rows[column.name].str.replace(r"\b\s+\b", ",", regex=True)  # as NumPy prints them
    cells = cells.str.replace(r"\s", "", regex=True)
    _refuse(rows, cells[~cells.str.fullmatch(r"\[(\d{1,18},)*\d{0,18}\]")], "a hit list")
    pieces = pc.split_pattern(pc.utf8_trim(pa.array(cells, pa.string()), "[,]"), ",")
    words = pc.list_flatten(pieces)
    filled = pc.not_equal(words, "")
    owners = pc.list_parent_indices(pieces).filter(filled).to_numpy()
    ids = words.filter(filled).cast(pa.int64()).to_numpy()
    return ids, np.bincount(owners, minlength=len(cells))


def parse_labels(rows: pd.DataFrame) -> np.ndarray:
    """Turn the words in the column `good/duplicate/fake` into the int8 values of `Label`.

    Raises:
        InputError: If a cell has another word.
    """
    words = rows[LABEL.name]
    labels = words.str.upper().map({label.name: label.value for label in Label})
    _refuse(rows, words[labels.isna()], "good, duplicate or fake")
    return labels.to_numpy(np.int8)


def without_lines(file: Path, lines: np.ndarray) -> bytes:
    """Return a file's bytes without the given `lines`, which count from 1 with the header.

    Raises:
        InputError: If a quoted cell runs over two lines, so that rows and lines do not match.
    """
    dropped, text = set(lines.tolist()), file.read_bytes().splitlines(keepends=True)
    for number, line in enumerate(text, 1):
        if line.count(b'"') % 2:  # rows and lines would no longer match
            raise InputError(f"{file}, line {number}: a cell runs over two lines. Join them.")
    return b"".join(line for number, line in enumerate(text, 1) if number not in dropped)


def head(file: Path) -> bytes:
    """Read a file's first 64 KiB, or raise an `InputError` that says why it cannot be read."""
    try:
        with file.open("rb") as content:
            return content.read(1 << 16)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error


def full_rows(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Check that no cell is empty, and return `rows` with `source` noted in its `attrs`.

    Args:
        rows: The table.
        source: The words before a row's index in error messages, such as "seeds.csv, line".

    Raises:
        InputError: If a cell is empty or NaN.
    """
    empty = rows.isna()
    for name in rows.select_dtypes(exclude="number"):
        empty[name] |= rows[name] == ""
    if empty.any(axis=None):
        row, column = np.argwhere(empty.to_numpy())[0]
        raise InputError(f"{source} {rows.index[row]}: {rows.columns[column]} is empty or NaN.")
    rows.attrs["source"] = source
    return rows


def _refuse(rows: pd.DataFrame, wrong: pd.Series, expected: str) -> None:
    if len(wrong):
        raise InputError(
            f"{rows.attrs['source']} {wrong.index[0]}: '{wrong.iloc[0]}' is not {expected}. "
            "It is damaged or cut off."
        )
