"""Short lists of numbers in a fixed order of columns, which need no header."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from recolab.errors import InputError
from recolab.sources.text import MISSING, open_text, parse_numbers

_NUMBER = r"[+-]?[\d.]+(e[+-]?\d+)?"
_NO_NUMBER = rf"(?=.)([+-]?inf(inity)?|{MISSING})"


def read_number_list(
    path: Path, columns: Mapping[str, str], units: Mapping[str, Mapping[str, float]] | None = None
) -> pd.DataFrame:
    """`columns` maps each name, in the usual order, to a pattern that its heading would match.

    A header that names all the columns sets their order, and `units` has, by column, the factor
    for each unit that a heading may name. The result is indexed by line number.
    """
    with open_text(path) as file:
        lines = file.read().splitlines()
    order, rows = list(columns), dict[int, list[str]]()
    factors = dict.fromkeys(columns, 1.0)
    for number, line in enumerate(lines, start=1):
        content = line.partition("#")[0].replace('"', "").strip(" \t,;")
        if _is_damaged_row(line, len(columns)):
            raise _not_numbers(path, number, line, columns)
        if not rows and re.search(r"(?<![\d.])[a-z]", content or line, re.IGNORECASE):
            found = {name: re.search(pattern, line, re.I) for name, pattern in columns.items()}
            for name, known in (units or {}).items():
                factors[name] = unit_factor(line, columns[name], known) or factors[name]
            places = {name: match.start() for name, match in found.items() if match}
            if len(places) == len(columns) and not re.search(
                r"\b(vs|versus|against)\b", line, re.I
            ):
                order = sorted(places, key=places.__getitem__)
        elif content:
            # A comma parts the numbers only where nothing else does.
            cells = re.split(r"\s*[;|]\s*|\s*,\s+|\s+,?", content)
            rows[number] = cells if len(cells) > 1 else content.split(",")
            if len(rows[number]) != len(columns) or "" in rows[number]:
                raise _not_numbers(path, number, content, columns)
    numbers = parse_numbers(pd.DataFrame(list(rows.values()), list(rows), order), path)
    return numbers[list(columns)] * pd.Series(factors)


def unit_factor(text: str, heading: str, units: Mapping[str, float]) -> float | None:
    """That of the unit which follows the pattern `heading`, as in "Range (cm)" or "E in keV"."""
    found = re.search(rf"(?:{heading})[\s_(\[/.]*(?:in )?({'|'.join(units)})\b", text, re.I)
    return units.get(found[found.re.groups].lower()) if found else None


def _is_damaged_row(line: str, width: int) -> bool:
    """Whether a line with words in it is a row all the same, and no title or comment."""
    cells = re.split(r'[\s,;|"]+', line.lower().strip(' \t,;"'))
    numeric = [bool(re.fullmatch(_NUMBER, cell)) for cell in cells]
    missing = [bool(re.fullmatch(_NO_NUMBER, cell)) for cell in cells]
    after_a_word = numeric == [False, *[True] * width] and cells[0].isalpha()
    return after_a_word or (any(missing) and sum(numeric) + sum(missing) == len(cells))


def _not_numbers(path: Path, number: int, text: str, columns: Mapping[str, str]) -> InputError:
    return InputError(
        f"{path}, line {number}: '{text[:60]}' is not {len(columns)} numbers: {', '.join(columns)}."
    )
