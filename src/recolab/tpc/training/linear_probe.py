"""Making a classifier of a trained encoder, with a logistic regression for its head."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from recolab.tpc.data.events import Labelled
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.scaling import spreads_of
from recolab.tpc.training.abstention import HARMLESS_VIEWS, fit_abstention

FOLDS = 5
VIEWED_EVENTS = 2000  # the most augmented copies ("views") that are added in all
MOST_VIEWS = 16  # of one event
PENALTIES = (0.01, 0.1, 1.0, 10.0)  # scikit-learn's C


class ProbeFit(NamedTuple):
    """The result of cross-validating a linear head.

    Attributes:
        penalty: The chosen `C` of scikit-learn's logistic regression. A smaller one shrinks more.
        logits: (events, classes): each event's logits, from the fold that left the event out. They
            are all zero if a class has only one event, which allows no folds.
    """

    penalty: float
    logits: np.ndarray


def make_probe(network: EventNetwork, labelled: Labelled, seed: int) -> ProbeFit:
    """Fit a network's head and then its abstention, in place. Its other weights stay.

    Args:
        network: A network whose `classes` equal `labelled.classes`, in that sorted order.
        labelled: The events to fit to.
        seed: Seeds the augmentation, the folds and the junk.

    Returns:
        The cross-validation's result, with the logits multiplied by the abstention's `sharpness`.
    """
    fit = fit_head(network, labelled, seed)
    abstention = fit_abstention(network, labelled, labelled, fit.logits, seed)
    network.set_abstention(abstention)
    return fit._replace(logits=abstention.sharpness * fit.logits)


def fit_head(network: EventNetwork, labelled: Labelled, seed: int) -> ProbeFit:
    """Fit only a network's head, in place. The arguments are those of `make_probe`.

    Up to 16 augmented copies of each event are added, so that a head fitted to few labels learns to
    ignore lost hits, noise and saturation.
    """
    count = len(labelled)
    views_of_each = min(VIEWED_EVENTS // count, MOST_VIEWS)
    origins = np.arange(count * (1 + views_of_each)) % count
    views = HARMLESS_VIEWS.of_events(labelled.events[origins[count:]], seed)
    embeddings = np.vstack([network.embed(labelled.events), network.embed(views)])
    targets = np.searchsorted(network.classes, labelled.labels)
    weights, fit = linear_head(embeddings, targets, origins, seed)
    assert network.final is not None
    parts = {"weight": torch.tensor(weights[:-1].T), "bias": torch.tensor(weights[-1])}
    network.final.linear.load_state_dict(parts)
    return fit


def linear_head(
    features: np.ndarray, targets: np.ndarray, origins: np.ndarray, seed: int
) -> tuple[np.ndarray, ProbeFit]:
    """Fit a logistic regression, whose penalty is chosen by its log loss in cross-validation.

    Args:
        features: (rows, width). The first `len(targets)` rows are the events, and any further rows
            are augmented copies of them.
        targets: (events,): the index of each event's class.
        origins: (rows,): the index of the event that each row comes from. An event's copies stay in
            its fold.
        seed: Seeds the folds.

    Returns:
        The weights on the unscaled features, as (width + 1, classes) with the offsets in the last
        row; and the cross-validation's result.
    """
    mean, spread = features.mean(axis=0, dtype=float), spreads_of(features.astype(float))
    scaled = np.column_stack([(features - mean) / spread, np.ones(len(features))])
    splits = []
    folds = min(np.bincount(targets).min(), FOLDS)
    if folds > 1:
        splits = [*StratifiedKFold(folds, shuffle=True, random_state=seed).split(targets, targets)]

    def fitted_weights(penalty: float, events: np.ndarray) -> np.ndarray:
        rows = np.isin(origins, events)
        # An event weighs as one, however many its views.
        model = LogisticRegression(C=penalty * len(targets) / len(origins), max_iter=2000)
        model.fit(scaled[rows, :-1], targets[origins[rows]])
        weights = np.vstack([model.coef_.T, model.intercept_])
        # Two classes share one column: the second's logit over the first's.
        return weights if weights.shape[1] > 1 else np.hstack([0 * weights, weights])

    def cross_validated(penalty: float) -> ProbeFit:
        logits = np.zeros((len(targets), targets.max() + 1))
        for train, test in splits:
            logits[test] = scaled[test] @ fitted_weights(penalty, train)
        return ProbeFit(penalty, logits)

    fits = map(cross_validated, PENALTIES if splits else [1.0])
    best = min(fits, key=lambda fit: log_losses(fit.logits, targets).mean())
    weights = fitted_weights(best.penalty, np.arange(len(targets)))
    slopes = weights[:-1] / spread[:, None]
    offsets = weights[-1] - mean @ slopes
    return np.vstack([slopes, offsets]), best


def log_losses(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Compute each event's cross-entropy, from its row of logits and the index of its class."""
    return logsumexp(logits, axis=1) - logits[np.arange(len(targets)), targets]
