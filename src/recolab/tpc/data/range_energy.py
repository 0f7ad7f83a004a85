"""An event's place in the range-energy plane, as the GADGET II group measures it."""

from dataclasses import astuple, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from recolab.compiling import compiled
from recolab.settings import check_choice
from recolab.tpc.data import box_tree
from recolab.tpc.data.box_tree import root, squared_distance
from recolab.tpc.data.calibration import AS_READ, Calibration
from recolab.tpc.data.events import Events

# Hits of one track lie on neighbouring pads, but a steep track leaves long steps in z.
LINK_ACROSS = 7.0  # mm
LINK_ALONG_Z = 20.0
GUI_RANGE_FACTOR = 1.4 * 2.35  # standard deviations in a range, as the group's GUI has it
PAIRS_A_HIT = 500  # up to here, trying pairs one by one is faster than building a tree
FEW_HITS = 200  # up to here, sorting an event's hits by insertion is the fastest

RangeEstimator = Literal["spread", "extent"]


def range_and_energy(
    events: Events, calibration: Calibration = AS_READ, estimator: RangeEstimator = "spread"
) -> pd.DataFrame:
    """Measure the energy and the range of each event's main cluster, under one given calibration.

    Args:
        events: The hits, as read.
        calibration: Applied to the hits before they are measured, in place of any
            `events.stretches`. Each value is one number, or an array with one for each event. A
            value of None changes nothing.
        estimator: "spread" is 1.4 x 2.35 standard deviations along the first principal axis, as in
            the GADGET II group's GUI. "extent" is the largest distance between two hits, as in its
            raw viewer.

    Returns:
        A row for each event, with `energy` in MeV (in counts with no gain) and `range` in mm. Both
        are 0 for an empty event.
    """
    check_choice("data.range_estimator", estimator, get_args(RangeEstimator))
    gain, pedestal, z_scale = (
        np.broadcast_to(value, len(events)).repeat(events.lengths)
        for value in astuple(calibration.or_else(AS_READ))
    )
    hits = events.points.astype(float)
    hits[:, 2] /= z_scale
    hits[:, 3] = (hits[:, 3] - pedestal) / gain
    tracks = main_clusters(replace(events, points=hits))
    if estimator == "extent":
        ranges = np.array([largest_distance(cloud[:, :3]) for cloud in tracks])
    else:
        _, covariances = moments(tracks, np.ones(len(tracks.points)))
        ranges = GUI_RANGE_FACTOR * np.sqrt(np.linalg.eigvalsh(covariances)[:, -1].clip(0))
    return pd.DataFrame({"energy": sum_by_event(tracks, tracks.points[:, 3]), "range": ranges})


def measured(
    events: Events, estimator: RangeEstimator = "spread", estimated: bool = True
) -> pd.DataFrame:
    """Measure each event's range and energy, under the calibration in `events.stretches`.

    Args:
        events: The hits, as `recolab.tpc.read` returns them.
        estimator: How the range is measured; see `range_and_energy`.
        estimated: Whether to apply an estimated calibration. With False, only a given one is
            applied.

    Returns:
        A row for each event, with `range` in mm, `energy`, and `energy_unit`: "MeV" or "counts".
    """
    numbers, units = np.empty((3, len(events))), np.empty(len(events), object)
    for rows, stretch in events.by_stretch():
        calibration = stretch.best if estimated else stretch.given.or_else(AS_READ)
        numbers[:, rows] = np.array(astuple(calibration))[:, None]
        units[rows] = "MeV" if calibration.in_mev else "counts"
    plane = range_and_energy(events, Calibration(*numbers), estimator)
    return plane[["range", "energy"]].astype(np.float32).assign(energy_unit=units)


def main_clusters(events: Events) -> Events:
    """Keep only each event's cluster of hits with the most charge, which leaves out stray hits.

    Two hits are linked if they lie within an ellipsoid of 7 mm across z and 20 mm along z.

    Returns:
        The same events in the same order, each with only the hits of that cluster.
    """
    order = np.arange(len(events.points))
    for row in np.flatnonzero(events.lengths > FEW_HITS):
        first, last = events.starts[row : row + 2]
        order[first:last] = first + events.points[first:last, 0].argsort(kind="stable")
    hits, is_crowded = np.empty((len(order), 4)), np.empty(len(events), bool)
    _sort_by_x(np.ascontiguousarray(events.points, float), events.starts, order, hits)
    parents, charges = np.arange(len(order)), np.zeros(len(order))
    kept, is_main = np.empty((2, len(order)), bool)
    _link_by_sweep(hits, events.starts, parents, parents.copy(), is_crowded)
    for row in np.flatnonzero(is_crowded):
        first, last = events.starts[row : row + 2]
        parents[first:last] = first + box_tree.link(hits[first:last, :3])
    _mark_main_clusters(hits, events.starts, parents, charges, is_main)
    kept[order] = is_main
    lengths = events.lengths - np.diff(np.flatnonzero(~kept).searchsorted(events.starts))
    return events.with_hits(events.points.compress(kept, axis=0), lengths)


