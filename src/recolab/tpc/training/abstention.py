"""Teaching a trained classifier when to answer `unknown`, and calibrating its probabilities."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import LogisticRegression
from sklearn.utils.extmath import randomized_svd

from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.events import Labelled
from recolab.tpc.models.abstention import PROFILE, Abstention, class_distances, sizes_of
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import mean_charges
from recolab.tpc.training.junk import junk_like

# Familiar events are those of the classes. Augmented copies ("views") make up for too few of them.
FEWEST_FAMILIAR, MOST_FAMILIAR = 600, 4000
FOLDS = 3
# The shares of familiar events, views included, that may pass for junk and for unlike the rest.
FALSE_JUNK, FALSE_UNLIKE = 3e-4, 1e-3
MARGIN = 1.1  # on the distance of the furthest familiar events
CHARGE_MARGIN = 2.0  # the factor by which an event's mean charge may lie beyond the familiar range
JUNK_FEATURES = 64  # principal components, in which junk is told from familiar events
PROFILED_EVENTS = 3000  # held-out events that a checkpoint describes for reports
# What a run may do to an event and leave its class, whatever the classes are.
HARMLESS_VIEWS = Augmentation(dropped_share=0.04, noise_hits=2, hot_share=0.4, clipped_share=0.3)
FAMILIAR_VIEWS = replace(HARMLESS_VIEWS, mirror=True, gain=1.2)


def fit_abstention(
    network: EventNetwork, known: Labelled, held_out: Labelled, logits: np.ndarray, seed: int
) -> Abstention:
    """Fit the rules by which a classifier answers "unknown", and calibrate its probabilities.

    The rules come from the embeddings of `known`, of augmented copies of those events, and of
    made-up junk. The network is not changed, and any abstention that it has plays no part.

    Args:
        network: The trained classifier. Its `classes` must be in sorted order.
        known: Events of its classes. They set what counts as junk and as unlike the training.
        held_out: Events of its classes, on which the probabilities are calibrated.
        logits: (len(held_out), classes), the raw logits of `held_out` from weights that were not
            fitted to those events.
        seed: Seeds the choice of events, their augmentation and the junk.

    Returns:
        What `network.set_abstention` takes, rounded to float32 as a checkpoint stores it.
    """
    rng = np.random.default_rng(seed)
    known = known[known.events.lengths > 0]
    known = known[np.sort(rng.permutation(len(known))[:MOST_FAMILIAR])]
    origins = np.resize(np.arange(len(known)), max(len(known) * 5 // 4, FEWEST_FAMILIAR))
    views = FAMILIAR_VIEWS.of_events(known.events[origins[len(known) :]], seed)
    familiar = np.vstack([network.embed(known.events), network.embed(views)]).astype(float)
    classes = np.searchsorted(network.classes, known.labels)[origins]
    # A fold holds an event with all its views, and has some of every class.
    order = np.lexsort((rng.random(len(known)), known.labels))
    folds = order.argsort()[origins] % FOLDS

    junk = junk_like(known.events, network.detector, rng)
    heads = [_junk_head(familiar, network.embed(events), folds) for events in junk]
    whitening, centres = _whitened(familiar, classes)
    distances = _held_out_distances(familiar, classes, folds)
    # Of few events, the furthest says little about the next one.
    limit = MARGIN * (1 + 10 / len(known)) * np.quantile(distances, 1 - FALSE_UNLIKE)
    targets = np.searchsorted(network.classes, held_out.labels)
    charges = mean_charges(network, known.events)
    abstention = Abstention(
        sharpness=_sharpness(logits, targets),
        fewest_hits=int(min(known.events.lengths.min(), 4)),
        junk=np.column_stack(heads),
        whitening=whitening / limit,
        centres=centres / limit,
        held_out=np.empty(0),
        least_charge=float(min(charges.min(), charges.min() / CHARGE_MARGIN)),
        most_charge=float(charges.max() * CHARGE_MARGIN),
    )
    rows = np.sort(rng.permutation(len(held_out))[:PROFILED_EVENTS])
    events = held_out.events[rows]
    probabilities = softmax(abstention.sharpness * logits[rows], axis=1)
    profile = {
        "confidence": probabilities.max(axis=1),
        "correct": probabilities.argmax(axis=1) == targets[rows],
        "distance": abstention.distances(network.embed(events)),
        **sizes_of(events),
    }
    table = np.column_stack([profile[name] for name in PROFILE])
    return Abstention.of(replace(abstention, held_out=table).stored())


def _held_out_distances(
    embeddings: np.ndarray, classes: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Measure each fold's distances to the classes as the other folds describe them."""
    distances = []
    for fold in np.unique(folds):
        whitening, centres = _whitened(embeddings[folds != fold], classes[folds != fold])
        distances.append(class_distances(embeddings[folds == fold], whitening, centres))
    return np.concatenate(distances)


def _sharpness(logits: np.ndarray, targets: np.ndarray) -> float:
    """Fit the factor on the logits, with a prior so that a few right answers give no certainty."""

    def loss(log_factor: float) -> float:
        chances = log_softmax(np.exp(log_factor) * logits.astype(float), axis=1)
        return -chances[np.arange(len(targets)), targets].sum() + 0.5 * (log_factor / 0.3) ** 2

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 1), method="bounded").x))


def _whitened(embeddings: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find a matrix that makes the spread within classes round, and their centres after it."""
    present, members = np.unique(classes, return_inverse=True)
    means = np.array([embeddings[classes == each].mean(axis=0) for each in present])
    covariance, _ = ledoit_wolf(embeddings - means[members], assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    # Along the least directions lies only what tells one simulation or run from another.
    whitening = axes / np.sqrt(variances.clip(0) + 0.05 * variances.mean() + 1e-12)
    return whitening, means @ whitening


def _junk_head(familiar: np.ndarray, junk: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Fit the weights and offset of a score that is positive for junk, and for few events else."""
    both = np.vstack([familiar, junk])
    mean, is_junk = both.mean(axis=0), np.arange(len(both)) >= len(familiar)
    _, sizes, axes = randomized_svd(both - mean, JUNK_FEATURES, n_iter=1, random_state=0)
    basis = axes.T * np.sqrt(len(both)) / np.sqrt(sizes * sizes[0] + 1e-12)
    features = (both - mean) @ basis

    def fitted(rows: np.ndarray) -> LogisticRegression:
        return LogisticRegression(solver="newton-cholesky").fit(features[rows], is_junk[rows])

    folds = np.append(folds, np.full(len(junk), -1))
    held_out_scores = [
        fitted(folds != fold).decision_function(features[folds == fold])
        for fold in np.unique(folds[~is_junk])
    ]
    # Where the classes themselves look like this junk, the threshold rises until none is found.
    threshold = max(np.quantile(np.concatenate(held_out_scores), 1 - FALSE_JUNK), 0)
    model = fitted(np.full(len(both), True))
    weights = basis @ model.coef_[0]
    return np.append(weights, model.intercept_[0] - mean @ weights - threshold)
