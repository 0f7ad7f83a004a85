"""The two seed filters: ACTS's recipe, and ours."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch

from recolab.errors import InputError
from recolab.settings import check_count, check_number
from recolab.tracking.data.seed_coverage import SeedCoverage, is_covered
from recolab.tracking.data.seeds import INPUTS, Seeds
from recolab.tracking.models.networks import OnnxNetwork, Ranker, RowNetwork, acts_network, bounded
from recolab.tracking.models.seeds.context import ContextRanker
from recolab.tracking.models.seeds.geometry import SeedRanker
from recolab.tracking.models.seeds.graph import MIN_SEED_SCORE, SeedGraph
from recolab.tracking.models.seeds.selection import dbscan_clusters, suppress_neighbours
from recolab.tracking.models.selector import SeenEvents, Selector, Stopwatch, Verdict
from recolab.tracking.models.tracks.selection import best_of_each
from recolab.tracking.readers import files
from recolab.tracking.readers.seeds import read_seed_rows

ALWAYS = 1e6  # a cut above any score or logit
# In phi, eta, z0 (mm) and log pT. From its second round a network drops duplicates by itself,
# and the wide reach would only lose particles.
WIDE_REACH, NARROW_REACH = (0.01, 0.005, 0.9, 0.08), (0.001, 0.0005, 0.09, 0.008)


class SeedFilter(Selector[Seeds]):
    """Keeps the seeds that are unlike its training. `min_pt` is the lowest wanted track pT in GeV.

    Without it, only the chain's tracks can show that its slowest seeds are unwanted.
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

    def wanted_pt(self, seeds: Seeds) -> float | np.ndarray:
        """The lowest track pT to serve in GeV, for the whole event or for each of its seeds.

        It is `min_pt`, or else that of the slowest track that the CKF made of these very seeds.
        With neither, it is at most the training's lowest.
        """
        known, edge = self.coverage, seeds.edge
        if self.min_pt is not None or known is None or not len(seeds):
            return self.min_pt or 0.0
        if edge and np.isfinite(edge.lowest) and not (edge.is_writers or known.writer_cut):
            return edge.lowest
        return known.wanted_pt(_tensor(seeds)).numpy()

    def rows(self, seeds: Seeds) -> np.ndarray:
        """The network's input."""
        return seeds.with_threshold(self.wanted_pt(seeds))

    def scores(self, candidates: Seeds) -> np.ndarray:
        return self.ranker.score(self.rows(candidates))

    def choose(self, candidates: Seeds, stopwatch: Stopwatch) -> np.ndarray:
        return self._verdict(candidates, np.zeros(len(candidates), bool), {}, stopwatch).kept

    def judge(self, candidates: Seeds | np.ndarray, stopwatch: Stopwatch) -> Verdict:
        seeds = candidates if isinstance(candidates, Seeds) else Seeds.from_array(candidates)
        with stopwatch("check"):
            doubts = self.unjudged(seeds)
        return self._verdict(seeds, *doubts, stopwatch)

    def unjudged(self, seeds: Seeds) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Which seeds are unlike the training, and their positions by their first cause."""
        mask, causes = np.zeros(len(seeds), bool), dict[str, np.ndarray]()
        if not self._has_coverage() or not len(seeds):
            return mask, causes
        if self.min_pt and seeds.edge and not is_covered(seeds.edge.lowest, self.min_pt):
            self._warn(
                "min_pt",
                f"The chain has tracks of {seeds.edge.lowest:.2f} GeV, and model.min_pt="
                f"{self.min_pt:g} lets the filter drop their seeds. Lower it if they are wanted.",
            )
        known, rows, wanted = self.coverage, _tensor(seeds), torch.tensor(self.wanted_pt(seeds))
        for cause, doubted in known.doubts(rows, wanted, known.near_cells()).items():
            if (new := doubted.numpy() & ~mask).any():
                causes[cause], mask = np.flatnonzero(new), mask | new
                words = known.explain(cause, rows)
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
        """ACTS compares nothing with the training, so that goes into the graph."""
        if self.coverage is None or isinstance(self.ranker, OnnxNetwork):
            return self.ranker
        return SeedGraph(self.ranker, self.coverage, self.min_pt)

    def _verdict(
        self, seeds: Seeds, kept: np.ndarray, causes: dict[str, np.ndarray], stopwatch: Stopwatch
    ) -> Verdict:
        """Adds the seeds that pass to the mask of those that are `kept` in any case."""
        if kept.all():
            return Verdict(np.arange(len(seeds)), causes)
        with stopwatch("rank"):
            scores = self.scores(seeds)  # of all, since a seed's depends on its rivals
        with stopwatch("select"):
            rest = np.flatnonzero(~kept)
            kept[rest[self.thin(seeds.features[rest], scores[rest], self.min_score)]] = True
        return Verdict(np.flatnonzero(kept), causes, scores)


def _tensor(seeds: Seeds) -> torch.Tensor:
    return bounded(torch.tensor(seeds.features))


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
    """Best score first, keep each seed that passes the cut and has no kept one within `reach`.

    In each of its `rounds`, the network compares the seeds that share space points.
    """

    NOTED: ClassVar[Mapping[str, Any]] = {**SeedFilter.NOTED, "reach": WIDE_REACH}

    def __init__(
        self,
        hidden: Sequence[int] = (64, 40),
        reach: Sequence[float] | None = None,
        min_score: float = MIN_SEED_SCORE,
        seen_events: SeenEvents | None = None,
        min_pt: float | None = None,
        trained_on: Mapping[str, Any] | None = None,
        rounds: int = 3,
    ) -> None:
        check_count("model.rounds", rounds, least=0)
        if rounds and not hidden:
            raise InputError("model.hidden needs a layer, whose width the rounds take.")
        if reach is None:
            reach = NARROW_REACH if rounds > 1 else WIDE_REACH
        if len(reach) != 4 or min(reach) <= 0:
            raise InputError(
                f"model.reach needs four positive sizes (phi, eta, z0, log pT), not {reach}."
            )
        ranker = ContextRanker(hidden, rounds) if rounds else SeedRanker(hidden)
        super().__init__(ranker, min_score, min_pt, seen_events, trained_on)
        self.reach = self.arguments["reach"] = list(reach)

    def thin(self, features: np.ndarray, scores: np.ndarray, cut: float) -> np.ndarray:
        passing = np.flatnonzero(scores >= cut)
        return passing[suppress_neighbours(features[passing], scores[passing], self.reach)]
