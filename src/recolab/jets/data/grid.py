"""A grid in rapidity and azimuth, and the median density of pT on it."""

import numpy as np

from recolab.jets.data.arrays import event_of_each
from recolab.jets.data.kinematics import azimuth, mass, rapidity, transverse_momentum

MEDIAN_CELL = 0.55  # in rapidity and azimuth
MOST_REACH = 10.0  # in rapidity; no particle of a collider gets further


def grid_cells(momenta: np.ndarray, reach: float, size: float) -> tuple[np.ndarray, int]:
    """Each particle's cell within the rapidity `reach`, and their number, which means outside."""
    rows, columns = grid_shape(reach, size)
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


def grid_shape(reach: float, size: float) -> tuple[int, int]:
    return max(int(2 * reach / size + 0.5), 1), int(2 * np.pi / size + 0.5)
