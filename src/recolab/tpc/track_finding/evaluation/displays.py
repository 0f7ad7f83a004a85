"""Pictures of events, coloured by track."""

import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from recolab.errors import InputError
from recolab.runs.colours import colour
from recolab.runs.reporting.figures import new_figure
from recolab.runs.results import literal
from recolab.runs.viewer import Plane, Viewer
from recolab.tpc.track_finding.data.found_tracks import FoundTracks
from recolab.tpc.track_finding.data.peaks import z_scales

MOST_SHOWN = 40  # events in one figure


def show_tracks(found: FoundTracks, others: Mapping[str, np.ndarray] | None = None) -> Figure:
    """Draw each event in the x-y and z-y projections, with its hits coloured by track.

    Noise is grey, and a cross marks the vertex.

    Args:
        found: The result of `TrackFinder.find` for 1 to 40 events.
        others: Further labellings to draw beside the finder's, by name, such as the truth. Each
            has a track number for each hit, like `found.labels`.

    Raises:
        InputError: If there is no event, or there are more than 40.
    """
    events, labellings = found.source, {"recolab": found.labels, **(others or {})}
    if not 0 < len(events) <= MOST_SHOWN:
        raise InputError(
            f"show_tracks draws 1 to {MOST_SHOWN} events, not {len(events):,}. Find those of "
            "events[:12]."
        )
    across = min(max(4 // len(labellings), 1), len(events))
    rows, columns = math.ceil(len(events) / across), 2 * across * len(labellings)
    figure = new_figure(2.0 * columns, 2.0 * rows + 0.2)
    panels = figure.subplots(rows, columns, squeeze=False).reshape(-1, len(labellings), 2)
    for axes in panels[len(events) :].flat:
        axes.set_visible(False)
    vertices = _vertices_as_read(found)
    for row, cloud in enumerate(events):
        title = str(events.numbers[row])
        if len(set(events.files)) > 1:
            title = f"{PurePath(events.files[row]).stem[:14]}:{title}"
        for (name, labels), views in zip(labellings.items(), panels[row], strict=True):
            ranks = _ranks_by_size(labels[events.starts[row] : events.starts[row + 1]].astype(int))
            order = ranks.argsort(kind="stable")  # noise is drawn first, under the tracks
            colours = [colour(rank) for rank in ranks[order]]
            for axes, axis in zip(views, (0, 2), strict=True):
                size = 5 if len(cloud) > 100 else 14
                axes.scatter(cloud[order, axis], cloud[order, 1], size, colours, linewidths=0)
                if labels is found.labels:
                    axes.plot(vertices[row, axis], vertices[row, 1], "k+")
                axes.tick_params(labelsize=6)
                axes.set_xlabel(f"{'xyz'[axis]} (mm)", fontsize=6, labelpad=0)
            views[0].set_aspect("equal", "datalim")
            views[0].set_ylabel("y (mm)", fontsize=6, labelpad=0)
            views[0].set_title(literal(f"{title}, {name}" if others else title), fontsize=8)
    return figure


def worst_fits(found: FoundTracks) -> np.ndarray:
    """Return each event's highest `fit_quality` or, with no set-up, its highest `helix_miss`.

    An event with no fitted track gets NaN.
    """
    event_of_track = np.arange(len(found.events)).repeat(found.events["tracks"])
    misses = found.tracks["fit_quality" if found.setup else "helix_miss"]
    return misses.groupby(event_of_track).max().reindex(range(len(found.events))).to_numpy()


def track_viewer(found: FoundTracks, caption: str) -> Viewer:
    """Make the report's viewer of some events that have hits, with the worst fits first."""
    events, worst, counts = found.source, worst_fits(found), found.events["tracks"].to_numpy()
    tracked = np.column_stack([events.points[:, :3], found.labels])
    hits = [
        own[np.lexsort([cloud[:, 3], own[:, 3] >= 0])]  # noise is drawn first, and dropped first
        for own, cloud in zip(np.split(tracked, events.starts[1:-1]), events, strict=True)
    ]
    low, high = (
        end.reduceat(tracked[:, :3], events.starts[:-1]) for end in (np.minimum, np.maximum)
    )
    halves = 0.52 * (high - low) + 2
    halves[:, :2] = halves[:, :2].max(axis=1, keepdims=True)
    tracks = iter(found.tracks.to_dict("records"))
    facts = [
        {"hits": f"{length:,}", "tracks": str(count)}
        | {f"track {index}": _described(next(tracks)) for index in range(count)}
        for length, count in zip(events.lengths, counts, strict=True)
    ]
    measure = "worst χ² / ndf" if found.setup else "worst helix_miss (mm)"
    galleries = {
        "worst fits first": (-worst).argsort(kind="stable"),
        "in the order of reading": np.arange(len(events)),
        "with no track": np.flatnonzero(counts == 0),
    }
    return Viewer(
        caption,
        events.identity(),
        hits,
        (low + high)[:, None] / 2 + np.stack([-halves, halves], axis=1),
        facts,
        [
            Plane("z of the vertex (mm)", measure, np.column_stack([found.events.vertex_z, worst])),
            Plane("hits", "tracks", np.column_stack([events.lengths, counts])),
        ],
        galleries,
        [""] * len(events),
        vertices=_vertices_as_read(found),
    )


def _described(track: Mapping[Any, Any]) -> str:
    words = [f"{track['hits']:,} hits", f"{track['length']:.0f} mm", f"{track['polar']:.0f}°"]
    words += [f"{track['helix_miss']:.1f} mm off its helix", track.get("particle", "")]
    forms = {"energy": "{:.2f} MeV", "excitation": "excitation {:.2f} MeV"}
    forms["fit_quality"] = "χ² / ndf {:.1f}"
    words += [form.format(track[name]) for name, form in forms.items() if pd.notna(track.get(name))]
    return ", ".join(filter(None, words))


def _vertices_as_read(found: FoundTracks) -> np.ndarray:
    vertices = found.events[["vertex_x", "vertex_y", "vertex_z"]].to_numpy(copy=True)
    vertices[:, 2] *= z_scales(found.source)
    return vertices


def _ranks_by_size(labels: np.ndarray) -> np.ndarray:
    """Renumber the tracks from the largest, so that a track has one colour in all labellings."""
    sizes = np.bincount(labels + 1)[1:]
    ranks = (-sizes).argsort(kind="stable").argsort()
    return np.append(ranks, -1)[labels]


def overview(events: pd.DataFrame, tracks: pd.DataFrame, has_beam: bool) -> Figure:
    """Plot histograms of the tracks per event, the vertices' z, and particle identification.

    Args:
        events: A table like `FoundTracks.events`.
        tracks: A table like `FoundTracks.tracks`.
        has_beam: If true, the identification plot is of radius / sin(polar), which is proportional
            to magnetic rigidity, against `dedx`, as suits the AT-TPC. Otherwise it is of
            length against charge.
    """
    figure = new_figure(11, 3.2)
    counts, vertices, plane = figure.subplots(1, 3)
    counts.bar(*np.unique(events["tracks"], return_counts=True))
    counts.set(xlabel="tracks", ylabel="events")
    counts.xaxis.get_major_locator().set_params(integer=True)
    vertices.hist(events["vertex_z"].dropna(), 40)
    vertices.set(xlabel="z of the vertex (mm)", ylabel="events")
    if has_beam:  # and so, in the AT-TPC, a field
        x = tracks["dedx"]
        y = tracks["radius"] / np.sin(np.radians(tracks["polar"]))
        plane.set(xlabel="dedx (counts / mm)", ylabel="radius / sin(polar) (mm)")
    else:
        x, y = tracks["charge"], tracks["length"]
        plane.set(xlabel="charge (counts)", ylabel="length (mm)")
    points = np.column_stack([x, y])
    points = points[(np.isfinite(points) & (points > 0)).all(axis=1)]
    if len(points):
        low, high = np.quantile(points, [0.01, 0.99], axis=0)
        bins = list(np.geomspace(low / 1.3, high * 1.3, 50, axis=1))
        plane.hist2d(*points.T, bins, norm=LogNorm(0.7))
        plane.set(xscale="log", yscale="log")
    return figure
