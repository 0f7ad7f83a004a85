"""Each hit's place along its track, which the fit of a helix starts from.

Lengths are in the detector's cells. Compiled loops call these functions, so their loops are spelled
out, as in `helices`.
"""

import cmath
from typing import Any

import numpy as np
from numba.extending import register_jitable

from recolab.compiling import cached_njit

SPIRAL = 4.0  # radians that a track must turn for its shape to show which end is its start
SLOWING = 0.3  # a nucleus's momentum goes as about this power of the range that it has left
_SEEN_SHARES = (0.01, 0.1, 0.3, 0.55, 0.8, 0.93, 0.99)  # of the range, that a track may show


@cached_njit(nogil=True)
def follow_tracks(
    centres: np.ndarray, directions: np.ndarray, track_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `TrackHits.way` and `TrackHits.turned`, for hits that come track after track.

    Args:
        centres: (hits, 3) the point of the particle's path beside each hit.
        directions: (hits, 3) the direction of flight there. The longer, the surer its sign is.
        track_starts: (tracks + 1,) the first hit of each track, and the number of hits.
    """
    way, turned = np.empty(len(centres)), np.empty(len(centres))
    for track in range(len(track_starts) - 1):
        own = slice(track_starts[track], track_starts[track + 1])
        _follow(centres[own], directions[own], way[own], turned[own])
    return way, turned


@register_jitable
def _spanning_tree(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the hits into a minimum spanning tree, by Prim's algorithm from the last hit.

    Returns:
        The hits in the order in which they joined, and for each hit the one that it was joined to.
    """
    count = len(centres)
    order, parents = np.empty(count, np.int64), np.empty(count, np.int64)
    waiting = np.empty(count, np.int64)  # starts with the hits that have not joined yet
    gaps = np.empty(count)  # each waiting hit's squared distance from the tree
    for hit in range(count):
        gaps[hit], parents[hit], waiting[hit] = np.inf, 0, hit
    newest = order[0] = count - 1
    for left in range(count - 1, 0, -1):
        nearest, least = 0, np.inf
        x, y, z = centres[newest, 0], centres[newest, 1], centres[newest, 2]
        for place in range(left):
            hit = waiting[place]
            gap = (centres[hit, 0] - x) ** 2 + (centres[hit, 1] - y) ** 2
            gap += (centres[hit, 2] - z) ** 2
            if gap < gaps[hit]:
                gaps[hit], parents[hit] = gap, newest
            if gaps[hit] < least:
                nearest, least = place, gaps[hit]
        newest = order[count - left] = waiting[nearest]
        waiting[nearest] = waiting[left - 1]
    return order, parents


@register_jitable
def _follow(
    centres: np.ndarray, directions: np.ndarray, way: np.ndarray, turned: np.ndarray
) -> None:
    """Fill in each hit's length along one track from its start, and the angle turned by then.

    Both are summed along the spanning tree. On the way, each hit's direction is turned to agree
    with its parent's, and votes with its length on which way the particle flew.
    """
    order, parents = _spanning_tree(centres)
    count = len(centres)
    to_unit = np.empty(count)  # makes a direction a unit vector; negative if that is turned round
    for hit in range(count):
        way[hit] = turned[hit] = 0
        to_unit[hit] = (_dot(directions[hit], directions[hit]) + 1e-60) ** -0.5
    votes = 1 / to_unit[order[0]]
    for place in range(1, count):
        hit = order[place]
        parent = parents[hit]
        before, after = directions[parent], directions[hit]
        if to_unit[parent] * _dot(before, after) < 0:
            to_unit[hit] *= -1
        votes += 1 / to_unit[hit]

        step, squared_norm = 0.0, 1e-12  # from the parent to the hit, along their mean direction
        for axis in range(3):
            mean = to_unit[parent] * before[axis] + to_unit[hit] * after[axis]
            step += mean * (centres[hit, axis] - centres[parent, axis])
            squared_norm += mean**2
        way[hit] = way[parent] + step / squared_norm**0.5
        turn = complex(after[0], after[1]) * complex(before[0], -before[1])
        turned[hit] = turned[parent] + cmath.phase(turn * to_unit[parent] * to_unit[hit])

    length = shift_to_zero(way, 1.0 if votes >= 0 else -1.0)
    if shift_to_zero(turned, 1.0) > SPIRAL:  # a spiral tightens as its particle slows
        early = turning_rate(way, turned, 0.0, length / 2)
        late = turning_rate(way, turned, length / 2, length)
        shift_to_zero(way, -1.0 if abs(early) > 1.03 * abs(late) else 1.0)


@register_jitable
def _dot(a: Any, b: Any) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@register_jitable
def shift_to_zero(values: np.ndarray, sign: float) -> float:
    """Multiply `values` by `sign` and shift the least to 0, in place, and return the largest."""
    low, high = np.inf, -np.inf
    for value in values:
        low, high = min(low, sign * value), max(high, sign * value)
    for index in range(len(values)):
        values[index] = sign * values[index] - low
    return high - low


@register_jitable
def turning_rate(way: np.ndarray, turned: np.ndarray, low: float, high: float) -> float:
    """Fit the angle turned in one cell, to the hits whose `way` is from `low` to `high`."""
    count, of_s, of_turn, squares, products = 1e-12, 0.0, 0.0, 0.0, 0.0
    for hit, s in enumerate(way):
        if low <= s <= high:
            count, of_s, of_turn = count + 1, of_s + s, of_turn + turned[hit]
            squares, products = squares + s * s, products + s * turned[hit]
    return (products - of_s * of_turn / count) / (squares - of_s**2 / count + 1.0)


@register_jitable
def range_left(way: np.ndarray, turned: np.ndarray, length: float) -> float:
    """Estimate the particle's range at the first hit, from how the track's curve tightens.

    The range is at least the track's `length`. Several are tried, and their inverses are averaged
    by how well each explains the angles.
    """
    misfits = np.empty(len(_SEEN_SHARES))
    for index, share in enumerate(_SEEN_SHARES):
        count, of_x, of_y, x_x, x_y, y_y = 1e-12, 0.0, 0.0, 0.0, 0.0, 0.0
        for hit, y in enumerate(turned):
            x = (1 - share * way[hit] / (length + 1e-9)) ** (1 - SLOWING) / share
            count, of_x, of_y = count + 1, of_x + x, of_y + y
            x_x, x_y, y_y = x_x + x * x, x_y + x * y, y_y + y * y
        explained = (x_y - of_x * of_y / count) ** 2 / (x_x - of_x**2 / count + 1e-12)
        misfits[index] = max(y_y - of_y**2 / count - explained, 0.0) / count + 1e-4
    least, total, mean_share = min(misfits), 0.0, 0.0
    for index, share in enumerate(_SEEN_SHARES):  # neighbours err alike, so two cells count once
        likelihood = (least / misfits[index]) ** (length / 4)
        total, mean_share = total + likelihood, mean_share + likelihood * share
    return length * total / mean_share
