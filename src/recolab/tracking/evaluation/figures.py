"""Tables and figures that the track and seed reports share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recolab.runs.results import Plot, Table
from recolab.tracking.data.tracks import Label
from recolab.tracking.evaluation.rates import BIN_EDGES, Scoreboard
from recolab.tracking.models.selector import Stopwatch

_AXIS_LABELS = {"eta": "η", "pT": "pT (GeV)"}
_SCORE_EDGES = np.linspace(0, 1, 101)


def method_style(board: Scoreboard, method: str) -> dict[str, Any]:
    """One colour for each method in every figure, with the evaluated model in front."""
    style: dict[str, Any] = {"label": board.methods[method]}
    if method == "model":
        return style | {"color": "black", "linewidth": 2, "zorder": 3}
    return style | {"color": f"C{list(board.methods).index(method)}", "linewidth": 1.2}


def comparison_tables(name: str, board: Scoreboard, definitions: str) -> list[Table]:
    paired = "This model minus each other method, in points, with errors paired by event."
    return [
        Table(name, definitions, board.table(), headline=True),
        Table(f"{name}_differences", paired, board.differences_table("model")),
    ]


def binned_plot(name: str, board: Scoreboard, small_rates: Sequence[str] = ()) -> Plot:
    """`small_rates` span decades between methods, and get a logarithmic axis."""
    names = list(board.rates["model"])
    figure = Figure(figsize=(10, 2.5 * len(names) + 1), layout="constrained")
    panels = figure.subplots(len(names), 2, sharex="col", sharey="row", squeeze=False)
    for row, rate in zip(panels, names, strict=True):
        for axes, (axis, edges) in zip(row, BIN_EDGES.items(), strict=True):
            centres = np.sqrt(edges[1:] * edges[:-1]) if axis == "pT" else edges[1:] - 0.25
            for method, rates in board.rates.items():
                values, errors = rates[rate].binned(axis)
                bars = 100 * errors if method == "model" else None
                axes.errorbar(centres, 100 * values, bars, **method_style(board, method))
            axes.grid(alpha=0.3)
        row[0].set_ylabel(f"{rate} (%)")
        if rate in small_rates:
            row[0].set_yscale("symlog", linthresh=0.1)
            row[0].set_ylim(-0.01, 100)
    panels[-1, 1].set_xscale("log")
    for axes, label in zip(panels[-1], _AXIS_LABELS.values(), strict=True):
        axes.set_xlabel(label)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return Plot(f"{name}_rates", "The rates against η and pT. Bars are binomial errors.", figure)


class ScoreHistogram:
    def __init__(self) -> None:
        self.counts = np.zeros((len(Label), len(_SCORE_EDGES) - 1))

    def add_event(self, scores: np.ndarray, labels: np.ndarray) -> None:
        for label in Label:
            self.counts[label] += np.histogram(scores[labels == label], _SCORE_EDGES)[0]

    def plot(self, name: str, caption: str, cut: float | None = None) -> Plot:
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


def timing(
    name: str, stopwatches: Mapping[str, Stopwatch], titles: Mapping[str, str], events: int
) -> tuple[Table, dict[str, float]]:
    """Milliseconds of CPU an event for each method's steps, as a table and as metrics."""
    rows, metrics = [], {}
    for method, stopwatch in stopwatches.items():
        steps = {step: 1e3 * seconds / events for step, seconds in stopwatch.seconds.items()}
        if steps:
            rows.append({"method": titles[method], "total": sum(steps.values()), **steps})
            metrics[f"{name}/{method}/milliseconds"] = sum(steps.values())
    caption = "Milliseconds of CPU an event for each step. Reading files is not counted."
    return Table(f"{name}_time", caption, pd.DataFrame(rows)), metrics
