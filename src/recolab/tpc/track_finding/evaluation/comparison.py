"""A track finder beside the clustering baselines, on events whose tracks are known."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recolab.cores import sharing_cores
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.settings import check_count
from recolab.tpc.data.events import Events
from recolab.tpc.source import HasSource, source_of
from recolab.tpc.track_finding.evaluation import scores
from recolab.tpc.track_finding.evaluation.displays import show_tracks
from recolab.tpc.track_finding.models import baselines
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.source import TpcTrackSource

TUNING_EVENTS = 40  # the first ones, on which each baseline is tuned
WORST = 6  # events that are drawn
Z_SCALES = (0.3, 0.5, 1.0)  # the factors on z that are tried for each baseline
# Each baseline, and the lengths among which it is tuned, in the detector's cells.
BASELINES = {
    "dbscan": (baselines.dbscan, (0.9, 1.2, 1.6, 2.2)),
    "triplclust": (baselines.triplclust, (0.5, 0.8)),
}


@dataclass(frozen=True)
class TrackComparison:
    """An evaluator that scores a track finder beside DBSCAN and, if asked, TriplClust.

    It takes only events that the finder was not trained on, and tunes each baseline on the first 40
    of them. Those 40 are scored too.

    Attributes:
        max_events: The most events that are scored.
        triplclust: Whether TriplClust is scored too. It needs recolab's optional extra
            `triplclust`.
    """

    max_events: int = 2000
    triplclust: bool = False

    def __post_init__(self) -> None:
        check_count("evaluator.tracks.max_events", self.max_events)

    def __call__(self, finder: TrackFinder, source: TpcTrackSource) -> Results:
        """Score the finder on the events of `source`, whose true tracks must be known.

        Returns:
            A table, pictures of the worst events, and the metrics `tracks/<method>/<score>` for the
            scores of `scores.summary`. The method is `network`, `dbscan` or `triplclust`. A
            simulation adds `tracks/network/vertex_z`, the median absolute error in mm of the
            vertex's z in events with two or more true tracks.

        Raises:
            InputError: If the finder was trained on all of the events.
        """
        rows, events, truth = source.unseen(finder.seen, self.max_events)
        found = finder.find(events)
        by_method = {"network": scores.score(events, truth, found.labels)}
        for name in ["dbscan", "triplclust"] if self.triplclust else ["dbscan"]:
            labels = _tuned_labels(name, events, truth, source.detector.cell)
            by_method[name] = scores.score(events, truth, labels)
        table = pd.DataFrame({name: scores.summary(own) for name, own in by_method.items()}).T
        metrics = {
            f"tracks/{method}/{name}": value
            for (method, name), value in table.stack().dropna().items()
        }
        has_vertex = by_method["network"].true >= 2
        if source.is_simulated and has_vertex.any():
            errors = found.events["vertex_z"] - source.sample.truth["vertex_z"].to_numpy()[rows]
            metrics["tracks/network/vertex_z"] = errors[has_vertex].abs().fillna(np.inf).median()

        worst = by_method["network"].ari.argsort()[:WORST]
        true_labels = truth[events.hits_of(worst)]
        best_baseline = table["ari"].drop("network").idxmax()
        kind = "simulated events" if source.is_simulated else "events"
        return Results(
            "Track finding",
            f"On {len(events):,} {kind} that the finder was not trained on. Each clustering is "
            f"tuned on the first {min(TUNING_EVENTS, len(events))}.",
            metrics,
            [
                Table(
                    "track_scores",
                    "The mean adjusted Rand index; the share of true tracks that are found, and of "
                    "found ones that are true; and of events with the right number. A track has "
                    f"{scores.TRACK_HITS} hits or more.",
                    table.rename_axis("method").reset_index(),
                    shares=["efficiency", "purity", "counted"],
                ),
                Plot(
                    "tracks_worst",
                    "The events with the lowest index, beside their truth.",
                    show_tracks(found[worst], {"truth": true_labels}),
                ),
            ],
            [
                Headline(
                    "Adjusted Rand index",
                    f"{table['ari']['network']:.3f}",
                    best_baseline,
                    f"{table['ari'][best_baseline]:.3f}",
                )
            ],
        )


@sharing_cores()
def score_tracks(
    finder: TrackFinder,
    data: TpcTrackSource | HasSource[TpcTrackSource],
    max_events: int = TrackComparison.max_events,
    triplclust: bool = TrackComparison.triplclust,
) -> Results:
    """Score a track finder beside tuned clusterings, as `recolab evaluate` does.

    Args:
        finder: A trained track finder.
        data: A source, or a DataModule that has one, with each hit's true track. Events that the
            finder was trained on are left out.
        max_events: The most events that are scored.
        triplclust: Whether TriplClust is scored too. It needs recolab's optional extra
            `triplclust`.

    Returns:
        The metrics, table and pictures that `TrackComparison` describes.

    Raises:
        InputError: If the finder was trained on all of the events.
    """
    return TrackComparison(max_events, triplclust)(finder, source_of(data))


def _tuned_labels(baseline: str, events: Events, truth: np.ndarray, cell: float) -> np.ndarray:
    """Cluster all events with the settings that give the first few the best mean Rand index."""
    cluster, lengths = BASELINES[baseline]
    few = events[:TUNING_EVENTS]

    def mean_index(settings: tuple[float, float]) -> float:
        z_scale, length = settings
        return scores.score(few, truth, cluster(few, z_scale, length * cell)).ari.mean()

    z_scale, length = max(itertools.product(Z_SCALES, lengths), key=mean_index)
    return cluster(events, z_scale, length * cell)
