"""Selections of tracks: ACTS's clustering and greedy solver, and ours, which needs no clusters.

The first two give the answers of ACTS from v42 on, ties included. ACTS's clustering merges two
particles as soon as they share one hit, and so loses one of them. Our selection takes the best
track, and then each next one whose hits are mostly free. The hand rule, which needs no network,
ranks by most measurements, then fewest outliers, then least chi2.
"""

import heapq

import numpy as np

from recolab.compiling import cached_njit
from recolab.tracking.data.hits import HitLists
from recolab.tracking.data.tracks import MEASUREMENTS, NDF, OUTLIERS, REDUCED_CHI2, Tracks

HAND_RULE_SHARED_HITS = 2  # that better tracks may have taken from a track that is accepted
# So large that a measurement outweighs any number of outliers, and an outlier any chi2.
DEMERIT_PER_MEASUREMENT, DEMERIT_PER_OUTLIER = -1e7, 1e4


def long_enough(tracks: Tracks, min_measurements: int) -> np.ndarray:
    """Find the indices of the tracks that have at least `min_measurements` measurements."""
    return np.flatnonzero(tracks.features[:, MEASUREMENTS] >= min_measurements)


def cluster_by_hits(tracks: Tracks, min_measurements: int) -> tuple[np.ndarray, np.ndarray]:
    """Cluster tracks by shared hits as ACTS's ML solver does, starting with the longest.

    Tracks with fewer than `min_measurements` measurements are left out.

    A track joins the cluster that owns the outermost of its hits that any cluster owns. If none
    does, the track founds a cluster, which then owns the track's hits.

    Returns:
        The tracks' indices in the order in which ACTS visits them, and the cluster of each.
    """
    eligible = long_enough(tracks, min_measurements)
    order = eligible[np.argsort(tracks.features[eligible, MEASUREMENTS], kind="stable")][::-1]
    hits = tracks.hits
    return order, _join_clusters(hits.ids, hits.starts, hits.hit_count, order.copy())


def solve_greedily(tracks: Tracks, eligible: np.ndarray, max_shared_hits: int) -> np.ndarray:
    """Run ACTS's greedy solver, with no limit on its iterations.

    It removes the track with the largest share of shared hits, again and again. On a tie the
    shorter track goes, and then the one with the higher chi2/ndf.

    Args:
        tracks: The event's tracks.
        eligible: The indices of the tracks that take part.
        max_shared_hits: The solver stops when every track shares fewer hits than this.

    Returns:
        The indices of the remaining tracks, ascending.
    """
    hits = tracks.hits
    chi2 = tracks.features[:, REDUCED_CHI2].astype(np.float64)
    alive = _remove_worst(hits.ids, hits.starts, hits.hit_count, eligible, chi2, max_shared_hits)
    return np.flatnonzero(alive)


@cached_njit()
def _join_clusters(
    ids: np.ndarray, starts: np.ndarray, hit_count: int, order: np.ndarray
) -> np.ndarray:
    owners = np.full(hit_count, -1)
    clusters = np.full(len(order), -1)
    founded = 0
    for visit, track in enumerate(order):
        hits = ids[starts[track] : starts[track + 1]]
        for hit in hits[::-1]:
            if owners[hit] >= 0:
                clusters[visit] = owners[hit]
                break
        else:
            clusters[visit] = founded
            for hit in hits:
                owners[hit] = founded
            founded += 1
    return clusters


