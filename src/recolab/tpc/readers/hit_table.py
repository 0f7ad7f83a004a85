"""Tables with one hit a row: CSV, Parquet or a DataFrame."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.headings import IN_MM, Column
from recolab.sources.identity import IDENTITY, group_rows
from recolab.sources.tables import PROBLEM, Table, joined, read_chunks, table_name
from recolab.sources.text import plain_words
from recolab.tpc.readers.cloud import BadEvent, Cloud, Clouds, Found

log = logging.getLogger(__name__)

# Units of charge that a heading may name. None changes the values.
AS_READ = dict.fromkeys(
    ["adc", "counts", "adccounts", "adcunits", "adu", "a.u.", "au", "arb."], 1.0
)
HIT = (
    *(Column(axis, units=IN_MM) for axis in "xyz"),
    Column("q", aliases=("charge", "amplitude"), units=AS_READ),
)
KEYS = [column.name for column in IDENTITY]


def read_hit_table(table: Table) -> Iterator[Found]:
    """Read the events of a table with the columns `event`, `x`, `y`, `z` and `q`.

    Rows belong to one event if they agree in `event` and in the optional columns `file`, `run` and
    `lumi`. Lengths are in mm, or are converted to mm from a unit in their heading. A table in which
    each event's rows are adjacent is streamed, and any other is held in memory whole.

    Yields:
        The events, in the order of their first rows; a `BadEvent` for one with a bad row.

    Raises:
        InputError: If a column is missing, or the table cannot be read.
    """
    if _is_grouped(table):
        for chunk in _of_whole_events(_chunks(table)):
            yield from _events(chunk, table, is_mixed=False)
    else:
        whole = joined(_chunks(table))
        event_of_row, _ = group_rows(whole[KEYS])
        yield from _events(whole.iloc[event_of_row.argsort(kind="stable")], table, is_mixed=True)


def _chunks(table: Table) -> Iterator[pd.DataFrame]:
    """Yield the table's pieces with all of KEYS as columns, and with bad rows marked."""
    for chunk in read_chunks(table, [*IDENTITY, *HIT], keep_bad_rows=True):
        lost = chunk["event"].abs() >= 2**63
        if chunk["event"].dtype != np.int64:
            lost |= chunk["event"] % 1 != 0
        problem = "event must be a whole number"
        for name in KEYS[:-1]:
            if name not in chunk:
                chunk[name] = np.int8(0)
                continue
            chunk[name] = plain_words(chunk[name])
            if (gaps := _gaps(chunk, name)).any():
                lost, problem = lost | gaps, f"the {name} or event of a row is missing"
        if lost.any():
            if lost.iloc[0]:
                raise InputError(f"{table_name(table)}, line {chunk.index[0]}: {problem}.")
            # A row whose event is unknown is given to the events on either side, and spoils both.
            chunk.loc[lost, PROBLEM] = problem
            rows = pd.Series(range(len(chunk))).mask(lost.to_numpy())
            above, below = (
                chunk.assign(**{key: chunk[key].to_numpy()[near.astype(int)] for key in KEYS})
                for near in (rows.ffill(), rows.bfill().ffill())
            )
            chunk = pd.concat([above, below[lost]]).sort_index(kind="stable")
        yield chunk.astype({"event": "int64"})


def _gaps(chunk: pd.DataFrame, name: str) -> pd.Series:
    """Mark the rows with no `name` that stand beside one that has it and has their other keys."""
    empty = chunk[name] == ""
    if not empty.any():
        return empty
    others = chunk[[key for key in KEYS if key != name and key in chunk]]
    above, below = (
        (others == others.shift(step)).all(axis=1) & ~empty.shift(step, fill_value=True)
        for step in (1, -1)
    )
    return empty & (above | below)


def _of_whole_events(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Cut the pieces of a table again, so that no event lies in two."""
    held = None  # the last event so far, which may go on
    for chunk in filter(len, chunks):
        rows = chunk if held is None else pd.concat([held, chunk])
        if last := _starts(rows)[-1]:
            yield rows.iloc[:last]
        held = rows.iloc[last:]
    if held is not None:
        yield held


def _events(rows: pd.DataFrame, table: Table, is_mixed: bool) -> Iterator[Found]:
    """Yield the events of rows that stand event after event, in blocks where they are alike."""
    starts = _starts(rows)
    problems = {}  # by the event's place in `starts`
    if PROBLEM in rows:
        for row in np.flatnonzero(rows[PROBLEM].notna())[::-1]:
            problem = f"cannot be read: {rows[PROBLEM].iloc[row]}, on line {rows.index[row]}"
            problems[int(starts.searchsorted(row, "right")) - 1] = problem
    hits, lines = rows[[column.name for column in HIT]].to_numpy(float), rows.index.to_numpy()
    keys, bounds = rows[KEYS].iloc[starts], np.append(starts, len(rows))
    numbers, tags = keys["event"].tolist(), keys[KEYS[:-1]].to_numpy(object)

    # A block ends where the file, run or lumi changes, and on either side of a bad event.
    changes = range(len(keys)) if is_mixed else _starts(keys, KEYS[:-1]).tolist()
    cuts = {*changes, *problems, *(place + 1 for place in problems), len(keys)}
    for first, end in itertools.pairwise(sorted(cuts)):
        file, run, lumi = (tag or "" for tag in tags[first])
        own = slice(bounds[first], bounds[end])
        if problem := problems.get(first, ""):
            if file:  # the event is then named by that cell, and not by this table
                problem += f" of {table_name(table)}"
            yield BadEvent(numbers[first], problem, run, lumi, file)
        elif is_mixed:
            yield Cloud(numbers[first], hits[own], False, run, lumi, file, lines[own])
        else:
            lengths = np.diff(bounds[first : end + 1])
            yield Clouds(numbers[first:end], lengths, hits[own], run, lumi, file)


def _is_grouped(table: Table) -> bool:
    """Tell whether the rows of each event stand together."""
    firsts, rows = [], 0
    for chunk in _chunks(table):
        firsts.append(chunk[KEYS].iloc[_starts(chunk)])
        rows += len(chunk)
    blocks = pd.concat(firsts)
    again = blocks.iloc[_starts(blocks)].loc[lambda keys: keys.duplicated()]
    if len(again) and rows > 4 * len(blocks):  # long blocks: no shuffle did this
        log.warning(
            "%s returns to event %d on line %d, and its rows are joined to the earlier ones. If "
            "they are of another run, add a column `run`.",
            table_name(table),
            again["event"].iloc[0],
            again.index[0],
        )
    return again.empty


def _starts(rows: pd.DataFrame, keys: Sequence[str] = KEYS) -> np.ndarray:
    """Return the rows at which any of `keys` changes; by default, those at which events start."""
    changes = np.arange(len(rows)) == 0
    for key in keys:
        values = rows[key].to_numpy()
        changes[1:] |= values[1:] != values[:-1]
    return np.flatnonzero(changes)
