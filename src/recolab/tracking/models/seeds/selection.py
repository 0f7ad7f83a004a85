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
    """Cluster seeds as ACTS does, by DBSCAN in phi, eta, z0 and pT. Phi does not wrap round.

    With ACTS's `minPoints` of 2, and noise kept as clusters of one, the clusters are the connected
    components of the seeds that lie within `epsilon` of one another.

    Args:
        features: (seeds, 14).
        epsilon: The radius, where z0 counts in units of 50 mm and pT in GeV.

    Returns:
        Each seed's cluster, numbered from 0.
    """
    points = features[:, [PHI, ETA, VERTEX_Z, PT]] / _DBSCAN_DIVISORS
    pairs = KDTree(points).query_pairs(epsilon, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(points), len(points)))
    return connected_components(graph, directed=False)[1]


def suppress_neighbours(
    features: np.ndarray, scores: np.ndarray, reach: Sequence[float]
) -> np.ndarray:
    """Go through the seeds from the best score down, and keep each that has no kept seed nearby.

    Unlike DBSCAN, this cannot chain two particles together through the seeds between them.

    Args:
        features: (seeds, 14).
        scores: (seeds,), where higher is better.
        reach: The half-axes of the ellipsoid within which a seed counts as nearby: in phi (which
            wraps round), eta, z0 (mm) and the natural log of pT.

    Returns:
        The indices of the kept seeds, ascending.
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
    """Mask the seeds that stay, given the (better, worse) neighbours sorted by the better."""
    kept = np.ones(count, np.bool_)
    for better, worse in pairs:
        if kept[better]:
            kept[worse] = False
    return kept
