"""Tables with one hit a row: CSV, Parquet or a DataFrame."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.headings import IN_MM, Column
from recolab.sources.identity import IDENTITY, group_rows
from recolab.sources.tables import PROBLEM, Table, joined, read_chunks, table_name
from recolab.sources.text import plain_words
from recolab.tpc.readers.cloud import BadEvent, Cloud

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


class _Block(NamedTuple):
    """Rows of one event that stand together."""

    key: tuple[Any, ...]  # the values of KEYS
    hits: np.ndarray
    problem: str
    lines: np.ndarray


def read_hit_table(table: Table) -> Iterator[Cloud | BadEvent]:
    """Read the events of a table with the columns `event`, `x`, `y`, `z` and `q`.

    Rows belong to one event if they agree in `event` and in the optional columns `file`, `run` and
    `lumi`. Lengths are in mm, or are converted to mm from a unit in their heading. A table in which
    each event's rows are adjacent is streamed, and any other is held in memory whole.

    Yields:
        The events, in the order of their first rows; a `BadEvent` for one with a bad row.

    Raises:
        InputError: If a column is missing, or the table cannot be read.
    """
    chunks: Iterable[pd.DataFrame] = _chunks(table)
    is_mixed = not _is_grouped(table)
    if is_mixed:
        whole = joined(chunks)
        event_of_row, _ = group_rows(whole[KEYS])
        chunks = [whole.iloc[event_of_row.argsort(kind="stable")]]
    blocks = itertools.chain.from_iterable(map(_blocks, chunks))
    for (file, run, lumi, number), group in itertools.groupby(blocks, lambda block: block.key):
        _, hits, problems, lines = zip(*group, strict=True)
        if problem := next(filter(None, problems), ""):
            if file:  # the event is then named by that cell, and not by this table
                problem += f" of {table_name(table)}"
            yield BadEvent(number, problem, run, lumi, file)
        else:
            places = np.concatenate(lines) if is_mixed else None
            yield Cloud(number, np.concatenate(hits), False, run, lumi, file, places)


def _chunks(table: Table) -> Iterator[pd.DataFrame]:
    """Yield the table's pieces with all of KEYS as columns, and with bad rows marked."""
    for chunk in read_chunks(table, [*IDENTITY, *HIT], keep_bad_rows=True):
        lost = (chunk["event"] % 1 != 0) | (chunk["event"].abs() >= 2**63)
        problem = "event must be a whole number"
        for name in KEYS[:-1]:
            chunk[name] = plain_words(chunk[name]) if name in chunk else 0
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


def _blocks(chunk: pd.DataFrame) -> Iterator[_Block]:
    starts = _starts(chunk)
    problems = [""] * len(starts)
    if PROBLEM in chunk:
        for row in np.flatnonzero(chunk[PROBLEM].notna())[::-1]:
            problem = f"cannot be read: {chunk[PROBLEM].iloc[row]}, on line {chunk.index[row]}"
            problems[starts.searchsorted(row, "right") - 1] = problem
    hits = np.split(chunk[[column.name for column in HIT]].to_numpy(float), starts)[1:]
    keys = chunk[KEYS].iloc[starts].itertuples(index=False, name=None)
    names = ((*(tag or "" for tag in tags), n) for *tags, n in keys)
    return map(_Block, names, hits, problems, np.split(chunk.index.to_numpy(), starts)[1:])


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


def _starts(rows: pd.DataFrame) -> np.ndarray:
    """Return the rows at which the event changes."""
    changes = np.arange(len(rows)) == 0
    for key in KEYS:
        values = rows[key].to_numpy()
        changes[1:] |= values[1:] != values[:-1]
    return np.flatnonzero(changes)
