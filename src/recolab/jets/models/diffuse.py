"""The flow of pT that lies evenly round the beam: pile-up, and the underlying event."""

import numba
import numpy as np

PATCHES = 16  # round the azimuth
SIDE = 2 * np.pi / PATCHES
QUIET = slice(3, 9)  # the patches that count, from a ring's lowest up
BAND = 5  # rings on either side that have a say at one rapidity


def diffuse_flow(places: np.ndarray) -> np.ndarray:
    """GeV a unit of area at each cell. `places` are rows of pT, rising rapidity, and azimuth.

    Each ring of patches gives the mean of its quieter ones, which is 0 unless about half of the
    azimuth is filled. Empty rings, as beyond the acceptance, have no say. The patches are laid
    from the hardest cell, so that they turn and boost with the event.
    """
    pt, y, phi = places
    hardest = pt.argmax()
    rings = (y - y[hardest]) / SIDE
    rings -= np.floor(rings[0])
    patches, diffuse = np.zeros((int(rings[-1]) + 2, PATCHES)), np.empty(len(pt))
    _deposit(pt, rings, (phi - phi[hardest]) / SIDE + PATCHES, patches)
    patches.sort()
    _smooth(patches[:, QUIET].sum(axis=1) / (QUIET.stop - QUIET.start), rings, diffuse)
    return diffuse


@numba.njit(cache=True)
def _deposit(pt: np.ndarray, rings: np.ndarray, turns: np.ndarray, patches: np.ndarray) -> None:
    """Share each cell among its four nearest patches, so that nothing jumps as it moves."""
    for i in range(len(pt)):
        for ring in range(int(rings[i]), int(rings[i]) + 2):
            for patch in range(int(turns[i]), int(turns[i]) + 2):
                share = (1 - abs(rings[i] - ring)) * (1 - abs(turns[i] - patch))
                patches[ring, patch % PATCHES] += share * pt[i] / SIDE**2


@numba.njit(cache=True)
def _smooth(levels: np.ndarray, rings: np.ndarray, diffuse: np.ndarray) -> None:
    for i in range(len(rings)):
        total, weights, below = 0.0, 0.1, int(rings[i])
        for ring in range(max(below - BAND + 1, 0), min(below + BAND + 1, len(levels))):
            weight = (1 - abs(rings[i] - ring) / BAND) * levels[ring] / (levels[ring] + 0.5)
            total, weights = total + weight * levels[ring], weights + weight
        diffuse[i] = total / weights
