"""Text files, and the numbers in them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd

from recolab.errors import InputError

# A missing value, as R, pandas, databases and spreadsheets write it. Case matters for some: "Na" is
# sodium, and "none" can be a class.
MISSING_WORDS = r"|NA|na|None"
MISSING_ANY_CASE = r"[+-]?nan|n/a|<na>|null|#(na|n/a|div/0!|name\?|null!|num!|ref!|value!)"
MISSING = rf"{MISSING_WORDS}|(?i:{MISSING_ANY_CASE})"
WHOLE_FLOAT = r"-?\d{1,15}([.,]0+|([.,]\d+)?[eE]\+[01]\d)"  # as a whole number may have been saved
EXACT_FLOATS = 2**53  # from here on, a float64 skips whole numbers


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 text file for reading, with or without a byte order mark.

    Raises:
        InputError: If the file cannot be opened or, within the block, read or decoded.
    """
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. If it is text, save it again as UTF-8."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def ends_mid_line(path: Path) -> bool:
    """Return whether a text file's last line has no line end, as when a copy was cut short."""
    with open_text(path) as file:
        if not file.buffer.seek(0, os.SEEK_END):
            return False
        file.buffer.seek(-1, os.SEEK_END)
        return file.buffer.read() not in b"\r\n"


def plain_words(cells: pd.Series) -> pd.Series:
    """Turn cells such as labels or run names into text that compares equal however it was saved.

    Surrounding spaces are removed, a missing value or a word such as NA becomes "", and both 3.0
    and 3.0e+00 become "3". Case is kept. The apostrophe with which a CSV file keeps "-ve" from
    being taken for a formula is removed.
    """
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    words = pd.Series(distinct, dtype=object).fillna("").astype(str)
    words = words.str.replace(r"^\s+|(\s|\x00|\\x00)+$", "", regex=True)  # NULs pad fixed widths
    words = words.str.replace(r"^'([=+\-@])", r"\1", regex=True)
    floats = words[words.str.fullmatch(WHOLE_FLOAT)]
    values = floats.str.replace(",", ".").astype(float)
    for row, value in values[values % 1 == 0].items():
        words.at[row] = f"{value:.0f}"
    return words.mask(words.str.fullmatch(MISSING), "").iloc[codes].set_axis(cells.index)


def try_numbers(cells: pd.DataFrame, path: object) -> tuple[pd.DataFrame, pd.Series]:
    """Convert cells to numbers. A decimal comma is accepted where it cannot mark thousands.

    Args:
        cells: The cells, indexed by line number.
        path: The table's name, for messages.

    Returns:
        A DataFrame like `cells`, with NaN for each cell that is missing or no number; and a Series
        of messages, indexed by line, for the lines with a cell that is neither a number nor a
        missing value such as NA.

    Raises:
        InputError: If a comma could mark either decimals or thousands.
    """
    words = {
        name: column.astype(str).fillna("").str.strip()
        for name, column in cells.items()
        if column.dtype.kind not in "iuf"
    }
    if any(column.str.contains(",").any() for column in words.values()):
        _check_decimal_commas(cells.astype(str).stack().dropna().str.strip(), path)
    numbers, problems = cells.copy(), dict[object, str]()
    for name, column in words.items():
        numbers[name] = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
        unread = column[numbers[name].isna()]
        for line, word in unread[~unread.str.fullmatch(MISSING)].items():
            problems.setdefault(line, f"'{word[:60]}' is not a number ({name})")
    return numbers, pd.Series(problems, dtype=object).sort_index()


def with_every_digit(numbers: pd.Series, cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Restore the ids of 2^53 or more, which floats round, as exact Python integers.

    Args:
        numbers: A column as `try_numbers` converted it.
        cells: The same column as it was read.

    Returns:
        The exact ids, with NaN for a large one that was already saved as a float; and a Series of
        messages, indexed by line, for those lost ids.
    """
    if numbers.dtype.kind != "f" or not (is_large := numbers.abs() >= EXACT_FLOATS).any():
        return numbers, pd.Series(dtype=object)
    words = cells[is_large].astype(str).str.strip()
    is_exact = words.str.fullmatch(r"[+-]?\d{1,20}(\.0*)?") & (cells.dtype.kind != "f")
    exact = numbers.mask(is_large).astype(object)
    whole = [int(word.partition(".")[0]) for word in words[is_exact]]
    exact.loc[words.index[is_exact]] = pd.Series(whole, words.index[is_exact], object)
    lost = f" is too large to be exact as a float; save {cells.name} as integers"
    return exact, (words[~is_exact] + lost).astype(object)


def whole_numbers(column: pd.Series, path: object) -> pd.Series:
    """Convert a numeric column, which is indexed by line number, to int64.

    Raises:
        InputError: If a value is missing, not whole or too large. It names `path` and the line.
    """
    wrong = column[(column % 1 != 0) | (column.abs() >= 2**63)]
    if len(wrong):
        found = "an empty cell or NA" if pd.isna(wrong.iloc[0]) else wrong.iloc[0]
        raise InputError(
            f"{path}, line {wrong.index[0]}: {column.name} must be a whole number, not {found}."
        )
    return column.astype("int64")


def _check_decimal_commas(words: pd.Series, path: object) -> None:
    commas = words[words.str.contains(",")]
    could_be_thousands = commas.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all()
    if could_be_thousands or words.str.contains(r"\.\d*[1-9]").any():
        line, _ = commas.index[0]
        raise InputError(
            f"{path}, line {line}: the comma in '{commas.iloc[0]}' could mark decimals or "
            "thousands. Save the file with decimal points and no thousands separators."
        )
