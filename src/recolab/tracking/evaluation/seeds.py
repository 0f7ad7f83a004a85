"""A seed filter beside ACTS's recipe and a plain pT cut, on the same events."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recolab.cores import sharing_cores
from recolab.runs.loading import shipped_models
from recolab.runs.results import Headline, Plot, Results, Table, percent
from recolab.settings import check_number
from recolab.tracking.data.seeds import PT, LabelledSeeds
from recolab.tracking.evaluation.comparison import IN_ACTS, Baseline, Comparison, recipe_title
from recolab.tracking.evaluation.figures import binned_plot, method_style
from recolab.tracking.evaluation.rates import count_seeds
from recolab.tracking.evaluation.tables import MODEL, Tallies, rate_headline
from recolab.tracking.loading import load_filter
from recolab.tracking.models.seeds.filters import ActsFilter, SeedFilter
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.source import HasSource, SeedSource, source_of

CUTS = np.geomspace(1e-6, 100, 4000)  # serves for scores, and for pT in GeV
WORKING_POINTS = (0.99, 0.994, 0.998)  # shares of surviving particles
_DEFINITIONS = (
    "'kept' is the share of all seeds. A particle with a good track survives if a kept seed "
    "led to one of its real tracks."
)
_SCORES = "Scores by ACTS's label. A particle needs any one of its seeds, so 'good' may be dropped."


class Curve:
    """The seeds that one method keeps, and the particles that survive, at each of `CUTS`."""

    def __init__(self) -> None:
        self._passing = np.zeros((2, len(CUTS)))  # seeds, and particles
        self._totals = np.zeros((2, 1))

    def add_event(self, event: LabelledSeeds, passing_cuts: np.ndarray) -> None:
        """Count one event, given for each seed the highest cut at which the method keeps it.

        Args:
            event: The event's seeds with their truth.
            passing_cuts: (seeds,), as `SeedFilter.passing_cuts` gives them.
        """
        for row, values in enumerate((passing_cuts, event.best_by_particle(passing_cuts))):
            self._passing[row] += len(values) - np.searchsorted(np.sort(values), CUTS)
            self._totals[row] += len(values)

    def shares(self) -> np.ndarray:
        """Return the shares of the seeds kept and of the particles surviving, as (2, cuts)."""
        return self._passing / np.maximum(self._totals, 1)

    def kept_at(self, efficiency: float) -> float:
        """Return the smallest fraction of seeds kept at which `efficiency` of particles survive.

        `efficiency` is a fraction too. The result is NaN if no cut reaches it.
        """
        kept, surviving = self.shares()
        enough = kept[surviving >= efficiency]
        return enough.min() if len(enough) else np.nan


@dataclass(frozen=True)
class SeedEvaluator:
    """Compares a seed filter with ACTS's recipe and with a plain cut on the seeds' pT.

    ACTS's recipe is its own ML method, as in `ActsFilter`. Further rows show the model's ranker in
    ACTS's selection, no filter at all, and a perfect choice of one seed for each particle.

    Attributes:
        recipe: The network for the row "ACTS's recipe": an ONNX file, a checkpoint or a training's
            folder. None takes the shipped `seeds_acts`, which is ACTS's network retrained.
        pt_cut: In GeV, the cut of the baseline that only cuts on pT.
    """

    recipe: str | Path | None = None
    pt_cut: float = 0.9

    def __post_init__(self) -> None:
        check_number("evaluator.seeds.pt_cut", self.pt_cut, 0)
        _ = self._recipe_filter  # a wrong file should show before a training, not after it

    @sharing_cores()
    def __call__(self, model: SeedFilter, source: SeedSource | HasSource) -> Results:
        """Measure the model and the baselines on the events that the model was not trained on.

        Args:
            model: The filter.
            source: A `SeedSource` or a `SeedData`. If the model was trained on all of its events,
                all are measured, and the summary says so.

        Returns:
            The tables `seeds`, `seeds_differences`, `seeds_working_points` and `seeds_time`, three
            figures, and metrics such as `seeds/model/kept`.
        """
        in_acts = _AsInActs(
            ActsFilter.with_ranker(model.ranker_for_acts(), min_score=model.min_score)
        )
        recipe = _AsInActs(self._recipe_filter)
        baselines = {
            "model_in_acts": Baseline(IN_ACTS, in_acts.select),
            "recipe": Baseline(recipe_title(self.recipe), recipe.select),
            "pt_cut": Baseline(f"pT above {self.pt_cut:g} GeV", self._above_pt_cut),
            "none": Baseline("no filter", lambda event, _: np.arange(len(event.features))),
            "perfect": Baseline("one seed a particle", _one_seed_a_particle),
        }
        comparison = Comparison("seeds", model, baselines, count_seeds)
        curves = defaultdict[str, Curve](Curve)
        for _, event in comparison.measure(source_of(source)):
            unjudged, _causes = model.find_out_of_domain(event.seeds)
            passing_cuts = {
                MODEL: model.passing_cuts(event.features, comparison.latest_scores, unjudged),
                "model_in_acts": in_acts.latest_cuts,
                "recipe": recipe.latest_cuts,
                "pt_cut": event.features[:, PT],
            }
            for method, cuts in passing_cuts.items():
                curves[method].add_event(event, cuts)

        tallies = comparison.tallies
        points, metrics = _working_points(tallies, curves)
        return comparison.results(
            "Seed filtering",
            _DEFINITIONS,
            _headlines(tallies, curves),
            [
                _curve_plot(tallies, curves),
                points,
                binned_plot("seeds", tallies),
                comparison.scores.plot("seeds_scores", _SCORES, model.min_score),
            ],
            metrics,
        )

    @cached_property
    def _recipe_filter(self) -> SeedFilter:
        file = shipped_models()["seeds_acts"] if self.recipe is None else Path(self.recipe)
        return load_filter(file, importer=ActsFilter.from_onnx)

    def _above_pt_cut(self, event: LabelledSeeds, _: Stopwatch) -> np.ndarray:
        return np.flatnonzero(event.features[:, PT] >= self.pt_cut)


class _AsInActs:
    """A filter that judges every seed, as in ACTS's C++, and notes each seed's passing cut."""

    def __init__(self, seed_filter: SeedFilter) -> None:
        self._filter = seed_filter
        self.latest_cuts = np.zeros(0)

    def select(self, event: LabelledSeeds, watch: Stopwatch) -> np.ndarray:
        """Return the indices of the kept seeds."""
        with watch("rank"):
            scores = self._filter.scores(event.seeds)
        with watch("select"):
            unjudged = np.zeros(len(scores), bool)
            self.latest_cuts = self._filter.passing_cuts(event.features, scores, unjudged)
        return np.flatnonzero(self.latest_cuts >= np.float32(self._filter.min_score))


def _one_seed_a_particle(event: LabelledSeeds, _: Stopwatch) -> np.ndarray:
    seeds, particles = event.leads.T
    return seeds[np.unique(particles, return_index=True)[1]]


def _headlines(tallies: Tallies, curves: dict[str, Curve]) -> list[Headline]:
    """Set the model beside the baseline that keeps the fewest seeds where as many survive."""
    rates = tallies[MODEL].rates
    reached = rates["surviving"].estimate.value
    needs = {method: curves[method].kept_at(reached) for method in ("recipe", "pt_cut")}
    strongest = min(needs, key=lambda method: np.nan_to_num(needs[method], nan=np.inf))
    title = "a pT cut" if strongest == "pt_cut" else tallies["recipe"].title
    kept = Headline(
        "Seeds kept",
        percent(rates["kept"].estimate.value),
        f"{title}, set to lose no more",
        percent(needs[strongest]) if np.isfinite(needs[strongest]) else "out of reach",
    )
    return [rate_headline("Particles surviving", tallies, "surviving", [strongest]), kept]


def _working_points(tallies: Tallies, curves: dict[str, Curve]) -> tuple[Table, dict[str, float]]:
    rows, metrics = [], dict[str, float]()
    for method, curve in curves.items():
        kept = {f"{100 * share:g}": curve.kept_at(share) for share in WORKING_POINTS}
        cells = {f"{point}% surviving": 100 * share for point, share in kept.items()}
        rows.append({"method": tallies[method].title, **cells})
        metrics |= {f"seeds/{method}/kept_at_{point}": share for point, share in kept.items()}
    caption = "Percent of seeds kept, read off the curves. Empty where no cut lets as many survive."
    return Table("seeds_working_points", caption, pd.DataFrame(rows)), metrics


def _curve_plot(tallies: Tallies, curves: dict[str, Curve]) -> Plot:
    def percent(method: str, rate: str) -> float:
        return 100 * tallies[method].rates[rate].estimate.value

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for method, curve in curves.items():
        style = method_style(tallies, method)
        axes.plot(*100 * curve.shares(), **style)
        point = percent(method, "kept"), percent(method, "surviving")
        axes.plot(*point, "o", color=style["color"], zorder=4)
    lowest = min(97, percent(MODEL, "surviving") - 1)
    axes.set(xlabel="seeds kept (%)", ylabel="particles surviving (%)", ylim=(lowest, 100.05))
    axes.set_xlim(0, max(70, percent(MODEL, "kept") + 2))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return Plot("seeds_curve", "Each method as its cut moves. A dot marks the cut in use.", figure)
