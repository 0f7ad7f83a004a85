"""What `recolab predict` does for track finding. Events are read a chunk at a time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.progress import progress
from recolab.runs.results import Headline, Plot, Results, Step, Table, percent
from recolab.runs.table_writer import TableWriter, writing_table
from recolab.runs.viewer import Viewer
from recolab.tpc.data.events import TAGS, UNKNOWN, Layout, RunName
from recolab.tpc.track_finding.data.beam_line import Z_AXIS, BeamLine
from recolab.tpc.track_finding.data.found_tracks import FoundTracks
from recolab.tpc.track_finding.evaluation.displays import (
    overview,
    show_tracks,
    track_viewer,
    worst_fits,
)
from recolab.tpc.track_finding.evaluation.kinematics import physics_exhibits
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.source import TpcTrackSource
from recolab.tpc.track_finding.spyral import ClusterWriter

DRAWN = 16  # events in the report's figure
FIRST, WORST = 300, 100  # events in its viewer: the first with hits, and the worst fits of the rest
PLOTTED = 200_000  # events in the report's histograms


@dataclass
class _Tally:
    """The counts, events and tables that the report needs, gathered chunk by chunk."""

    events: int = 0
    tracks: int = 0
    hits: int = 0
    noise_hits: int = 0
    viewed: FoundTracks | None = None
    beam_lines: dict[RunName, BeamLine] = field(default_factory=dict)
    event_tables: list[pd.DataFrame] = field(default_factory=list)
    track_tables: list[pd.DataFrame] = field(default_factory=list)

    def add(self, found: FoundTracks) -> None:
        pool = FoundTracks.concatenate([self.viewed, found]) if self.viewed else found
        rows = np.flatnonzero(pool.source.lengths)
        worst = rows[FIRST:][(-worst_fits(pool)[rows[FIRST:]]).argsort(kind="stable")[:WORST]]
        self.viewed = pool[np.append(rows[:FIRST], np.sort(worst))]
        self.beam_lines |= found.beam_lines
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
            unmapped pads keep their rows, as noise with NaN for position and charge. Spyral's
            point clouds also give its cluster files, in `Cluster`.

    Returns:
        A section of the report, with counts, a viewer of the events, and histograms. A set-up
        adds the particles, their kinematics and the excitation spectra.

    Raises:
        InputError: If no event can be used.
    """
    tally, clusters = _Tally(), ClusterWriter(folder)

    def found_in_chunks(by_event: TableWriter, by_track: TableWriter) -> Iterator[FoundTracks]:
        for found in finder.stream(progress(source.stream(), "Finding tracks"), source.setup):
            clusters.append(found)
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
    return _results(source, tally, has_clusters=bool(clusters.written))


def _results(source: TpcTrackSource, tally: _Tally, has_clusters: bool) -> Results:
    events, tracks = pd.concat(tally.event_tables), pd.concat(tally.track_tables)
    noise_share = tally.noise_hits / max(tally.hits, 1)
    summary = (
        f"{tally.events:,} events of {source.path} have {tally.tracks:,} tracks. hits.parquet has "
        "each hit's track, events.csv each vertex, and tracks.csv each track's measures."
    )
    if has_clusters:
        summary += " The folder Cluster has the tracks as Spyral's cluster files."
    metrics: dict[str, float] = {"data/events": tally.events, "tracks/found": tally.tracks}
    exhibits: list[Plot | Table | Viewer] = [
        Plot(
            "tracks_overview",
            f"Tracks, vertices and particle identification, of up to {PLOTTED:,} events.",
            overview(events, tracks, has_beam=source.detector.beam_width is not None),
        ),
    ]
    steps = []
    if tally.viewed and len(tally.viewed.events):
        colouring = "coloured by track. Noise is grey, and a cross is the vertex."
        chosen = f"The first {FIRST} events, and the {WORST} worst fits of the others"
        caption = f"{chosen if tally.events > FIRST else 'The events'}, {colouring}"
        drawn = Plot("tracks", f"The first events, {colouring}", show_tracks(tally.viewed[:DRAWN]))
        exhibits = [track_viewer(tally.viewed, caption), *exhibits, drawn]
        steps.append(Step("Look at the worst fits in the viewer."))
    headlines = [
        Headline("Tracks an event", f"{tally.tracks / tally.events:.2f}"),
        Headline("Hits that are noise", percent(noise_share)),
    ]
    if source.setup:
        line = next(iter(tally.beam_lines.values()), Z_AXIS)
        depth = pd.Series(line.into_frame(events.filter(like="vertex").to_numpy())[:, 2]).median()
        exhibits = [*physics_exhibits(tracks, np.nan_to_num(depth), source.setup), *exhibits]
        named = (tracks["particle"] != UNKNOWN).sum() / max(len(tracks), 1)
        headlines.append(Headline("Tracks with a particle", percent(named)))
    lines = {run: line for run, line in tally.beam_lines.items() if line is not Z_AXIS}
    if lines and source.detector.beam_line is None:
        summary += (
            f" In {len(lines):,} of {len(tally.beam_lines):,} runs the beam is off the z axis."
        )
        exhibits.append(_beam_table(lines))
    metrics["tracks/noise_share"] = noise_share
    return Results("Tracks", summary, metrics, exhibits, headlines, next_steps=steps)


def _beam_table(lines: dict[RunName, BeamLine]) -> Table:
    rows = []
    for (file, run), line in lines.items():
        points = [line.entrance, line.entrance + line.direction * 1000 / line.direction[2]]
        setting = str(np.round(points, 1).tolist()).replace(" ", "")
        rows.append({"file": file, "run": run, "tilt": round(line.tilt, 2), "beam_line": setting})
    return Table(
        "beam_lines",
        "The beam's line as the vertices show it, with its tilt in degrees. To fix one, give it as "
        "data.detector.beam_line.",
        pd.DataFrame(rows),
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
