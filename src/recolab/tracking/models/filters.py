"""The two seed filters: ACTS's recipe, and ours."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.settings import check_number
from recolab.tracking.data import files
from recolab.tracking.data.seeds import read_seed_rows
from recolab.tracking.models.networks import OnnxNetwork, Ranker, RowNetwork, acts_network
from recolab.tracking.models.seed_networks import KeepingRanker, SeedRanker
from recolab.tracking.models.selector import SeenEvents, Selector, Stopwatch, Verdict
from recolab.tracking.seeds.candidates import INPUTS, Seeds
from recolab.tracking.seeds.coverage import SeedCoverage, is_covered
from recolab.tracking.seeds.selection import dbscan_clusters, suppress_neighbours
from recolab.tracking.tracks.selection import best_of_each

MIN_SEED_SCORE = 0.1  # ACTS's default, onto which training moves the cut that it chooses
ALWAYS = 1e6  # a cut above any score or logit


class SeedFilter(Selector[Seeds]):
    """Keeps the seeds that are unlike its training. `min_pt` is the lowest wanted track pT in GeV.

    Without it, only the chain's tracks can show that slower seeds than it learnt are unwanted.
    """

    INPUTS = INPUTS
    ACTS_FILE_NAME = "seedDuplicateClassifier.onnx"
    KEY = "seed_id"
    STEMS = files.SEED_STEMS
    OUTPUT_STEM = "seed_filtered"
    COVERAGE = SeedCoverage
    OF_SELECTION = ("reach", "epsilon", "min_score")

    def __init__(
        self,
        ranker: RowNetwork,
        min_score: float,
        min_pt: float | None,
        seen_events: SeenEvents | None,
        trained_on: Mapping[str, Any] | None,
    ) -> None:
        check_number("model.min_score", min_score, 0, 1)
        check_number("model.min_pt", 0 if min_pt is None else min_pt, 0)
        super().__init__(ranker, seen_events, trained_on)
        self.min_score = min_score
        self.min_pt = min_pt

    @abstractmethod
    def thin(self, features: np.ndarray, scores: np.ndarray, cut: float) -> np.ndarray:
        """The seeds that stand for their neighbours and score at least `cut`, ascending."""

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        idle = super().idle_settings(command, data)
        if self.coverage is None:
            idle["min_pt"] = "on a model with no record of the pT that it was trained on"
        return idle

    def read(self, source: Any, track_stems: Sequence[str]) -> tuple[Seeds, pd.DataFrame]:
        return read_seed_rows(source, track_stems)

    def choose(self, candidates: Seeds, stopwatch: Stopwatch) -> np.ndarray:
        with stopwatch("rank"):
            scores = self.ranker.score(candidates.features)
        with stopwatch("select"):
            return self.thin(candidates.features, scores, self.min_score)

    def judge(self, candidates: Seeds | np.ndarray, stopwatch: Stopwatch) -> Verdict:
        seeds = candidates if isinstance(candidates, Seeds) else Seeds.from_array(candidates)
        with stopwatch("check"):
            kept, unjudged = self.unjudged(seeds)
        judged = np.flatnonzero(~kept)
        kept[judged[self.choose(Seeds(seeds.features[judged]), stopwatch)]] = True
        return Verdict(np.flatnonzero(kept), unjudged)

    def unjudged(self, seeds: Seeds) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Which seeds are unlike the training, and their positions by their first cause."""
        mask, causes = np.zeros(len(seeds), bool), dict[str, np.ndarray]()
        if not self._has_coverage():
            return mask, causes
        if self.min_pt and seeds.edge and not is_covered(seeds.edge.lowest, self.min_pt):
            self._warn(
                "min_pt",
                f"The chain has tracks of {seeds.edge.lowest:.2f} GeV, and model.min_pt="
                f"{self.min_pt:g} lets the filter drop their seeds. Lower it if they are wanted.",
            )
        for cause, (doubted, words) in self.coverage.doubts(seeds, self.min_pt).items():
            if (doubted & ~mask).any():
                causes[cause], mask = np.flatnonzero(doubted & ~mask), mask | doubted
                self._warn(cause, f"The filter keeps seeds that it cannot judge: {words}.")
        return mask, causes

    def passing_cuts(
        self, features: np.ndarray, scores: np.ndarray, unjudged: np.ndarray
    ) -> np.ndarray:
        """For each seed, the highest cut at which it is kept; -inf if it never is."""
        judged = np.flatnonzero(~unjudged)
        standing = judged[self.thin(features[judged], scores[judged], -np.inf)]
        cuts = np.where(unjudged, ALWAYS, -np.inf)
        cuts[standing] = scores[standing]
        return cuts

    def ranker_for_acts(self) -> Ranker:
        """ACTS compares nothing with the training, so what is known now goes into the graph."""
        if (known := self.coverage) is None or isinstance(self.ranker, OnnxNetwork):
            return self.ranker
        low, high = known.unlearnt_pt(0.0 if known.writer_cut else known.lowest_pt, self.min_pt)
        if low == high:
            return self.ranker
        return KeepingRanker(self.ranker, (low, high), 1.01 * MIN_SEED_SCORE)


class ActsFilter(SeedFilter):
    """DBSCAN in phi, eta, z0 and pT, then each cluster's best score if it passes the cut."""

    def __init__(
        self,
        hidden: Sequence[int] = (80, 80, 100, 80, 80),
        epsilon: float = 0.03,
        min_score: float = MIN_SEED_SCORE,
        seen_events: SeenEvents | None = None,
        min_pt: float | None = None,
        trained_on: Mapping[str, Any] | None = None,
    ) -> None:
        if not 0 <= epsilon <= 0.5:
            raise InputError(f"model.epsilon must be from 0 to 0.5, not {epsilon}.")
        super().__init__(
            acts_network(len(INPUTS), hidden), min_score, min_pt, seen_events, trained_on
        )
        self.epsilon = epsilon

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
        min_pt: float | None = None,
        trained_on: Mapping[str, Any] | None = None,
    ) -> None:
        if len(reach) != 4 or min(reach) <= 0:
            raise InputError(
                f"model.reach needs four positive sizes (phi, eta, z0, log pT), not {reach}."
            )
        super().__init__(SeedRanker(hidden), min_score, min_pt, seen_events, trained_on)
        self.reach = reach

    def thin(self, features: np.ndarray, scores: np.ndarray, cut: float) -> np.ndarray:
        passing = np.flatnonzero(scores >= cut)
        return passing[suppress_neighbours(features[passing], scores[passing], self.reach)]
