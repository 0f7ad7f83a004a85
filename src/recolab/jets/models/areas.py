"""Area-median subtraction of pile-up from jets (arXiv:0707.1378), as FastJet's `Subtractor` does.

The set-up is the one in FastJet's manual: active areas, `GridMedianBackgroundEstimator`, rho_m and
safe masses. Unlike FastJet's, this code takes any jet algorithm, and whole arrays of events.

A jet's four-vector area is the sum of the `area_ghosts` that it catches. Pile-up is described by
two densities in rapidity and azimuth: rho of pT, and rho_m of mT - pT.
"""

from dataclasses import replace

import numpy as np

from recolab.jets.data.arrays import sum_by
from recolab.jets.data.grid import grid_shape, median_densities
from recolab.jets.data.jets import Jets
from recolab.jets.data.kinematics import (
    ENERGY,
    azimuth,
    massless,
    rapidity,
    transverse_momentum,
)
from recolab.jets.models.clustering import Algorithm
from recolab.jets.models.ghosts import NO_JET, cluster_with_ghosts

GHOST_AREA = 0.01
MOST_GHOSTS = 1_000_000  # in memory at once


def area_ghosts(reach: float, area: float, rng: np.random.Generator) -> np.ndarray:
    """Put one ghost at a random place in each cell of a grid up to the rapidity `reach`.

    Args:
        reach: The largest |rapidity| that the grid covers. It covers all azimuths.
        area: The wanted area of a cell, in rapidity times azimuth.
        rng: Draws the places.

    Returns:
        Massless px, py, pz and E, (ghosts, 4), whose pT is the area of a cell: about `area`.
    """
    rows, columns = grid_shape(reach, area**0.5)
    cells = np.indices((rows, columns)).reshape(2, -1)
    row, column = cells + rng.random(cells.shape)
    areas = np.full(len(row), 4 * np.pi * reach / len(row))
    return massless(areas, (2 * row / rows - 1) * reach, 2 * np.pi * column / columns)


def diffuse_momenta(areas: np.ndarray, densities: np.ndarray) -> np.ndarray:
    """Return the four-momenta, (rows, 4) in GeV, that uniform pile-up adds to each area.

    Args:
        areas: Four-vector areas, (rows, 4).
        densities: rho and rho_m as `median_densities` gives them, in GeV per unit of area: (2, 1)
            for all areas alike, or (2, rows).
    """
    rho, rho_m = densities[:, :, None]
    return areas * (rho + rho_m * [0, 0, 1, 1])


def disc_radius(areas: np.ndarray) -> np.ndarray:
    """Return the radius, in rapidity and azimuth, of the round jet that would have each area.

    A disc of radius R has a four-vector area whose pT is about pi R^2 (1 - R^2 / 8).

    Args:
        areas: Four-vector areas, (rows, 4).

    Returns:
        The R that solves this equation, (rows,). It is at most 2.
    """
    return np.sqrt(4 - np.sqrt(np.maximum(16 - 8 * transverse_momentum(areas) / np.pi, 0)))


def jets_with_areas(
    momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm, reach: float, workers: int = 1
) -> Jets:
    """Find jets and measure their active areas, without subtracting anything.

    The arguments are those of `subtracted_jets`. All events get the same ghosts, so that an event's
    result does not depend on its place in a file.

    Returns:
        The jets with their four-vector `areas`, (jets, 4). Jets of ghosts alone are left out.
    """
    one_event = area_ghosts(reach, GHOST_AREA, np.random.default_rng(0))
    size, edges = max(MOST_GHOSTS // len(one_event), 1), np.append(0, np.cumsum(counts))
    parts = []
    for first in range(0, max(len(counts), 1), size):
        sizes = counts[first : first + size]
        particles = momenta[edges[first] : edges[first + len(sizes)]]
        ghosts = np.tile(one_event, (len(sizes), 1))
        jets, of_ghost = cluster_with_ghosts(
            particles, sizes, ghosts, np.full(len(sizes), len(one_event)), algorithm, workers
        )
        caught = of_ghost != NO_JET
        areas = sum_by(of_ghost[caught], ghosts[caught], len(jets.event))
        parts.append(replace(jets, event=jets.event + first, areas=areas))
    return Jets.concatenate(parts)


def subtracted_jets(
    momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm, reach: float, workers: int = 1
) -> Jets:
    """Find jets, and subtract from each the pile-up that its area is expected to hold.

    Args:
        momenta: The particles of several events end to end, (particles, 4) in GeV.
        counts: The number of particles in each event.
        algorithm: The jet algorithm.
        reach: The |rapidity| up to which particles are seen, and ghosts are laid.
        workers: The number of processes that may share the work.

    Returns:
        The jets with their `areas`, sorted anew by the subtracted pT within each event. A jet with
        no more pT than its expected pile-up stays, with a four-momentum of zero. A jet whose
        squared mass would be negative is made massless, at its rapidity before the subtraction.
    """
    jets = jets_with_areas(momenta, counts, algorithm, reach, workers)
    assert jets.areas is not None
    diffuse = diffuse_momenta(jets.areas, median_densities(momenta, counts, reach)[:, jets.event])
    left = jets.momenta - diffuse
    spacelike = left[:, ENERGY] < np.linalg.norm(left[:, :3], axis=1)
    mended = massless(transverse_momentum(left), rapidity(jets.momenta), azimuth(left))
    left[spacelike] = mended[spacelike]
    left[transverse_momentum(diffuse) >= jets.pt] = 0
    return replace(jets, momenta=left).ordered()
