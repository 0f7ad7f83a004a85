"""ATTPCROOT's text dumps: a line `Event ID : n`, then `x y z t A` or `x,y,z,A` for each hit.

x, y and z are in mm, and A is the hit's charge. The time t is not used.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recolab.errors import InputError
from recolab.sources.text import open_text
from recolab.tpc.readers.cloud import BadEvent, Cloud, Clouds, Found

EVENT_HEADING = re.compile(r"""\W*event\s*id\s*:\s*(\d+)[\s,;"]*""", re.IGNORECASE)
BLOCK_CHARACTERS = 1 << 20  # that are parsed together, with the rest of the last event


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


def read_text_dump(path: Path) -> Iterator[Found]:
    """Read the events of a text dump.

    Yields:
        The events in the file's order. One with a line that cannot be read as a hit gives a
        `BadEvent`.

    Raises:
        InputError: If a hit comes before the first `Event ID`.
    """
    first_line = 1
    with open_text(path) as file:
        for text in _blocks(file):
            if (clouds := _all_at_once(text)) is not None:
                yield clouds
            else:
                yield from _line_by_line(text, first_line, path)
            first_line += text.count("\n")


def _blocks(file: TextIO) -> Iterator[str]:
    """Yield the text before the first event, and then pieces that hold whole events."""
    start = ""
    while True:
        lines = [start]
        while (line := file.readline()) and not EVENT_HEADING.fullmatch(line):
            lines.append(line)
        yield "".join(lines)
        if not line:
            return
        start = line + file.read(BLOCK_CHARACTERS) + file.readline()


def _all_at_once(text: str) -> Clouds | None:
    """Parse whole events with Arrow, or return None if any line needs a closer look."""
    lines = pc.ascii_trim(pc.split_pattern(pa.array([text]), "\n").flatten(), " \t")
    lines = lines.filter(pc.not_equal(lines, ""))
    is_heading = pc.match_substring(lines, ":")
    headings = lines.filter(is_heading).to_pylist()
    numbers = [int(found[1]) for found in map(EVENT_HEADING.fullmatch, headings) if found]
    if not numbers or len(numbers) < len(headings):
        return None
    rows = lines.filter(pc.invert(is_heading))
    has_commas = len(rows) and "," in rows[0].as_py()
    cells = pc.split_pattern(rows, ",") if has_commas else pc.ascii_split_whitespace(rows)
    width = 4 if has_commas else 5
    if (pc.list_value_length(cells).to_numpy() != width).any():
        return None
    try:
        values = cells.flatten().cast(pa.float64()).to_numpy().reshape(-1, width)
    except pa.ArrowInvalid:
        return None
    starts = np.flatnonzero(is_heading.to_numpy(zero_copy_only=False))
    lengths = np.diff(starts, append=len(lines)) - 1
    return Clouds(numbers, lengths, values.take([0, 1, 2, -1], axis=1))


def _line_by_line(text: str, first_line: int, path: Path) -> Iterator[Cloud | BadEvent]:
    number: int | None = None
    lines: list[tuple[int, str]] = []
    for line_number, line in enumerate(text.split("\n"), start=first_line):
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
