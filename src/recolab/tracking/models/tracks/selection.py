"""Selections of tracks: ACTS's clustering and greedy solver, and ours without clusters.

The first two give the answers of ACTS from v42 on, ties included. Its clustering merges two
particles as soon as they share one hit, and so loses one of them. Ours takes the best track, then
the next whose hits are mostly free.
"""

import heapq

import numpy as np

from recolab.compiling import cached_njit
from recolab.tracking.data.hits import HitLists
from recolab.tracking.data.tracks import MEASUREMENTS, NDF, OUTLIERS, REDUCED_CHI2, Tracks

HAND_RULE_SHARED_HITS = 2
# So large that a measurement outweighs any number of outliers, and an outlier any chi2.
DEMERIT_PER_MEASUREMENT, DEMERIT_PER_OUTLIER = -1e7, 1e4


def long_enough(tracks: Tracks, min_measurements: int) -> np.ndarray:
    return np.flatnonzero(tracks.features[:, MEASUREMENTS] >= min_measurements)


def cluster_by_hits(tracks: Tracks, min_measurements: int) -> tuple[np.ndarray, np.ndarray]:
    """The tracks in the order that ACTS visits them, and the cluster that each joins or founds."""
    eligible = long_enough(tracks, min_measurements)
    order = eligible[np.argsort(tracks.features[eligible, MEASUREMENTS], kind="stable")][::-1]
    hits = tracks.hits
    return order, _join_clusters(hits.ids, hits.starts, hits.hit_count, order.copy())


def solve_greedily(tracks: Tracks, eligible: np.ndarray, max_shared_hits: int) -> np.ndarray:
    """Remove the worst track while any has `max_shared_hits` or more shared. No iteration cap."""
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
    """The position of each cluster's top score; on a tie, the first."""
    by_score = np.argsort(-scores, kind="stable")
    return np.sort(by_score[np.unique(clusters[by_score], return_index=True)[1]])


@cached_njit()
def hand_demerit(features: np.ndarray) -> np.ndarray:
    """Lowest for most measurements, then fewest outliers, then least chi2, as one sorting key."""
    demerit = np.empty(len(features))
    for track, row in enumerate(features):
        chi2 = min(np.float64(row[REDUCED_CHI2]) * row[NDF], DEMERIT_PER_OUTLIER - 1)
        demerit[track] = (
            chi2 + DEMERIT_PER_OUTLIER * row[OUTLIERS] + DEMERIT_PER_MEASUREMENT * row[MEASUREMENTS]
        )
    return demerit


def hand_order(tracks: Tracks, min_measurements: int) -> np.ndarray:
    eligible = long_enough(tracks, min_measurements)
    return eligible[np.argsort(hand_demerit(tracks.features)[eligible], kind="stable")]


def solve_by_hand_rule(tracks: Tracks, min_measurements: int) -> np.ndarray:
    """The baseline that needs no network."""
    allowance = np.full(len(tracks), HAND_RULE_SHARED_HITS)
    return accept_in_order(tracks.hits, hand_order(tracks, min_measurements), allowance)


def accept_in_order(hits: HitLists, order: np.ndarray, allowance: np.ndarray) -> np.ndarray:
    """Accept track i if earlier ones took at most `allowance[i]` of its hits. Ascending."""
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
