"""A seed filter beside ACTS's recipe and a plain pT cut, on the same events."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recolab.runs.results import Plot, Results, Table
from recolab.tracking import exhibits
from recolab.tracking.data import SeedData
from recolab.tracking.held_out import held_out_events
from recolab.tracking.loading import load_filter
from recolab.tracking.rates import Rate, Scoreboard
from recolab.tracking.seeds.candidates import ETA, PT, LabelledSeeds
from recolab.tracking.seeds.filters import ActsFilter, SeedFilter
from recolab.tracking.stopwatch import Stopwatch

DEFINITIONS = (
    "'kept' is the share of all seeds. A particle with a good track survives if a kept seed led to "
    "one of its real tracks."
)
CUTS = np.geomspace(1e-6, 100, 4000)  # serves for scores, and for pT in GeV
WORKING_POINTS = (0.99, 0.994, 0.998)


class Curve:
    """Seeds kept and particles surviving at each of `CUTS`."""

    def __init__(self) -> None:
        self._passing = np.zeros((2, len(CUTS)))
        self._totals = np.zeros((2, 1))

    def add_event(self, event: LabelledSeeds, passing_cuts: np.ndarray) -> None:
        for row, values in enumerate((passing_cuts, event.best_by_particle(passing_cuts))):
            self._passing[row] += len(values) - np.searchsorted(np.sort(values), CUTS)
            self._totals[row] += len(values)

    def shares(self) -> np.ndarray:
        """(2, cuts): kept, and surviving."""
        return self._passing / np.maximum(self._totals, 1)

    def kept_at(self, efficiency: float) -> float:
        kept, surviving = self.shares()
        enough = kept[surviving >= efficiency]
        return enough.min() if len(enough) else np.nan


class SeedEvaluator:
    """`recipe` is the network for the row "ACTS's recipe": an ONNX file or a training's folder.

    Without it, that row has the shipped `seeds_acts`, which is ACTS's network retrained.
    """

    def __init__(self, recipe: str | None, pt_cut: float) -> None:
        self.recipe = load_filter(recipe, "seeds_acts")
        self.recipe_name = "retrained" if recipe is None else Path(recipe).name
        self.pt_cut = pt_cut

    def __call__(self, model: SeedFilter, data: SeedData) -> Results:
        event_files, summary = held_out_events(model, data)
        filters = {"model": ("this model", model)}
        if not isinstance(model, ActsFilter):
            in_acts = ActsFilter.around(model.ranker, min_score=model.min_score)
            filters["model_in_acts"] = ("its model.onnx in ACTS's selection", in_acts)
        filters["recipe"] = (f"ACTS's recipe ({self.recipe_name})", self.recipe)
        titles = {name: title for name, (title, _) in filters.items()}
        titles |= {"pt_cut": f"pT above {self.pt_cut:g} GeV", "perfect": "one seed a particle"}
        board, scores = Scoreboard(titles), exhibits.ScoreHistogram()
        curves: dict[str, Curve] = defaultdict(Curve)
        stopwatches: dict[str, Stopwatch] = defaultdict(Stopwatch)

        for number, event in enumerate(data.events(event_files)):
            seeds = event.features
            for name, (_, seed_filter) in filters.items():
                if number == 0:
                    seed_filter.select(seeds)  # compiling and loading are not the step's time
                count_seeds(board.rates[name], event, seed_filter.select(seeds, stopwatches[name]))
                ranked = seed_filter.ranker.score(seeds)
                curves[name].add_event(event, seed_filter.passing_cuts(seeds, ranked))
                if name == "model":
                    scores.add_event(ranked, event.labels)
            count_seeds(board.rates["pt_cut"], event, np.flatnonzero(seeds[:, PT] >= self.pt_cut))
            curves["pt_cut"].add_event(event, seeds[:, PT])
            one_each = event.leads[np.unique(event.leads[:, 1], return_index=True)[1], 0]
            count_seeds(board.rates["perfect"], event, one_each)

        times, time_metrics = exhibits.timing("seeds", stopwatches, titles, len(event_files))
        points, point_metrics = _working_points(board, curves)
        particles = board.rates["model"]["surviving"].total
        sizes = {"seeds/events": len(event_files), "seeds/particles": particles}
        return Results(
            "Seed filtering",
            f"{summary} Particles: {particles}.",
            board.metrics("seeds", "model") | point_metrics | time_metrics | sizes,
            [
                *exhibits.comparison_tables("seeds", board, DEFINITIONS),
                _curve_plot(board, curves),
                points,
                exhibits.binned_plot("seeds", board),
                scores.plot("seeds_scores", "The ranker's scores by label.", model.min_score),
                times,
            ],
        )


def count_seeds(rates: dict[str, Rate], event: LabelledSeeds, kept: np.ndarray) -> None:
    """Add one event's two rates. A seed has its own eta and pT, a particle its good track's."""
    chosen = np.zeros(len(event.features), bool)
    chosen[kept] = True
    rates["kept"].add_event(chosen, event.features[:, ETA], event.features[:, PT])
    surviving = event.best_by_particle(chosen.astype(float)) > 0
    rates["surviving"].add_event(surviving, event.findable_eta, event.findable_pt)


def _working_points(board: Scoreboard, curves: dict[str, Curve]) -> tuple[Table, dict[str, float]]:
    rows, metrics = [], dict[str, float]()
    for method, curve in curves.items():
        kept = {f"{100 * share:g}": curve.kept_at(share) for share in WORKING_POINTS}
        cells = {f"{point}% surviving": 100 * share for point, share in kept.items()}
        rows.append({"method": board.methods[method], **cells})
        metrics |= {f"seeds/{method}/kept_at_{point}": share for point, share in kept.items()}
    caption = "Percent of seeds kept, read off the curves. Empty where no cut lets as many survive."
    return Table("seeds_working_points", caption, pd.DataFrame(rows)), metrics


def _curve_plot(board: Scoreboard, curves: dict[str, Curve]) -> Plot:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for method, curve in curves.items():
        style, rates = exhibits.method_style(board, method), board.rates[method]
        axes.plot(*100 * curve.shares(), **style)
        point = 100 * rates["kept"].value, 100 * rates["surviving"].value
        axes.plot(*point, "o", color=style["color"], zorder=4)
    lowest = min(97, 100 * board.rates["model"]["surviving"].value - 1)
    axes.set(xlabel="seeds kept (%)", ylabel="particles surviving (%)", ylim=(lowest, 100.05))
    axes.set_xlim(0, 70)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return Plot("seeds_curve", "Each method as its cut moves. A dot marks the cut in use.", figure)
