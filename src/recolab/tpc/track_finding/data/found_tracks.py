"""The result of track finding: each hit's track, and tables of the events and of the tracks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from recolab.tpc.data.events import Events, RunName
from recolab.tpc.track_finding.data.beam_line import BeamLine
from recolab.tpc.track_finding.data.setup import Setup


@dataclass(frozen=True, eq=False, repr=False)
class FoundTracks:
    """The tracks and vertices that `TrackFinder.find` found in some events.

    Lengths are in mm. In `events` and `tracks`, z is divided by any `z_scale` of the calibration.
    Each table starts with the columns of `Events.identity`, which name the event. Energies are
    rounded to 0.1 keV, and other measures to two decimals.

    Attributes:
        source: The events that were searched, without any that the finder had to skip.
        labels: (hits,) each hit's track, row for row with `source.points`. Tracks count from 0 in
            each event, the one with most peaks first, and noise is -1.
        events: A row for each event, as in `events.csv`: its numbers of `hits` and `tracks`, and
            `vertex_x`, `vertex_y` and `vertex_z`, which are NaN if it has no track.
        tracks: A row for each track, as in `tracks.csv`: its number `track`; the count of its
            `hits` and their summed `charge`, as read; its `length` along the path from first to
            last hit; its `polar` angle from +z and `azimuth` from +x, in degrees; its `radius` of
            curvature about the field; `start_x`, `start_y` and `start_z` at its first hit;
            `from_vertex`, the path length from the vertex to that hit; `dedx`, its charge for
            each mm of its first arc; and `helix_miss`, the root mean square distance between its
            first hits and their helix. The angles and the radius are those at the vertex. If
            the track misses the vertex, they are those at its first hit, and `from_vertex` is NaN.
            A set-up adds the `particle`, which may be "unknown"; its kinetic `energy` in MeV; the
            `fit_quality`, a chi-square for each degree of freedom; and its `beam_angle` in degrees
            from the beam. A beam adds the `excitation` of the residual nucleus, in MeV.
        beam_lines: The beam's line in each run, by (file, run), if the detector has a beam.
        setup: The set-up with which the tracks were fitted, if any.
    """

    source: Events
    labels: np.ndarray
    events: pd.DataFrame
    tracks: pd.DataFrame
    beam_lines: Mapping[RunName, BeamLine] = field(default_factory=dict)
    setup: Setup | None = None

    @classmethod
    def of(
        cls,
        events: Events,
        labels: np.ndarray,
        vertices: np.ndarray,
        measures: pd.DataFrame,
        beam_lines: Mapping[RunName, BeamLine],
        setup: Setup | None,
    ) -> Self:
        """Make the tables from the fits.

        Args:
            events: The events that were searched.
            labels: (hits,) each hit's track in its event, or -1.
            vertices: (events, 3) x, y and z in mm.
            measures: The columns of `tracks` from `length` on. The rows come event after event, in
                the order of the tracks' numbers.
            beam_lines: As the attribute.
            setup: Likewise.
        """
        on_track = labels >= 0
        event_of_hit = np.arange(len(events)).repeat(events.lengths)[on_track]
        track_counts = np.zeros(len(events), np.int64)
        np.maximum.at(track_counts, event_of_hit, labels[on_track] + 1)
        identity = events.identity()
        by_event = identity.assign(hits=events.lengths, tracks=track_counts)
        vertices = np.where(track_counts[:, None], vertices.round(2), np.nan)
        by_event[["vertex_x", "vertex_y", "vertex_z"]] = vertices

        first_tracks, count = track_counts.cumsum() - track_counts, len(measures)
        track_of_hit = first_tracks[event_of_hit] + labels[on_track]
        names = identity.iloc[np.arange(len(events)).repeat(track_counts)].reset_index(drop=True)
        by_track = names.assign(
            track=np.arange(count) - first_tracks.repeat(track_counts),
            hits=np.bincount(track_of_hit, minlength=count),
            charge=np.bincount(track_of_hit, events.points[on_track, 3], count),
        ).join(measures)
        decimals = dict.fromkeys(["charge", *measures], 2) | {"energy": 4, "excitation": 4}
        return cls(events, labels, by_event, by_track.round(decimals), beam_lines, setup)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the results of one or more chunks of a stream, in their order."""
        return cls(
            Events.concatenate([part.source for part in parts]),
            np.concatenate([part.labels for part in parts]),
            pd.concat([part.events for part in parts], ignore_index=True),
            pd.concat([part.tracks for part in parts], ignore_index=True),
            {run: line for part in parts for run, line in part.beam_lines.items()},
            parts[0].setup,
        )

    def __getitem__(self, which: np.ndarray | slice | list[int]) -> Self:
        """Return the results of the events in some rows, given as a slice, a mask or a list."""
        counts = self.events["tracks"].to_numpy()
        own = counts[which]
        shifts = (counts.cumsum() - counts)[which] - (own.cumsum() - own)
        return replace(
            self,
            source=self.source[which],
            labels=self.labels[self.source.hits_of(which)],
            events=self.events.iloc[which].reset_index(drop=True),
            tracks=self.tracks.iloc[np.arange(own.sum()) + shifts.repeat(own)].reset_index(
                drop=True
            ),
        )

    @property
    def hits(self) -> pd.DataFrame:
        """A table of the hits of `source`: the event's identity, `x`, `y`, `z`, `q` and `track`."""
        return self.source.to_frame().assign(track=self.labels)

    def __repr__(self) -> str:
        return f"<FoundTracks: {len(self.tracks):,} in {len(self.events):,} events>"
