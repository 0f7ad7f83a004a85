"""Linear probes: how well a linear SVM tells classes apart from frozen features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from recolab.runs.threads import on_threads
from recolab.tpc.data.events import Events

FOLDS = 5
MAX_ITERATIONS = 1_000_000  # libsvm can run for hours on unscaled features that do not separate


@dataclass(frozen=True, eq=False)
class Trial:
    """One split. `labels` is the size of its training set, or 0 for a fold of the whole."""

    labels: int
    train: np.ndarray
    test: np.ndarray


def summary_features(events: Events) -> np.ndarray:
    """Ten numbers an event that need no training: the baseline that an embedding has to beat.

    They are the logs of the hit count and of the total, largest, mean and median charge; the spread
    in x, y and z; the mean radius; and the mean z. Zeros for an empty event.
    """
    hits = pd.DataFrame(events.points, columns=[*"xyzq"], dtype=float)
    by_event = hits.assign(r=np.hypot(hits["x"], hits["y"])).groupby(
        np.arange(len(events)).repeat(events.lengths)
    )
    amounts = np.log1p(by_event["q"].agg(["size", "sum", "max", "mean", "median"]).clip(lower=0))
    parts = [amounts, by_event[[*"xyz"]].std(ddof=0), by_event[["r", "z"]].mean()]
    return pd.concat(parts, axis="columns").reindex(range(len(events)), fill_value=0).to_numpy()


def make_trials(
    classes: np.ndarray, budgets: Sequence[int], repeats: int, seed: int
) -> list[Trial]:
    """Five stratified 80/20 folds, and `repeats` stratified draws of each budget that fits."""
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    trials = [Trial(0, *split) for split in folds.split(classes, classes)]
    for budget in budgets:
        if len(set(classes)) <= budget < len(trials[0].train):
            draws = StratifiedShuffleSplit(repeats, train_size=budget, random_state=seed)
            trials += [Trial(budget, *split) for split in draws.split(classes, classes)]
    return trials


def predict_trial(
    features: np.ndarray | None, classes: np.ndarray, trial: Trial, standardise: bool
) -> np.ndarray:
    """The test events' predicted classes. With no features, that is the commonest in training."""
    names, known, counts = np.unique(classes[trial.train], return_inverse=True, return_counts=True)
    if features is None or len(names) == 1:
        return np.full(len(trial.test), names[counts.argmax()])
    train, test = features[trial.train].astype(float), features[trial.test].astype(float)
    if standardise:
        scaler = StandardScaler().fit(train)
        train, test = scaler.transform(train), scaler.transform(test)
    # The linear kernel, from BLAS: several times faster than libsvm's own.
    svm = SVC(C=1, kernel="precomputed", max_iter=MAX_ITERATIONS, random_state=0)
    svm.fit(train @ train.T, known)
    return names[svm.predict(test @ train.T)]


def score_trials(
    features: np.ndarray | None, classes: np.ndarray, trials: Sequence[Trial], standardise: bool
) -> tuple[pd.DataFrame, np.ndarray]:
    """A row of scores a trial, and each event's prediction by its fold."""
    _, codes = np.unique(classes, return_inverse=True)
    rows, out_of_fold = [], np.empty_like(codes)
    predict = partial(predict_trial, features, codes, standardise=standardise)
    with warnings.catch_warnings(), threadpool_limits(1, "blas"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        predictions = list(on_threads(predict, trials))
    for trial, predicted in zip(trials, predictions, strict=True):
        truth = codes[trial.test]
        rows.append({"labels": trial.labels, "accuracy": np.mean(truth == predicted)})
        for average in ("macro", "weighted"):
            rows[-1][f"{average}_f1"] = f1_score(truth, predicted, average=average)
        if not trial.labels:
            out_of_fold[trial.test] = predicted
    return pd.DataFrame(rows), np.unique(classes)[out_of_fold]
