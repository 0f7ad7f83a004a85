"""Event shapes of a set of momenta, in the frame in which they are given."""

import itertools

import numpy as np

SHAPES = ("thrust", "transverse_thrust", "sphericity", "spherocity", "aplanarity", "C", "D")
SEEDING_MOMENTA = 8
SIGNS = np.array([(1, *rest) for rest in itertools.product((1, -1), repeat=SEEDING_MOMENTA - 1)])


def event_shapes(momenta: np.ndarray) -> dict[str, float]:
    """Each of `SHAPES`, from rows that start px, py, pz. NaN for fewer than two off the beam."""
    vectors = momenta[momenta[:, :3].any(axis=1), :3]
    transverse = vectors[vectors[:, :2].any(axis=1), :2]
    if len(transverse) < 2:
        return dict.fromkeys(SHAPES, np.nan)
    small, middle, _ = _tensor_eigenvalues(vectors, power=2)
    a, b, c = _tensor_eigenvalues(vectors, power=1)
    return {
        "thrust": thrust(vectors),
        "transverse_thrust": thrust(transverse),
        "sphericity": 1.5 * (small + middle),
        "spherocity": spherocity(transverse),
        "aplanarity": 1.5 * small,
        "C": 3 * (a * b + b * c + c * a),
        "D": 27 * a * b * c,
    }


def thrust(vectors: np.ndarray) -> float:
    """The greatest sum of |p . n| over unit vectors n, as a share of the sum of |p|.

    It climbs from every way to divide the eight hardest into hemispheres. That is exact for up to
    eight vectors; with more it can end on a slightly lower maximum.
    """
    lengths = np.linalg.norm(vectors, axis=1)
    hardest = vectors[np.argsort(-lengths)[:SEEDING_MOMENTA]]
    axes = SIGNS[:, -len(hardest) :][: 2 ** len(hardest)] @ hardest
    reached = np.zeros(len(axes))
    while True:
        axes = np.copysign(1, axes @ vectors.T) @ vectors
        before, reached = reached, np.linalg.norm(axes, axis=1)
        if (reached <= before * (1 + 1e-12)).all():
            return float(reached.max() / lengths.sum())


def spherocity(transverse: np.ndarray) -> float:
    """(pi/2 times the least sum of |pT x n|, over the sum of pT) squared.

    The sum is concave between the vectors' own directions, so its least lies along one of them.
    """
    lengths = np.linalg.norm(transverse, axis=1)
    normals = transverse[:, ::-1] * [1, -1] / lengths[:, None]
    return float(
        (np.pi / 2 * np.abs(normals @ transverse.T).sum(axis=1).min() / lengths.sum()) ** 2
    )


def _tensor_eigenvalues(vectors: np.ndarray, power: int) -> np.ndarray:
    """Of the sum of |p|^(power - 2) p p^T, rising and scaled to add to 1."""
    tensor = (vectors.T * np.linalg.norm(vectors, axis=1) ** (power - 2.0)) @ vectors
    return np.maximum(np.linalg.eigvalsh(tensor / tensor.trace()), 0)
