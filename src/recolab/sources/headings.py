"""Finding the wanted columns among a table's headings, however those are spelt."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recolab.errors import InputError

IN_MM = {"mm": 1.0, "cm": 10.0, "m": 1e3, "um": 1e-3, "µm": 1e-3, "μm": 1e-3}


class MissingColumnError(InputError):
    """A table lacks a required column, or has no header row."""


@dataclass(frozen=True)
class Column:
    """A column to read from a table. Headings match whatever their case, spaces and underscores.

    Attributes:
        name: The column's usual heading, and its name in the resulting DataFrame.
        numeric: Whether its cells are read as numbers, and not as text.
        required: Whether a table without it is refused.
        aliases: Other headings that it may have.
        units: For each unit that a heading may name, as in `x (cm)`, the factor by which the values
            are then multiplied. Units are in lower case. If any are given, a heading with another
            unit is refused. With no unit in the heading, values stay as they are.
        is_id: Whether it holds whole numbers that must keep every digit, even above 2^53.
    """

    name: str
    numeric: bool = True
    required: bool = True
    aliases: tuple[str, ...] = ()
    units: Mapping[str, float] = field(default_factory=dict, compare=False)
    is_id: bool = False


class Found(NamedTuple):
    """A wanted column that one of a table's headings matches.

    Attributes:
        name: The `Column.name`.
        factor: The factor that converts its values from the heading's unit: 1 if the heading names
            no unit, and None if it names an unknown one.
    """

    name: str
    factor: float | None


def locate(headings: Sequence[str], columns: Sequence[Column], path: object) -> dict[int, Found]:
    """Find the wanted `columns` among the `headings`, and pass over any that are missing.

    Returns:
        A dict from a position in `headings` to its match, in the order of `columns`.

    Raises:
        InputError: If two headings match one name of a column. `path` names the table in the
            message.
    """
    found = {}
    for column in columns:
        for name, with_unit in itertools.product((column.name, *column.aliases), (False, True)):
            if with_unit:
                named = [_unit(heading, name, column) for heading in headings]
                units = {index: unit for index, unit in enumerate(named) if unit}
            else:
                plain = plain_heading(name)
                units = {i: "" for i, h in enumerate(headings) if plain_heading(h) == plain}
            if len(units) > 1:
                raise InputError(f"{path} has two columns called '{name}'. Rename or remove one.")
            if units:
                ((index, unit),) = units.items()
                found[index] = Found(column.name, column.units.get(unit) if unit else 1.0)
                break
    return found


def _unit(heading: str, name: str, column: Column) -> str:
    """Return the unit that follows `name` in the heading, bracketed or a known one; or ""."""
    plain, start = plain_heading(heading), plain_heading(name)
    if not (column.units and plain.startswith(start)):
        return ""
    rest = plain.removeprefix(start)
    if bracketed := re.fullmatch(r"[(\[{](?:in(?=.))?(.+)[)\]}]", rest):
        return bracketed[1]
    bare = rest.strip(".,/-").removeprefix("in")  # R makes x.mm. of x(mm)
    return bare if bare in column.units else ""


def plain_heading(heading: str) -> str:
    """Drop a heading's case, spaces, underscores and leading `#`, to compare its spellings."""
    return "".join(heading.lstrip("# ").replace("_", " ").lower().split())


def missing_names(found: Mapping[int, Found], columns: Sequence[Column]) -> list[str]:
    """List the names of the required `columns` that are not among those `found`."""
    names = {one.name for one in found.values()}
    return [column.name for column in columns if column.required and column.name not in names]


def require(headings: Sequence[str], columns: Sequence[Column], path: object) -> dict[int, Found]:
    """Find the wanted `columns` among the `headings` as `locate` does, and check the result.

    Raises:
        MissingColumnError: If a required column is not there.
        InputError: If a heading comes twice, or names a unit that its column does not know.
    """
    found = locate(headings, columns, path)
    if missing_names(found, columns):
        raise no_header(path, found, columns)
    for index, (name, factor) in found.items():
        if factor is None:
            units = next(column.units for column in columns if column.name == name)
            raise InputError(
                f"{path} has the column '{headings[index].strip()}', and the unit of {name} must "
                f"be one of {', '.join(units)}. Convert it."
            )
    return found


def no_header(path: object, found: Mapping[int, Found], columns: Sequence[Column]) -> InputError:
    """Make the error which says that the table `path` lacks required columns, and names them."""
    needed = ", ".join(column.name for column in columns if column.required)
    return MissingColumnError(
        f"{path} has no column {', '.join(missing_names(found, columns))}. "
        f"It needs a header row with {needed}."
    )
