"""A grid in rapidity and azimuth, and the median density of pT on it."""

import numpy as np

from recolab.jets.data.arrays import event_of_each
from recolab.jets.data.kinematics import azimuth, mass, rapidity, transverse_momentum

MEDIAN_CELL = 0.55  # in rapidity and azimuth
MOST_REACH = 10.0  # in rapidity; no particle of a collider gets further


def grid_cells(momenta: np.ndarray, reach: float, size: float) -> tuple[np.ndarray, int]:
    """Place particles on a grid in rapidity and azimuth.

    Args:
        momenta: Four-momenta, (particles, 4).
        reach: The largest |rapidity| that the grid covers.
        size: The rough length of a cell's sides.

    Returns:
        The index of each particle's cell, and the number of cells. A particle beyond `reach` gets
        the overflow index, which equals the number of cells.
    """
    rows, columns = grid_shape(reach, size)
    y = rapidity(momenta)
    row = np.minimum(((y + reach) / (2 * reach) * rows).astype(int), rows - 1)
    column = np.floor(azimuth(momenta) / (2 * np.pi) * columns).astype(int) % columns
    return np.where(np.abs(y) < reach, row * columns + column, rows * columns), rows * columns


def median_densities(momenta: np.ndarray, counts: np.ndarray, reach: float) -> np.ndarray:
    """Estimate each event's pile-up, as FastJet's `GridMedianBackgroundEstimator` does.

    Args:
        momenta: The particles of several events end to end, (particles, 4) in GeV.
        counts: The number of particles in each event.
        reach: The largest |rapidity| that the grid covers.

    Returns:
        The rows rho and rho_m, (2, events), in GeV per unit area: the medians over the grid's cells
        of the summed pT and of the summed mT - pT, divided by a cell's area.
    """
    cell, cells = grid_cells(momenta, reach, MEDIAN_CELL)
    place, pt = event_of_each(counts) * (cells + 1) + cell, transverse_momentum(momenta)
    sums = [
        np.bincount(place, values, len(counts) * (cells + 1)).reshape(-1, cells + 1)[:, :cells]
        for values in (pt, np.hypot(pt, mass(momenta)) - pt)
    ]
    return np.median(sums, axis=2) * cells / (4 * np.pi * reach)


def grid_shape(reach: float, size: float) -> tuple[int, int]:
    """Return the numbers of cells along rapidity and azimuth; `grid_cells` has the arguments."""
    return max(int(2 * reach / size + 0.5), 1), int(2 * np.pi / size + 0.5)
