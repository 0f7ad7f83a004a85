"""Clustering and the largest pair distance for events with many hits, without trying all pairs.

The hits are halved again and again into nested boxes, as in a k-d tree. A pair of boxes is opened
only if a pair of its hits could change the answer, so the answers are exact.
"""

from typing import NamedTuple

import numpy as np

from recolab.compiling import compiled, inner

LEAF = 16  # hits in a box that is not halved, at most
_STACK = 256  # pairs of boxes that wait: fewer than four for each level of the tree


class _Tree(NamedTuple):
    """Box 1 holds all hits, and box i is halved into 2 i and 2 i + 1."""

    rows: np.ndarray  # of the hits, leaf after leaf; a few come twice, so that leaves are as full
    positions: np.ndarray  # (rows, 3)
    lows: np.ndarray  # (boxes, 3): the corners
    highs: np.ndarray
    spans: np.ndarray  # (boxes, 2): where its hits start and stop among the rows


def link(positions: np.ndarray) -> np.ndarray:
    """Cluster hits by single linkage: two hits are joined if their distance is at most 1.

    Args:
        positions: (hits, 3) coordinates of at least one hit, divided by the linking distance.

    Returns:
        (hits,) each hit's parent in a union-find forest. These are not yet cluster labels: two hits
        are in one cluster if `root` gives the same hit for both.
    """
    tree, parents = _build(positions), np.arange(len(positions))
    is_tight = ((tree.highs - tree.lows) ** 2).sum(axis=1) <= 1
    _link(*tree, is_tight, parents, np.ones((_STACK, 2), np.int64))
    return parents


