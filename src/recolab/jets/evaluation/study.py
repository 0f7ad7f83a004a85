"""What the evaluators share: their skeleton, their tables of scores, and their figures."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recolab.errors import InputError
from recolab.jets.models.baselines.algorithms import Algorithm, Rivals
from recolab.jets.models.clustering import is_dense, size_faults
from recolab.jets.pileup import grid_obstacle
from recolab.jets.sample import Sample
from recolab.jets.source import JetData
from recolab.runs.reporting.estimates import Estimate, Measurement
from recolab.runs.reporting.scoreboard import Scoreboard, with_error
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.settings import check_count

log = logging.getLogger(__name__)

PANEL = (3.3, 2.9)  # inches
LEAST_WIDTH = 5.0  # inches, for the legend
SLOW_DENSE = 2000  # particles; beyond this, a form that holds all pairs takes seconds an event

Weighted = tuple[np.ndarray, np.ndarray]  # values, and the weight of each


@dataclass(frozen=True, kw_only=True)
class Study(ABC):
    """An evaluator. It sees the first `events` of each sample that has the truth which it needs."""

    title: ClassVar[str]
    needs: ClassVar[str] = ""  # one of `Sample.truth`

    rivals: Rivals = field(default_factory=Rivals)
    events: int | None = None

    def __post_init__(self) -> None:
        if self.events is not None:
            check_count(f"evaluator.{type(self).__name__.lower()}.events", self.events)

    def __call__(self, model: Algorithm, data: JetData) -> Results | None:
        samples = [s.head(self.events) for s in data.samples if self.needs in {"", *s.truth}]
        if any(abs(s.weights.sum()) <= 1e-6 * abs(s.weights).sum() for s in samples):
            raise InputError(
                "The events' weights add up to zero, so they have no means. To ignore the "
                "weights, add data.reader.weight=null."
            )
        algorithms = self.rivals.with_model(model)
        for name in list(algorithms)[1:]:
            if any(size_faults(sample.counts, algorithms[name]) for sample in samples):
                log.warning("The rival %s is left out: these events are too large for it.", name)
                del algorithms[name]
        drawn = {next(iter(algorithms)): model} | self.rivals.drawn()
        section = Section(model, data, samples, algorithms, drawn)
        if not samples or (summary := self.fill(section)) is None:
            return None
        summary = " ".join([summary, *sorted(section.remarks)])
        return Results(self.title, summary, section.metrics, section.exhibits, section.headlines)

    @abstractmethod
    def fill(self, section: "Section") -> str | None:
        """Returns the summary, or None if there is nothing to show."""

    def idle_settings(self, command: str, data: JetData) -> dict[str, str]:
        if self.needs and not data.may_hold(self.needs):
            return {"": f"on these events, which have no {self.needs} to judge jets by"}
        return {}


@dataclass
class Section:
    """What a study works on, and what it has found so far."""

    model: Algorithm
    data: JetData
    samples: list[Sample]
    algorithms: dict[str, Algorithm]  # the model, then every rival
    drawn: dict[str, Algorithm]  # the few for figures and the slower studies
    metrics: dict[str, float] = field(default_factory=dict)
    exhibits: list[Table | Plot] = field(default_factory=list)
    headlines: list[Headline] = field(default_factory=list)
    remarks: set[str] = field(default_factory=set)  # sentences that follow the summary

    @property
    def name(self) -> str:
        """The model's."""
        return next(iter(self.algorithms))

    def drawn_for(self, sample: Sample) -> dict[str, Algorithm]:
        """Those of `drawn` that can cluster a sample which a study has filled with pile-up."""
        usable = {}
        for name, algorithm in self.drawn.items():
            is_slow = is_dense(algorithm) and sample.counts.max() > SLOW_DENSE
            if is_slow or size_faults(sample.counts, algorithm):
                self.remarks.add(f"{name} is left out where pile-up makes events too large for it.")
            else:
                usable[name] = algorithm
        return usable

    def board(self, prefix: str, keys: tuple[str, ...] = ("sample", "algorithm")) -> Scoreboard:
        return Scoreboard(prefix, keys, self.metrics)

    def show(self, *exhibits: Table | Plot) -> None:
        self.exhibits += exhibits

    def headline(
        self,
        name: str,
        scores: Mapping[str, Estimate | Measurement],
        lower_wins: bool = False,
        unit: str = "%",
    ) -> None:
        """The model's score, beside the best of the others. With the unit % they are shares.

        Where `lower_wins`, the best is the nearest to zero.
        """
        if self.name not in scores or math.isnan(scores[self.name].value):
            return
        scale = 100 if unit == "%" else 1
        shown = {k: with_error(scale * s.value, scale * s.error) + unit for k, s in scores.items()}
        rivals = sorted(
            list(scores)[1:], key=lambda k: abs(scores[k].value), reverse=not lower_wins
        )
        best = (rivals[0], shown[rivals[0]]) if rivals else ()
        self.headlines.append(Headline(name, shown[self.name], *best))


def area_obstacle(data: JetData) -> str:
    """Why a study cannot subtract by area, in words that follow "has no effect"; or ""."""
    why = grid_obstacle(data.whole, data.max_eta)
    return why and f"here: area subtraction {why}"


def pt_range(low: float, high: float) -> str:
    """The label of a bin."""
    return f"{low:g} to {high:g}"


def panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    size = (max(PANEL[0] * columns, LEAST_WIDTH), PANEL[1] * rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def panel_pairs(rows: int) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """A figure with two panels in each row."""
    figure, all_axes = panels(2 * rows, columns=2)
    return figure, list(zip(all_axes[::2], all_axes[1::2], strict=True))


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


def histograms(axes: Axes, series: Mapping[str, Weighted], edges: np.ndarray) -> None:
    """Outlines of summed weights, with their errors. The first series is drawn heavier."""
    for rank, (label, (values, weights)) in enumerate(series.items()):
        known, colour = ~np.isnan(values), f"C{rank}"
        sums, squares = (
            np.histogram(values[known], edges, weights=weights[known] ** power)[0]
            for power in (1, 2)
        )
        axes.stairs(sums, edges, label=label, color=colour, linewidth=1 if rank else 2)
        centres = (edges[1:] + edges[:-1]) / 2
        axes.errorbar(centres, sums, np.sqrt(abs(squares)), fmt="none", color=colour, linewidth=0.6)


def draw_bins(
    axes: Axes,
    edges: Sequence[float],
    bins: Sequence[Estimate | Measurement],
    label: str,
    rank: int,
) -> None:
    """A line with errors against pT. With one edge for each value, the values lie at the edges.

    The series of `rank` 0 is drawn heavier.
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
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50, 100, 200, 500) if edges[0] <= tick <= edges[-1]]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set_xticks([], minor=True)


def log_scale(axes: Axes) -> None:
    """Make the y axis logarithmic, down to a little under the least value that is not zero."""
    values = np.concatenate([[], *(np.asarray(line.get_ydata(), float) for line in axes.lines)])
    if (values > 0).any():
        axes.set_yscale("log", nonpositive="mask")
        axes.set_ylim(values[values > 0].min() / 2, np.nanmax(values) * 2)
