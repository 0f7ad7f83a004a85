"""The two ambiguity solvers: ACTS's recipe, and ours."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.settings import check_count
from recolab.tracking.data import track_coverage as coverage
from recolab.tracking.data.tracks import INPUTS, MEASUREMENTS, Tracks
from recolab.tracking.models.networks import acts_network
from recolab.tracking.models.selector import SeenEvents, Selector, Stopwatch, Verdict
from recolab.tracking.models.tracks.competitors import describe_competitors
from recolab.tracking.models.tracks.networks import Cleaner, Reranker, TrackRanker
from recolab.tracking.models.tracks.selection import (
    accept_in_order,
    best_of_each,
    cluster_by_hits,
    hand_demerit,
    hand_order,
    solve_greedily,
)
from recolab.tracking.readers import files
from recolab.tracking.readers.tracks import read_track_rows

CLEANER_CUT = 0.5


class TrackSolver(Selector[Tracks]):
    """In an event unlike its training, the hand rule ranks, and no track is taken for a fake."""

    INPUTS = INPUTS
    ACTS_FILE_NAME = "duplicateClassifier.onnx"
    KEY = "track_id"
    STEMS = files.TRACK_STEMS
    OUTPUT_STEM = "tracks_ambiML"
    COVERAGE = coverage.TrackCoverage
    min_measurements: int

    @abstractmethod
    def select_by(self, tracks: Tracks, scores: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        """The selection alone, on any scores."""

    def read(self, source: Any, track_stems: Sequence[str]) -> tuple[Tracks, pd.DataFrame]:
        return read_track_rows(source)

    def select_uncleaned(self, tracks: Tracks, stopwatch: Stopwatch) -> np.ndarray:
        with stopwatch("rank"):
            scores = self.ranker.score(tracks.features)
        return self.select_by(tracks, scores, stopwatch)

    def cleaned(self, tracks: Tracks, kept: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        return kept

    def choose(self, candidates: Tracks, stopwatch: Stopwatch) -> np.ndarray:
        return self.cleaned(candidates, self.select_uncleaned(candidates, stopwatch), stopwatch)

    def judge(self, candidates: Tracks, stopwatch: Stopwatch) -> Verdict:
        if not isinstance(candidates, Tracks):
            raise InputError("A solver needs the hits too: give it `Tracks.from_arrays(...)`.")
        coverage.check_event(candidates, self.min_measurements)
        if coverage.count_short(candidates, self.min_measurements):
            self._warn(
                "short",
                f"Tracks with fewer than model.min_measurements={self.min_measurements} "
                "measurements are dropped.",
            )
        self._has_coverage()
        verdict, doubt = self.solve(candidates, stopwatch)
        for cause in verdict.unjudged:
            self._warn(cause, doubt)
        return verdict

    def solve(self, tracks: Tracks, stopwatch: Stopwatch) -> tuple[Verdict, str]:
        """`judge` without its refusals and warnings, and the words for what stayed unjudged."""
        if self.coverage is None:
            return Verdict(self.choose(tracks, stopwatch)), ""
        kept = self.select_uncleaned(tracks, stopwatch)
        with stopwatch("check"):
            mismatch = self.coverage.mismatch(tracks.features[kept])
            short = kept[tracks.features[kept, MEASUREMENTS] < self.coverage.shortest]
        if mismatch:
            kept = self.select_by(tracks, -hand_demerit(tracks.features), stopwatch)
            return Verdict(kept, {"detector": kept}), (
                f"An event's tracks are unlike those that the solver was trained on: {mismatch}. "
                "There the hand rule ranks, and no fake is removed. Train a solver on this chain."
            )
        kept = self.cleaned(tracks, kept, stopwatch)
        if not len(short):
            return Verdict(kept), ""
        doubt = "Tracks shorter than any in the training are never taken for fakes."
        return Verdict(np.union1d(kept, short), {"length": short}), doubt

    def judge_files(self, *arguments: Any, **named: Any) -> Iterator[Any]:
        """Events that are too small to show it singly may together lose most of their tracks."""
        short = total = 0
        for file, tracks, rows, verdict in super().judge_files(*arguments, **named):
            short += coverage.count_short(tracks, self.min_measurements)
            total += len(tracks)
            yield file, tracks, rows, verdict
        coverage.check_lengths(short, total, self.min_measurements)


class ActsSolver(TrackSolver):
    """Cluster by shared hits, keep each cluster's best score, and finish with the greedy solver."""

    OF_SELECTION = ("min_measurements", "max_shared_hits")

    def __init__(
        self,
        hidden: Sequence[int] = (10, 15, 10),
        min_measurements: int = coverage.ACTS_MIN_MEASUREMENTS,
        max_shared_hits: int = 3,
        seen_events: SeenEvents | None = None,
        trained_on: Mapping[str, Any] | None = None,
    ) -> None:
        check_count("model.max_shared_hits", max_shared_hits)
        check_count("model.min_measurements", min_measurements, least=0)
        super().__init__(acts_network(len(INPUTS), hidden), seen_events, trained_on)
        self.min_measurements = min_measurements
        self.max_shared_hits = max_shared_hits

    def select_by(self, tracks: Tracks, scores: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        with stopwatch("cluster"):
            order, clusters = cluster_by_hits(tracks, self.min_measurements)
        with stopwatch("select"):
            winners = order[best_of_each(clusters, scores[order])]
            return solve_greedily(tracks, winners, self.max_shared_hits)


class BestFirstSolver(TrackSolver):
    """Rank the distinct tracks among their rivals, accept them best first, and remove fakes.

    A track is accepted if better ones took at most `max_shared_fraction` of its hits.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (16,),
        min_measurements: int = coverage.ACTS_MIN_MEASUREMENTS,
        max_shared_fraction: float = 0.34,
        clean: bool = True,
        seen_events: SeenEvents | None = None,
        trained_on: Mapping[str, Any] | None = None,
    ) -> None:
        if not 0 <= max_shared_fraction < 1:
            raise InputError(
                f"model.max_shared_fraction must be from 0 to below 1, not {max_shared_fraction}."
            )
        check_count("model.min_measurements", min_measurements, least=0)
        super().__init__(TrackRanker(hidden), seen_events, trained_on)
        self.reranker = Reranker(self.network)
        self.cleaner = Cleaner()
        self.min_measurements = min_measurements
        self.max_shared_fraction = max_shared_fraction
        self.clean = clean

    def cleaned(self, tracks: Tracks, kept: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        if not self.clean or self.cleaner is None:
            return kept
        with stopwatch("clean"):
            return kept[self.cleaner.score(tracks.features[kept]) >= CLEANER_CUT]

    def select_uncleaned(self, tracks: Tracks, stopwatch: Stopwatch) -> np.ndarray:
        if self.reranker is None:  # a lone ONNX ranker
            return super().select_uncleaned(tracks, stopwatch)
        with stopwatch("rivals"):
            distinct, rows = describe_competitors(tracks, self.min_measurements)
        with stopwatch("rank"):
            scores = self.reranker.score(rows)
        with stopwatch("select"):
            return self._accept(tracks, distinct, scores)

    def select_by(self, tracks: Tracks, scores: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        with stopwatch("select"):
            order = hand_order(tracks, self.min_measurements)  # which then breaks ties
            return self._accept(tracks, order, scores[order])

    def _accept(self, tracks: Tracks, eligible: np.ndarray, scores: np.ndarray) -> np.ndarray:
        allowance = (tracks.hits.lengths * self.max_shared_fraction).astype(np.int64)
        order = eligible[np.argsort(-scores, kind="stable")]
        return accept_in_order(tracks.hits, order, allowance)
