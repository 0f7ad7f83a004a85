"""The seeds of the learnt jets: the cells from which a jet may grow, and their axes."""

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import PHI, PT, Y
from recolab.jets.models.cells import CELL_AREA
from recolab.jets.models.kernel import flow_at, kernel, wrap_angle

NEAR = 0.32  # the extent of the `kernel` that measures the flow near a cell
SEED_SPACING = 0.29  # the least distance between two seeds
SEED_PT, SEED_FLOW = 1.0, 3.0  # GeV: the least in a seed's cell, and in its NEAR range
AXIS_SHIFTS = 2  # how often each axis moves to the mean of its part of the flow


def find_seeds(places: np.ndarray, diffuse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose one event's seeds, and find their axes.

    From the hardest cell down, a cell becomes a seed if it has over `SEED_PT`, has enough pT near
    it, and lies over `SEED_SPACING` from every earlier seed.

    Args:
        places: The event's `Cells.places`, (3, cells).
        diffuse: The diffuse flow at each cell, in GeV per unit area.

    Returns:
        The indices of the cells that are seeds, from the hardest down; and the cells' "spots", (3,
        cells). The spots are a copy of `places` with the expected pile-up taken off each pT. A
        seed's spot is its axis, the centroid of its share of the nearby pT, and has that pT.
    """
    spots, order = places.copy(), (-places[PT]).argsort(kind="stable")
    spots[PT] -= diffuse * (CELL_AREA / 2)
    claims = np.empty(len(order))
    seeds = order[: _choose(places, spots[PT], diffuse, order, claims)]
    for _ in range(AXIS_SHIFTS):
        _shift(places, spots, diffuse, seeds, claims, np.zeros(len(order)))
    return seeds, spots


@cached_njit(fastmath=True, error_model="numpy")
def _choose(
    places: np.ndarray, own: np.ndarray, diffuse: np.ndarray, order: np.ndarray, claims: np.ndarray
) -> int:
    """Move the seeds to the front of `order`, give each its claim, and return their number."""
    pt, y, phi = places[PT], places[Y], places[PHI]
    count = 0
    for i in order:
        free = own[i] > SEED_PT
        for k in range(count if free else 0):
            dy, dphi = y[i] - y[order[k]], wrap_angle(phi[i] - phi[order[k]])
            free &= dy * dy + dphi * dphi > SEED_SPACING**2
        if free:
            near = flow_at(pt, y, phi, y[i], phi[i], NEAR)[0] - diffuse[i] * np.pi / 3 * NEAR**2
            # The diffuse flow's fluctuations grow as its square root.
            surplus = near - np.sqrt(SEED_FLOW**2 + 0.4 * diffuse[i])
            if surplus > 0:
                order[count], claims[count] = i, surplus * np.sqrt(surplus) + 1e-3
                count += 1
    return count


@cached_njit(fastmath=True, error_model="numpy")
def _shift(
    places: np.ndarray,
    spots: np.ndarray,
    diffuse: np.ndarray,
    seeds: np.ndarray,
    claims: np.ndarray,
    claimed: np.ndarray,
) -> None:
    """Seeds share out the cells by claim and nearness, and each moves to the mean of its part.

    An axis thus follows its whole jet, which is steadier than a core, but not a jet beside it.
    """
    pt, y, phi = places[PT], places[Y], places[PHI]
    for moving in range(2):  # the first pass sums the bids for each cell, and the second moves
        for rank in range(len(seeds)):
            s, claim = seeds[rank], claims[rank]
            at_y, at_phi = spots[Y, s], spots[PHI, s]
            extent = 0.4 + 0.55 / (1 + (diffuse[s] / 15) ** 2)  # pile-up would drown a wide one
            total, part, along, across = 0.0, 1e-200, 0.0, 0.0
            for i in range(len(pt)):
                dy, dphi = y[i] - at_y, wrap_angle(phi[i] - at_phi)
                squared = dy * dy + dphi * dphi
                nearness = kernel(squared, extent)
                bid = claim * nearness / ((squared + 0.02) * (squared + 0.02))
                claimed[i] += bid * (1 - moving)
                weight = pt[i] * nearness * bid / max(claimed[i], 1e-200)
                total, part = total + pt[i] * nearness, part + weight
                along, across = along + weight * dy, across + weight * dphi
            if moving:
                spots[PT, s] = part * (1 - diffuse[s] * np.pi / 3 * extent**2 / (total + 1e-9))
                spots[Y, s], spots[PHI, s] = at_y + along / part, at_phi + across / part
