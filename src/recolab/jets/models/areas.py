"""Area-median subtraction of pile-up from jets (arXiv:0707.1378), as FastJet's `Subtractor` does.

The set-up is the one in its manual: active areas, `GridMedianBackgroundEstimator`, rho_m and safe
masses. It is here so that Variable-R, and whole arrays of events, can have it too.
"""

import numpy as np

from recolab.jets.arrays import event_of_each, sum_by
from recolab.jets.kinematics import azimuth, mass, massless, rapidity, transverse_momentum
from recolab.jets.models.baselines import Standard
from recolab.jets.models.clustering import Jets

GHOST_AREA = 0.01
GHOST_PT = 1e-100
MEDIAN_CELL = 0.55  # in rapidity and azimuth
BATCH = 50  # events that hold ghosts at once


def grid_cells(momenta: np.ndarray, reach: float, size: float) -> tuple[np.ndarray, int]:
    """Each particle's cell within the rapidity `reach`, and their number, which means outside."""
    rows, columns = _grid(reach, size)
    y = rapidity(momenta)
    row = np.minimum(((y + reach) / (2 * reach) * rows).astype(int), rows - 1)
    column = np.floor(azimuth(momenta) / (2 * np.pi) * columns).astype(int) % columns
    return np.where(np.abs(y) < reach, row * columns + column, rows * columns), rows * columns


def median_densities(momenta: np.ndarray, counts: np.ndarray, reach: float) -> np.ndarray:
    """Each event's rho and rho_m, (2, events): the median pT, and mT - pT, in a unit of area."""
    cell, cells = grid_cells(momenta, reach, MEDIAN_CELL)
    place, pt = event_of_each(counts) * (cells + 1) + cell, transverse_momentum(momenta)
    sums = [
        np.bincount(place, values, len(counts) * (cells + 1)).reshape(-1, cells + 1)[:, :cells]
        for values in (pt, np.hypot(pt, mass(momenta)) - pt)
    ]
    return np.median(sums, axis=2) * cells / (4 * np.pi * reach)


def subtracted_jets(
    momenta: np.ndarray, counts: np.ndarray, algorithm: Standard, reach: float
) -> Jets:
    """`reach` is the rapidity up to which particles are seen. A jet may be left with nothing."""
    labels, areas = np.empty(len(momenta), np.int64), np.zeros_like(momenta)
    edges = np.concatenate([[0], np.cumsum(counts)])
    for first in range(0, len(counts), BATCH):
        sizes = counts[first : first + BATCH]
        rows = slice(edges[first], edges[first + len(sizes)])
        in_batch, areas[rows] = _with_areas(momenta[rows], sizes, algorithm, reach)
        labels[rows] = in_batch + edges[first]
    rho, rho_m = median_densities(momenta, counts, reach)[:, event_of_each(counts), None]
    # A jet's sums lie in the row of its first particle, and the other rows hold zeros.
    jets = sum_by(labels, momenta, len(momenta))
    diffuse = areas * (rho + rho_m * [0, 0, 1, 1])
    left = jets - diffuse
    spacelike = left[:, 3] < np.linalg.norm(left[:, :3], axis=1)
    left[spacelike] = massless(transverse_momentum(left), rapidity(jets), azimuth(left))[spacelike]
    left[transverse_momentum(diffuse) >= transverse_momentum(jets)] = 0
    return Jets.from_labels(left, counts, labels)


def _with_areas(
    momenta: np.ndarray, counts: np.ndarray, algorithm: Standard, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each particle the first of its jet, and in that one's row the jet's four-vector area."""
    one_event = _ghosts(reach)
    ghosts = np.tile(one_event, (len(counts), 1))
    places = np.repeat(np.cumsum(counts), len(one_event))
    is_real = np.insert(np.ones(len(momenta), bool), places, False)
    haunted = np.insert(momenta, places, GHOST_PT * ghosts, axis=0)
    labels = algorithm.labels(haunted, counts + len(one_event))
    areas = sum_by(labels[~is_real], ghosts * (4 * np.pi * reach / len(one_event)), len(haunted))
    found, first, jet = np.unique(labels[is_real], return_index=True, return_inverse=True)
    return first[jet], sum_by(first, areas[found], len(momenta))


def _ghosts(reach: float) -> np.ndarray:
    """Of unit pT, one at a random place in each cell of a fine grid. All events get the same."""
    rows, columns = _grid(reach, GHOST_AREA**0.5)
    cells = np.indices((rows, columns)).reshape(2, -1)
    row, column = cells + np.random.default_rng(0).random(cells.shape)
    return massless(np.ones(len(row)), (2 * row / rows - 1) * reach, 2 * np.pi * column / columns)


def _grid(reach: float, size: float) -> tuple[int, int]:
    return max(int(2 * reach / size + 0.5), 1), int(2 * np.pi / size + 0.5)