def diameter(positions: np.ndarray) -> float:
    """Return the largest distance between two of the (hits, 3) `positions`."""
    centred = positions - (positions.min(axis=0) + positions.max(axis=0).astype(float)) / 2
    _, hits, lows, highs, spans = _build(centred)
    squared_radii = _of_boxes((hits**2).sum(axis=1), len(spans) // 2, np.maximum)
    squares = np.zeros(1)
    for _ in range(3):  # going to the farthest hit, and on from there, gives a good start
        squares = ((hits - hits[squares.argmax()]) ** 2).sum(axis=1)
    stack = np.ones((_STACK, 2), np.int64)
    return _diameter(hits, lows, highs, spans, squared_radii, squares.max(), stack)


@inner
def root(parents: np.ndarray, hit: int) -> int:
    """Return the hit at the root of `hit`'s cluster, and shorten the path in `parents` in place.

    Only compiled loops may call this.
    """
    while parents[hit] != hit:
        parents[hit] = parents[parents[hit]]
        hit = parents[hit]
    return hit


@inner
def squared_distance(positions: np.ndarray, i: int, j: int) -> float:
    """Return the squared distance between rows i and j. Only compiled loops may call this."""
    total = 0.0
    for axis in range(3):
        apart = positions[i, axis] - positions[j, axis]
        total += apart * apart
    return total


def _build(positions: np.ndarray) -> _Tree:
    levels = ((len(positions) - 1) // LEAF).bit_length()
    leaves = 1 << levels
    rows = np.arange(-(-len(positions) // leaves) * leaves) % len(positions)
    axes = positions.T.take(rows, axis=1).astype(float)
    for level in range(levels):
        boxes = axes.reshape(3, 1 << level, -1)
        along = boxes[np.ptp(boxes, axis=2).argmax(axis=0), np.arange(1 << level)]
        size = along.shape[1]
        order = along.argpartition(size // 2) + np.arange(0, len(rows), size)[:, None]
        rows, axes = rows[order.ravel()], axes.take(order.ravel(), axis=1)
    hits, places = axes.T.copy(), np.arange(len(rows))
    spans = [_of_boxes(places, leaves, np.minimum), _of_boxes(places + 1, leaves, np.maximum)]
    corners = (_of_boxes(hits, leaves, extreme) for extreme in (np.minimum, np.maximum))
    return _Tree(rows, hits, next(corners), next(corners), np.column_stack(spans))


def _of_boxes(values: np.ndarray, leaves: int, extreme: np.ufunc) -> np.ndarray:
    """Reduce a value for each row to the extreme one of each box; row 0 is a filler."""
    levels = [extreme.reduce(values.reshape(leaves, -1, *values.shape[1:]), axis=1)]
    while len(levels[0]) > 1:
        levels.insert(0, extreme(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])


@compiled
def _link(
    rows: np.ndarray,
    hits: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    spans: np.ndarray,
    is_tight: np.ndarray,
    parents: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Join linked hits in `parents`; a tight box is so small that all its hits are linked."""
    waiting = 1
    while waiting:
        waiting -= 1
        a, b = stack[waiting, 0], stack[waiting, 1]
        first_a, first_b = rows[spans[a, 0]], rows[spans[b, 0]]
        if is_tight[a] and is_tight[b]:
            if a == b:
                for i in range(spans[a, 0], spans[a, 1]):
                    _join(parents, first_a, rows[i])
            if root(parents, first_a) == root(parents, first_b):
                continue
        gap = 0.0
        for axis in range(3):
            gap += max(lows[a, axis] - highs[b, axis], lows[b, axis] - highs[a, axis], 0.0) ** 2
        if gap > 1:
            continue
        if 2 * min(a, b) < len(spans):
            waiting = _open(a, b, lows, highs, stack, waiting)
            continue
        for i in range(spans[a, 0], spans[a, 1]):
            for j in range(spans[b, 0], i if a == b else spans[b, 1]):
                if squared_distance(hits, i, j) <= 1:
                    _join(parents, rows[i], rows[j])


@compiled
def _diameter(
    hits: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    spans: np.ndarray,
    squared_radii: np.ndarray,
    largest: float,
    stack: np.ndarray,
) -> float:
    """Return the largest distance, given the square of one that occurs as `largest`."""
    waiting = 1
    while waiting:
        waiting -= 1
        a, b = stack[waiting, 0], stack[waiting, 1]
        # On a ring, corners bound poorly; |p - q|² = 2 |p|² + 2 |q|² - |p + q|² does well there.
        by_corners, by_radii = 0.0, 2 * (squared_radii[a] + squared_radii[b])
        for axis in range(3):
            low_a, low_b, high_a, high_b = (
                lows[a, axis],
                lows[b, axis],
                highs[a, axis],
                highs[b, axis],
            )
            by_corners += max(high_a - low_b, high_b - low_a) ** 2
            by_radii -= max(low_a + low_b, -high_a - high_b, 0.0) ** 2
        if min(by_corners, by_radii) <= largest:
            continue
        if 2 * min(a, b) < len(spans):
            waiting = _open(a, b, lows, highs, stack, waiting)
            continue
        for i in range(spans[a, 0], spans[a, 1]):
            for j in range(spans[b, 0], spans[b, 1]):
                largest = max(largest, squared_distance(hits, i, j))
    return np.sqrt(largest)


@inner
def _open(
    a: int, b: int, lows: np.ndarray, highs: np.ndarray, stack: np.ndarray, waiting: int
) -> int:
    """Halve the wider box that is no leaf, put the new pairs on the stack, and count all there."""
    if a == b:
        for step in range(3):
            stack[waiting + step, 0] = 2 * a + (step == 1)
            stack[waiting + step, 1] = 2 * a + (step < 2)
        return waiting + 3
    wider = 0.0
    for axis in range(3):
        wider += (highs[b, axis] - lows[b, axis]) ** 2 - (highs[a, axis] - lows[a, axis]) ** 2
    if 2 * a >= len(lows) or (wider > 0 and 2 * b < len(lows)):
        a, b = b, a
    for step in range(2):
        stack[waiting + step, 0], stack[waiting + step, 1] = 2 * a + step, b
    return waiting + 2


@inner
def _join(parents: np.ndarray, a: int, b: int) -> None:
    a, b = root(parents, a), root(parents, b)
    parents[min(a, b)] = max(a, b)
