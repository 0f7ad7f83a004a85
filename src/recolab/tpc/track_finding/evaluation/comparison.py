"""A track finder beside the clusterings, on events whose tracks are known."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from recolab.runs.results import Headline, Plot, Results, Table
from recolab.settings import check_count
from recolab.tpc.data.events import Events
from recolab.tpc.track_finding.evaluation import scores
from recolab.tpc.track_finding.evaluation.displays import show_tracks
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.source import TrackData

TUNING_EVENTS = 40
WORST = 6
Z_SCALES = (0.3, 0.5, 1.0)
# Each rival, and the lengths among which it is tuned, in the detector's cells.
RIVALS = {
    "dbscan": (scores.dbscan, (0.9, 1.2, 1.6, 2.2)),
    "triplclust": (scores.triplclust, (0.5, 0.8)),
}


def score_tracks(
    finder: TrackFinder, data: TrackData, max_events: int = 2000, triplclust: bool = False
) -> Results:
    """On events that the finder was not trained on. Each rival is tuned on the first of them."""
    check_count("evaluator.tracks.max_events", max_events)
    rows, events, truth = data.unseen(finder.seen, max_events)
    found = finder.find(events)
    by_event = {"network": scores.score(events, truth, found.labels)}
    for name in ["dbscan", "triplclust"][: 1 + triplclust]:
        by_event[name] = scores.score(
            events, truth, _tuned(*RIVALS[name], events, truth, data.detector.cell)
        )
    table = pd.DataFrame({name: scores.summary(own) for name, own in by_event.items()}).T
    metrics = {
        f"tracks/{way}/{name}": value for (way, name), value in table.stack().dropna().items()
    }
    if data.is_simulated:
        errors = found.events["vertex_z"] - data.sample.truth["vertex_z"].to_numpy()[rows]
        if len(errors := errors[by_event["network"][:, 1] >= 2]):
            metrics["tracks/network/vertex_z"] = errors.abs().fillna(np.inf).median()

    worst, rival = by_event["network"][:, 0].argsort()[:WORST], table["ari"].iloc[1:].idxmax()
    true_labels = replace(events, points=truth)[worst].points
    return Results(
        "Track finding",
        f"On {len(events):,} {'simulated ' * data.is_simulated}events that the finder was not "
        f"trained on. Each clustering is tuned on the first {min(TUNING_EVENTS, len(events))}.",
        metrics,
        [
            Table(
                "track_scores",
                "The mean adjusted Rand index; the share of true tracks that are found, and of "
                "found ones that are true; and of events with the right number. A track has "
                f"{scores.TRACK_HITS} hits or more.",
                table.rename_axis("method").reset_index(),
                headline=True,
            ),
            Plot(
                "tracks_worst",
                "The events with the lowest index, beside their truth.",
                show_tracks(finder.find(events[worst]), {"truth": true_labels}),
            ),
        ],
        [
            Headline(
                "Adjusted Rand index",
                f"{table['ari']['network']:.3f}",
                rival,
                f"{table['ari'][rival]:.3f}",
            )
        ],
    )


def _tuned(
    cluster: Callable[[Events, float, float], np.ndarray],
    lengths: tuple[float, ...],
    events: Events,
    truth: np.ndarray,
    cell: float,
) -> np.ndarray:
    few = events[:TUNING_EVENTS]
    z_scale, length = max(
        itertools.product(Z_SCALES, lengths),
        key=lambda of: scores.score(few, truth, cluster(few, of[0], of[1] * cell))[:, 0].mean(),
    )
    return cluster(events, z_scale, length * cell)
