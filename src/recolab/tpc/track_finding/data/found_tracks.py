"""The result of track finding: each hit's track, and tables of the events and of the tracks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from recolab.tpc.data.events import Events

# What the helix fit gives for each track, in this order. Lengths are in the detector's cells.
FIT_COLUMNS = (
    "length",
    "from_vertex",
    "start_x",
    "start_y",
    "start_z",
    "direction_x",
    "direction_y",
    "direction_z",
    "radius",
)


@dataclass(frozen=True, eq=False, repr=False)
class FoundTracks:
    """The tracks and vertices that `TrackFinder.find` found in some events.

    Lengths are in mm, with z as it was read. Each table starts with the columns of
    `Events.identity`, which name the event. The measures in `events` and `tracks` are rounded to
    two decimals.

    Attributes:
        source: The events that were searched, without any that the finder had to skip.
        labels: (hits,) each hit's track, row for row with `source.points`. Tracks count from 0 in
            each event, the one with most peaks first, and noise is -1.
        events: A row for each event, as in `events.csv`: its numbers of `hits` and `tracks`, and
            `vertex_x`, `vertex_y` and `vertex_z`, which are NaN if it has no track.
        tracks: A row for each track, as in `tracks.csv`: its number `track`; the count of its
            `hits` and their summed `charge`, as read; its `length` along the path from first to
            last hit; its `polar` angle from +z and `azimuth` from +x, in degrees; its `radius` of
            curvature on the pad plane, near its start; `start_x`, `start_y` and `start_z` at its
            first hit; and `from_vertex`, the path length from the vertex to that hit. The angles
            are those at the vertex. If the track misses the vertex, they are those at its first
            hit, and `from_vertex` is NaN.
    """

    source: Events
    labels: np.ndarray
    events: pd.DataFrame
    tracks: pd.DataFrame

    @classmethod
    def from_fits(
        cls, events: Events, labels: np.ndarray, vertices: np.ndarray, fits: np.ndarray, cell: float
    ) -> Self:
        """Make the tables from the fitted helices.

        Args:
            events: The events that were searched.
            labels: (hits,) each hit's track in its event, or -1.
            vertices: (events, 3) x, y and z in cells.
            fits: (tracks, len(FIT_COLUMNS)) with lengths in cells. The rows come event after event,
                in the order of the tracks' numbers.
            cell: The length of a cell in mm.
        """
        on_track = labels >= 0
        event_of_hit = np.arange(len(events)).repeat(events.lengths)[on_track]
        track_counts = np.zeros(len(events), np.int64)
        np.maximum.at(track_counts, event_of_hit, labels[on_track] + 1)
        identity = events.identity()
        by_event = identity.assign(hits=events.lengths, tracks=track_counts)
        by_event[["vertex_x", "vertex_y", "vertex_z"]] = (vertices * cell).round(2)

        first_tracks = track_counts.cumsum() - track_counts
        track_of_hit = first_tracks[event_of_hit] + labels[on_track]
        fit = dict(zip(FIT_COLUMNS, fits.T, strict=True))
        transverse = np.hypot(fit["direction_x"], fit["direction_y"])
        measured = {
            "track": np.arange(len(fits)) - first_tracks.repeat(track_counts),
            "hits": np.bincount(track_of_hit, minlength=len(fits)),
            "charge": np.bincount(track_of_hit, events.points[on_track, 3], len(fits)),
            "length": fit["length"] * cell,
            "polar": np.degrees(np.arctan2(transverse, fit["direction_z"])),
            "azimuth": np.degrees(np.arctan2(fit["direction_y"], fit["direction_x"])),
        }
        for name in ("radius", "start_x", "start_y", "start_z", "from_vertex"):
            measured[name] = fit[name] * cell
        names = identity.iloc[np.arange(len(events)).repeat(track_counts)].reset_index(drop=True)
        return cls(events, labels, by_event, names.join(pd.DataFrame(measured).round(2)))

    @property
    def hits(self) -> pd.DataFrame:
        """A table of the hits of `source`: the event's identity, `x`, `y`, `z`, `q` and `track`."""
        return self.source.to_frame().assign(track=self.labels)

    def __repr__(self) -> str:
        return f"<FoundTracks: {len(self.tracks):,} in {len(self.events):,} events>"
