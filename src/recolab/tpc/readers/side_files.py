"""Recognising the files in a folder of events that hold no hits: labels, notes and scalers.

Passing over a file of hits would lose events, so any file that could be one is left to its reader.
"""

import itertools
import re
from collections.abc import Collection
from pathlib import Path

from recolab.sources.identity import IDENTITY
from recolab.sources.tables import MissingColumnError, other_headings, plain_heading, read_chunks
from recolab.sources.text import open_text
from recolab.tpc.readers.text_dump import EVENT_HEADING

TRACK_HEADINGS = ("tracks", "numberoftracks")  # as `plain_heading` gives them
LABEL_HEADINGS = ("label", "class", *TRACK_HEADINGS)
SEARCHED_LINES = 1000

_NUMBER = r"[+-]?[\d.]+(?:[eE][+-]?\d+)?"


def why_no_hits(file: Path, runs: Collection[str], labels_only: bool) -> str:
    """Return the reason why a text or Parquet file holds no hits, or "" if it may hold some.

    Args:
        file: A file that was found in a folder or by a glob.
        runs: The names, without suffix, of the HDF5 files beside it.
        labels_only: If true, a reason is given only for a table of labels, with a heading such as
            `label`. This is for a user's own reader, which may understand any other file.
    """
    lines = _first_lines(file)
    if any(map(EVENT_HEADING.fullmatch, lines)):
        return ""
    try:
        headings = other_headings(file, IDENTITY)
    except MissingColumnError:
        return "" if labels_only else _why_no_table_of_hits(file, lines, runs)
    if _has_coordinate(headings):
        return ""
    repeats = next(read_chunks(file, IDENTITY)).duplicated().mean()
    has_labels = any(plain_heading(heading) in LABEL_HEADINGS for heading in headings)
    if repeats > 0.25 or (labels_only and not has_labels):
        return ""
    return "it has a row an event, as labels have, and no hits"


def _why_no_table_of_hits(file: Path, lines: list[str], runs: Collection[str]) -> str:
    """Do `why_no_hits` for a file that has no column of event numbers."""
    cells = [re.findall(r'[^\s,;|"]+', line) for line in lines]
    if file.suffix.lower() == ".parquet":
        headings = other_headings(file, [])
        is_narrow = len(headings) < 4
    else:
        counts = [sum(bool(re.fullmatch(_NUMBER, cell)) for cell in row) for row in cells]
        is_narrow = any(cells) and max(counts) < 4  # an empty file is a run that was lost
        headings = [] if is_narrow else list(itertools.chain.from_iterable(cells))
    if _has_coordinate(headings):
        return ""
    if is_narrow:
        return "it has no row of four numbers, as a hit has"
    stems = (file.name[: mark.start()] for mark in re.finditer(r"[_.-]", file.name))
    if run := next((stem for stem in stems if stem in runs), None):
        return f"it goes with the HDF5 file {run}, and has no column of events or coordinates"
    return ""


def _first_lines(file: Path) -> list[str]:
    if file.suffix.lower() == ".parquet":
        return []
    with open_text(file) as text:
        return list(itertools.islice(text, SEARCHED_LINES))


def _has_coordinate(headings: list[str]) -> bool:
    return any(re.match(r"[xyz]($|[^a-z]|[cm]m$)", heading.lower()) for heading in headings)
