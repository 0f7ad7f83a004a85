"""What `recolab predict` does for track finding. Events are read a chunk at a time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.progress import progress
from recolab.runs.results import Headline, Plot, Results
from recolab.runs.table_writer import TableWriter, writing_table
from recolab.tpc.data.events import TAGS, Events, Layout
from recolab.tpc.track_finding.data.found_tracks import FoundTracks
from recolab.tpc.track_finding.evaluation.displays import overview, show_tracks
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.source import TpcTrackSource

SHOWN = 16  # events that the report draws
PLOTTED = 200_000  # events in the report's histograms


@dataclass
class _Tally:
    """The counts, events and tables that the report needs, gathered chunk by chunk."""

    events: int = 0
    tracks: int = 0
    hits: int = 0
    noise_hits: int = 0
    shown: list[Events] = field(default_factory=list)
    event_tables: list[pd.DataFrame] = field(default_factory=list)
    track_tables: list[pd.DataFrame] = field(default_factory=list)

    def add(self, found: FoundTracks) -> None:
        if self.events < SHOWN:
            self.shown.append(found.source[: SHOWN - self.events])
        if self.events < PLOTTED:
            self.event_tables.append(found.events)
            self.track_tables.append(found.tracks)
        self.events += len(found.events)
        self.tracks += len(found.tracks)
        self.hits += len(found.labels)
        self.noise_hits += int((found.labels < 0).sum())


def predict(finder: TrackFinder, source: TpcTrackSource, folder: Path) -> Results:
    """Find the tracks of all events of `source`, and write them as three tables.

    Args:
        finder: A trained track finder.
        source: The user's events, which are streamed.
        folder: The folder for `hits.parquet`, `events.csv` and `tracks.csv`, which have the columns
            that `FoundTracks` lists. The hits are in the order of the input. The marker hits of
            unmapped pads keep their rows, as noise with NaN for position and charge.

    Returns:
        A section of the report, with counts, pictures of the first 16 events, and histograms.

    Raises:
        InputError: If no event can be used.
    """
    tally = _Tally()

    def found_in_chunks(by_event: TableWriter, by_track: TableWriter) -> Iterator[FoundTracks]:
        for events in progress(source.stream(), "Finding tracks"):
            events = finder.within_limits(events)
            if not len(events):
                continue
            found = finder.find(events)
            by_event.append(found.events)
            by_track.append(found.tracks)
            tally.add(found)
            yield found
        if not tally.events:
            raise source.read_log.nothing_usable(source.path)

    with (
        writing_table(folder / "events.csv") as by_event,
        writing_table(folder / "tracks.csv") as by_track,
        writing_table(folder / "hits.parquet") as by_hit,
    ):
        for rows in _in_input_order(found_in_chunks(by_event, by_track)):
            by_hit.append(rows.astype({name: "str" for name in ("file", *TAGS) if name in rows}))
    return _results(finder, source, tally)


def _results(finder: TrackFinder, source: TpcTrackSource, tally: _Tally) -> Results:
    noise_share = tally.noise_hits / max(tally.hits, 1)
    has_beam = source.detector.beam_width is not None
    return Results(
        "Tracks",
        f"{tally.events:,} events of {source.path} have {tally.tracks:,} tracks. hits.parquet has "
        "each hit's track, events.csv each vertex, and tracks.csv each track's measures.",
        {
            "data/events": tally.events,
            "tracks/found": tally.tracks,
            "tracks/noise_share": noise_share,
        },
        [
            Plot(
                "tracks",
                "The first events, coloured by track. Noise is grey, and a cross is the vertex.",
                show_tracks(finder.find(Events.concatenate(tally.shown))),
            ),
            Plot(
                "tracks_overview",
                f"Tracks, vertices and particle identification, of up to {PLOTTED:,} events.",
                overview(pd.concat(tally.event_tables), pd.concat(tally.track_tables), has_beam),
            ),
        ],
        [
            Headline("Tracks an event", f"{tally.tracks / tally.events:.2f}"),
            Headline("Hits that are noise", f"{noise_share:.1%}"),
        ],
    )


def _in_input_order(chunks: Iterator[FoundTracks]) -> Iterator[pd.DataFrame]:
    """Yield tables with a row for each hit, in the order of the input.

    An input table that interleaves the rows of its events is held in memory whole, to sort it back.
    """
    for mixed_table, group in itertools.groupby(map(_input_rows, chunks), itemgetter(0)):
        parts = (rows for _, rows in group)
        if mixed_table:
            yield pd.concat(parts).sort_index()
        else:
            yield from parts


def _input_rows(found: FoundTracks) -> tuple[str, pd.DataFrame]:
    """Return the name of the chunk's input table, and a row for each hit of the input.

    The name is "" unless that table interleaves the rows of its events.
    """
    events = found.source
    if events.layouts is None or not any(events.layouts):
        return "", found.hits
    layouts = [
        layout or Layout(np.zeros(length, bool))
        for layout, length in zip(events.layouts, events.lengths, strict=True)
    ]
    # Reading dropped the markers of unmapped pads. They come back as noise at a NaN position.
    event_of_row = np.arange(len(events)).repeat([len(layout.is_marker) for layout in layouts])
    read_rows = np.flatnonzero(~np.concatenate([layout.is_marker for layout in layouts]))
    hits = found.hits[[*"xyzq", "track"]].set_axis(read_rows).reindex(range(len(event_of_row)))
    hits["track"] = hits["track"].fillna(-1).astype(np.int64)
    rows = events.identity().iloc[event_of_row].reset_index(drop=True).join(hits)
    if layouts[0].lines is None:
        return "", rows
    lines = np.concatenate([layout.lines for layout in layouts])
    return layouts[0].table, rows.set_axis(lines)
