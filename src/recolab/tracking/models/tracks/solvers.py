"""The two ambiguity solvers: ACTS's recipe, and ours."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from typing_extensions import override

from recolab.errors import InputError
from recolab.settings import check_count
from recolab.sources.reading import ReadLog
from recolab.tracking.data.track_coverage import (
    ACTS_MIN_MEASUREMENTS,
    TrackCoverage,
    check_event,
    check_lengths,
    count_short,
)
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

CLEANER_CUT = 0.5  # the score below which the cleaner removes a track


class TrackSolver(Selector[Tracks]):
    """Keeps one of the CKF's tracks for each particle. Both solvers extend this class.

    In an event that is out of the training's domain, the hand rule (most measurements, then fewest
    outliers, then least chi2) ranks in place of the network, and no track is removed as a fake.

    Attributes:
        min_measurements: Tracks with fewer measurements are dropped.
    """

    INPUTS = INPUTS
    ACTS_FILE_NAME = "duplicateClassifier.onnx"
    KEY = "track_id"
    STEMS = files.TRACK_STEMS
    OUTPUT_STEM = "tracks_ambiML"
    COVERAGE = TrackCoverage
    min_measurements: int

    @abstractmethod
    def select_by(self, tracks: Tracks, scores: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        """Run the solver's selection on any `scores`, one for each track, with no network.

        Returns:
            The indices of the kept tracks, ascending.
        """

    @override
    def read(self, source: files.Rows, track_stems: Sequence[str]) -> tuple[Tracks, pd.DataFrame]:
        return read_track_rows(source)

    def select_uncleaned(self, tracks: Tracks, stopwatch: Stopwatch) -> np.ndarray:
        """Rank and select, but remove no fakes. Return the kept tracks' indices, ascending."""
        with stopwatch("rank"):
            scores = self.ranker.score(tracks.features)
        return self.select_by(tracks, scores, stopwatch)

    def remove_fakes(self, tracks: Tracks, kept: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        """Return the entries of `kept`, which index `tracks`, that the cleaner takes for real.

        A solver with no cleaner, or with `clean=False`, returns them all.
        """
        return kept

    @override
    def select_unchecked(self, candidates: Tracks, stopwatch: Stopwatch) -> np.ndarray:
        kept = self.select_uncleaned(candidates, stopwatch)
        return self.remove_fakes(candidates, kept, stopwatch)

    @override
    def judge(self, candidates: Tracks, stopwatch: Stopwatch) -> Verdict:
        """Select among one event's tracks with `solve`, after checking them, and log warnings.

        A model logs each kind of warning only once.

        Raises:
            InputError: If `candidates` is not a `Tracks`, or `min_measurements` would drop most of
                them.
        """
        if not isinstance(candidates, Tracks):
            raise InputError("A solver needs the hits too: give it `Tracks.from_arrays(...)`.")
        check_event(candidates, self.min_measurements)
        if count_short(candidates, self.min_measurements):
            self._warn(
                "short",
                f"Tracks with fewer than model.min_measurements={self.min_measurements} "
                "measurements are dropped.",
            )
        self._warn_if_unrecorded()
        verdict, warning = self.solve(candidates, stopwatch)
        for cause in verdict.unjudged:
            self._warn(cause, warning)
        return verdict

    def solve(self, tracks: Tracks, stopwatch: Stopwatch) -> tuple[Verdict, str]:
        """Select as `judge` does, but raise no error and log no warning, as in `solver.onnx`.

        Returns:
            The verdict, and a warning that explains its unjudged tracks, or "" if it has none.
        """
        if self.coverage is None:
            return Verdict(self.select_unchecked(tracks, stopwatch)), ""
        kept = self.select_uncleaned(tracks, stopwatch)
        with stopwatch("check"):
            mismatch = self.coverage.mismatch(tracks.features[kept])
            short = kept[tracks.features[kept, MEASUREMENTS] < self.coverage.shortest]
        if mismatch:
            kept = self.select_by(tracks, -hand_demerit(tracks.features), stopwatch)
            warning = (
                f"An event's tracks are unlike those that the solver was trained on: {mismatch}. "
                "There the hand rule ranks, and no fake is removed. Train a solver on this chain."
            )
            return Verdict(kept, {"detector": kept}), warning
        kept = self.remove_fakes(tracks, kept, stopwatch)
        if not len(short):
            return Verdict(kept), ""
        warning = "Tracks shorter than any in the training are never taken for fakes."
        return Verdict(np.union1d(kept, short), {"length": short}), warning

    @override
    def judge_files(
        self,
        event_files: Sequence[Path],
        read_log: ReadLog,
        track_stems: Sequence[str] = files.TRACK_STEMS,
    ) -> Iterator[tuple[Path, Tracks, pd.DataFrame, Verdict]]:
        """Judge each file, and raise at the end if `min_measurements` dropped most tracks."""
        short = total = 0
        for file, tracks, rows, verdict in super().judge_files(event_files, read_log, track_stems):
            short += count_short(tracks, self.min_measurements)
            total += len(tracks)
            yield file, tracks, rows, verdict
        # Events that are too small for `check_event` may together lose most of their tracks.
        check_lengths(short, total, self.min_measurements)


class ActsSolver(TrackSolver):
    """ACTS's ML solver: it clusters by shared hits, keeps each cluster's best, and ends greedily.

    Args:
        hidden: The widths of the ranker's hidden layers.
        min_measurements: Shorter tracks are dropped, as by ACTS's `nMeasurementsMin`.
        max_shared_hits: The `maximumSharedHits` of the last, greedy pass.
        seen_events: The fingerprints of the training and validation events. Training fills this in.
        trained_on: The fields of a `TrackCoverage`. Training fills this in.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (10, 15, 10),
        min_measurements: int = ACTS_MIN_MEASUREMENTS,
        max_shared_hits: int = 3,
        seen_events: SeenEvents | None = None,
        trained_on: Mapping[str, Any] | None = None,
    ) -> None:
        check_count("model.max_shared_hits", max_shared_hits)
        check_count("model.min_measurements", min_measurements, least=0)
        super().__init__(acts_network(len(INPUTS), hidden), seen_events, trained_on)
        self.min_measurements = min_measurements
        self.max_shared_hits = max_shared_hits

    @override
    def select_by(self, tracks: Tracks, scores: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        with stopwatch("cluster"):
            order, clusters = cluster_by_hits(tracks, self.min_measurements)
        with stopwatch("select"):
            winners = order[best_of_each(clusters, scores[order])]
            return solve_greedily(tracks, winners, self.max_shared_hits)


class BestFirstSolver(TrackSolver):
    """recolab's ambiguity solver, which accepts tracks from the best score down.

    It scores each track in view of those that share its hits, accepts a track if enough of its hits
    are still free, and at last removes fakes.

    Args:
        hidden: The widths of the ranker's hidden layers.
        min_measurements: Shorter tracks are dropped, as by ACTS's `nMeasurementsMin`.
        max_shared_fraction: A track is accepted if better ones took at most this share of its hits.
        clean: Whether to remove the accepted tracks that the cleaner takes for fakes.
        seen_events: The fingerprints of the training and validation events. Training fills this in.
        trained_on: The fields of a `TrackCoverage`. Training fills this in.

    Attributes:
        reranker: The network that corrects the ranker's score, from the inputs of
            `describe_competitors`.
        cleaner: The logistic regression that separates real tracks from fakes.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (16,),
        min_measurements: int = ACTS_MIN_MEASUREMENTS,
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

    @override
    def remove_fakes(self, tracks: Tracks, kept: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        if not self.clean or self.cleaner is None:
            return kept
        with stopwatch("clean"):
            return kept[self.cleaner.score(tracks.features[kept]) >= CLEANER_CUT]

    @override
    def select_uncleaned(self, tracks: Tracks, stopwatch: Stopwatch) -> np.ndarray:
        if self.reranker is None:  # a lone ONNX ranker
            return super().select_uncleaned(tracks, stopwatch)
        with stopwatch("competitors"):
            distinct, rows = describe_competitors(tracks, self.min_measurements)
        with stopwatch("rank"):
            scores = self.reranker.score(rows)
        with stopwatch("select"):
            return self._accept(tracks, distinct, scores)

    @override
    def select_by(self, tracks: Tracks, scores: np.ndarray, stopwatch: Stopwatch) -> np.ndarray:
        with stopwatch("select"):
            order = hand_order(tracks, self.min_measurements)  # which then breaks ties
            return self._accept(tracks, order, scores[order])

    def _accept(self, tracks: Tracks, eligible: np.ndarray, scores: np.ndarray) -> np.ndarray:
        allowance = (tracks.hits.lengths * self.max_shared_fraction).astype(np.int64)
        order = eligible[np.argsort(-scores, kind="stable")]
        return accept_in_order(tracks.hits, order, allowance)
