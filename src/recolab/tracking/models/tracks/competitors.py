"""The reranker's further inputs, which compare a track with those that share its hits.

The tracks that the hand rule (see `selection`) accepts are provisional leaders, and every other
track joins the family of the leader that took most of its hits. A family is nearly always one
particle, and each of its tracks is a vote for the hits that it uses.
"""

import numpy as np

from recolab.compiling import cached_njit
from recolab.tracking.data.tracks import INPUTS, Tracks
from recolab.tracking.models.tracks.selection import (
    HAND_RULE_SHARED_HITS,
    hand_demerit,
    long_enough,
)

COMPETITOR_INPUTS = (
    "contested",  # hits that another family's leader uses
    "foreign",  # hits that any track of another family uses
    "support",  # sum over hits of the log of the share of the family that uses the hit
    "first_support",  # the same for the innermost hit alone
    "log_copies",  # the log of the number of tracks with exactly these hits
    "log_family",  # the log of the number of tracks in the family
)
_CONTESTED, _FOREIGN, _SUPPORT, _FIRST_SUPPORT, _LOG_COPIES, _LOG_FAMILY = range(6)
WIDE_INPUTS = (*INPUTS, *COMPETITOR_INPUTS)


def describe_competitors(tracks: Tracks, min_measurements: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute the input rows of the reranker, and of `reranker.onnx`, for one event.

    Of several tracks with exactly the same hits, only the best by the hand rule gets a row.

    Args:
        tracks: The event's tracks.
        min_measurements: Shorter tracks are left out.

    Returns:
        The indices of the tracks that have a row, best first by the hand rule; and their rows,
        float32 (those tracks, 14). A row has the track's 8 features, and then `contested`,
        `foreign`, `support`, `first_support`, `log_copies` and `log_family`, which the comments on
        `COMPETITOR_INPUTS` define.
    """
    hits, demerit = tracks.hits, hand_demerit(tracks.features)
    copies = _count_copies(hits.content_ids(), demerit, long_enough(tracks, min_measurements))
    distinct = np.flatnonzero(copies)
    distinct = distinct[np.argsort(demerit[distinct], kind="stable")]
    copies = copies[distinct]
    families, leader_counts = _join_families(hits.ids, hits.starts, hits.hit_count, distinct)
    votes = _count_votes(hits.ids, hits.starts, distinct, copies, families, leader_counts)
    return distinct, np.column_stack([tracks.features[distinct], votes])


@cached_njit()
def _count_copies(contents: np.ndarray, demerit: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Count the tracks with each set of hits, at the best of them. The others get 0."""
    best = np.full(len(contents), -1)
    for track in eligible:
        holder = best[contents[track]]
        if holder < 0 or demerit[track] < demerit[holder]:
            best[contents[track]] = track
    copies = np.zeros(len(contents), np.int64)
    for track in eligible:
        copies[best[contents[track]]] += 1
    return copies


@cached_njit()
def _join_families(
    ids: np.ndarray, starts: np.ndarray, hit_count: int, distinct: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find each track's leader, as an index in `distinct`, and how many leaders use each hit."""
    families = np.arange(len(distinct))
    first_leader = np.full(hit_count, -1, np.int32)
    leader_counts = np.zeros(hit_count, np.int32)
    overlap = np.zeros(len(distinct), np.int64)
    for rank, track in enumerate(distinct):
        hits = ids[starts[track] : starts[track + 1]]
        lost, closest = 0, rank
        for hit in hits:
            leader = int(first_leader[hit])
            if leader >= 0:
                lost += 1
                overlap[leader] += 1
                if overlap[leader] > overlap[closest]:
                    closest = leader
        for hit in hits:
            if first_leader[hit] >= 0:
                overlap[first_leader[hit]] = 0
        if lost > HAND_RULE_SHARED_HITS:
            families[rank] = closest
            continue
        for hit in hits:
            leader_counts[hit] += 1
            if first_leader[hit] < 0:
                first_leader[hit] = rank
    return families, leader_counts


@cached_njit()
def _count_votes(
    ids: np.ndarray,
    starts: np.ndarray,
    distinct: np.ndarray,
    copies: np.ndarray,
    families: np.ndarray,
    leader_counts: np.ndarray,
) -> np.ndarray:
    """Compute the columns `COMPETITOR_INPUTS` for each track in `distinct`."""
    firsts, ends = starts[distinct], starts[distinct + 1]
    all_votes = np.zeros(len(leader_counts), np.int32)
    sizes = np.zeros(len(distinct), np.int64)
    # Each family is a chain that starts at its leader, which ranks before all its members.
    following = np.full(len(distinct), -1)
    for rank, leader in enumerate(families):
        sizes[leader] += copies[rank]
        if rank != leader:
            following[rank], following[leader] = following[leader], rank
        for place in range(firsts[rank], ends[rank]):
            all_votes[ids[place]] += copies[rank]

    rows = np.empty((len(distinct), len(COMPETITOR_INPUTS)), np.float32)
    votes = np.zeros(len(leader_counts), np.int32)
    voters = np.full(len(leader_counts), -1, np.int32)  # the family whose votes those are
    led_by = np.full(len(leader_counts), -1, np.int32)
    for leader in np.flatnonzero(sizes):
        rank = int(leader)
        while rank >= 0:
            for place in range(firsts[rank], ends[rank]):
                hit = ids[place]
                votes[hit] = copies[rank] + (votes[hit] if voters[hit] == leader else 0)
                voters[hit] = leader
                if rank == leader:
                    led_by[hit] = leader
            rank = following[rank]
        rank, one_vote = int(leader), 1 / sizes[leader]
        while rank >= 0:
            contested = foreign = 0
            support = first_support = 1.0
            for place in range(firsts[rank], ends[rank]):
                hit = ids[place]
                contested += leader_counts[hit] > (led_by[hit] == leader)
                foreign += all_votes[hit] > votes[hit]
                support *= votes[hit] * one_vote
                if place == firsts[rank]:
                    first_support = support
            rows[rank, _CONTESTED] = contested
            rows[rank, _FOREIGN] = foreign
            rows[rank, _SUPPORT] = np.log(support)
            rows[rank, _FIRST_SUPPORT] = np.log(first_support)
            rows[rank, _LOG_COPIES] = np.log(copies[rank])
            rows[rank, _LOG_FAMILY] = np.log(sizes[leader])
            rank = following[rank]
    return rows
