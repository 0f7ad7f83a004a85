"""Short tables of numbers, such as gates, whose columns have a usual order and may be unnamed.

This module finds where the rows start and what each column is. `tables` reads them.
"""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from recolab.errors import InputError
from recolab.sources.headings import Column
from recolab.sources.tables import COMMENT, Header, read_table, split_cells
from recolab.sources.text import MISSING, open_text

_SEPARATORS = (" ", "\t", ";", "|", ",")  # the comma is last, since it may mark decimals
_NUMBER = rf"[+-]?(([\d.]+(,\d+)?|,\d+)([eE][+-]?\d+)?|(?i:inf|infinity))|(?=.)({MISSING})"
# Without brackets, only its spelling tells a unit from a word such as "deposit".
_ANY_UNIT = (
    r"[tn]ev|[nd]m|[nuµ]s|inch(es)?|px|(pixel|bucket|bin|micron|\w*(meter|metre|volt))s?|channels"
)


def read_number_list(path: Path, columns: Sequence[Column]) -> pd.DataFrame:
    """Read a short text table of numbers, with or without a header.

    Args:
        path: The file. Titles may stand above its rows, and `#` starts a comment.
        columns: The wanted columns, in the order that a file with no header must have. A header may
            give another order, units and further columns.

    Returns:
        A table of `columns`, converted from any units in the header and indexed by line number. No
        cell is missing. It is empty if the file has no row of numbers.

    Raises:
        InputError: If a row is not a number for each column, or if a line above the rows seems to
            give other units or another order and is no header.
    """
    with open_text(path) as file:
        lines = list(file)
    first = next((row for row, line in enumerate(lines) if _is_row(line, len(columns))), None)
    if first is None:
        return pd.DataFrame(columns=[column.name for column in columns], dtype=float)
    try:
        header = _header(lines[:first], lines[first], columns, path)
    except csv.Error as error:
        raise InputError(f"{path}, near line {first + 1}: {error}.") from error
    table = read_table(path, columns, header)
    if (is_missing := table.isna().any(axis=1)).any():
        line = int(is_missing.idxmax())
        raise _not_numbers(path, line, lines[line - 1], columns)
    return table[[column.name for column in columns]]


def plain_headings(headings: Sequence[str], columns: Sequence[Column]) -> list[str]:
    """Rewrite free-form headings in a standard form: "Energy deposit, keV" becomes "energy (kev)".

    A heading matches a column if it contains the column's name or an alias, or else a unit that
    only this column has.

    Returns:
        For each heading, its column's name with any unit, in the form that `headings.locate` reads;
        or "" if it names none of the `columns`, or several.
    """
    plain = []
    for heading in headings:
        named = [column for column in columns if _place(heading, column) is not None]
        named = named or [column for column in columns if _units(heading, [column])]
        plain.append(_with_unit(heading, named[0]) if len(named) == 1 else "")
    return plain


def _is_row(line: str, width: int) -> bool:
    """Return whether a line is a row, even a damaged one, and not a title or a comment."""
    cells = re.findall(r'[^\s,;|"]+', COMMENT.sub("", line))
    is_number = [bool(re.fullmatch(_NUMBER, cell)) for cell in cells]
    has_digits = [
        number or bool(re.match(r"[^a-z]*\d|.\.\d", cell, re.IGNORECASE))
        for cell, number in zip(cells, is_number, strict=True)
    ]
    if not any(has_digits):
        return False
    if any(all(is_number[start : start + width]) for start in range(len(cells) - width + 1)):
        return True  # a row's numbers, whatever words stand before or after them
    return has_digits[0] and (sum(has_digits) >= width or len(cells) <= width)


def _header(above: list[str], row: str, columns: Sequence[Column], path: Path) -> Header:
    """Work out the table's layout from its first `row` and the lines `above` that."""
    ways = {way: split_cells(COMMENT.sub("", row).strip("\r\n"), way) for way in _SEPARATORS}
    separator = max(ways, key=lambda way: _fit(ways[way], len(columns)))
    cells = ways[separator]
    filled = [place for place, cell in enumerate(cells) if cell.strip()]
    headings, header_line = [""] * len(cells), None
    for number in reversed(range(len(above))):
        if named := _as_header(above[number], cells, separator, columns):
            headings, header_line = named, number
            break
    else:
        if len(filled) != len(columns):
            raise _not_numbers(path, len(above) + 1, row, columns)
        for place, column in zip(filled, columns, strict=True):
            headings[place] = column.name
    if any(h and re.fullmatch(MISSING, c.strip()) for h, c in zip(headings, cells, strict=True)):
        raise _not_numbers(path, len(above) + 1, row, columns)
    for number, line in enumerate(above):
        is_partial = header_line is None and len(split_cells(line, separator)) == len(cells)
        if number != header_line and _contradicts(line, is_partial, headings, columns):
            example = ",".join(
                column.name + "".join(f" ({unit})" for unit in list(column.units)[:1])
                for column in columns
            )
            raise InputError(
                f"{path}, line {number + 1}: '{line.strip()[:60]}' seems to give the columns "
                f"other units or another order, and is not a header. Reword it, or write a "
                f"header such as '{example}' above the rows."
            )
    return Header(len(above), separator, headings, has_comments=True)


