"""Finding events by their embeddings: like a few examples, like no others, or worth a label.

Here "the run" means all the events whose `features` are given, such as one run of data taking.
"""

from collections.abc import Sequence

import numpy as np

from recolab.tpc.models.scaling import standardised

REFERENCE_EVENTS = 10_000  # stand for the whole run, so that time grows only linearly
RIDGE = 0.1  # of a feature's variance; directions with less are mostly noise
NEIGHBOURS = 20  # a kind of event with fewer members than this counts as unusual


def similarity(
    features: np.ndarray, like: Sequence[int], unlike: Sequence[int] = (), seed: int = 0
) -> np.ndarray:
    """Score how much each event is like some examples, and unlike others.

    The score is Fisher's discriminant between the examples and the run's ordinary events. A plain
    distance would also weigh what the examples merely happen to share with ordinary events.

    Args:
        features: (events, features), such as embeddings.
        like: The rows of the examples.
        unlike: The rows of events that are not what is sought. Their mean counts half as much as
            that of the examples.
        seed: Seeds the sample of 10,000 events from which a longer run's covariance is estimated.

    Returns:
        (events,): a score that is higher for more similar events, and 0 for the run's mean.
    """
    scaled = standardised(features)
    ordinary = scaled[_reference(len(scaled), seed)].astype(np.float64)
    covariance = ordinary.T @ ordinary / len(ordinary) + RIDGE * np.eye(scaled.shape[1])
    wanted = scaled[list(like)].mean(axis=0)  # from the run's mean, which is zero
    if len(unlike):
        wanted -= scaled[list(unlike)].mean(axis=0) / 2
    return scaled @ np.linalg.solve(covariance, wanted).astype(scaled.dtype)


def unusualness(features: np.ndarray, seed: int = 0) -> np.ndarray:
    """Score each event by its mean distance to its 20 nearest neighbours.

    Args:
        features: (events, features), such as embeddings. They are standardised first.
        seed: Seeds the sample of 10,000 events in which a longer run's neighbours are sought.

    Returns:
        (events,): each mean distance divided by the median of all, so that a typical event scores 1
        and an unusual one more.
    """
    from sklearn.neighbors import NearestNeighbors  # slow to import, and `predict` needs none

    scaled = standardised(features)
    reference = _reference(len(scaled), seed)
    neighbours = NearestNeighbors(
        n_neighbors=min(NEIGHBOURS + 1, len(reference)), algorithm="brute"
    )
    distances, _ = neighbours.fit(scaled[reference]).kneighbors(scaled)
    finds_itself = np.isin(np.arange(len(scaled)), reference)
    means = np.where(finds_itself, distances[:, 1:].mean(axis=1), distances[:, :-1].mean(axis=1))
    return means / (np.median(means) or 1)


def most_useful(
    features: np.ndarray,
    count: int,
    known: Sequence[int] | np.ndarray = (),
    need: np.ndarray | None = None,
) -> np.ndarray:
    """Choose events to label, so that every kind of event gets a typical member early.

    Each choice is the event that most lowers the sum of squared distances from all events to their
    nearest labelled one. The distances are between standardised features, and are capped at about
    their 90th percentile, so that outliers are not favoured. Time and memory grow as the square of
    the number of events.

    Args:
        features: (events, features), such as embeddings.
        count: How many events to choose, at most.
        known: The rows that have a label already. They are never chosen.
        need: (events,): each event's weight in that sum. With None, all weigh the same.

    Returns:
        The chosen rows, the most useful first.
    """
    scaled = standardised(features).astype(np.float32)
    norms = (scaled * scaled).sum(axis=1)
    squares = (norms[:, None] + norms - 2 * scaled @ scaled.T).clip(0)
    squares = squares.clip(max=np.quantile(squares[::7], 0.9))  # an outlier stands for itself alone
    squares *= 1 if need is None else need.astype(np.float32)
    known, chosen = np.asarray(known, int), list[int]()
    nearest = squares[known].min(axis=0) if len(known) else squares.max(axis=0)
    # A row's gain only falls, so one that still leads once it is recomputed is the best.
    gains = np.where(np.isin(np.arange(len(scaled)), known), -np.inf, np.inf)
    while len(chosen) < min(count, len(scaled) - len(known)):
        row = int(gains.argmax())
        gains[row] = (nearest - squares[row]).clip(0).sum()
        if gains[row] >= gains.max():
            chosen.append(row)
            gains[row], nearest = -np.inf, np.minimum(nearest, squares[row])
    return np.array(chosen, int)


def principal_components(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Project (events, features) onto its first two principal axes, without standardising.

    Returns:
        The projections, (events, 2), and each axis's share of the variance, (2,).
    """
    centred = features.astype(float) - features.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return centred @ axes[:, :-3:-1], variances[:-3:-1] / (variances.sum() or 1)


def _reference(count: int, seed: int) -> np.ndarray:
    """Choose the rows that stand for the whole run."""
    return np.random.default_rng(seed).permutation(count)[:REFERENCE_EVENTS]
