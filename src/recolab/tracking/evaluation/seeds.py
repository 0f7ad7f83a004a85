"""A seed filter beside ACTS's recipe and a plain pT cut, on the same events."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recolab.runs.results import Headline, Plot, Results, Table
from recolab.settings import check_number
from recolab.tracking.data.seeds import ETA, PT, LabelledSeeds
from recolab.tracking.evaluation import figures as exhibits
from recolab.tracking.evaluation.comparison import IN_ACTS, Comparison, Method, recipe_title
from recolab.tracking.evaluation.rates import Rate, Scoreboard
from recolab.tracking.loading import load_filter
from recolab.tracking.models.seeds.filters import ActsFilter, SeedFilter
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.source import SeedData

CUTS = np.geomspace(1e-6, 100, 4000)  # serves for scores, and for pT in GeV
WORKING_POINTS = (0.99, 0.994, 0.998)
_SCORES = "Scores by ACTS's label. A particle needs any one of its seeds, so 'good' may be dropped."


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


class SeedComparison(Comparison):
    NAME, TITLE = "seeds", "Seed filtering"
    DEFINITIONS = (
        "'kept' is the share of all seeds. A particle with a good track survives if a kept seed "
        "led to one of its real tracks."
    )

    @staticmethod
    def count(rates: dict[str, Rate], event: LabelledSeeds, kept: np.ndarray) -> np.ndarray:
        """A seed has its own eta and pT, a particle its good track's."""
        chosen = np.zeros(len(event.features), bool)
        chosen[kept] = True
        rates["kept"].add_event(chosen, event.features[:, ETA], event.features[:, PT])
        surviving = event.best_by_particle(chosen.astype(float)) > 0
        rates["surviving"].add_event(surviving, event.findable_eta, event.findable_pt)
        return event.findable_names[surviving]

    @staticmethod
    def findable_eta(event: LabelledSeeds) -> np.ndarray:
        return event.findable_eta


class SeedEvaluator:
    """`recipe` is the network for the row "ACTS's recipe": an ONNX file or a training's folder.

    Without it, that row has the shipped `seeds_acts`, which is ACTS's network retrained.
    """

    def __init__(self, recipe: str | Path | None = None, pt_cut: float = 0.9) -> None:
        check_number("evaluator.seeds.pt_cut", pt_cut, 0)
        self.recipe = load_filter(recipe, "seeds_acts")
        self.recipe_title = recipe_title(recipe)
        self.pt_cut = pt_cut

    def __call__(self, model: SeedFilter, data: SeedData) -> Results:
        in_acts = ActsFilter.around(model.ranker_for_acts(), min_score=model.min_score)
        cuts: dict[str, np.ndarray] = {}  # by method, each seed's passing cut in the latest event

        def method(name: str, chosen: SeedFilter) -> Method:
            def choose(event: LabelledSeeds, watch: Stopwatch) -> np.ndarray:
                with watch("rank"):
                    scores = chosen.scores(event.seeds)
                with watch("select"):
                    none = np.zeros(len(scores), bool)
                    cuts[name] = chosen.passing_cuts(event.features, scores, none)
                return np.flatnonzero(cuts[name] >= np.float32(chosen.min_score))

            return choose

        methods: dict[str, tuple[str, Method]] = {
            "model_in_acts": (IN_ACTS, method("model_in_acts", in_acts)),
            "recipe": (self.recipe_title, method("recipe", self.recipe)),
            "pt_cut": (
                f"pT above {self.pt_cut:g} GeV",
                lambda event, _: np.flatnonzero(event.features[:, PT] >= self.pt_cut),
            ),
            "none": ("no filter", lambda event, _: np.arange(len(event.features))),
            "perfect": (
                "one seed a particle",
                lambda e, _: e.leads[np.unique(e.leads[:, 1], return_index=True)[1], 0],
            ),
        }
        comparison, curves = SeedComparison(model, methods), defaultdict[str, Curve](Curve)
        for _, event in comparison.measure(data):
            seeds, unjudged = event.features, model.unjudged(event.seeds)[0]
            own = model.passing_cuts(seeds, comparison.latest_scores, unjudged)
            for name, passing in {"model": own, **cuts, "pt_cut": seeds[:, PT]}.items():
                curves[name].add_event(event, passing)

        board = comparison.board
        points, metrics = _working_points(board, curves)
        # The strongest baseline keeps the fewest seeds where as many particles survive.
        reached = board.rates["model"]["surviving"].estimate.value
        needs = {name: curves[name].kept_at(reached) for name in ("recipe", "pt_cut")}
        rival = min(needs, key=lambda name: np.nan_to_num(needs[name], nan=np.inf))
        kept = Headline(
            "Seeds kept",
            f"{board.rates['model']['kept'].estimate.value:.1%}",
            f"{'a pT cut' if rival == 'pt_cut' else self.recipe_title}, set to lose no more",
            f"{needs[rival]:.1%}" if np.isfinite(needs[rival]) else "out of reach",
        )
        return comparison.results(
            [board.headline("Particles surviving", "surviving", [rival]), kept],
            [
                _curve_plot(board, curves),
                points,
                exhibits.binned_plot("seeds", board),
                comparison.scores.plot("seeds_scores", _SCORES, model.min_score),
            ],
            metrics,
        )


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
        point = 100 * rates["kept"].estimate.value, 100 * rates["surviving"].estimate.value
        axes.plot(*point, "o", color=style["color"], zorder=4)
    lowest = min(97, 100 * board.rates["model"]["surviving"].estimate.value - 1)
    axes.set(xlabel="seeds kept (%)", ylabel="particles surviving (%)", ylim=(lowest, 100.05))
    axes.set_xlim(0, max(70, 100 * board.rates["model"]["kept"].estimate.value + 2))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return Plot("seeds_curve", "Each method as its cut moves. A dot marks the cut in use.", figure)
