"""An event's cells as a graph, and their places in the eigenspace of its Laplacian.

Two cells have the affinity K, and each cell has a mass m. With degrees d = K m and the weights
w = m / (d + REGULARISER), the Laplacian is L = 1 - sqrt(w) K sqrt(w). A cell's coordinate along an
eigenvector v with the eigenvalue 1 - s is v / sqrt(w), times the gain sqrt(s + `second_step` s^2).

Clustering needs only the dot products of those coordinates. The squared gain is a polynomial, so
they are exactly K + `second_step` K w K, and no eigensolver has to run.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import PHI, PT, Y
from recolab.jets.models.kernel import flow_at, wrap_angle
from recolab.jets.models.spectral.graph import Spectrum

CORE_RANGE = 0.18  # in rapidity and azimuth; the pT within it decides whether a cell has mass
CORE_PT = 4.9  # GeV; that pT must exceed the diffuse flow's by this
REGULARISER = 105.0  # GeV; a core with far more pT than this weighs no more than any other such
LEAST_MASS = 1e-9  # GeV; stands in for no mass where eigenvectors are divided by the weight's root


class Embedding(NamedTuple):
    """The cells' points in the eigenspace, in the form that gives their dot products.

    The dot product of the cells i and j is (K[i, j] + steps[i] @ steps[j]) * scales[i] * scales[j].

    Attributes:
        steps: K sqrt(`second_step` w), of shape (cells, cells with mass).
        scales: The factor that brings each cell's point to unit length.
        masses: Each cell's mass in the graph, in GeV, as `cell_masses` gives it.
    """

    steps: np.ndarray
    scales: np.ndarray
    masses: np.ndarray


@cached_njit(fastmath=True, error_model="numpy")
def affinity(dy: float, dphi: float, width: float) -> float:
    """Return the affinity K of two places `dy` and `dphi` apart: 1, down to 0 at `width`."""
    return falloff(np.sqrt(dy * dy + wrap_angle(dphi) ** 2), width)


@cached_njit(fastmath=True, error_model="numpy")
def falloff(distance: float, width: float) -> float:
    """Return the affinity at a distance, (1 - distance / width)^4, or 0 beyond `width`.

    Matrices of these affinities are positive definite for a width up to pi.
    """
    root = max(1 - distance * (1 / width), 0.0) ** 2
    return root * root


def embed_cells(
    places: np.ndarray, diffuse: np.ndarray, width: float, second_step: float
) -> Embedding:
    """Place one event's cells in the eigenspace, without an eigensolver.

    Args:
        places: The event's `Cells.places`, (3, cells).
        diffuse: The diffuse flow at each cell, in GeV per unit area.
        width: The distance in rapidity and azimuth at which the affinity falls to 0.
        second_step: The weight of paths of two steps, as in `SpectralDefinition`.
    """
    masses = cell_masses(places, diffuse)
    nodes = masses.nonzero()[0] if second_step else np.empty(0, np.int64)
    steps, scales = np.empty((len(masses), len(nodes))), np.empty(len(masses))
    _fill_steps(places, places.take(nodes, 1), masses[nodes], width, second_step, steps, scales)
    return Embedding(steps, scales, masses)


def cell_spectrum(places: np.ndarray, diffuse: np.ndarray, width: float) -> Spectrum:
    """Compute the Laplacian's eigenvalues, and its eigenvectors over sqrt(w), with an eigensolver.

    The arguments are those of `embed_cells`. The eigenvectors have a row for each cell.
    """
    masses = np.maximum(cell_masses(places, diffuse), LEAST_MASS)
    affinities = _all_affinities(places, width)
    roots = np.sqrt(masses / (affinities @ masses + REGULARISER))
    survivals, vectors = scipy.linalg.eigh(roots[:, None] * affinities * roots, driver="evd")
    return Spectrum(1 - survivals[::-1].clip(0, 1), vectors[:, ::-1] / roots[:, None])


@cached_njit(fastmath=True, error_model="numpy")
def cell_masses(places: np.ndarray, diffuse: np.ndarray) -> np.ndarray:
    """Compute each cell's mass in the graph, in GeV. This is a weight, and no invariant mass.

    The mass is the cell's pT, times the share of the pT close to the cell that stands out as a hard
    core. Soft particles and uniform pile-up thus have no mass, and a vanishing particle changes
    none. The arguments are those of `embed_cells`.
    """
    pt, y, phi = places[PT], places[Y], places[PHI]
    masses, first, last = np.empty(len(pt)), 0, 0
    for i in range(len(pt)):
        while y[first] < y[i] - CORE_RANGE:
            first += 1
        while last < len(pt) and y[last] < y[i] + CORE_RANGE:
            last += 1
        near = flow_at(pt[first:last], y[first:last], phi[first:last], y[i], phi[i], CORE_RANGE)[0]
        least = CORE_PT + diffuse[i] * np.pi / 3 * CORE_RANGE**2
        masses[i] = pt[i] * max(1 - least / near, 0.0)
    return masses


@cached_njit(fastmath=True, error_model="numpy")
def _fill_steps(
    places: np.ndarray,
    nodes: np.ndarray,
    masses: np.ndarray,
    width: float,
    second_step: float,
    steps: np.ndarray,
    scales: np.ndarray,
) -> None:
    """Fill the arrays of an `Embedding`. `nodes` are the places of the cells with `masses`."""
    y, phi, roots = nodes[Y], nodes[PHI], np.empty(len(masses))
    for k in range(len(masses)):
        degree = 0.0
        for j in range(len(masses)):
            degree += masses[j] * affinity(y[j] - y[k], phi[j] - phi[k], width)
        roots[k] = np.sqrt(second_step * masses[k] / (degree + REGULARISER))
    for i in range(len(scales)):
        row, squared = steps[i], 1.0
        for k in range(len(masses)):
            row[k] = roots[k] * affinity(y[k] - places[Y, i], phi[k] - places[PHI, i], width)
            squared += row[k] * row[k]
        scales[i] = 1 / np.sqrt(squared)


@cached_njit()
def _all_affinities(places: np.ndarray, width: float) -> np.ndarray:
    y, phi = places[Y], places[PHI]
    affinities = np.empty((len(y), len(y)))
    for i in range(len(y)):
        for j in range(len(y)):
            affinities[i, j] = affinity(y[j] - y[i], phi[j] - phi[i], width)
    return affinities
