"""ACTS's CSV files: one for each event and kind, named `event<number>-<stem>.csv`."""

import hashlib
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recolab.atomic import atomic_path
from recolab.errors import InputError
from recolab.sources.paths import find_files
from recolab.sources.tables import Column, read_table

TRACK_STEMS = ("tracks_ckf", "CKFtracks")
SEED_STEMS = ("seed",)

# Its form changed in v41, so it is only ever compared.
PARTICLE = Column("particleId", numeric=False)
LABEL = Column("good/duplicate/fake", numeric=False)

# An infinite pT or quality is a valid estimate. This stands in for it, and keeps distances finite.
LARGEST_VALUE = 1e9


class Label(IntEnum):
    FAKE = 0
    DUPLICATE = 1
    GOOD = 2


def find_events(path: str | Path, stems: Sequence[str]) -> list[Path]:
    """One file for each event in a folder or glob; or the file itself, whatever its name."""
    files = find_files(path, [f"-{stem.lower()}.csv" for stem in stems])
    seen: dict[Path, Path] = {}
    for file in files:
        other = seen.setdefault(file.with_name(event_name(file)), file)
        if other != file:
            raise InputError(
                f"{other} and {file.name} are the same event. Choose one kind with a glob."
            )
    return files


def event_name(file: Path) -> str:
    return file.stem.rpartition("-")[0] or file.stem


def partner(file: Path, stems: Sequence[str]) -> Path | None:
    """The same event's file of another kind, if it lies beside `file`."""
    siblings = (file.with_name(f"{event_name(file)}-{stem}{file.suffix}") for stem in stems)
    return next((sibling for sibling in siblings if sibling.is_file()), None)


def fingerprint(file: Path) -> str:
    """Recognises an event after its file was renamed or moved."""
    with file.open("rb") as content:
        return hashlib.sha256(content.read(1 << 16)).hexdigest()[:12]


def read_rows(file: Path, key: str, columns: Sequence[Column]) -> pd.DataFrame:
    """Full rows, indexed by line, in the order of ACTS's container, on which ties depend."""
    try:
        rows = read_table(file, [Column(key), *columns])
        _require_values(rows, file)
    except InputError as error:
        if file.read_bytes().endswith((b"\n", b"\r")):
            raise
        raise InputError(f"{error}\nThe file stops in mid-line, so it may be cut off.") from error
    repeated = rows[key][rows[key].duplicated()]
    if len(repeated):
        raise InputError(
            f"{file}, line {repeated.index[0]}: {key} {repeated.iloc[0]} comes twice. "
            "A file must hold one event."
        )
    return rows.sort_values(key)


def as_features(rows: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    values = rows[list(names)].to_numpy(np.float64).clip(-LARGEST_VALUE, LARGEST_VALUE)
    return np.ascontiguousarray(values, np.float32)


def parse_hits(cells: pd.Series, file: Path) -> tuple[np.ndarray, np.ndarray]:
    """The ids in cells like `[12,40,77,]`, one row after another, and how many each row has."""
    cells = cells.str.replace(" ", "")
    _refuse(cells[~cells.str.fullmatch(r"\[(\d{1,18},)*\d{0,18}\]")], file, "a hit list")
    pieces = pc.split_pattern(pc.utf8_trim(pa.array(cells, pa.string()), "[,]"), ",")
    words = pc.list_flatten(pieces)
    filled = pc.not_equal(words, "")
    owners = pc.list_parent_indices(pieces).filter(filled).to_numpy()
    ids = words.filter(filled).cast(pa.int64()).to_numpy()
    return ids, np.bincount(owners, minlength=len(cells))


def parse_labels(rows: pd.DataFrame, file: Path) -> np.ndarray:
    words = rows[LABEL.name]
    labels = words.str.upper().map({label.name: label.value for label in Label})
    _refuse(words[labels.isna()], file, "good, duplicate or fake")
    return labels.to_numpy(np.int8)


def copy_rows(source: Path, lines: np.ndarray, kept: np.ndarray, target: Path) -> None:
    """`source`, byte for byte, without the rows on `lines` that `kept` does not point at."""
    dropped = set(np.delete(lines, kept).tolist())
    text = source.read_bytes().splitlines(keepends=True)
    for number, line in enumerate(text, 1):
        if line.count(b'"') % 2:  # rows and lines would no longer match
            raise InputError(f"{source}, line {number}: a cell runs over two lines. Join them.")
    with atomic_path(target) as draft:
        draft.write_bytes(b"".join(line for n, line in enumerate(text, 1) if n not in dropped))


def _require_values(rows: pd.DataFrame, file: Path) -> None:
    empty = rows.isna()
    for name in rows.select_dtypes(exclude="number"):
        empty[name] |= rows[name] == ""
    if empty.any(axis=None):
        line = empty.any(axis=1).idxmax()
        raise InputError(f"{file}, line {line}: {empty.loc[line].idxmax()} is empty or NaN.")


def _refuse(wrong: pd.Series, file: Path, expected: str) -> None:
    if len(wrong):
        raise InputError(
            f"{file}, line {wrong.index[0]}: '{wrong.iloc[0]}' is not {expected}. "
            "The file is damaged or cut off."
        )
