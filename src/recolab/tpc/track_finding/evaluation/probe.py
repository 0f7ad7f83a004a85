"""A linear probe of each hit: do frozen features tell a track's hits from noise?"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from recolab.errors import InputError
from recolab.runs.results import Results
from recolab.settings import check_count
from recolab.tpc.data.events import Events
from recolab.tpc.evaluation.probing import FOLDS
from recolab.tpc.evaluation.regression import probe_results, trials_of
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.source import TrackData

FEATURES = {"trained": "trained U-Net", "random": "untrained twin", "summary": "charge and density"}
NEIGHBOURS = [2, 3, 5, 9]  # counting the hit itself


def probe_hits(
    finder: TrackFinder,
    data: TrackData,
    label_budgets: Sequence[int] = (1, 3, 10, 30),
    repeats: int = 5,
    max_events: int = 200,
    seed: int = 0,
) -> Results:
    """Against the untrained twin and simple features, by the number of labelled events."""
    check_count("evaluator.hit_probe.repeats", repeats)
    check_count("evaluator.hit_probe.max_events", max_events)
    _, events, truth = data.unseen(finder.seen, max_events)
    if len(events) < FOLDS:
        raise InputError(f"A probe needs {FOLDS} events that the finder was not trained on.")
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        twin = finder.rebuilt()
    features = {
        "trained": finder.embed_hits(events),
        "random": twin.embed_hits(events),
        "summary": _simple_features(events, data.detector.cell, data.detector.aspect),
    }
    owners, on_track = np.arange(len(events)).repeat(events.lengths), truth >= 0
    errors, trials = [], trials_of(len(events), label_budgets, repeats, seed)
    for trial in trials:
        known = np.isin(owners, trial.train)
        for kind, array in features.items():
            guesses = on_track[known][0]
            if on_track[known].std():
                model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
                guesses = model.fit(array[known], on_track[known]).predict(array[~known])
            errors.append((kind, trial.labels, 100 * np.mean(guesses != on_track[~known])))
    summary = f"Logistic regression of track against noise, on the hits of {len(events):,} events."
    most = len(trials[0].train)
    return probe_results("hit_probe", summary, "share of wrong hits (%)", errors, FEATURES, most)


def _simple_features(events: Events, cell: float, aspect: float) -> np.ndarray:
    """Logarithms of the charge, of the radius, and of the distances to a few neighbours."""
    rows = []
    for cloud in events:
        places = cloud[:, :3] / [cell, cell, cell * aspect]
        distances = KDTree(places).query(places, NEIGHBOURS)[0].clip(0.1, 100)
        amounts = np.column_stack([cloud[:, 3], np.hypot(*cloud.T[:2])]).clip(1)
        rows.append(np.log(np.hstack([amounts, distances])))
    return np.vstack(rows)
