"""The two seed filters: ACTS's recipe, and ours."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from typing_extensions import override

from recolab.errors import InputError
from recolab.settings import check_count, check_number
from recolab.tracking.data.seed_coverage import PT_SCATTER, SeedCoverage, is_covered
from recolab.tracking.data.seeds import INPUTS, Seeds
from recolab.tracking.models.networks import (
    LOWEST_SCORE,
    OnnxNetwork,
    Ranker,
    RowNetwork,
    acts_network,
    bounded,
    threads_for,
)
from recolab.tracking.models.seeds.context import ContextRanker
from recolab.tracking.models.seeds.geometry import SeedRanker
from recolab.tracking.models.seeds.graph import MIN_SEED_SCORE, SeedGraph
from recolab.tracking.models.seeds.selection import dbscan_clusters, suppress_neighbours
from recolab.tracking.models.selector import SeenEvents, Selector, Stopwatch, Verdict
from recolab.tracking.models.tracks.selection import best_of_each
from recolab.tracking.readers import files
from recolab.tracking.readers.seeds import read_seed_rows

ALWAYS = 1e6  # the passing cut of a seed that is kept in any case: above any score or logit
# In phi, eta, z0 (mm) and log pT. From its second round a network drops duplicates by itself,
# and the wide reach would only lose particles.
WIDE_REACH, NARROW_REACH = (0.01, 0.005, 0.9, 0.08), (0.001, 0.0005, 0.09, 0.008)
USUAL_SIEVE = 0.6  # stored filters with `sieve=None` were trained with this


class SeedFilter(Selector[Seeds]):
    """Drops the seeds that track finding does not need. Both filters extend this class.

    Seeds that are out of the training's domain, such as those of another field, are all kept.

    Args:
        ranker: The network that scores the seeds.
        min_score: Seeds that score less are dropped.
        min_pt: The CKF's pT cut in GeV, so that seeds of tracks below it are not needed. With None,
            `wanted_pt` estimates it for each event.
        seen_events: See `Selector`.
        trained_on: See `Selector`.
    """

    INPUTS = INPUTS
    ACTS_FILE_NAME = "seedDuplicateClassifier.onnx"
    KEY = "seed_id"
    STEMS = files.SEED_STEMS
    OUTPUT_STEM = "seed_filtered"
    COVERAGE = SeedCoverage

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
        """Select seeds by given scores: the best of each set that points the same way.

        Args:
            features: (seeds, 14).
            scores: (seeds,), where higher is better.
            cut: The lowest score that is kept. A seed below it is dropped even if it is the best.

        Returns:
            The indices of the kept seeds, ascending.
        """

    @override
    def read(self, source: files.Rows, track_stems: Sequence[str]) -> tuple[Seeds, pd.DataFrame]:
        return read_seed_rows(source, track_stems)

    def wanted_pt(self, seeds: Seeds) -> float | np.ndarray:
        """Work out the lowest pT, in GeV, of the tracks whose seeds must survive in this event.

        That is `min_pt` if it is set. Otherwise it is the lowest pT in the event's track file,
        unless ACTS's writer may have cut that file or those of the training. Failing that,
        `SeedCoverage.wanted_pt` estimates it. It is 0 if there is no `min_pt` and either no
        `coverage` or no seed.

        Returns:
            One number for the whole event, or one for each seed.
        """
        coverage, edge = self.coverage, seeds.edge
        if self.min_pt is not None or coverage is None or not len(seeds):
            return self.min_pt or 0.0
        if edge and np.isfinite(edge.lowest) and not (edge.is_writers or coverage.writer_cut):
            return edge.lowest
        return coverage.wanted_pt(_tensor(seeds)).numpy()

    @property
    def slowest_pt(self) -> float:
        """The estimated pT in GeV below which a seed can be left out of the filter's input.

        Unless the event is out of the training's domain, such a seed is dropped, and changes no
        other seed's score. This is 0 without a sieve, or without `min_pt`.
        """
        ranker, min_pt = self.ranker, self.min_pt or 0.0
        if not isinstance(ranker, ContextRanker) or self.min_score <= LOWEST_SCORE:
            return 0.0
        return 0.999 * ranker.sieve * min(min_pt, float(ranker.thresholds[1]))  # clear of rounding

    def network_input(self, seeds: Seeds) -> np.ndarray:
        """Make the ranker's rows, (seeds, 15): the features, and then `wanted_pt`."""
        return seeds.with_threshold(self.wanted_pt(seeds))

    @override
    def scores(self, candidates: Seeds) -> np.ndarray:
        return self.ranker.score(self.network_input(candidates))

    @override
    def select_unchecked(self, candidates: Seeds, stopwatch: Stopwatch) -> np.ndarray:
        return self._verdict(candidates, np.zeros(len(candidates), bool), {}, stopwatch).kept

    @override
    def judge(self, candidates: Seeds | np.ndarray, stopwatch: Stopwatch) -> Verdict:
        seeds = candidates if isinstance(candidates, Seeds) else Seeds.from_array(candidates)
        with stopwatch("check"):
            out_of_domain, causes = self.find_out_of_domain(seeds)
        return self._verdict(seeds, out_of_domain, causes, stopwatch)

    def find_out_of_domain(self, seeds: Seeds) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Find the seeds that are unlike the training. A model warns only once of each cause.

        Returns:
            A boolean mask of these seeds; and their indices by cause ("field", "detector" or
            "low_pt"), where a seed with several causes is listed under the first.
        """
        mask, causes = np.zeros(len(seeds), bool), dict[str, np.ndarray]()
        self._warn_if_unrecorded()
        if self.coverage is None or not len(seeds):
            return mask, causes
        if self.min_pt and seeds.edge and not is_covered(seeds.edge.lowest, self.min_pt):
            self._warn(
                "min_pt",
                f"The chain has tracks of {seeds.edge.lowest:.2f} GeV, and model.min_pt="
                f"{self.min_pt:g} lets the filter drop their seeds. Lower it if they are wanted.",
            )
        with threads_for(len(seeds)):
            coverage, rows = self.coverage, _tensor(seeds)
            wanted = torch.tensor(self.wanted_pt(seeds))
            outside = coverage.out_of_domain(rows, wanted, coverage.near_cells())
        for cause, affected in outside.items():
            new = affected.numpy() & ~mask
            if new.any():
                causes[cause] = np.flatnonzero(new)
                mask |= new
                words = coverage.explain(cause, rows)
                self._warn(cause, f"The filter keeps seeds that it cannot judge: {words}.")
        return mask, causes

    def passing_cuts(
        self, features: np.ndarray, scores: np.ndarray, unjudged: np.ndarray
    ) -> np.ndarray:
        """Find, for each seed, the highest cut on the score at which the filter would keep it.

        Args:
            features: (seeds, 14).
            scores: (seeds,), the ranker's scores or its logits.
            unjudged: A boolean mask of the seeds that are kept in any case.

        Returns:
            (seeds,). For a seed that `thin` would keep with no cut, its own score; for an unjudged
            seed, `ALWAYS`; and for one that a better seed nearby displaces, -inf.
        """
        judged = np.flatnonzero(~unjudged)
        standing = judged[self.thin(features[judged], scores[judged], -np.inf)]
        cuts = np.where(unjudged, ALWAYS, -np.inf)
        cuts[standing] = scores[standing]
        return cuts

    @override
    def ranker_for_acts(self) -> Ranker:
        """Return the ranker in a `SeedGraph`, which also checks for out-of-domain seeds.

        A ranker from an ONNX file, or one with no `coverage`, is returned as it is.
        """
        if self.coverage is None or isinstance(self.ranker, OnnxNetwork):
            return self.ranker
        # ACTS compares nothing with the training, so that check goes into the graph.
        return SeedGraph(self.ranker, self.coverage, self.min_pt)

    def _verdict(
        self, seeds: Seeds, kept: np.ndarray, causes: dict[str, np.ndarray], stopwatch: Stopwatch
    ) -> Verdict:
        """Add the seeds that pass to the mask of those that are `kept` in any case."""
        if kept.all():
            return Verdict(np.arange(len(seeds)), causes)
        with stopwatch("rank"):
            scores = self.scores(seeds)  # of all, since a seed's score depends on its competitors
        with stopwatch("select"):
            rest = np.flatnonzero(~kept)
            kept[rest[self.thin(seeds.features[rest], scores[rest], self.min_score)]] = True
        return Verdict(np.flatnonzero(kept), causes, scores)


def _tensor(seeds: Seeds) -> torch.Tensor:
    return bounded(torch.tensor(seeds.features))


class ActsFilter(SeedFilter):
    """ACTS's seed filter, which clusters the seeds and keeps the best of each cluster.

    The clusters are those of DBSCAN in phi, eta, z0 and pT. A cluster whose best seed scores below
    `min_score` keeps none.

    Args:
        hidden: The widths of the ranker's hidden layers.
        epsilon: The radius of DBSCAN, which is ACTS's `epsilonDBScan`.
        min_score: Seeds that score less are dropped, as by ACTS's `minSeedScore`.
        seen_events: The fingerprints of the training and validation events. Training fills this in.
        min_pt: The CKF's pT cut in GeV. None reads it off the track file beside the seeds, or else
            keeps the seeds that are slower than the training's tracks.
        trained_on: The fields of a `SeedCoverage`. Training fills this in.
    """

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
        ranker = acts_network(len(INPUTS), hidden)
        super().__init__(ranker, min_score, min_pt, seen_events, trained_on)
        self.epsilon = epsilon

    @override
    def thin(self, features: np.ndarray, scores: np.ndarray, cut: float) -> np.ndarray:
        winners = best_of_each(dbscan_clusters(features, self.epsilon), scores)
        return winners[scores[winners] >= cut]


class BestFirstFilter(SeedFilter):
    """recolab's seed filter, which goes through the seeds from the best score down.

    It keeps each seed that scores at least `min_score` and has no kept seed within `reach`.

    Args:
        hidden: The widths of the ranker's hidden layers. The last is also the width of the rounds.
        reach: The distances in phi, eta, z0 (mm) and log pT within which only one seed is kept.
            None takes `NARROW_REACH`, or `WIDE_REACH` with under two rounds.
        min_score: Seeds that score less are dropped.
        seen_events: The fingerprints of the training and validation events. Training fills this in.
        min_pt: The CKF's pT cut in GeV. None reads it off the track file beside the seeds, or else
            keeps seeds for tracks down to the lowest pT of the training.
        trained_on: The fields of a `SeedCoverage`. Training fills this in.
        rounds: How often the network compares the seeds that share space points. With 0, it scores
            each seed alone.
        sieve: Seeds whose estimated pT is below this share of the wanted pT are dropped unseen,
            which saves about half the time. The network should be trained with the same sieve.
            None takes `USUAL_SIEVE`, or 0 without rounds, since only they read the wanted pT.
    """

    ONNX_METADATA: ClassVar[Mapping[str, Any]] = {**SeedFilter.ONNX_METADATA, "reach": WIDE_REACH}

    def __init__(
        self,
        hidden: Sequence[int] = (64, 40),
        reach: Sequence[float] | None = None,
        min_score: float = MIN_SEED_SCORE,
        seen_events: SeenEvents | None = None,
        min_pt: float | None = None,
        trained_on: Mapping[str, Any] | None = None,
        rounds: int = 3,
        sieve: float | None = None,
    ) -> None:
        check_count("model.rounds", rounds, least=0)
        if sieve is None:
            sieve = USUAL_SIEVE if rounds else 0.0
        check_number("model.sieve", sieve, 0, 1 / PT_SCATTER)
        if sieve and not rounds:
            raise InputError("model.sieve has no effect with model.rounds=0. Leave it out.")
        if rounds and not hidden:
            raise InputError("model.hidden needs a layer, whose width the rounds take.")
        if reach is None:
            reach = NARROW_REACH if rounds > 1 else WIDE_REACH
        if len(reach) != 4 or min(reach) <= 0:
            raise InputError(
                f"model.reach needs four positive sizes (phi, eta, z0, log pT), not {reach}."
            )
        ranker = ContextRanker(hidden, rounds, sieve) if rounds else SeedRanker(hidden)
        super().__init__(ranker, min_score, min_pt, seen_events, trained_on)
        self.reach = self.arguments["reach"] = list(reach)

    @override
    def thin(self, features: np.ndarray, scores: np.ndarray, cut: float) -> np.ndarray:
        passing = np.flatnonzero(scores >= cut)
        return passing[suppress_neighbours(features[passing], scores[passing], self.reach)]
