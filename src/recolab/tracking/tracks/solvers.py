"""The two ambiguity solvers: ACTS's recipe, and ours."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from recolab.errors import InputError
from recolab.tracking.clusters import best_of_each
from recolab.tracking.model import SeenEvents, Selector
from recolab.tracking.networks import acts_network
from recolab.tracking.stopwatch import Stopwatch
from recolab.tracking.tracks.acts_selection import cluster_by_hits, solve_greedily
from recolab.tracking.tracks.best_first import accept_in_order, hand_order
from recolab.tracking.tracks.candidates import INPUTS, Tracks
from recolab.tracking.tracks.networks import Cleaner, Reranker, TrackRanker
from recolab.tracking.tracks.rivals import describe_rivals

CLEANER_CUT = 0.5


class TrackSolver(Selector[Tracks]):
    INPUTS = INPUTS
    ACTS_FILE_NAME = "duplicateClassifier.onnx"
    min_measurements: int

    @abstractmethod
    def select_by(self, tracks: Tracks, scores: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        """The selection alone, on any scores."""

    def select(self, candidates: Tracks, stopwatch: Stopwatch | None = None) -> np.ndarray:
        stopwatch = stopwatch or Stopwatch()
        with stopwatch("rank"):
            scores = self.ranker.score(candidates.features)
        return self.select_by(candidates, scores, stopwatch)


class ActsSolver(TrackSolver):
    """Cluster by shared hits, keep each cluster's best score, and finish with the greedy solver."""

    def __init__(
        self,
        hidden: Sequence[int] = (10, 15, 10),
        min_measurements: int = 7,
        max_shared_hits: int = 3,
        seen_events: SeenEvents | None = None,
    ) -> None:
        if max_shared_hits < 1:
            raise InputError(f"model.max_shared_hits must be at least 1, not {max_shared_hits}.")
        super().__init__(acts_network(len(INPUTS), hidden), seen_events)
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
        min_measurements: int = 7,
        max_shared_fraction: float = 0.34,
        clean: bool = True,
        seen_events: SeenEvents | None = None,
    ) -> None:
        if not 0 <= max_shared_fraction < 1:
            raise InputError(
                f"model.max_shared_fraction must be from 0 to below 1, not {max_shared_fraction}."
            )
        super().__init__(TrackRanker(hidden), seen_events)
        self.reranker = Reranker(self.network)
        self.cleaner = Cleaner()
        self.min_measurements = min_measurements
        self.max_shared_fraction = max_shared_fraction
        self.clean = clean

    def select(self, candidates: Tracks, stopwatch: Stopwatch | None = None) -> np.ndarray:
        if self.reranker is None:  # a lone ONNX ranker
            return super().select(candidates, stopwatch)
        stopwatch = stopwatch or Stopwatch()
        kept = self.select_uncleaned(candidates, stopwatch)
        if not self.clean:
            return kept
        with stopwatch("clean"):
            return kept[self.cleaner.score(candidates.features[kept]) >= CLEANER_CUT]

    def select_uncleaned(self, tracks: Tracks, stopwatch: Stopwatch) -> np.ndarray:
        with stopwatch("rivals"):
            distinct, rows = describe_rivals(tracks, self.min_measurements)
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
