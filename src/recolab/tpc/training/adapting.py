"""Making a classifier of a trained network: a linear probe on it, or the start of a fine-tuning."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from recolab.tpc.data.calibration import Charges
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Labelled
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.scaling import spreads_of
from recolab.tpc.training.abstention import HARMLESS_VIEWS, fit_abstention

Network = TypeVar("Network", bound=EventNetwork)

FOLDS = 5
VIEWED_EVENTS, MOST_VIEWS = 2000, 16  # in all, and of one event
PENALTIES = (0.01, 0.1, 1.0, 10.0)  # scikit-learn's C


class ProbeFit(NamedTuple):
    penalty: float
    logits: np.ndarray  # (events, classes), each from the fold that left it out


def adapt(
    parent: EventNetwork, of_data: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The new network's arguments, and the weights that it takes over: the head's only if it has
    the same classes. It remembers the events that either training saw."""
    parent = parent.on(Detector.of(of_data["detector"]))
    seen = torch.cat([torch.tensor(parent.seen), of_data["seen"]]).unique()
    arguments = of_data | {"seen": seen, "abstention": None}
    if parent.charges and of_data["charges"]:  # the weights know the parent's units
        assumed = Charges.of(of_data["charges"]).assumed
        arguments["charges"] = replace(parent.charges, assumed=assumed)
    if getattr(parent.inputs, "always_from_lowest_z", None) is False:  # one transform from now on
        arguments["inputs"] = {**parent.arguments["inputs"], "always_from_lowest_z": True}
    same_head = parent.classes == of_data["classes"]
    weights = parent.state_dict().items()
    return arguments, {name: w for name, w in weights if same_head or not name.startswith("final.")}


def adapted(parent: Network, of_data: Mapping[str, Any]) -> Network:
    """A copy for `data.model_arguments()`, to train as `Classifier(copy, pretrained=True)`."""
    arguments, weights = adapt(parent, dict(of_data))
    with torch.random.fork_rng(devices=[]):  # `fit_probe` must not use up the user's random numbers
        network = parent.on(arguments["detector"]).rebuilt(**arguments)
    network.load_state_dict(network.state_dict() | weights)
    return network.eval()


def make_probe(network: EventNetwork, labelled: Labelled, seed: int) -> ProbeFit:
    """Fit the network's head, and then its abstention, to `labelled`."""
    fit = fit_head(network, labelled, seed)
    abstention = fit_abstention(network, labelled, labelled, fit.logits, seed)
    network.set_abstention(abstention)
    return fit._replace(logits=abstention.sharpness * fit.logits)


def fit_head(network: EventNetwork, labelled: Labelled, seed: int) -> ProbeFit:
    """On the events and on views of them, from which few labels learn what to ignore."""
    count = len(labelled)
    origins = np.arange(count * (1 + min(VIEWED_EVENTS // count, MOST_VIEWS))) % count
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
    """Logistic regression, since an SVM gives no probabilities. Log loss chooses its penalty.

    Row i of `features` shows the event `origins[i]`, and the first rows are the events themselves.
    The weights are (features + 1, classes), with the offsets last.
    """
    mean, spread = features.mean(axis=0, dtype=float), spreads_of(features.astype(float))
    scaled = np.column_stack([(features - mean) / spread, np.ones(len(features))])

    def head(penalty: float, events: np.ndarray) -> np.ndarray:
        rows = np.isin(origins, events)
        # An event weighs as one, however many its views.
        model = LogisticRegression(C=penalty * len(targets) / len(origins), max_iter=2000)
        model.fit(scaled[rows, :-1], targets[origins[rows]])
        weights = np.vstack([model.coef_.T, model.intercept_])
        # Two classes share one column: the second's logit over the first's.
        return weights if weights.shape[1] > 1 else np.hstack([0 * weights, weights])

    def left_out(penalty: float) -> ProbeFit:
        logits = np.zeros((len(targets), targets.max() + 1))
        for train, test in splits:
            logits[test] = scaled[test] @ head(penalty, train)
        return ProbeFit(penalty, logits)

    splits = []
    if (folds := min(np.bincount(targets).min(), FOLDS)) > 1:
        splits = [*StratifiedKFold(folds, shuffle=True, random_state=seed).split(targets, targets)]
    fits = map(left_out, PENALTIES if splits else [1.0])
    best = min(fits, key=lambda fit: log_losses(fit.logits, targets).mean())
    weights = head(best.penalty, np.arange(len(targets)))
    slopes = weights[:-1] / spread[:, None]
    return np.vstack([slopes, weights[-1] - mean @ slopes]), best


def log_losses(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return logsumexp(logits, axis=1) - logits[np.arange(len(targets)), targets]
