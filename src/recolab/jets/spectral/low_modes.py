"""The lowest eigenpairs of a small symmetric matrix."""

import numpy as np
from scipy.linalg import lapack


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
