"""The algorithm of Cerro et al., JHEP 02 (2022) 165, which embeds anew before every merge.

Two steps that the authors' program leaves to rounding are made definite here: see
`_lifted_laplacian` and `LEAST_ANGLE`. It is not infrared or collinear safe.
"""

from dataclasses import dataclass

import numba
import numpy as np

from recolab.jets.kinematics import position, squared_gap
from recolab.jets.settings import check_count, check_number
from recolab.jets.spectral.graph import Spectrum
from recolab.jets.spectral.low_modes import low_modes
from recolab.jets.spectral.merging import Merges

# In a piece of the graph that owns one eigenvector, all angles vanish. With this floor the pair
# with the least kT merges there.
LEAST_ANGLE = 1e-6
LEAST_WEIGHT = 1e-150  # of a particle so isolated that its affinities underflow


@dataclass(frozen=True, kw_only=True)
class PublishedDefinition:
    """The paper's symbols are in brackets.

    Attributes:
        distance_power: [alpha] The affinity is exp(-distance^alpha / sigma).
        affinity_scale: [sigma]
        neighbours: [k] Edges that each object keeps.
        max_eigenvalue: [lambda_max] Modes above it are not used.
        min_eigenvalue: A floor under the eigenvalues that stretch the embedding.
        stretch: [beta] Each eigenvector is divided by its eigenvalue to this power.
        cutoff: [R] Merging stops when the mean square root of all angles reaches it.
        singular_kt: [kappa] The kT, in GeV, under which a pair counts as soft or collinear.
    """

    distance_power: float = 2.0
    affinity_scale: float = 0.15
    neighbours: int = 5
    max_eigenvalue: float = 0.4
    min_eigenvalue: float = 0.001
    stretch: float = 1.4
    cutoff: float = 1.26
    singular_kt: float = 0.0001

    def __post_init__(self) -> None:
        check_count("neighbours", self.neighbours)
        check_number("stretch", self.stretch, 0)
        for name in sorted(vars(self).keys() - {"neighbours", "stretch"}):
            check_number(name, getattr(self, name), 1e-12)

    def spectrum(self, momenta: np.ndarray) -> Spectrum:
        """The modes in use before the first merge."""
        edges, _, _ = self._graph(momenta, np.zeros(len(momenta), bool))
        return self._spectrum(edges, edges.sum(axis=1), at_least=1)

    def embed(self, momenta: np.ndarray) -> np.ndarray:
        """The particles' coordinates before the first merge, (particles, dimensions)."""
        return self._directions(self.spectrum(momenta))

    def merges(self, momenta: np.ndarray, n_jets: int | None = None) -> Merges:
        """The history of two or more particles, up to the cut-off or down to `n_jets`."""
        count, momenta = len(momenta), momenta.copy()
        ids = np.arange(count)
        edges, _, singularity = self._graph(momenta, ids >= count)
        weights = edges.sum(axis=1)
        pairs: list[tuple[int, int]] = []
        distances = []
        while len(ids) > (n_jets or 1):
            points = self._directions(self._spectrum(edges, weights, at_least=1 if n_jets else 0))
            i, j, distance, spread = _closest_pair(points @ points.T, singularity)
            if not n_jets and (points.size == 0 or spread >= self.cutoff):
                break
            pairs.append((ids[i], ids[j]))
            distances.append(distance)
            ids[i] = count + len(pairs) - 1
            momenta[i] += momenta[j]
            weights[i] += weights[j]
            others = np.arange(len(ids)) != j
            ids, momenta, weights = ids[others], momenta[others], weights[others]

            # A soft or collinear merge resets the weights, and any other carries them over.
            carried = singularity[i, j]
            edges, uncut_degree, singularity = self._graph(momenta, ids >= count)
            weights = carried * weights + (1 - carried) * uncut_degree
        return Merges(np.array(pairs, np.int64).reshape(-1, 2), np.array(distances))

    def _graph(self, momenta: np.ndarray, merged: np.ndarray) -> tuple[np.ndarray, ...]:
        affinity, singularity = _affinities(
            momenta, merged, self.distance_power, self.affinity_scale, self.singular_kt
        )
        return _nearest_edges(affinity, self.neighbours), affinity.sum(axis=1), singularity

    def _spectrum(self, edges: np.ndarray, weights: np.ndarray, at_least: int) -> Spectrum:
        laplacian = _lifted_laplacian(edges, np.maximum(weights, LEAST_WEIGHT))
        return Spectrum(*low_modes(laplacian, self.max_eigenvalue, at_least))

    def _directions(self, spectrum: Spectrum) -> np.ndarray:
        lengths = np.maximum(spectrum.eigenvalues, self.min_eigenvalue) ** -self.stretch
        points = spectrum.eigenvectors * lengths
        return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), LEAST_WEIGHT)


@numba.njit(cache=True)
def _lifted_laplacian(edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """W^-1/2 (degrees - edges) W^-1/2, with the eigenvalue of sqrt(weights) raised from 0 to 10.

    The paper drops the lowest mode, which is an arbitrary mixture when the graph falls into
    pieces. Lifting the one vector that is always null above all modes in use leaves no choice.
    """
    scales = np.outer(np.sqrt(weights), np.sqrt(weights))
    return (np.diag(edges.sum(axis=1)) - edges) / scales + scales * (10 / weights.sum())


@numba.njit(cache=True)
def _affinities(
    momenta: np.ndarray, merged: np.ndarray, power: float, scale: float, singular_kt: float
) -> tuple[np.ndarray, np.ndarray]:
    """All affinities, and each pair's singularity factor: near 0 if soft or collinear, else 1."""
    count = len(momenta)
    positions = np.empty((count, 3))
    affinity, singularity = np.zeros((count, count)), np.zeros((count, count))
    for i in range(count):
        positions[i] = position(momenta[i])
        for j in range(i):
            gap = np.sqrt(squared_gap(positions, i, j))
            kt = min(positions[i, 0], positions[j, 0]) * gap
            factor = kt / (kt + singular_kt)
            closeness = np.exp(-(gap * gap if power == 2 else gap**power) / scale)
            # The authors' program leaves the factor out once either object has merged.
            affinity[i, j] = affinity[j, i] = closeness * (1 if merged[i] or merged[j] else factor)
            singularity[i, j] = singularity[j, i] = factor
    return affinity, singularity


@numba.njit(cache=True)
def _nearest_edges(affinity: np.ndarray, neighbours: int) -> np.ndarray:
    """`affinity` where either object is among the other's nearest, and 0 elsewhere."""
    edges = np.zeros_like(affinity)
    for i in range(len(affinity)):
        left = affinity[i].copy()
        for _ in range(neighbours):
            j = left.argmax()
            edges[i, j] = edges[j, i] = affinity[i, j]
            left[j] = -1
    return edges


@numba.njit(cache=True)
def _closest_pair(cosines: np.ndarray, singularity: np.ndarray) -> tuple[int, int, float, float]:
    """The pair with the least singularity times angle, that product, and the mean root angle."""
    count = len(cosines)
    first, second, least, total = 0, 1, np.inf, 0.0
    for i in range(count):
        for j in range(i + 1, count):
            angle = np.arccos(min(max(cosines[i, j], -1.0), 1.0))
            total += np.sqrt(angle)
            distance = singularity[i, j] * max(angle, LEAST_ANGLE)
            if distance < least:
                first, second, least = i, j, distance
    return first, second, least, total / (count * (count - 1) / 2)
