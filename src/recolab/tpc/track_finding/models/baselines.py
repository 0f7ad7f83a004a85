"""The clusterings with which users find tracks today, and which the finder is compared with."""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import DBSCAN

from recolab.sources.extras import require_extra
from recolab.tpc.data.events import Events


def dbscan(events: Events, z_scale: float, eps: float) -> np.ndarray:
    """Cluster the hits of each event with DBSCAN, with `min_samples=3`.

    Args:
        events: The hits, in mm.
        z_scale: The factor on z before distances are taken.
        eps: The radius of a hit's neighbourhood, in mm.

    Returns:
        (hits,) each hit's cluster, counted from 0 in its event, or -1 for noise.
    """
    return _cluster_each_event(events, z_scale, 1, DBSCAN(eps, min_samples=3).fit_predict)


def triplclust(events: Events, z_scale: float, dnn: float) -> np.ndarray:
    """Cluster the hits of each event with TriplClust, followed by its `split_clusters` step.

    The other settings are fixed at values tuned for the AT-TPC. It needs recolab's optional extra
    `triplclust`.

    Args:
        events: The hits, in mm.
        z_scale: The factor on z before distances are taken.
        dnn: TriplClust's characteristic distance between neighbouring hits, in mm.

    Returns:
        (hits,) each hit's cluster in its event, or -1 for noise. An event of under 20 hits is all
        noise.
    """
    require_extra("triplclust", "triplclust_py")
    import triplclust_py as peer

    def cluster(places: np.ndarray) -> np.ndarray:
        smooth = peer.smooth_pointcloud(places, dnn)
        labels, names = peer.triplet_clustering(
            smooth, dnn, triplet_error_cutoff=0.1, cluster_scale=0.6, cluster_distance_threshold=2
        )
        return peer.split_clusters(places, labels, names)[0]

    return _cluster_each_event(events, z_scale, 20, cluster)  # a triplet looks at 19 neighbours


def _cluster_each_event(
    events: Events, z_scale: float, fewest_hits: int, cluster: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    labels = np.full(len(events.points), -1)
    for first, cloud in zip(events.starts, events, strict=False):
        if len(cloud) >= fewest_hits:
            order = cloud[:, 2].argsort(kind="stable")
            labels[first + order] = cluster(cloud[order, :3] * np.array([1, 1, z_scale]))
    return labels
