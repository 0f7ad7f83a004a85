"""ATTPCROOT's text dumps: a line `Event ID : n`, then `x y z t A` or `x,y,z,A` for each hit.

x, y and z are in mm, and A is the hit's charge. The time t is not used.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from recolab.errors import InputError
from recolab.sources.text import open_text
from recolab.tpc.readers.cloud import BadEvent, Cloud

EVENT_HEADING = re.compile(r"""\W*event\s*id\s*:\s*(\d+)[\s,;"]*""", re.IGNORECASE)


def is_text_dump(path: Path) -> bool:
    """Return whether a text file is a dump: whether its first 50 lines have an `Event ID`.

    Raises:
        InputError: If the file is empty, or those lines hold only numbers. Such a file is neither a
            dump nor a table with a header.
    """
    with open_text(path) as file:
        lines = [line for line in itertools.islice(file, 50) if line.strip()]
        if not lines and not any(line.strip() for line in file):
            raise InputError(f"{path} is empty.")
    if lines and all(re.fullmatch(r"[\d\s,;.eE+-]+", line) for line in lines):
        raise InputError(
            f"{path} starts with numbers alone. A text dump needs a line 'Event ID : n' before "
            "each event, and a table needs a header row with event, x, y, z, q."
        )
    return any(map(EVENT_HEADING.fullmatch, lines))


def read_text_dump(path: Path) -> Iterator[Cloud | BadEvent]:
    """Read the events of a text dump.

    Yields:
        A `Cloud` for each event in the file's order, with its number and its (hits, 4) x, y, z and
        charge. An event with a line that cannot be read as a hit gives a `BadEvent` instead.

    Raises:
        InputError: If a hit comes before the first `Event ID`.
    """
    number: int | None = None
    lines: list[tuple[int, str]] = []
    with open_text(path) as file:
        for line_number, line in enumerate(file, start=1):
            if heading := EVENT_HEADING.fullmatch(line):
                if number is not None:
                    yield _parse(number, lines)
                number, lines = int(heading[1]), []
            elif number is None and _hit(line) is not None:
                raise InputError(f"{path}, line {line_number}: a hit comes before any 'Event ID'.")
            elif line.strip(" \t\r\n,;"):
                lines.append((line_number, line))
    if number is not None:
        yield _parse(number, lines)


def _parse(number: int, lines: list[tuple[int, str]]) -> Cloud | BadEvent:
    hits = []
    for line_number, line in lines:
        if (hit := _hit(line)) is None:
            problem = (
                f"has '{line.strip()[:60]}' on line {line_number}, not 'x y z t A' or 'x,y,z,A'"
            )
            return BadEvent(number, problem)
        hits.append(hit)
    return Cloud(number, np.array(hits).reshape(-1, 4))


def _hit(line: str) -> list[float] | None:
    cells, width = (line.split(","), 4) if "," in line else (line.split(), 5)
    try:
        return [float(cells[index]) for index in (0, 1, 2, -1)] if len(cells) == width else None
    except ValueError:
        return None
