"""Selection without clusters: take the best track, then the next whose hits are mostly free.

ACTS's clustering merges two particles as soon as they share one hit, and so loses one of them.
"""

import numba
import numpy as np

from recolab.tracking.hits import HitLists
from recolab.tracking.tracks.acts_selection import long_enough
from recolab.tracking.tracks.candidates import MEASUREMENTS, NDF, OUTLIERS, REDUCED_CHI2, Tracks

HAND_RULE_SHARED_HITS = 2


@numba.njit(cache=True)
def hand_demerit(features: np.ndarray) -> np.ndarray:
    """Lowest for most measurements, then fewest outliers, then least chi2, as one sorting key."""
    demerit = np.empty(len(features))
    for track, row in enumerate(features):
        chi2 = min(np.float64(row[REDUCED_CHI2]) * row[NDF], 1e4 - 1)
        demerit[track] = chi2 + 1e4 * row[OUTLIERS] - 1e7 * row[MEASUREMENTS]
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


@numba.njit(cache=True)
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
