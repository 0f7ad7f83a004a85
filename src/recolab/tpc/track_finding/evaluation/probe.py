"""A linear probe of each hit: do frozen features separate the hits of tracks from noise?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.runs.results import Results
from recolab.settings import check_count
from recolab.tpc.data.events import Events
from recolab.tpc.evaluation.probing import FOLDS
from recolab.tpc.evaluation.regression import probe_results, trials_of
from recolab.tpc.source import HasSource, source_of
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.source import TpcTrackSource

FEATURES = {"trained": "trained U-Net", "random": "untrained twin", "summary": "charge and density"}
NEIGHBOURS = [2, 3, 5, 9]  # counting the hit itself


@dataclass(frozen=True)
class HitProbe:
    """An evaluator of how well a linear classifier on a finder's features picks out noise hits.

    A logistic regression is fitted to the hits of a few labelled events, and scored on the hits of
    the other events. The finder itself is not changed. This is done for three kinds of features:
    the finder's `embed_hits` (`trained`), those of an untrained finder (`random`), and each hit's
    charge, distance from the z axis and distances to its neighbours (`summary`).

    Attributes:
        label_budgets: The numbers of labelled events to learn from. A five-fold cross-validation is
            always scored too, and a budget of about four fifths of the events or more is left out.
        repeats: How often the labelled events of each budget are drawn.
        max_events: The most events that are used, of those that the finder was not trained on.
        seed: Fixes the draws, and the untrained finder's weights.
    """

    label_budgets: Sequence[int] = (1, 3, 10, 30)
    repeats: int = 5
    max_events: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("evaluator.hit_probe.repeats", self.repeats)
        check_count("evaluator.hit_probe.max_events", self.max_events)

    def __call__(self, finder: TrackFinder, source: TpcTrackSource) -> Results:
        """Probe the finder on the events of `source`, whose true tracks must be known.

        Returns:
            A table and a plot of the percentage of misclassified hits. The metrics are
            `hit_probe/<features>/error` for the cross-validation, and
            `hit_probe/<features>/error_<budget>_labels` for each budget.

        Raises:
            InputError: If fewer than five events are left that the finder was not trained on.
        """
        _, events, truth = source.unseen(finder.seen, self.max_events)
        if len(events) < FOLDS:
            raise InputError(f"A probe needs {FOLDS} events that the finder was not trained on.")
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            untrained = finder.rebuilt()
        features = {
            "trained": finder.embed_hits(events),
            "random": untrained.embed_hits(events),
            "summary": _simple_features(events, source.detector.cell, source.detector.aspect),
        }
        event_of_hit = np.arange(len(events)).repeat(events.lengths)
        trials = trials_of(len(events), self.label_budgets, self.repeats, self.seed)
        errors = []
        for trial in trials:
            is_labelled = np.isin(event_of_hit, trial.train)
            for kind, array in features.items():
                errors.append((kind, trial.labels, _percent_wrong(array, truth >= 0, is_labelled)))
        return probe_results(
            "hit_probe",
            f"Logistic regression of track against noise, on the hits of {len(events):,} events.",
            "share of wrong hits (%)",
            errors,
            FEATURES,
            len(trials[0].train),
        )


@sharing_cores()
def probe_hits(
    finder: TrackFinder,
    data: TpcTrackSource | HasSource[TpcTrackSource],
    label_budgets: Sequence[int] = HitProbe.label_budgets,
    repeats: int = HitProbe.repeats,
    max_events: int = HitProbe.max_events,
    seed: int = HitProbe.seed,
) -> Results:
    """Measure how well a linear classifier on a finder's features picks out noise hits.

    Args:
        finder: A trained track finder.
        data: A source, or a DataModule that has one, with each hit's true track. Events that the
            finder was trained on are left out.
        label_budgets: The numbers of labelled events to learn from.
        repeats: How often the labelled events of each budget are drawn.
        max_events: The most events that are used.
        seed: Fixes the draws, and the weights of the untrained finder that is probed too.

    Returns:
        The metrics, table and plot that `HitProbe` describes.

    Raises:
        InputError: If fewer than five events are left.
    """
    return HitProbe(label_budgets, repeats, max_events, seed)(finder, source_of(data))


def _percent_wrong(features: np.ndarray, on_track: np.ndarray, is_labelled: np.ndarray) -> float:
    """Fit to the labelled hits, and return the percentage of the others that are then wrong."""
    known = on_track[is_labelled]
    guesses = known[0]  # where the labelled hits are all of one kind
    if known.any() and not known.all():
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        guesses = model.fit(features[is_labelled], known).predict(features[~is_labelled])
    return 100 * np.mean(guesses != on_track[~is_labelled])


def _simple_features(events: Events, cell: float, aspect: float) -> np.ndarray:
    """Return the logarithms of each hit's charge, radius and distances to a few neighbours."""
    rows = []
    for cloud in events:
        places = cloud[:, :3] / [cell, cell, cell * aspect]
        distances = KDTree(places).query(places, NEIGHBOURS)[0].clip(0.1, 100)
        amounts = np.column_stack([cloud[:, 3], np.hypot(*cloud.T[:2])]).clip(1)
        rows.append(np.log(np.hstack([amounts, distances])))
    return np.vstack(rows)
