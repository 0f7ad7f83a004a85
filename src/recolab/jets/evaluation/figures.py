"""The panels, histograms and curves that the evaluators draw."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recolab.runs.reporting.estimates import Estimate, Measurement

PANEL_WIDTH, PANEL_HEIGHT = 3.3, 2.9  # inches
LEAST_WIDTH = 5.0  # inches, for the legend
PT_TICKS = (1, 2, 5, 10, 20, 50, 100, 200, 500)  # GeV

Weighted = tuple[np.ndarray, np.ndarray]  # values, and the weight of each


def pt_range(low: float, high: float) -> str:
    """Return the label of a bin, such as "20 to 30"."""
    return f"{low:g} to {high:g}"


def panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    """Return a new figure and a flat list of its `count` axes, up to `columns` in a row."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    size = (max(PANEL_WIDTH * columns, LEAST_WIDTH), PANEL_HEIGHT * rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def panel_pairs(rows: int) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """Return a new figure with two axes in each of its `rows`, and the pair of each row."""
    figure, all_axes = panels(2 * rows, columns=2)
    return figure, list(zip(all_axes[::2], all_axes[1::2], strict=True))


def add_legend(figure: Figure) -> Figure:
    """Put one legend under all panels, with each label once, and return the figure."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        columns = int(figure.get_figwidth() / 1.6)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    return figure


def histograms(axes: Axes, series: Mapping[str, Weighted], edges: np.ndarray) -> None:
    """Draw a histogram with errors for each label's (values, weights), without the NaNs.

    The first histogram gets a thicker line.
    """
    centres = (edges[1:] + edges[:-1]) / 2
    for rank, (label, (values, weights)) in enumerate(series.items()):
        known, colour = ~np.isnan(values), f"C{rank}"
        sums, _ = np.histogram(values[known], edges, weights=weights[known])
        squares, _ = np.histogram(values[known], edges, weights=weights[known] ** 2)
        axes.stairs(sums, edges, label=label, color=colour, linewidth=1 if rank else 2)
        axes.errorbar(centres, sums, np.sqrt(abs(squares)), fmt="none", color=colour, linewidth=0.6)


def draw_bins(
    axes: Axes,
    edges: Sequence[float],
    bins: Sequence[Estimate | Measurement],
    label: str,
    rank: int,
) -> None:
    """Draw a line with errors against jet pT, on a logarithmic x axis.

    Args:
        axes: The panel.
        edges: The bins' edges in GeV; or, if there is one for each value, the pT of each value.
        bins: The values with their errors.
        label: The line's entry in the legend.
        rank: Chooses the colour. The line of rank 0 is heavier, and lies on top.
    """
    at = np.array(edges) if len(edges) == len(bins) else np.sqrt(np.multiply(edges[1:], edges[:-1]))
    values, errors = np.transpose([(each.value, each.error) for each in bins])
    style: dict[str, Any] = {
        "color": f"C{rank}",
        "linewidth": 1 if rank else 2,
        "zorder": 2 if rank else 3,
    }
    axes.errorbar(at, values, errors, label=label, marker="o", markersize=3, **style)
    axes.set(xscale="log", xlim=(0.9 * edges[0], 1.1 * edges[-1]), xlabel="jet pT [GeV]")
    ticks = [tick for tick in PT_TICKS if edges[0] <= tick <= edges[-1]]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set_xticks([], minor=True)


def log_scale(axes: Axes) -> None:
    """Make the y axis logarithmic, down to a little under the least positive value."""
    values = np.concatenate([[], *(np.asarray(line.get_ydata(), float) for line in axes.lines)])
    if (values > 0).any():
        axes.set_yscale("log", nonpositive="mask")
        axes.set_ylim(values[values > 0].min() / 2, np.nanmax(values) * 2)
