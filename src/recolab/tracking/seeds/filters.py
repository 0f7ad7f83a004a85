"""The two seed filters: ACTS's recipe, and ours. Both take an event's (seeds, 14) features."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from recolab.errors import InputError
from recolab.tracking.clusters import best_of_each
from recolab.tracking.model import SeenEvents, Selector
from recolab.tracking.networks import acts_network
from recolab.tracking.seeds.candidates import INPUTS
from recolab.tracking.seeds.networks import SeedRanker
from recolab.tracking.seeds.selection import dbscan_clusters, suppress_neighbours
from recolab.tracking.stopwatch import Stopwatch

MIN_SEED_SCORE = 0.1  # ACTS's default, onto which training moves the cut that it chooses


class SeedFilter(Selector[np.ndarray]):
    INPUTS = INPUTS
    ACTS_FILE_NAME = "seedDuplicateClassifier.onnx"
    min_score: float

    @abstractmethod
    def thin(self, features: np.ndarray, scores: np.ndarray, cut: float) -> np.ndarray:
        """The seeds that stand for their neighbours and score at least `cut`, ascending."""

    def select(self, candidates: np.ndarray, stopwatch: Stopwatch | None = None) -> np.ndarray:
        stopwatch = stopwatch or Stopwatch()
        with stopwatch("rank"):
            scores = self.ranker.score(candidates)
        with stopwatch("select"):
            return self.thin(candidates, scores, self.min_score)

    def passing_cuts(self, features: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """For each seed, the highest cut at which it is kept; -inf if it never is."""
        standing = self.thin(features, scores, -np.inf)
        cuts = np.full(len(scores), -np.inf)
        cuts[standing] = scores[standing]
        return cuts


class ActsFilter(SeedFilter):
    """DBSCAN in phi, eta, z0 and pT, then each cluster's best score if it passes the cut."""

    def __init__(
        self,
        hidden: Sequence[int] = (80, 80, 100, 80, 80),
        epsilon: float = 0.03,
        min_score: float = MIN_SEED_SCORE,
        seen_events: SeenEvents | None = None,
    ) -> None:
        if not 0 <= epsilon <= 0.5:
            raise InputError(f"model.epsilon must be from 0 to 0.5, not {epsilon}.")
        super().__init__(acts_network(len(INPUTS), hidden), seen_events)
        self.epsilon = epsilon
        self.min_score = min_score

    def thin(self, features: np.ndarray, scores: np.ndarray, cut: float) -> np.ndarray:
        winners = best_of_each(dbscan_clusters(features, self.epsilon), scores)
        return winners[scores[winners] >= cut]


class BestFirstFilter(SeedFilter):
    """Best score first, keep each seed that passes the cut and has no kept one within `reach`."""

    def __init__(
        self,
        hidden: Sequence[int] = (64, 64, 64),
        reach: Sequence[float] = (0.02, 0.02, 0.9, 0.08),
        min_score: float = MIN_SEED_SCORE,
        seen_events: SeenEvents | None = None,
    ) -> None:
        if len(reach) != 4 or min(reach) <= 0:
            raise InputError(
                f"model.reach needs four positive sizes (phi, eta, z0, log pT), not {reach}."
            )
        super().__init__(SeedRanker(hidden), seen_events)
        self.reach = reach
        self.min_score = min_score

    def thin(self, features: np.ndarray, scores: np.ndarray, cut: float) -> np.ndarray:
        passing = np.flatnonzero(scores >= cut)
        return passing[suppress_neighbours(features[passing], scores[passing], self.reach)]
