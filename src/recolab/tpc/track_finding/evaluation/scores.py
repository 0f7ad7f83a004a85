"""How well tracks are found, and the clusterings that users tune today."""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import DBSCAN

from recolab.sources.extras import require_extra
from recolab.tpc.data.events import Events

TRACK_HITS = 8  # that a track needs to count


def score(events: Events, truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """(events, 4): the adjusted Rand index, and the numbers of true, found and matched tracks.

    Noise, which is -1, is one class in the index. Two tracks match if each holds over half of the
    other's hits.
    """
    rows = np.zeros((len(events), 4))
    for row, first, end in zip(rows, events.starts, events.starts[1:], strict=False):
        true, own = truth[first:end].astype(int) + 1, found[first:end] + 1
        shared = np.zeros((true.max(initial=0) + 1, own.max(initial=0) + 1))
        np.add.at(shared, (true, own), 1)
        of_true, of_own = shared.sum(axis=1, keepdims=True), shared.sum(axis=0, keepdims=True)
        both, a, b, every = ((n * (n - 1)).sum() for n in (shared, of_true, of_own, shared.sum()))
        chance = a * b / max(every, 1)
        row[0] = 1 if both == a == b else (both - chance) / ((a + b) / 2 - chance)
        counted = (of_true >= TRACK_HITS) & (of_own >= TRACK_HITS)
        matches = counted & (2 * shared > of_true) & (2 * shared > of_own)
        row[1:3] = (of_true[1:] >= TRACK_HITS).sum(), (of_own[:, 1:] >= TRACK_HITS).sum()
        row[3] = matches[1:, 1:].sum()
    return rows


def summary(scores: np.ndarray) -> dict[str, float]:
    ari, true, found, matched = scores.T
    return {
        "ari": ari.mean(),
        "efficiency": matched.sum() / true.sum() if true.any() else np.nan,
        "purity": matched.sum() / found.sum() if found.any() else np.nan,
        "counted": (true == found).mean(),
    }


def dbscan(events: Events, z_scale: float, eps: float) -> np.ndarray:
    """(hits,) labels. `eps` is in mm."""
    return _by_event(events, z_scale, 1, DBSCAN(eps, min_samples=3).fit_predict)


def triplclust(events: Events, z_scale: float, dnn: float) -> np.ndarray:
    """Likewise, with its other settings as tuned for the AT-TPC, and its clusters split."""
    require_extra("triplclust", "triplclust_py")
    import triplclust_py as peer

    def cluster(places: np.ndarray) -> np.ndarray:
        smooth = peer.smooth_pointcloud(places, dnn)
        labels, names = peer.triplet_clustering(
            smooth, dnn, triplet_error_cutoff=0.1, cluster_scale=0.6, cluster_distance_threshold=2
        )
        return peer.split_clusters(places, labels, names)[0]

    return _by_event(events, z_scale, 20, cluster)  # a triplet looks at 19 neighbours


def _by_event(
    events: Events, z_scale: float, fewest: int, cluster: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    labels = np.full(len(events.points), -1)
    for first, cloud in zip(events.starts, events, strict=False):
        if len(cloud) >= fewest:
            order = cloud[:, 2].argsort(kind="stable")
            labels[first + order] = cluster(cloud[order, :3] * np.array([1, 1, z_scale]))
    return labels
