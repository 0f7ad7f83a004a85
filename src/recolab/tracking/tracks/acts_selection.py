"""ACTS's shared-hit clustering and greedy solver (v42 on), with the same answers, ties included."""

import heapq

import numba
import numpy as np

from recolab.tracking.tracks.candidates import MEASUREMENTS, REDUCED_CHI2, Tracks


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


@numba.njit(cache=True)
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


@numba.njit(cache=True)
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
