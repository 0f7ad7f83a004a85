"""A graph of all pairs of particles, its Laplacians, and their eigenvalues and eigenvectors."""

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
    """A Laplacian's modes (eigenvalues with their eigenvectors), from the lowest eigenvalue up.

    Attributes:
        eigenvalues: Of shape (modes,). Those of `SpectralDefinition` and `TalkDefinition` lie from
            0 to 1.
        eigenvectors: A column for each mode, (particles, modes).
    """

    eigenvalues: np.ndarray
    eigenvectors: np.ndarray


def affinities(momenta: np.ndarray, kind: str, width: float, neighbours: int | None) -> np.ndarray:
    """Compute the affinities between all pairs of one event's particles.

    Args:
        momenta: The particles, (particles, 4).
        kind: A key of `AFFINITIES`.
        width: The distance in rapidity and azimuth over which the affinity falls.
        neighbours: If given, a pair has the affinity 0 unless one particle is among the
            `neighbours` nearest of the other.

    Returns:
        A symmetric matrix, (particles, particles), with 1 on the diagonal.
    """
    affinity = AFFINITIES[kind](squared_separation(momenta[:, None], momenta) / width**2)
    if neighbours is not None and neighbours < len(momenta) - 1:
        near = affinity >= np.sort(affinity)[:, [-1 - neighbours]]
        affinity *= near | near.T
    return affinity


def ratio_cut(affinity: np.ndarray, momenta: np.ndarray) -> Spectrum:
    """Compute the modes of the unnormalised Laplacian: degrees minus affinities.

    The eigenvalues are divided by the largest degree, and clipped to at most 1. `momenta` are not
    used, and are there so that all `LAPLACIANS` are called alike.
    """
    degree = affinity.sum(axis=1)
    eigenvalues, eigenvectors = scipy.linalg.eigh(np.diag(degree) - affinity, driver="evd")
    return Spectrum(np.clip(eigenvalues / degree.max(), 0, 1), eigenvectors)


def normalised_cut(affinity: np.ndarray, momenta: np.ndarray) -> Spectrum:
    """Compute the modes of a random walk that steps in proportion to the affinities alone."""
    return _random_walk(affinity, np.ones(len(momenta)))


def momentum_flow(affinity: np.ndarray, momenta: np.ndarray) -> Spectrum:
    """Compute the modes of a random walk that steps in proportion to affinity times pT.

    The walk sees only the flow of momentum: a soft particle is never visited, and two collinear
    ones are visited as often as their sum. That makes the eigenvectors infrared and collinear safe.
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
    """Compute a symmetric matrix's modes with eigenvalues up to `limit`.

    If those are fewer than `at_least`, the lowest `at_least` modes are returned.

    `scipy.linalg.eigh` finds a subset by bisection, which at these sizes costs as much as finding
    every eigenvector. Taking all eigenvalues and only the wanted vectors is twice as fast.

    Returns:
        The eigenvalues in rising order, and their eigenvectors as columns.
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
