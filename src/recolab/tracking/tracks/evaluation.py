"""A track solver beside every baseline, on the same events."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from recolab.runs.results import Results
from recolab.tracking import exhibits, files
from recolab.tracking.data import TrackData
from recolab.tracking.files import Label
from recolab.tracking.held_out import held_out_events
from recolab.tracking.loading import load_solver
from recolab.tracking.rates import Rate, Scoreboard
from recolab.tracking.stopwatch import Stopwatch
from recolab.tracking.tracks.acts_selection import long_enough, solve_greedily
from recolab.tracking.tracks.best_first import solve_by_hand_rule
from recolab.tracking.tracks.candidates import ETA, LabelledTracks, locate_survivors
from recolab.tracking.tracks.solvers import ActsSolver, BestFirstSolver, TrackSolver

DEFINITIONS = (
    "Of the particles with a good track, 'found' keep any real track and 'best' one with the good "
    "track's hits. Duplicates and fakes are shares of the kept tracks."
)
GREEDY_STEMS = ("tracks_ambi",)

Method = Callable[[LabelledTracks, Stopwatch], np.ndarray]


class TrackEvaluator:
    """`recipe` is the network for the row "ACTS's recipe": an ONNX file or a training's folder.

    Without it, that row has the shipped `tracks_acts`, which is ACTS's network retrained.
    """

    def __init__(self, recipe: str | None, max_shared_hits: int) -> None:
        self.recipe = load_solver(recipe, "tracks_acts")
        self.recipe_name = "retrained" if recipe is None else Path(recipe).name
        self.max_shared_hits = max_shared_hits

    def __call__(self, model: TrackSolver, data: TrackData) -> Results:
        event_files, summary = held_out_events(model, data)
        methods = self._methods(model)
        titles = {name: title for name, (title, _) in methods.items()}
        greedy_files = [files.partner(file, GREEDY_STEMS) for file in event_files]
        if all(greedy_files):
            titles["greedy_cxx"] = "greedy, from ACTS's tracks_ambi"
        board, scores = Scoreboard(titles), exhibits.ScoreHistogram()
        stopwatches: dict[str, Stopwatch] = defaultdict(Stopwatch)

        for number, event in enumerate(data.events(event_files)):
            for name, (_, method) in methods.items():
                if number == 0:
                    method(event, Stopwatch())  # compiling and loading are not the step's time
                count_tracks(board.rates[name], event, method(event, stopwatches[name]))
            if "greedy_cxx" in titles and (file := greedy_files[number]):
                count_tracks(board.rates["greedy_cxx"], event, locate_survivors(file, event))
            scores.add_event(model.ranker.score(event.tracks.features), event.labels)

        times, time_metrics = exhibits.timing("tracks", stopwatches, titles, len(event_files))
        particles = board.rates["model"]["found"].total
        sizes = {"tracks/events": len(event_files), "tracks/particles": particles}
        return Results(
            "Ambiguity solving",
            f"{summary} Particles: {particles}.",
            board.metrics("tracks", "model") | time_metrics | sizes,
            [
                *exhibits.comparison_tables("tracks", board, DEFINITIONS),
                exhibits.binned_plot("tracks", board, small_rates=("duplicates", "fakes")),
                scores.plot("tracks_scores", "The ranker's scores by label."),
                times,
            ],
        )

    def _methods(self, model: TrackSolver) -> dict[str, tuple[str, Method]]:
        shortest = model.min_measurements
        in_acts = ActsSolver.around(
            model.ranker, min_measurements=shortest, max_shared_hits=self.max_shared_hits
        )

        def hand_rule(event: LabelledTracks, watch: Stopwatch) -> np.ndarray:
            with watch("select"):
                return solve_by_hand_rule(event.tracks, shortest)

        def greedy(event: LabelledTracks, watch: Stopwatch) -> np.ndarray:
            with watch("select"):
                eligible = long_enough(event.tracks, shortest)
                return solve_greedily(event.tracks, eligible, self.max_shared_hits)

        def perfect(event: LabelledTracks, _: Stopwatch) -> np.ndarray:
            return model.select_by(event.tracks, event.labels + event.best + 1.0, Stopwatch())

        methods: dict[str, tuple[str, Method]] = {"model": ("this model", _method(model))}
        if isinstance(model, BestFirstSolver):
            if model.clean and model.cleaner is not None:
                methods["uncleaned"] = (
                    "this model before cleaning",
                    lambda event, _: model.select_uncleaned(event.tracks, Stopwatch()),
                )
            methods["model_in_acts"] = ("its model.onnx in ACTS's selection", _method(in_acts))
        return methods | {
            "recipe": (f"ACTS's recipe ({self.recipe_name})", _method(self.recipe)),
            "perfect": ("perfect ranker, this selection", perfect),
            "none": ("no solver", lambda event, _: np.arange(len(event.tracks))),
            "hand_rule": ("hand rule", hand_rule),
            "greedy": ("greedy, replayed", greedy),
        }


def _method(solver: TrackSolver) -> Method:
    return lambda event, watch: solver.select(event.tracks, watch)


def count_tracks(rates: dict[str, Rate], event: LabelledTracks, kept: np.ndarray) -> None:
    """Add one event's four rates. A particle has its good track's eta and pT."""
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
