"""An event's place in the range-energy plane, as the GADGET II group measures it."""

from dataclasses import dataclass
from typing import Literal

import numba
import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.tpc.events import Events

# Hits of one track lie on neighbouring pads, but a steep track leaves long steps in z.
LINK_ACROSS = 7.0  # mm
LINK_ALONG_Z = 20.0
GUI_RANGE_FACTOR = 1.4 * 2.35


@dataclass(frozen=True)
class Calibration:
    """One number for a run, or one for each event. By default, energy stays in ADC counts."""

    counts_per_mev: float | np.ndarray = 1.0
    pedestal: float | np.ndarray = 0.0  # counts in each hit that are not signal
    z_scale: float | np.ndarray = 1.0  # z as read, over true z


def range_and_energy(
    events: Events, calibration: Calibration, estimator: Literal["spread", "extent"] = "spread"
) -> pd.DataFrame:
    """`energy` and `range` (mm) of each event's main cluster; zeros for an empty event.

    The range `spread` is 1.4 x 2.35 standard deviations along the first principal axis, as in the
    group's GUI. `extent` is the largest distance between two hits, as in their raw viewer.
    """
    if estimator not in ("spread", "extent"):
        raise InputError(f"The range estimator is 'spread' or 'extent', not '{estimator}'.")
    measure = _spread if estimator == "spread" else largest_distance
    counts_per_mev, pedestal, z_scale = (
        np.broadcast_to(value, len(events))
        for value in (calibration.counts_per_mev, calibration.pedestal, calibration.z_scale)
    )
    plane = np.zeros((len(events), 2))
    for index, cloud in enumerate(events):
        if len(cloud):
            hits = main_cluster(cloud / (1, 1, z_scale[index], 1) - (0, 0, 0, pedestal[index]))
            plane[index] = hits[:, 3].sum() / counts_per_mev[index], measure(hits[:, :3])
    return pd.DataFrame(plane, columns=["energy", "range"])


def main_cluster(hits: np.ndarray) -> np.ndarray:
    """The connected hits with the most charge, which leaves out stray ones."""
    clusters = _connect(hits[:, :3] / (LINK_ACROSS, LINK_ACROSS, LINK_ALONG_Z))
    return hits[clusters == np.bincount(clusters, hits[:, 3]).argmax()]


def _spread(positions: np.ndarray) -> float:
    centred = positions - positions.mean(axis=0)
    return GUI_RANGE_FACTOR * np.sqrt(np.linalg.eigvalsh(centred.T @ centred / len(centred))[-1])


@numba.njit(cache=True)
def largest_distance(positions: np.ndarray) -> float:
    largest = 0.0
    for i in range(len(positions)):
        for j in range(i):
            largest = max(largest, _squared_distance(positions, i, j))
    return np.sqrt(largest)


@numba.njit(cache=True)
def _connect(positions: np.ndarray) -> np.ndarray:
    """Cluster numbers, for links up to length 1. Dense events have too many pairs to list."""
    clusters = np.empty(len(positions), np.int64)
    order = np.arange(len(positions))  # the hits reached so far come first
    reached, count = 0, 0
    for visit in range(len(order)):
        if visit == reached:
            reached, count = reached + 1, count + 1
        clusters[order[visit]] = count - 1
        for other in range(reached, len(order)):
            if _squared_distance(positions, order[visit], order[other]) <= 1:
                order[reached], order[other] = order[other], order[reached]
                reached += 1
    return clusters


@numba.njit(cache=True, inline="always")
def _squared_distance(positions: np.ndarray, i: int, j: int) -> float:
    total = 0.0
    for axis in range(3):
        total += (positions[i, axis] - positions[j, axis]) ** 2
    return total
