"""Two ways to keep one seed of several that point the same way: ACTS's, and ours."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from recolab.compiling import cached_njit
from recolab.tracking.data.seeds import ETA, PHI, PT, VERTEX_Z

_DBSCAN_DIVISORS = np.array([1, 1, 50, 1])  # phi, eta, z0 in mm and pT in GeV; fixed in ACTS


def dbscan_clusters(features: np.ndarray, epsilon: float) -> np.ndarray:
    """Each seed's cluster in ACTS's 4D DBSCAN, which does not wrap phi.

    With ACTS's minPoints of 2 and noise kept as clusters of one, these are connected components.
    """
    points = features[:, [PHI, ETA, VERTEX_Z, PT]] / _DBSCAN_DIVISORS
    pairs = KDTree(points).query_pairs(epsilon, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(points), len(points)))
    return connected_components(graph, directed=False)[1]


def suppress_neighbours(
    features: np.ndarray, scores: np.ndarray, reach: Sequence[float]
) -> np.ndarray:
    """Best score first, keep each seed that has no kept one within `reach`. Ascending.

    `reach` has an ellipsoid's half-axes in phi, eta, z0 (mm) and log pT. Unlike DBSCAN, this cannot
    chain two particles together through the seeds between them.
    """
    order = np.argsort(-scores, kind="stable")
    rows = features[order].astype(np.float64)
    log_pt = np.log(np.maximum(rows[:, PT], 1e-3))
    points = np.column_stack([rows[:, PHI], rows[:, ETA], rows[:, VERTEX_Z], log_pt]) / reach
    turn = 2 * np.pi / reach[0]
    points[:, 0] = points[:, 0] % turn % turn  # twice: a tiny negative rounds up to a whole turn
    pairs = KDTree(points, boxsize=[turn, 0, 0, 0]).query_pairs(1.0, output_type="ndarray")
    return np.sort(order[_unsuppressed(pairs[np.argsort(pairs[:, 0])], len(order))])


@cached_njit()
def _unsuppressed(pairs: np.ndarray, count: int) -> np.ndarray:
    """`pairs` holds (better, worse) neighbours, sorted by the better."""
    kept = np.ones(count, np.bool_)
    for better, worse in pairs:
        if kept[better]:
            kept[worse] = False
    return kept
