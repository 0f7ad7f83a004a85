"""An event's place in the range-energy plane, as the GADGET II group measures it."""

from dataclasses import astuple, replace
from typing import Literal, get_args

import numba
import numpy as np
import pandas as pd

from recolab.settings import check_choice
from recolab.tpc.calibration import AS_READ, Calibration
from recolab.tpc.events import Events

# Hits of one track lie on neighbouring pads, but a steep track leaves long steps in z.
LINK_ACROSS = 7.0  # mm
LINK_ALONG_Z = 20.0
GUI_RANGE_FACTOR = 1.4 * 2.35

RangeEstimator = Literal["spread", "extent"]


def range_and_energy(
    events: Events, calibration: Calibration = AS_READ, estimator: RangeEstimator = "spread"
) -> pd.DataFrame:
    """`energy` and `range` (mm) of each event's main cluster; zeros for an empty event.

    The range `spread` is 1.4 x 2.35 standard deviations along the first principal axis, as in the
    group's GUI. `extent` is the largest distance between two hits, as in their raw viewer.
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
    """`range`, `energy` and its `energy_unit`, by the calibration of each event's own run."""
    numbers, units = np.empty((3, len(events))), np.empty(len(events), object)
    for rows, run in events.runs():
        calibration = run.best if estimated else run.given.or_else(AS_READ)
        numbers[:, rows] = np.array(astuple(calibration))[:, None]
        units[rows] = "MeV" if calibration.in_mev else "counts"
    plane = range_and_energy(events, Calibration(*numbers), estimator)
    return plane[["range", "energy"]].astype(np.float32).assign(energy_unit=units)


def main_clusters(events: Events) -> Events:
    """Of each event, the connected hits with the most charge, which leaves out stray ones."""
    scaled = events.points / (LINK_ACROSS, LINK_ACROSS, LINK_ALONG_Z, 1)
    kept = _in_main_cluster(scaled, events.starts)
    return replace(
        events, points=events.points[kept], lengths=sum_by_event(events, kept).astype(np.int64)
    )


def moments(events: Events, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hit's x, y, z from its event's mean, and each event's (3, 3) covariance."""
    shares = weights / sum_by_event(events, weights).repeat(events.lengths)
    means = sum_by_event(events, shares[:, None] * events.points[:, :3])
    centred = events.points[:, :3] - means.repeat(events.lengths, axis=0)
    return centred, sum_by_event(events, np.einsum("h,hi,hj->hij", shares, centred, centred))


def sum_by_event(events: Events, values: np.ndarray) -> np.ndarray:
    """`values` has a row a hit."""
    totals, filled = np.zeros((len(events), *values.shape[1:])), events.lengths > 0
    totals[filled] = np.add.reduceat(values, events.starts[:-1][filled], dtype=float)
    return totals


@numba.njit(cache=True)
def largest_distance(positions: np.ndarray) -> float:
    largest = 0.0
    for i in range(len(positions)):
        for j in range(i):
            largest = max(largest, _squared_distance(positions, i, j))
    return np.sqrt(largest)


@numba.njit(cache=True, nogil=True)
def _in_main_cluster(hits: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Links have length 1 at most. Dense events have too many to list, so a sweep joins them."""
    kept = np.zeros(len(hits), np.bool_)
    for event in range(len(starts) - 1):
        order = starts[event] + np.argsort(hits[starts[event] : starts[event + 1], 0])
        cloud, parents, charges = hits[order], np.arange(len(order)), np.zeros(len(order))
        for hit in range(len(cloud)):
            other = hit - 1
            while other >= 0 and cloud[hit, 0] - cloud[other, 0] <= 1:
                if _squared_distance(cloud, hit, other) <= 1:
                    parents[_root(parents, other)] = hit
                other -= 1
        for hit in range(len(cloud)):
            charges[_root(parents, hit)] += cloud[hit, 3]
        main = -1
        for hit in range(len(cloud)):
            if parents[hit] == hit and (main < 0 or charges[hit] > charges[main]):
                main = hit
        for hit in range(len(cloud)):
            kept[order[hit]] = _root(parents, hit) == main
    return kept


@numba.njit(cache=True, inline="always")
def _root(parents: np.ndarray, hit: int) -> int:
    while parents[hit] != hit:
        parents[hit] = parents[parents[hit]]
        hit = parents[hit]
    return hit


@numba.njit(cache=True, inline="always")
def _squared_distance(positions: np.ndarray, i: int, j: int) -> float:
    total = 0.0
    for axis in range(3):
        total += (positions[i, axis] - positions[j, axis]) ** 2
    return total
