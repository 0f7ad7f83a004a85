"""Growing jets in the eigenspace, one after another, from the hardest cell that is still free.

A jet's point is the pT-weighted sum of its cells' unit vectors. A cell's distance from a jet is
the distance at which the affinity equals the cosine between their two points.
"""

from typing import NamedTuple

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import PHI, PT, Y
from recolab.jets.models.kernel import wrap_angle
from recolab.jets.models.spectral.embedding import Embedding, affinity, falloff

ROUNDS = (0.2, 0.4, 0.6, 0.8, 1.0, 1.0)  # the share of its radius up to which a jet takes cells
FARTHEST = 1.2  # in rapidity and azimuth, from a jet's first cell
STEEPNESS = 5.5  # the power of pT with which the radius falls
# Under pile-up a jet's edge moves inwards, since the jet seems harder and its neighbours have
# cores too. Area subtraction would then give it some 2 GeV too little. To make up for that, a
# jet in a busy event takes soft cells from a little further than it takes ghosts.
BUSY_FLOW = 6.0  # GeV a unit of area; from about this diffuse flow on, an event is busy
BUSY_REACH = 0.1  # how much further, for a cell of well over 1 GeV outside any core
BUSY_FADING = 42.0  # GeV a unit of area; this flow halves that, as each step then brings more pT
BUSY_MASS = 35.0  # GeV; cores of this mass halve it too, since hard jets lose little
BUSY_NARROWING = 0.25  # the share of the soft radius that a busy event loses, against fake jets


class Radius(NamedTuple):
    """The settings of `SpectralDefinition` that give a jet its radius."""

    cutoff: float
    soft_radius: float
    soft_pt: float


@cached_njit(error_model="numpy")
def _radius_and_bonus(
    radius: Radius, pt: float, mass: float, diffuse: float
) -> tuple[float, float]:
    """Return a jet's radius at its pT and mass so far, and the most that a soft cell adds."""
    busy = diffuse**3 / (diffuse**3 + BUSY_FLOW**3)
    soft = radius.soft_radius * (1 - BUSY_NARROWING * busy)
    return (
        radius.cutoff + soft / (1 + (pt / radius.soft_pt) ** STEEPNESS),
        BUSY_REACH * busy / (1 + diffuse / BUSY_FADING) / (1 + (mass / BUSY_MASS) ** 2),
    )


@cached_njit(fastmath=True, error_model="numpy")
def grow_jets(
    places: np.ndarray,
    diffuse: np.ndarray,
    order: np.ndarray,
    embedding: Embedding,
    width: float,
    radius: Radius,
) -> tuple[np.ndarray, np.ndarray]:
    """Share one event's cells out among jets.

    Args:
        places: The event's `Cells.places`, (3, cells).
        diffuse: The diffuse flow at each cell, in GeV per unit area.
        order: The cells' indices, from the hardest down.
        embedding: The cells' points in the eigenspace.
        width: The setting of `SpectralDefinition`, with which the embedding was made.
        radius: Decides how far each jet reaches.

    Returns:
        For each cell that joined a jet, in turn: the jet's first cell and that cell, (joins, 2);
        and the cell's distance from the jet.
    """
    count = len(order)
    steps, scales, masses = embedding
    pairs, distances, done = np.empty((count, 2), np.int64), np.empty(count), 0
    is_free, point = np.ones(count, np.bool_), np.empty(steps.shape[1])
    # The cells that the jet may take, its members first: their rows and places, and the dot
    # product of each with the jet through the first step, which is the affinity itself.
    rows, direct = np.empty(count, np.int64), np.empty(count)
    y, phi = np.empty(count), np.empty(count)
    for first in order:
        if not is_free[first]:
            continue
        near = _gather(places, is_free, first, rows, y, phi)
        direct[:near], point[:] = 0.0, 0.0
        summed, members, pt, mass, direct_square = 0, 1, 0.0, 0.0, 0.0
        for share in ROUNDS:
            if members == near:
                break
            for new in range(summed, members):
                cell = rows[new]
                # Relative to the first cell's pT, so that the squares of ghosts' do not underflow.
                weight = places[PT, cell] / places[PT, first] * scales[cell]
                pt, mass = pt + places[PT, cell], mass + masses[cell]
                direct_square += weight * (2 * direct[new] + weight)
                for k in range(len(point)):
                    point[k] += weight * steps[cell, k]
                _add_affinities(direct[new:near], y[new:near], phi[new:near], weight, width)
            summed, length = members, np.sqrt(direct_square + _dot(point, point))
            reach, bonus = _radius_and_bonus(radius, pt, mass, diffuse[first])
            for other in range(members, near):
                cell = rows[other]
                cosine = (direct[other] + _dot(point, steps[cell])) * scales[cell] / length
                softness = (places[PT, cell] - masses[cell]) / (places[PT, cell] + 1)
                if cosine > falloff(share * (reach + bonus * softness), width):
                    pairs[done, 0], pairs[done, 1] = first, cell
                    distances[done] = width * (1 - np.sqrt(np.sqrt(min(cosine, 1.0))))
                    rows[other], rows[members] = rows[members], cell
                    y[other], y[members] = y[members], y[other]
                    phi[other], phi[members] = phi[members], phi[other]
                    direct[other], direct[members] = direct[members], direct[other]
                    done, members = done + 1, members + 1
        for member in range(members):
            is_free[rows[member]] = False
    return pairs[:done], distances[:done]


@cached_njit(fastmath=True)
def _gather(
    places: np.ndarray,
    is_free: np.ndarray,
    first: int,
    rows: np.ndarray,
    y: np.ndarray,
    phi: np.ndarray,
) -> int:
    """List `first`, and then the free cells within `FARTHEST` of it. Returns their number."""
    rows[0], y[0], phi[0], near = first, places[Y, first], places[PHI, first], 1
    for side in (-1, 1):
        cell = first + side
        while 0 <= cell < len(is_free) and abs(places[Y, cell] - y[0]) < FARTHEST:
            squared = (places[Y, cell] - y[0]) ** 2 + wrap_angle(places[PHI, cell] - phi[0]) ** 2
            if is_free[cell] and squared < FARTHEST**2:
                rows[near], y[near], phi[near] = cell, places[Y, cell], places[PHI, cell]
                near += 1
            cell += side
    return near


@cached_njit(fastmath=True)
def _add_affinities(
    totals: np.ndarray, y: np.ndarray, phi: np.ndarray, weight: float, width: float
) -> None:
    """Add `weight` times each place's affinity with the first."""
    at_y, at_phi = y[0], phi[0]
    for k in range(len(totals)):
        totals[k] += weight * affinity(y[k] - at_y, phi[k] - at_phi, width)


@cached_njit(fastmath=True)
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total