def moments(events: Events, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute each event's weighted covariance of x, y and z, with `weights` for each hit.

    Returns:
        Each hit's offset from its event's weighted mean, (hits, 3); and the covariances,
        (events, 3, 3).
    """
    shares = weights / sum_by_event(events, weights).repeat(events.lengths)
    axes = events.points[:, :3].T.astype(float, order="C")  # long rows are the fast ones
    axes -= [sum_by_event(events, shares * axis).repeat(events.lengths) for axis in axes]
    covariances = np.empty((len(events), 3, 3))
    for i, j in zip(*np.triu_indices(3), strict=True):
        covariance = sum_by_event(events, shares * axes[i] * axes[j])
        covariances[:, i, j] = covariances[:, j, i] = covariance
    return axes.T, covariances


def sum_by_event(events: Events, values: np.ndarray) -> np.ndarray:
    """Sum `values`, which have a row for each hit, over each event's hits.

    Returns:
        A float64 array with a row for each event, which is 0 for an empty event.
    """
    totals, filled = np.zeros((len(events), *values.shape[1:])), events.lengths > 0
    totals[filled] = np.add.reduceat(values, events.starts[:-1][filled], dtype=float)
    return totals


def largest_distance(positions: np.ndarray) -> float:
    """Return the largest distance between two of the (hits, 3) `positions`, or 0 with no pair."""
    is_small = len(positions) <= 2 * PAIRS_A_HIT
    return _farthest_of_all_pairs(positions) if is_small else box_tree.diameter(positions)


@compiled
def _farthest_of_all_pairs(positions: np.ndarray) -> float:
    largest = 0.0
    for i in range(len(positions)):
        for j in range(i):
            largest = max(largest, squared_distance(positions, i, j))
    return np.sqrt(largest)


@compiled
def _sort_by_x(points: np.ndarray, starts: np.ndarray, order: np.ndarray, hits: np.ndarray) -> None:
    """Sort each event's rows in `order` by x, and fill `hits` with them, in linking distances."""
    for event in range(len(starts) - 1):
        first, last = starts[event], starts[event + 1]
        for hit in range(first + 1, last):
            row, place = order[hit], hit
            while place > first and points[order[place - 1], 0] > points[row, 0]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = row
    for hit in range(len(order)):
        row = order[hit]
        hits[hit, 0], hits[hit, 1] = points[row, 0] / LINK_ACROSS, points[row, 1] / LINK_ACROSS
        hits[hit, 2], hits[hit, 3] = points[row, 2] / LINK_ALONG_Z, points[row, 3]


@compiled
def _link_by_sweep(
    hits: np.ndarray,
    starts: np.ndarray,
    parents: np.ndarray,
    joined_from: np.ndarray,
    is_crowded: np.ndarray,
) -> None:
    """Join hits that are at most 1 apart, and only mark an event with too many pairs to try."""
    # Each event's hits come in the order of x, and each starts as its own parent. All hits from
    # `joined_from[i]` to i are known to be in one cluster, so a link to one settles them all.
    for event in range(len(starts) - 1):
        first, last = starts[event], starts[event + 1]
        nearest, pairs = first, 0
        for hit in range(first, last):
            while hits[hit, 0] - hits[nearest, 0] > 1:
                nearest += 1
            pairs += hit - nearest
        is_crowded[event] = pairs > PAIRS_A_HIT * (last - first)
        for hit in range(last if is_crowded[event] else first, last):
            other = hit - 1
            while other >= first and hits[hit, 0] - hits[other, 0] <= 1:
                if squared_distance(hits, hit, other) <= 1:
                    parents[root(parents, other)] = hit
                    other = joined_from[other]
                    if other == joined_from[joined_from[hit] - 1]:
                        joined_from[hit] = other
                other -= 1


@compiled
def _mark_main_clusters(
    hits: np.ndarray, starts: np.ndarray, parents: np.ndarray, charges: np.ndarray, kept: np.ndarray
) -> None:
    """Mark in `kept` each event's cluster with the most charge; the `charges` start at 0."""
    for event in range(len(starts) - 1):
        first, last, main = starts[event], starts[event + 1], -1
        for hit in range(first, last):
            charges[root(parents, hit)] += hits[hit, 3]
        for hit in range(first, last):
            if parents[hit] == hit and (main < 0 or charges[hit] > charges[main]):
                main = hit
        for hit in range(first, last):
            kept[hit] = root(parents, hit) == main
