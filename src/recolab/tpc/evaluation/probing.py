"""Linear probes: how well a linear SVM tells classes apart from frozen features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from recolab.cores import sharing_cores
from recolab.runs.threads import on_threads
from recolab.tpc.data.events import Events

FOLDS = 5
ALL_LABELS = 0  # stands for a whole fold, among the numbers of labels
MAX_ITERATIONS = 1_000_000  # libsvm can run for hours on unscaled features that do not separate


@dataclass(frozen=True, eq=False)
class Trial:
    """One split of the events, on which a probe is fitted and scored.

    Attributes:
        labels: The number of labelled events in `train`, or `ALL_LABELS` (0) for a fold of
            cross-validation.
        train: The rows to fit to.
        test: The rows to score on.
    """

    labels: int
    train: np.ndarray
    test: np.ndarray


def summary_features(events: Events) -> np.ndarray:
    """Compute ten numbers for each event that need no training, as a baseline for embeddings.

    They are log(1 + x) of the number of hits and of the total, largest, mean and median charge; the
    standard deviations of x, y and z; the mean distance from the z axis; and the mean z.

    Returns:
        An array of the shape (len(events), 10). An empty event has zeros.
    """
    hits = pd.DataFrame(events.points, columns=[*"xyzq"], dtype=float)
    hits["r"] = np.hypot(hits["x"], hits["y"])
    by_event = hits.groupby(np.arange(len(events)).repeat(events.lengths))
    amounts = np.log1p(by_event["q"].agg(["size", "sum", "max", "mean", "median"]).clip(lower=0))
    parts = [amounts, by_event[[*"xyz"]].std(ddof=0), by_event[["r", "z"]].mean()]
    return pd.concat(parts, axis="columns").reindex(range(len(events)), fill_value=0).to_numpy()


def make_trials(
    classes: np.ndarray, budgets: Sequence[int], repeats: int, seed: int
) -> list[Trial]:
    """Split labelled events into five folds, and draw small sets of labels to learn from.

    Every split keeps the classes in proportion.

    Args:
        classes: Each event's class.
        budgets: The sizes of the small sets. One that is below the number of classes, or is no
            smaller than a fold's training set, is left out.
        repeats: How often a set of each size is drawn.
        seed: Seeds the splits.

    Returns:
        The five folds, followed by `repeats` trials for each budget. A budget's trial is scored on
        all the events that were not drawn.
    """
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    trials = [Trial(ALL_LABELS, *split) for split in folds.split(classes, classes)]
    for budget in budgets:
        if len(set(classes)) <= budget < len(trials[0].train):
            draws = StratifiedShuffleSplit(repeats, train_size=budget, random_state=seed)
            trials += [Trial(budget, *split) for split in draws.split(classes, classes)]
    return trials


def predict_trial(
    features: np.ndarray | None, classes: np.ndarray, trial: Trial, standardise: bool
) -> np.ndarray:
    """Fit a linear SVM to a trial's training events, and predict the classes of its test events.

    Args:
        features: (events, features). With None, the prediction is the commonest class in training.
        classes: Each event's class.
        trial: The split.
        standardise: Whether each feature is first scaled to unit variance on the training events.
    """
    names, known, counts = np.unique(classes[trial.train], return_inverse=True, return_counts=True)
    if features is None or len(names) == 1:
        return np.full(len(trial.test), names[counts.argmax()])
    train, test = features[trial.train].astype(float), features[trial.test].astype(float)
    if standardise:
        scaler = StandardScaler().fit(train)
        train, test = (train - scaler.mean_) / scaler.scale_, (test - scaler.mean_) / scaler.scale_
    # The linear kernel, from BLAS: several times faster than libsvm's own.
    svm = SVC(C=1, kernel="precomputed", max_iter=MAX_ITERATIONS, random_state=0)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return names[svm.fit(train @ train.T, known).predict(test @ train.T)]


def score_trials(
    features: np.ndarray | None, classes: np.ndarray, trials: Sequence[Trial], standardise: bool
) -> tuple[pd.DataFrame, np.ndarray]:
    """Score a linear SVM in every trial. The arguments are as for `predict_trial`.

    Returns:
        A table with each trial's `labels` and `accuracy`, and each fold's `macro_f1` and
        `weighted_f1`; and each event's predicted class, from the fold that tests the event.
    """
    _, codes = np.unique(classes, return_inverse=True)
    rows, out_of_fold = [], np.empty_like(codes)
    predict = partial(predict_trial, features, codes, standardise=standardise)
    with warnings.catch_warnings(), sharing_cores():
        warnings.simplefilter("ignore", ConvergenceWarning)
        predictions = list(on_threads(predict, trials))
    for trial, predicted in zip(trials, predictions, strict=True):
        truth = codes[trial.test]
        rows.append({"labels": trial.labels, "accuracy": np.mean(truth == predicted)})
        if trial.labels == ALL_LABELS:
            out_of_fold[trial.test] = predicted
            for average in ("macro", "weighted"):
                rows[-1][f"{average}_f1"] = f1_score(truth, predicted, average=average)
    return pd.DataFrame(rows), np.unique(classes)[out_of_fold]
