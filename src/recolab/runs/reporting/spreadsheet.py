"""CSV output in which users' text stays text when a spreadsheet opens it."""

from typing import TextIO

import pandas as pd

_SIGNS = r"[=+\-@\t\r]"  # with which a formula starts
_FORMULA = rf"^(?![+-]?\d+\.?\d*$)({_SIGNS})"  # and is not a plain number


def write_csv(frame: pd.DataFrame, file: TextIO, header: bool = True) -> None:
    """Write a table without its index. Text that starts like a formula gets an apostrophe first."""
    safe = frame.set_axis(_as_text(frame.columns.to_series()), axis="columns")
    for position, (_, column) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(position, _as_text(column))
    safe.to_csv(file, header=header, index=False, lineterminator="\n")


def _as_text(cells: pd.Series) -> pd.Series:
    text = cells.astype(str)
    if not text.drop_duplicates().str.contains(rf"\x00|^{_SIGNS}").any():
        return text
    text = text.str.replace("\0", r"\x00")  # at which many programs stop reading
    return text.str.replace(_FORMULA, r"'\1", regex=True)
