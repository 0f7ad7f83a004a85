"""Finding events by their embeddings: those like a few examples, and those like no others."""

from collections.abc import Sequence

import numpy as np
from sklearn.neighbors import NearestNeighbors

REFERENCE_EVENTS = 10_000  # stand for the whole run, so that time grows only linearly
RIDGE = 0.1  # of a feature's variance; directions with less are mostly noise
NEIGHBOURS = 20  # a kind of event with fewer members than this counts as unusual


def similarity(
    features: np.ndarray, like: Sequence[int], unlike: Sequence[int] = (), seed: int = 0
) -> np.ndarray:
    """A score for each row, higher for those like the rows `like` and unlike the rows `unlike`.

    It is Fisher's discriminant between the examples and the run's ordinary events. Plain distance
    would also weigh what the examples merely happen to share with those.
    """
    scaled = _standardised(features)
    ordinary = scaled[_reference(len(scaled), seed)].astype(np.float64)
    covariance = ordinary.T @ ordinary / len(ordinary) + RIDGE * np.eye(scaled.shape[1])
    wanted = scaled[list(like)].mean(axis=0)  # from the run's mean, which is zero
    if len(unlike):
        wanted -= scaled[list(unlike)].mean(axis=0) / 2
    return scaled @ np.linalg.solve(covariance, wanted).astype(scaled.dtype)


def unusualness(features: np.ndarray, seed: int = 0) -> np.ndarray:
    """Each row's mean distance to its nearest other rows, in units of the run's median."""
    scaled = _standardised(features)
    reference = _reference(len(scaled), seed)
    neighbours = NearestNeighbors(
        n_neighbors=min(NEIGHBOURS + 1, len(reference)), algorithm="brute"
    )
    distances, _ = neighbours.fit(scaled[reference]).kneighbors(scaled)
    finds_itself = np.isin(np.arange(len(scaled)), reference)
    means = np.where(finds_itself, distances[:, 1:].mean(axis=1), distances[:, :-1].mean(axis=1))
    return means / (np.median(means) or 1)


def spreads_of(features: np.ndarray) -> np.ndarray:
    """Standard deviations, with a floor: scaling up a near constant would scale up its rounding."""
    spreads = features.std(axis=0)
    return spreads.clip(1e-2 * spreads.max() + 1e-30)


def _standardised(features: np.ndarray) -> np.ndarray:
    return (features - features.mean(axis=0)) / spreads_of(features)


def _reference(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)[:REFERENCE_EVENTS]
