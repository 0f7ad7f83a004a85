"""An event as a graph: affinities between particles, and the spectrum of a Laplacian."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from recolab.jets.data.kinematics import squared_separation, transverse_momentum

# Functions of (distance / width) squared.
AFFINITIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    # The bound keeps subnormal numbers, which are very slow, out of the eigensolver.
    "gaussian": lambda squared: np.exp(-np.minimum(squared / 2, 80)),
    "exponential": lambda squared: np.exp(-np.sqrt(squared)),
    "inverse_square": lambda squared: 1 / (1 + squared),
    "compact": lambda squared: np.maximum(1 - squared, 0) ** 2,
}
LEAST_SURVIVAL = 1e-10  # modes that one step of the walk damps more than this are rounding noise


class Spectrum(NamedTuple):
    """A Laplacian's modes, from the lowest eigenvalue up."""

    eigenvalues: np.ndarray  # (modes,), scaled to lie between 0 and 1
    eigenvectors: np.ndarray  # (particles, modes)


def affinities(momenta: np.ndarray, kind: str, width: float, neighbours: int | None) -> np.ndarray:
    """Between all pairs, with 1 on the diagonal; 0 unless one is a near neighbour of the other."""
    affinity = AFFINITIES[kind](squared_separation(momenta[:, None], momenta) / width**2)
    if neighbours is not None and neighbours < len(momenta) - 1:
        near = affinity >= np.sort(affinity)[:, [-1 - neighbours]]
        affinity *= near | near.T
    return affinity


def ratio_cut(affinity: np.ndarray, momenta: np.ndarray) -> Spectrum:
    """The unnormalised Laplacian, degrees minus affinities."""
    degree = affinity.sum(axis=1)
    eigenvalues, eigenvectors = scipy.linalg.eigh(np.diag(degree) - affinity, driver="evd")
    return Spectrum(np.clip(eigenvalues / degree.max(), 0, 1), eigenvectors)


def normalised_cut(affinity: np.ndarray, momenta: np.ndarray) -> Spectrum:
    """The Laplacian of a random walk in which all particles count alike."""
    return _random_walk(affinity, np.ones(len(momenta)))


def momentum_flow(affinity: np.ndarray, momenta: np.ndarray) -> Spectrum:
    """The Laplacian of a walk that steps to a particle in proportion to affinity times pT.

    It sees only the flow of momentum: a soft particle is never visited, and two collinear ones are
    visited as often as their sum. That makes its eigenvectors infrared and collinear safe.
    """
    return _random_walk(affinity, transverse_momentum(momenta))


def _random_walk(affinity: np.ndarray, weight: np.ndarray) -> Spectrum:
    density = affinity @ weight
    scale = np.sqrt(weight / density)
    survival, modes = scipy.linalg.eigh(scale[:, None] * affinity * scale, driver="evd")
    kept = np.flatnonzero(survival > LEAST_SURVIVAL)[::-1]
    # The walk's eigenvectors are modes / sqrt(weight * density). Taking them one step further
    # gives the same without dividing by a weight, so that the softest particles stay accurate.
    stepped = (affinity * scale) @ modes[:, kept] / density[:, None]
    return Spectrum(1 - np.minimum(survival[kept], 1), stepped / survival[kept])


LAPLACIANS = {kind.__name__: kind for kind in (momentum_flow, normalised_cut, ratio_cut)}


def low_modes(matrix: np.ndarray, limit: float, at_least: int) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues up to `limit`, rising, and their eigenvectors as columns.

    `scipy.linalg.eigh` finds a subset by bisection, which at these sizes costs as much as finding
    every eigenvector. Taking all eigenvalues and only the wanted vectors is twice as fast.
    """
    size = len(matrix)
    reflectors, diagonal, off_diagonal, factors, _ = lapack.dsytrd(
        matrix.T, lower=1, lwork=32 * size
    )
    eigenvalues, _ = lapack.dsterf(diagonal, off_diagonal)
    eigenvalues = eigenvalues[: max(np.count_nonzero(eigenvalues <= limit), at_least)]
    if not len(eigenvalues):
        return eigenvalues, np.empty((size, 0))
    one_block = np.ones(size, np.int32), np.full(size, size, np.int32)
    vectors, _ = lapack.dstein(diagonal, off_diagonal, eigenvalues, *one_block)
    # Back from the tridiagonal basis. The reflections leave the first row alone.
    vectors[1:], _, _ = lapack.dormqr("L", "N", reflectors[1:, :-1], factors, vectors[1:], size)
    return eigenvalues, vectors
