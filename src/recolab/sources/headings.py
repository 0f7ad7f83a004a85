"""Finding the wanted columns among a table's headings, however those are spelt."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recolab.errors import InputError

IN_MM = {"mm": 1.0, "cm": 10.0, "m": 1e3, "um": 1e-3, "µm": 1e-3, "μm": 1e-3}


class MissingColumnError(InputError):
    """No row of the file names all the required columns."""


@dataclass(frozen=True)
class Column:
    """A wanted column. Headings match whatever their case, and `_` matches a space."""

    name: str
    numeric: bool = True
    required: bool = True
    aliases: tuple[str, ...] = ()
    # The factor for each unit that a heading may name, as in `x (cm)`. Others are refused.
    units: Mapping[str, float] = field(default_factory=dict, compare=False)
    is_id: bool = False  # whole numbers, which keep every digit even beside an empty cell


class Found(NamedTuple):
    name: str
    factor: float | None  # None for a unit that the column does not know


def locate(headings: Sequence[str], columns: Sequence[Column], path: object) -> dict[int, Found]:
    """By position in `headings`, the wanted columns that are there."""
    found = {}
    for column in columns:
        for name, with_unit in itertools.product((column.name, *column.aliases), (False, True)):
            if with_unit:
                units = {i: u for i, h in enumerate(headings) if (u := _unit(h, name, column))}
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
    """What follows `name` in brackets, or else a unit of the column's that follows it; or ""."""
    plain, start = plain_heading(heading), plain_heading(name)
    if not (column.units and plain.startswith(start)):
        return ""
    rest = plain.removeprefix(start)
    if bracketed := re.fullmatch(r"[(\[{](?:in(?=.))?(.+)[)\]}]", rest):
        return bracketed[1]
    bare = rest.strip(".,/-").removeprefix("in")  # R makes x.mm. of x(mm)
    return bare if bare in column.units else ""


def plain_heading(heading: str) -> str:
    """Without case, spaces and underscores, so that `eventNumber` is `Event number`."""
    return "".join(heading.lstrip("# ").replace("_", " ").lower().split())


def missing_names(found: Mapping[int, Found], columns: Sequence[Column]) -> list[str]:
    names = {one.name for one in found.values()}
    return [column.name for column in columns if column.required and column.name not in names]


def require(headings: Sequence[str], columns: Sequence[Column], path: object) -> dict[int, Found]:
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
    needed = ", ".join(column.name for column in columns if column.required)
    return MissingColumnError(
        f"{path} has no column {', '.join(missing_names(found, columns))}. "
        f"It needs a header row with {needed}."
    )
