"""The "diffuse flow": the density of pT from pile-up and the underlying event, like rho."""

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import PHI, PT, Y

PATCHES = 16  # round the azimuth
SIDE = 2 * np.pi / PATCHES
QUIET = (3, 9)  # the range of patches that count, from a ring's lowest up
BAND = 5  # rings on either side that have a say at one rapidity


def diffuse_flow(places: np.ndarray) -> np.ndarray:
    """Estimate the pile-up density at each cell's rapidity, (cells,) in GeV per unit area.

    The event is divided into rings in rapidity, and each ring into patches. A ring gives the mean
    of its quieter patches, which is 0 unless about half of the azimuth is filled, and the rings
    near a cell are averaged. Empty rings, as beyond the acceptance, do not count. The patches are
    laid from the hardest cell, so that the result is invariant under rotations about the beam and
    boosts along it.

    Args:
        places: One event's `Cells.places`, (3, cells), in the order of rising rapidity.
    """
    rings, patches = _deposit(places, places[PT].argmax())
    patches.sort()
    return _smooth(rings, patches)


@cached_njit()
def _deposit(places: np.ndarray, hardest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's fractional ring, and the flow in each patch, (rings, `PATCHES`).

    A cell is shared among its four nearest patches, so that nothing jumps as the cell moves.
    """
    pt, y, phi = places[PT], places[Y], places[PHI]
    rings = np.empty(len(pt))
    for i in range(len(pt)):
        rings[i] = (y[i] - y[hardest]) / SIDE - np.floor((y[0] - y[hardest]) / SIDE)
    patches = np.zeros((int(rings[-1]) + 2, PATCHES))
    for i in range(len(pt)):
        turn = (phi[i] - phi[hardest]) / SIDE + PATCHES
        for ring in range(int(rings[i]), int(rings[i]) + 2):
            for patch in range(int(turn), int(turn) + 2):
                share = (1 - abs(rings[i] - ring)) * (1 - abs(turn - patch))
                patches[ring, patch % PATCHES] += share * pt[i] / SIDE**2
    return rings, patches


@cached_njit(error_model="numpy")
def _smooth(rings: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Average the levels of the rings near each cell, given each ring's patches in rising order."""
    levels, diffuse = np.zeros(len(patches)), np.empty(len(rings))
    for ring in range(len(patches)):
        for patch in range(*QUIET):
            levels[ring] += patches[ring, patch] / (QUIET[1] - QUIET[0])
    for i in range(len(rings)):
        total, weights, below = 0.0, 0.1, int(rings[i])
        for ring in range(max(below - BAND + 1, 0), min(below + BAND + 1, len(levels))):
            weight = (1 - abs(rings[i] - ring) / BAND) * levels[ring] / (levels[ring] + 0.5)
            total, weights = total + weight * levels[ring], weights + weight
        diffuse[i] = total / weights
    return diffuse
