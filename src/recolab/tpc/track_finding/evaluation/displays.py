"""Pictures of events, coloured by track."""

import math
from collections.abc import Mapping
from pathlib import PurePath

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from recolab.errors import InputError
from recolab.runs.reporting.figures import new_figure
from recolab.runs.results import literal
from recolab.tpc.track_finding.data.found_tracks import FoundTracks

MOST_SHOWN = 40  # events in one figure
# Matplotlib's ten colours without its grey, and then a light grey for noise, whose label is -1.
COLOURS = np.array([*np.delete(colormaps["tab10"](range(10))[:, :3], 7, axis=0), (0.75,) * 3])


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
    vertices = found.events[["vertex_x", "vertex_y", "vertex_z"]].to_numpy()
    for row, cloud in enumerate(events):
        title = str(events.numbers[row])
        if len(set(events.files)) > 1:
            title = f"{PurePath(events.files[row]).stem[:14]}:{title}"
        for (name, labels), views in zip(labellings.items(), panels[row], strict=True):
            ranks = _ranks_by_size(labels[events.starts[row] : events.starts[row + 1]].astype(int))
            order = ranks.argsort(kind="stable")  # noise is drawn first, under the tracks
            colours = COLOURS[np.where(ranks < 0, -1, ranks % (len(COLOURS) - 1))][order]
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
            to magnetic rigidity, against charge per length, as suits the AT-TPC. Otherwise it is of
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
        x = tracks["charge"] / tracks["length"]
        y = tracks["radius"] / np.sin(np.radians(tracks["polar"]))
        plane.set(xlabel="charge / length (counts / mm)", ylabel="radius / sin(polar) (mm)")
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
