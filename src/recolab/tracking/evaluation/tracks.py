"""A track solver beside every baseline, on the same events."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from recolab.cores import sharing_cores
from recolab.runs.loading import shipped_models
from recolab.runs.results import Results
from recolab.settings import check_count
from recolab.tracking.data.tracks import LabelledTracks
from recolab.tracking.evaluation.comparison import IN_ACTS, Baseline, Comparison, recipe_title
from recolab.tracking.evaluation.figures import binned_plot
from recolab.tracking.evaluation.rates import count_tracks
from recolab.tracking.evaluation.tables import Tally, rate_headline
from recolab.tracking.loading import load_solver
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.selection import long_enough, solve_by_hand_rule, solve_greedily
from recolab.tracking.models.tracks.solvers import ActsSolver, BestFirstSolver, TrackSolver
from recolab.tracking.readers import files
from recolab.tracking.readers.tracks import locate_survivors
from recolab.tracking.source import CkfTrackSource, HasSource, source_of

# ACTS's own solvers, by their metrics' name: a title, and the stem of their survivors' files.
_IN_CXX = {
    "greedy_cxx": ("greedy", "tracks_ambi"),
    "score_based_cxx": ("score-based", "tracks_ambi_scorebased"),
}
_DEFINITIONS = (
    "Of the particles with a good track, 'found' keep any real track and 'best' one with the "
    "good track's hits. Duplicates and fakes are shares of the kept tracks."
)


@dataclass(frozen=True)
class TrackEvaluator:
    """Compares a track solver with ACTS's recipe, the greedy solver and the hand rule.

    ACTS's recipe is its own ML method, as in `ActsSolver`. The hand rule needs no network: it ranks
    by most measurements, then fewest outliers, then least chi2.

    The results of ACTS's C++ greedy and score-based solvers get a row each too, if every event has
    that solver's output file.

    Attributes:
        recipe: The network for the row "ACTS's recipe": an ONNX file, a checkpoint or a training's
            folder. None takes the shipped `tracks_acts`, which is ACTS's network retrained.
        max_shared_hits: ACTS's `maximumSharedHits`, for the greedy solver's row and for the row
            that has the model's ranker in ACTS's selection.
    """

    recipe: str | Path | None = None
    max_shared_hits: int = 3

    def __post_init__(self) -> None:
        check_count("evaluator.tracks.max_shared_hits", self.max_shared_hits)
        _ = self._recipe_solver  # a wrong file should show before a training, not after it

    @sharing_cores()
    def __call__(self, model: TrackSolver, source: CkfTrackSource | HasSource) -> Results:
        """Measure the model and the baselines on the events that the model was not trained on.

        Args:
            model: The solver.
            source: A `CkfTrackSource` or a `TrackData`. If the model was trained on all of its
                events, all are measured, and the summary says so.

        Returns:
            The tables `tracks`, `tracks_differences` and `tracks_time`, two figures, and metrics
            such as `tracks/model/best`.
        """
        events = source_of(source)
        comparison = Comparison("tracks", model, self._baselines(model), count_tracks)
        tallies, stems = comparison.tallies, {}
        for method, (title, stem) in _IN_CXX.items():
            tallies[method], stems[method] = Tally(f"{title}, from ACTS's {stem}"), stem
        for file, event in comparison.measure(events):
            for method, stem in list(stems.items()):
                survivors = None
                if solved := files.partner(file, [stem]):
                    with events.read_log.bad_file(solved):
                        survivors = locate_survivors(solved, event)
                if survivors is None:  # a row needs every event
                    del stems[method], tallies[method]
                else:
                    comparison.add(method, event, survivors)
        strongest = ("hand_rule", "greedy", "recipe")
        return comparison.results(
            "Ambiguity solving",
            _DEFINITIONS,
            [
                rate_headline("Particles that keep a real track", tallies, "found", strongest),
                rate_headline("Particles that keep their best track", tallies, "best", strongest),
            ],
            [
                binned_plot("tracks", tallies, small_rates=("duplicates", "fakes")),
                comparison.scores.plot("tracks_scores", "The ranker's scores by label."),
            ],
        )

    @cached_property
    def _recipe_solver(self) -> TrackSolver:
        file = shipped_models()["tracks_acts"] if self.recipe is None else Path(self.recipe)
        return load_solver(file, importer=ActsSolver.from_onnx)

    def _baselines(self, model: TrackSolver) -> dict[str, Baseline]:
        shortest = model.min_measurements
        in_acts = ActsSolver.with_ranker(
            model.ranker, min_measurements=shortest, max_shared_hits=self.max_shared_hits
        )
        recipe = copy(self._recipe_solver)
        recipe.min_measurements = shortest

        def uncleaned(event: LabelledTracks, _: Stopwatch) -> np.ndarray:
            return model.select_uncleaned(event.tracks, Stopwatch())

        def perfect(event: LabelledTracks, _: Stopwatch) -> np.ndarray:
            true_scores = event.labels + event.best + 1.0
            return model.select_by(event.tracks, true_scores, Stopwatch())

        def hand_rule(event: LabelledTracks, watch: Stopwatch) -> np.ndarray:
            with watch("select"):
                return solve_by_hand_rule(event.tracks, shortest)

        def greedy(event: LabelledTracks, watch: Stopwatch) -> np.ndarray:
            with watch("select"):
                eligible = long_enough(event.tracks, shortest)
                return solve_greedily(event.tracks, eligible, self.max_shared_hits)

        baselines = {}
        if isinstance(model, BestFirstSolver) and model.clean and model.cleaner is not None:
            baselines["uncleaned"] = Baseline("this model before cleaning", uncleaned)
        return baselines | {
            "model_in_acts": _as_in_acts(IN_ACTS, in_acts),
            "recipe": _as_in_acts(recipe_title(self.recipe), recipe),
            "perfect": Baseline("perfect ranker, this selection", perfect),
            "none": Baseline("no solver", lambda event, _: np.arange(len(event.tracks))),
            "hand_rule": Baseline("hand rule", hand_rule),
            "greedy": Baseline("greedy, replayed", greedy),
        }


def _as_in_acts(title: str, solver: TrackSolver) -> Baseline:
    """Make a baseline of a solver that, like ACTS's C++, compares nothing with its training."""
    return Baseline(title, lambda event, watch: solver.select_unchecked(event.tracks, watch))