@cached_njit()
def _remove_worst(
    ids: np.ndarray,
    starts: np.ndarray,
    hit_count: int,
    eligible: np.ndarray,
    chi2: np.ndarray,
    limit: int,
) -> np.ndarray:
    alive = np.zeros(len(chi2), np.bool_)
    users = np.zeros(hit_count, np.int64)
    user_sum = np.zeros(hit_count, np.int64)  # names a hit's last user, once it has only one
    for track in eligible:
        alive[track] = True
        for hit in ids[starts[track] : starts[track + 1]]:
            users[hit] += 1
            user_sum[hit] += track
    shared = np.zeros(len(chi2), np.int64)
    for track in eligible:
        for hit in ids[starts[track] : starts[track + 1]]:
            shared[track] += users[hit] > 1

    def worst_first(track: int) -> tuple[float, int, float, int]:
        length = starts[track + 1] - starts[track]
        return -shared[track] / max(length, 1), length, -chi2[track], track

    queue = [worst_first(track) for track in eligible]
    heapq.heapify(queue)
    offenders = np.count_nonzero(alive & (shared >= limit))
    while offenders:
        entry = heapq.heappop(queue)
        track = entry[3]
        # A track only ever improves, so a stale entry can wait until it surfaces.
        if entry[0] != worst_first(track)[0]:
            heapq.heappush(queue, worst_first(track))
            continue
        alive[track] = False
        offenders -= shared[track] >= limit
        for hit in ids[starts[track] : starts[track + 1]]:
            users[hit] -= 1
            user_sum[hit] -= track
            if users[hit] == 1:
                offenders -= shared[user_sum[hit]] == limit
                shared[user_sum[hit]] -= 1
    return alive


def best_of_each(clusters: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the index of the highest score in each cluster, in ascending order of index.

    `clusters` and `scores` have one entry for each candidate. On a tie, the first wins.
    """
    by_score = np.argsort(-scores, kind="stable")
    return np.sort(by_score[np.unique(clusters[by_score], return_index=True)[1]])


@cached_njit()
def hand_demerit(features: np.ndarray) -> np.ndarray:
    """Compute the hand rule's sorting key from the tracks' features (tracks, 8). Lower is better.

    The key ranks by most measurements, then fewest outliers, then least chi2.
    """
    demerit = np.empty(len(features))
    for track, row in enumerate(features):
        chi2 = min(np.float64(row[REDUCED_CHI2]) * row[NDF], DEMERIT_PER_OUTLIER - 1)
        demerit[track] = (
            chi2 + DEMERIT_PER_OUTLIER * row[OUTLIERS] + DEMERIT_PER_MEASUREMENT * row[MEASUREMENTS]
        )
    return demerit


def hand_order(tracks: Tracks, min_measurements: int) -> np.ndarray:
    """List the indices of the tracks that are long enough, best first by the hand rule."""
    eligible = long_enough(tracks, min_measurements)
    return eligible[np.argsort(hand_demerit(tracks.features)[eligible], kind="stable")]


def solve_by_hand_rule(tracks: Tracks, min_measurements: int) -> np.ndarray:
    """Accept tracks in the hand rule's order, if better ones took at most two of their hits.

    This is the baseline that needs no network.

    Returns:
        The indices of the accepted tracks, ascending.
    """
    allowance = np.full(len(tracks), HAND_RULE_SHARED_HITS)
    return accept_in_order(tracks.hits, hand_order(tracks, min_measurements), allowance)


def accept_in_order(hits: HitLists, order: np.ndarray, allowance: np.ndarray) -> np.ndarray:
    """Go through the tracks in `order`, and accept each that shares few hits with accepted ones.

    Args:
        hits: The hits of all the event's tracks.
        order: The indices of the tracks that take part, best first.
        allowance: For each of the event's tracks, how many of its hits the tracks that were
            accepted before it may have taken.

    Returns:
        The indices of the accepted tracks, ascending.
    """
    return np.flatnonzero(_accept(hits.ids, hits.starts, hits.hit_count, order, allowance))


@cached_njit()
def _accept(
    ids: np.ndarray, starts: np.ndarray, hit_count: int, order: np.ndarray, allowance: np.ndarray
) -> np.ndarray:
    accepted = np.zeros(len(allowance), np.bool_)
    taken = np.zeros(hit_count, np.bool_)
    for track in order:
        hits = ids[starts[track] : starts[track + 1]]
        lost = 0
        for hit in hits:
            lost += int(taken[hit])
        if lost <= allowance[track]:
            accepted[track] = True
            for hit in hits:
                taken[hit] = True
    return accepted
