"""Finding the tracks of a whole run, a chunk at a time; and a simulated run to try it on."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.progress import progress
from recolab.runs.results import Headline, Plot, Results
from recolab.runs.table_writer import TableWriter, writing_table
from recolab.tpc.data.events import TAGS, Events, Layout
from recolab.tpc.track_finding.evaluation.displays import overview, show_tracks
from recolab.tpc.track_finding.models.finder import FoundTracks, TrackFinder
from recolab.tpc.track_finding.source import TrackData

SHOWN = 16
PLOTTED = 200_000  # events in the report's histograms


def predict(finder: TrackFinder, data: TrackData, folder: Path) -> Results:
    """Write `hits.parquet`, `events.csv` and `tracks.csv`."""
    totals, shown, plotted = np.zeros(4, np.int64), list[Events](), []

    def found_in_chunks(by_event: TableWriter, by_track: TableWriter) -> Iterator[FoundTracks]:
        for events in progress(data.stream(), "Finding tracks"):
            events = finder.within_limits(events)
            if not len(events):
                continue
            found = finder.find(events)
            by_event.append(found.events)
            by_track.append(found.tracks)
            if totals[0] < SHOWN:
                shown.append(events[: SHOWN - totals[0]])
            if totals[0] < PLOTTED:
                plotted.append((found.events, found.tracks))
            totals[:] += len(events), len(found.tracks), len(found.labels), (found.labels < 0).sum()
            yield found
        if not totals[0]:
            raise data.read_log.nothing_usable(data.path)

    with (
        writing_table(folder / "events.csv") as by_event,
        writing_table(folder / "tracks.csv") as by_track,
        writing_table(folder / "hits.parquet") as by_hit,
    ):
        for rows in _in_input_order(found_in_chunks(by_event, by_track)):
            by_hit.append(rows.astype({name: "str" for name in ("file", *TAGS) if name in rows}))
    count, tracks, hits, noise = totals.tolist()
    tables = (pd.concat(parts) for parts in zip(*plotted, strict=True))
    return Results(
        "Tracks",
        f"{count:,} events of {data.path} have {tracks:,} tracks. hits.parquet has each hit's "
        "track, events.csv each vertex, and tracks.csv each track's measures.",
        {"data/events": count, "tracks/found": tracks, "tracks/noise_share": noise / max(hits, 1)},
        [
            Plot(
                "tracks",
                "The first events, coloured by track. Noise is grey, and a cross is the vertex.",
                show_tracks(finder.find(Events.concatenate(shown))),
            ),
            Plot(
                "tracks_overview",
                f"Tracks, vertices and particle identification, of up to {PLOTTED:,} events.",
                overview(next(tables), next(tables), data.detector.beam_width is not None),
            ),
        ],
        [
            Headline("Tracks an event", f"{tracks / count:.2f}"),
            Headline("Hits that are noise", f"{noise / max(hits, 1):.1%}"),
        ],
    )


def _in_input_order(chunks: Iterator[FoundTracks]) -> Iterator[pd.DataFrame]:
    """A row for each hit of the input. Only a table that mixes its events is held whole."""
    for table, group in itertools.groupby(map(_as_input, chunks), lambda pair: pair[0]):
        parts = (rows for _, rows in group)
        yield from [pd.concat(parts).sort_index()] if table else parts


def _as_input(found: FoundTracks) -> tuple[str, pd.DataFrame]:
    """With the markers back, as noise with no place. Rows of a mixed table go by its lines."""
    events = found.source
    if events.layouts is None or not any(events.layouts):
        return "", found.hits
    layouts = [
        layout or Layout(np.zeros(length, bool))
        for layout, length in zip(events.layouts, events.lengths, strict=True)
    ]
    owners = np.arange(len(events)).repeat([len(layout.is_marker) for layout in layouts])
    read = np.flatnonzero(~np.concatenate([layout.is_marker for layout in layouts]))
    own = found.hits[[*"xyzq", "track"]].set_axis(read).reindex(range(len(owners)))
    own["track"] = own["track"].fillna(-1).astype(np.int64)
    rows = events.identity().iloc[owners].reset_index(drop=True).join(own)
    if layouts[0].lines is None:
        return "", rows
    return layouts[0].table, rows.set_axis(np.concatenate([layout.lines for layout in layouts]))


def write_sample(data: TrackData, folder: Path) -> Results:
    """`hits.parquet` with each hit's true track, and `truth.csv` with each event's truth."""
    tracks = data.sample.hits[:, 0].astype(int)
    hits = data.events.to_frame().drop(columns="file").assign(track=tracks)
    hits.to_parquet(folder / "hits.parquet", index=False)
    truth = data.sample.truth[data.events.lengths > 0]  # a table cannot hold an empty event
    truth.rename_axis("event").to_csv(folder / "truth.csv")
    return Results(
        "Simulation",
        f"{len(truth):,} simulated {data.detector.title} events are in hits.parquet, with "
        "each hit's true track. truth.csv has their vertices.",
        {"data/events": len(truth)},
    )
