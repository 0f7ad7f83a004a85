"""The figures that the reports on tracks and seeds share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from recolab.runs.results import Plot
from recolab.tracking.data.tracks import Label
from recolab.tracking.evaluation.rates import BIN_EDGES
from recolab.tracking.evaluation.tables import MODEL, Tallies

_AXIS_LABELS = {"eta": "η", "pT": "pT (GeV)"}
_SCORE_EDGES = np.linspace(0, 1, 101)


def method_style(tallies: Tallies, method: str) -> dict[str, Any]:
    """Give matplotlib's keywords for a method's line: one colour in every figure.

    The evaluated model is black, and lies in front.
    """
    style: dict[str, Any] = {"label": tallies[method].title}
    if method == MODEL:
        return style | {"color": "black", "linewidth": 2, "zorder": 3}
    return style | {"color": f"C{list(tallies).index(method)}", "linewidth": 1.2}


def binned_plot(prefix: str, tallies: Tallies, small_rates: Sequence[str] = ()) -> Plot:
    """Draw each rate of each method against eta and against pT, as the plot `<prefix>_rates`.

    Args:
        prefix: The start of the plot's name.
        tallies: The methods.
        small_rates: The rates that span decades between methods, and get a logarithmic axis.
    """
    names = list(tallies[MODEL].rates)
    figure = Figure(figsize=(10, 2.5 * len(names) + 1), layout="constrained")
    panels = figure.subplots(len(names), 2, sharex="col", sharey="row", squeeze=False)
    for row, rate in zip(panels, names, strict=True):
        for axes, (axis, edges) in zip(row, BIN_EDGES.items(), strict=True):
            lower, upper = edges[:-1], edges[1:]
            centres = np.sqrt(lower * upper) if axis == "pT" else (lower + upper) / 2
            for method, tally in tallies.items():
                values, errors = tally.rates[rate].binned(axis)
                bars = 100 * errors if method == MODEL else None
                axes.errorbar(centres, 100 * values, bars, **method_style(tallies, method))
            axes.grid(alpha=0.3)
        row[0].set_ylabel(f"{rate} (%)")
        if rate in small_rates:
            row[0].set_yscale("symlog", linthresh=0.1)
            row[0].set_ylim(-0.01, 100)
    panels[-1, 1].set_xscale("log")
    for axes, label in zip(panels[-1], _AXIS_LABELS.values(), strict=True):
        axes.set_xlabel(label)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return Plot(f"{prefix}_rates", "The rates against η and pT. Bars are binomial errors.", figure)


class ScoreHistogram:
    """Histograms of a ranker's scores over many events, one each for good, duplicate and fake."""

    def __init__(self) -> None:
        self.counts = np.zeros((len(Label), len(_SCORE_EDGES) - 1))

    def add_event(self, scores: np.ndarray, labels: np.ndarray) -> None:
        """Count one event's `scores`, which lie from 0 to 1, each with its candidate's `Label`."""
        for label in Label:
            self.counts[label] += np.histogram(scores[labels == label], _SCORE_EDGES)[0]

    def plot(self, name: str, caption: str, cut: float | None = None) -> Plot:
        """Draw the three histograms, with a line at the score `cut` if one is given."""
        figure = Figure(figsize=(6, 3.4), layout="constrained")
        axes = figure.subplots()
        for label in reversed(Label):
            axes.stairs(self.counts[label], _SCORE_EDGES, label=label.name.lower())
        if cut is not None:
            axes.axvline(cut, color="grey", linestyle=":", label="cut")
        axes.set_yscale("symlog", linthresh=1)
        axes.set(xlabel="score", ylabel="candidates", xlim=(0, 1))
        figure.legend(loc="outside upper center", ncols=4)
        return Plot(name, caption, figure)
