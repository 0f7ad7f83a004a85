"""The layout and colours that the jet figures share."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PANEL = (3.3, 2.9)  # inches
LEAST_WIDTH = 5.0  # inches, for the legend


def panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    size = (max(PANEL[0] * columns, LEAST_WIDTH), PANEL[1] * rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def add_legend(figure: Figure) -> Figure:
    """One legend under all panels, with each label once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = int(figure.get_figwidth() / 1.6)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    return figure


def histograms(axes: Axes, series: Mapping[str, np.ndarray], edges: np.ndarray) -> None:
    """Outlines with Poisson error bars. The first series is drawn heavier."""
    for rank, (label, values) in enumerate(series.items()):
        counts, _ = np.histogram(values[~np.isnan(values)], edges)
        colour = f"C{rank}"
        axes.stairs(counts, edges, label=label, color=colour, linewidth=1 if rank else 2)
        centres = (edges[1:] + edges[:-1]) / 2
        axes.errorbar(centres, counts, np.sqrt(counts), fmt="none", color=colour, linewidth=0.6)
