"""Each hit's true track, from the column `track` of hit tables."""

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.headings import Column
from recolab.sources.identity import IDENTITY, group_rows
from recolab.sources.tables import Table, joined, read_chunks, table_name
from recolab.tpc.data.events import Events
from recolab.tpc.readers.checks import MARKER
from recolab.tpc.readers.hit_table import HIT, KEYS
from recolab.tpc.readers.reader import TEXT, EventSource, Reader, paths_in, source_name
from recolab.tpc.readers.text_dump import is_text_dump

TRACK = Column("track", is_id=True)
NEEDED = (
    "To train or score a track finder, give hit tables (CSV or Parquet) with a column `track`: a "
    "whole number for each track of an event, and -1 for noise. `predict` needs none."
)


def read_tracks(source: EventSource, reader: Reader, events: Events) -> tuple[Events, np.ndarray]:
    """Read the hit tables of `events` again, for each hit's true track in the column `track`.

    Args:
        source: The tables: a DataFrame, or paths of CSV or Parquet files.
        reader: The reader that read the tables, which knows which files hold events.
        events: The events that the reader gave, with their hits unchanged.

    Returns:
        The events whose tracks can be read; and (hits,) the track of each of their hits, renumbered
        from 0 in each event, with -1 for noise. Any negative track in a table is noise.

    Raises:
        InputError: If the input has no column `track`. Also if a track is no whole number, unless
            the events were read with `skip_bad_events`.
    """
    tables: list[Table] = [source] if isinstance(source, pd.DataFrame) else []
    if paths := paths_in(source):
        for file in reader.files(paths, reader.new_log()):
            suffix = file.suffix.lower()
            if suffix == ".parquet" or (suffix in TEXT and not is_text_dump(file)):
                tables.append(file)
    # An event is known by its hits, whatever the reader has left out.
    known: dict[bytes, np.ndarray] = {}
    for table in tables:
        known |= _tracks_by_hits(table)
    tracks, is_bad = [np.empty(0, np.int64)], np.zeros(len(events), bool)
    for row in np.flatnonzero(events.lengths).tolist():
        own = known.get(events[row].tobytes())
        if own is None:
            raise InputError(
                f"{source_name(source)} does not say which track a hit is on. {NEEDED}"
            )
        is_bad[row] = np.isnan(own).any()
        if not is_bad[row]:
            tracks.append(np.where(own < 0, -1, np.unique(own[own >= 0]).searchsorted(own)))
    problem = "has a hit whose track is no whole number, or is a float above 2^53; noise is -1"
    return events.without(is_bad, problem), np.concatenate(tracks)


def _tracks_by_hits(table: Table) -> dict[bytes, np.ndarray]:
    """Map the bytes of each event's hits to their tracks' ranks, which are NaN where not whole."""
    try:
        rows = joined(read_chunks(table, [*IDENTITY, *HIT, TRACK], keep_bad_rows=True))
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.') or table_name(table)}. {NEEDED}") from error
    rows = rows[rows["x"] != MARKER]
    hits, rough = rows[[*"xyzq"]].to_numpy(np.float32), rows["track"].to_numpy(float)
    ranks = np.where(rough < 0, -1, pd.factorize(rows["track"], sort=True)[0])
    tracks = np.where(np.isfinite(rough) & (rough == rough.round()), ranks, np.nan)
    groups = group_rows(rows[[key for key in KEYS if key in rows]])[0]
    return {
        hits[own].tobytes(): tracks[own]
        for own in pd.Series(groups).groupby(groups).indices.values()
    }