def _fit(cells: list[str], width: int) -> tuple[bool, int]:
    """Rate how well a row was split: into enough cells, and into few that are no numbers."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return len(filled) >= width, -sum(not re.fullmatch(_NUMBER, cell) for cell in filled)


def _as_header(line: str, row: list[str], separator: str, columns: Sequence[Column]) -> list[str]:
    """Return a line's plain headings if it names every column above the row's cells, or else []."""
    least = max(place for place, cell in enumerate(row) if cell.strip()) + 1
    for way in (separator, *_SEPARATORS):  # a comment need not be parted as the rows are
        cells = split_cells(line.lstrip("# ").strip("\r\n"), way)
        if line[0] == '"' and row[0] == "1" and len(cells) == least - 1:
            cells.insert(0, "")  # R's write.table has no heading for its row names
        plain = plain_headings(cells, columns)
        names = {heading.partition(" (")[0] for heading in plain[:least]}
        if least <= len(cells) <= len(row) and names >= {column.name for column in columns}:
            return plain + [""] * (len(row) - len(cells))
    return []


def _contradicts(
    title: str, fits_rows: bool, headings: list[str], columns: Sequence[Column]
) -> bool:
    """Tell whether a line that is no header names other units or another order than `headings`."""
    names = [heading.partition(" (")[0] for heading in headings if heading]
    if any(
        column.units[unit] != 1 and column.name in headings
        for column in columns
        for unit in _units(title, [column])
    ):
        return True
    if re.search(r"\b(vs|versus|against)\b", title, re.IGNORECASE):
        return False  # the title of a plot names y first
    named = plain_headings(re.findall(r"[^,;|\t]+", title), columns) if fits_rows else []
    if len(named) > 1:
        return any(h.partition(" (")[0] not in ("", n) for h, n in zip(named, names, strict=False))
    if not _units(title, columns):
        return False  # as in "Range-energy gate"
    places = {}
    for column in columns:
        own = _place(title, column)
        if own is None and (unit := _units(title, [column])):
            own = title.lower().rindex(unit[0])
        if own is not None:
            places[column.name] = own
    return sorted(places, key=places.__getitem__) != [name for name in names if name in places]


def _place(text: str, column: Column) -> int | None:
    """Return the position at which the text first names the column, or None."""
    patterns = []
    for name in (column.name, *column.aliases):  # a short name is no part of another word
        before = "(?<![a-z])" if len(name) <= 3 else ""
        after = "(?![a-z])" if len(name) <= 2 else ""
        patterns.append(before + name + after)
    found = re.search("|".join(patterns), text.lower())
    return found.start() if found else None


def _words(text: str, columns: Sequence[Column]) -> list[str]:
    """Split text into lower-case words, without the units of stated quantities."""
    long = [name for column in columns for name in (column.name, *column.aliases) if len(name) > 3]
    text = re.sub(r"(?<![a-z])\d+[ -]?[^\W\d_]+", " ", text.lower())  # such as "1600 keV"
    # Long names are set apart, so that "TotalEnergyKeV" is three words.
    return re.findall(r"[^\W\d_]+", re.sub("|".join(long) or "$", r" \g<0> ", text))


def _units(text: str, columns: Sequence[Column]) -> list[str]:
    words = _words(text, columns)
    return [word for word in words if any(word in column.units for column in columns)]


def _with_unit(heading: str, column: Column) -> str:
    """Return the column's name with the heading's unit, even one that `tables` will refuse."""
    units = _units(heading, [column])
    units = units or re.findall(r"[(\[{]\s*(.+?)\s*[)\]}]", heading)
    units = units or [word for word in _words(heading, [column]) if re.fullmatch(_ANY_UNIT, word)]
    return f"{column.name} ({units[-1]})" if units and column.units else column.name


def _not_numbers(path: Path, number: int, text: str, columns: Sequence[Column]) -> InputError:
    names = ", ".join(column.name for column in columns)
    return InputError(
        f"{path}, line {number}: '{text.strip()[:60]}' is not {len(columns)} numbers: {names}."
    )
