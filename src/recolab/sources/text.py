"""Text files, and the numbers in them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd

from recolab.errors import InputError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def parse_numbers(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """`cells`, which are indexed by line number, as numbers. An empty cell becomes NaN.

    A decimal comma is accepted where it cannot be a thousands separator.
    """
    words = {
        name: column.fillna("").astype(str).str.strip()
        for name, column in cells.items()
        if column.dtype.kind not in "iuf"
    }
    if any(column.str.contains(",").any() for column in words.values()):
        _check_decimal_commas(cells.astype(str).stack().dropna().str.strip(), path)
    numbers = cells.copy()
    for name, column in words.items():
        numbers[name] = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
        wrong = column[numbers[name].isna() & ~column.str.lower().isin(["", "nan", "-nan"])]
        if len(wrong):
            raise InputError(
                f"{path}, line {wrong.index[0]}: '{wrong.iloc[0]}' is not a number ({name})."
            )
    return numbers


def whole_numbers(column: pd.Series, path: Path) -> pd.Series:
    """`column`, which is numeric and indexed by line number, as int64."""
    wrong = column[(column % 1 != 0) | (column.abs() >= 2**63)]
    if len(wrong):
        found = "an empty cell" if pd.isna(wrong.iloc[0]) else wrong.iloc[0]
        raise InputError(
            f"{path}, line {wrong.index[0]}: {column.name} must be a whole number, not {found}."
        )
    return column.astype("int64")


def _check_decimal_commas(words: pd.Series, path: Path) -> None:
    commas = words[words.str.contains(",")]
    could_be_thousands = commas.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all()
    if could_be_thousands or words.str.contains(r"\.\d*[1-9]").any():
        line, _ = commas.index[0]
        raise InputError(
            f"{path}, line {line}: the comma in '{commas.iloc[0]}' could mark decimals or "
            "thousands. Save the file with decimal points and no thousands separators."
        )
