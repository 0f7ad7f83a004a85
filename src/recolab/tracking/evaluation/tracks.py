"""A track solver beside every baseline, on the same events."""

from collections import defaultdict
from copy import copy
from pathlib import Path

import numpy as np

from recolab.runs.results import Results
from recolab.settings import check_count
from recolab.tracking.data.tracks import ETA, Label, LabelledTracks
from recolab.tracking.evaluation import figures as exhibits
from recolab.tracking.evaluation.comparison import IN_ACTS, Comparison, Method, recipe_title
from recolab.tracking.evaluation.rates import Rate
from recolab.tracking.loading import load_solver
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.selection import long_enough, solve_by_hand_rule, solve_greedily
from recolab.tracking.models.tracks.solvers import ActsSolver, BestFirstSolver, TrackSolver
from recolab.tracking.readers import files
from recolab.tracking.readers.tracks import locate_survivors
from recolab.tracking.source import TrackData

# ACTS's own solvers, by their metrics' name: a title, and the stem of their survivors' files.
IN_CXX = {
    "greedy_cxx": ("greedy", "tracks_ambi"),
    "score_based_cxx": ("score-based", "tracks_ambi_scorebased"),
}


class TrackComparison(Comparison):
    NAME, TITLE = "tracks", "Ambiguity solving"
    DEFINITIONS = (
        "Of the particles with a good track, 'found' keep any real track and 'best' one with the "
        "good track's hits. Duplicates and fakes are shares of the kept tracks."
    )

    @staticmethod
    def count(rates: dict[str, Rate], event: LabelledTracks, kept: np.ndarray) -> np.ndarray:
        """A particle has its good track's eta and pT."""
        eta, pt = event.tracks.features[:, ETA], event.pt
        good = event.findable
        fake = event.labels[kept] == Label.FAKE
        for name, tracks in [("found", kept[~fake]), ("best", kept[event.best[kept]])]:
            passed = np.isin(event.particles[good], event.particles[tracks])
            rates[name].add_event(passed, eta[good], pt[good])
        duplicate = ~fake
        firsts = np.unique(event.particles[kept[~fake]], return_index=True)[1]
        duplicate[np.flatnonzero(~fake)[firsts]] = False
        rates["duplicates"].add_event(duplicate, eta[kept], pt[kept])
        rates["fakes"].add_event(fake, eta[kept], pt[kept])
        return event.names[event.particles[kept[~fake]]]

    @staticmethod
    def findable_eta(event: LabelledTracks) -> np.ndarray:
        return event.tracks.features[event.findable, ETA]


class TrackEvaluator:
    """`recipe` is the network for the row "ACTS's recipe": an ONNX file or a training's folder.

    Without it, that row has the shipped `tracks_acts`, which is ACTS's network retrained.
    """

    def __init__(self, recipe: str | Path | None = None, max_shared_hits: int = 3) -> None:
        check_count("evaluator.tracks.max_shared_hits", max_shared_hits)
        self.recipe = load_solver(recipe, "tracks_acts")
        self.recipe_title = recipe_title(recipe)
        self.max_shared_hits = max_shared_hits

    def __call__(self, model: TrackSolver, data: TrackData) -> Results:
        comparison = TrackComparison(model, self._methods(model))
        board, in_cxx = comparison.board, dict(IN_CXX)
        for name, (title, stem) in in_cxx.items():
            board.methods[name], board.rates[name] = (
                f"{title}, from ACTS's {stem}",
                defaultdict(Rate),
            )
        for file, event in comparison.measure(data):
            for name, (_, stem) in list(in_cxx.items()):
                survivors = None
                if solved := files.partner(file, [stem]):
                    with data.read_log.bad_file(solved):
                        survivors = locate_survivors(solved, event)
                        comparison.add(board.rates[name], event, survivors)
                if survivors is None:  # a row needs every event
                    del in_cxx[name], board.methods[name], board.rates[name]
        baselines = ("hand_rule", "greedy", "recipe")
        return comparison.results(
            [
                board.headline("Particles that keep a real track", "found", baselines),
                board.headline("Particles that keep their best track", "best", baselines),
            ],
            [
                exhibits.binned_plot("tracks", board, small_rates=("duplicates", "fakes")),
                comparison.scores.plot("tracks_scores", "The ranker's scores by label."),
            ],
            {},
        )

    def _methods(self, model: TrackSolver) -> dict[str, tuple[str, Method]]:
        shortest = model.min_measurements
        in_acts = ActsSolver.around(
            model.ranker, min_measurements=shortest, max_shared_hits=self.max_shared_hits
        )

        recipe = copy(self.recipe)
        recipe.min_measurements = shortest

        def hand_rule(event: LabelledTracks, watch: Stopwatch) -> np.ndarray:
            with watch("select"):
                return solve_by_hand_rule(event.tracks, shortest)

        def greedy(event: LabelledTracks, watch: Stopwatch) -> np.ndarray:
            with watch("select"):
                eligible = long_enough(event.tracks, shortest)
                return solve_greedily(event.tracks, eligible, self.max_shared_hits)

        def perfect(event: LabelledTracks, _: Stopwatch) -> np.ndarray:
            return model.select_by(event.tracks, event.labels + event.best + 1.0, Stopwatch())

        methods: dict[str, tuple[str, Method]] = {}
        if isinstance(model, BestFirstSolver) and model.clean and model.cleaner is not None:
            methods["uncleaned"] = (
                "this model before cleaning",
                lambda event, _: model.select_uncleaned(event.tracks, Stopwatch()),
            )
        return methods | {
            "model_in_acts": (IN_ACTS, _method(in_acts)),
            "recipe": (self.recipe_title, _method(recipe)),
            "perfect": ("perfect ranker, this selection", perfect),
            "none": ("no solver", lambda event, _: np.arange(len(event.tracks))),
            "hand_rule": ("hand rule", hand_rule),
            "greedy": ("greedy, replayed", greedy),
        }


def _method(solver: TrackSolver) -> Method:
    return lambda event, watch: solver.choose(event.tracks, watch)
