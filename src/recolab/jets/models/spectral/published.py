"""The algorithm of Cerro et al., JHEP 02 (2022) 165, which embeds anew before every merge.

Two steps that the authors' program leaves to rounding are made definite here: see
`_lifted_laplacian` and `LEAST_ANGLE`. It is not infrared or collinear safe.
"""

from dataclasses import dataclass

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import PT, position, squared_gap
from recolab.jets.models.history import Merges
from recolab.jets.models.spectral.graph import Spectrum, low_modes
from recolab.settings import check_count, check_number

# In a piece of the graph that owns one eigenvector, all angles vanish. With this floor the pair
# with the least kT merges there.
LEAST_ANGLE = 1e-6
LEAST_WEIGHT = 1e-150  # of a particle so isolated that its affinities underflow


@dataclass(frozen=True, kw_only=True)
class PublishedDefinition:
    """The spectral clustering of Cerro et al., which embeds the event anew before every merge.

    These jets are not infrared or collinear safe. The paper's symbols are in brackets.

    Attributes:
        distance_power: [alpha] The affinity is exp(-distance^alpha / sigma).
        affinity_scale: [sigma] The scale in that affinity.
        neighbours: [k] The number of edges that each object keeps.
        max_eigenvalue: [lambda_max] Modes above this eigenvalue are not used.
        min_eigenvalue: A floor under the eigenvalues that stretch the embedding.
        stretch: [beta] Each eigenvector is divided by its eigenvalue to this power.
        cutoff: [R] Merging stops when the mean of sqrt(angle) over all pairs reaches this value.
            The angles are in rad, between the objects' points in the embedding.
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
        """Compute the modes in use before the first merge, for particles (particles, 4) in GeV.

        Those are the modes up to `max_eigenvalue`, and at least one, without the trivial null mode.
        """
        edges = _nearest_edges(_Graph(momenta, self).affinity, len(momenta), self.neighbours)
        return self._spectrum(edges, edges.sum(axis=1), at_least=1)

    def embed(self, momenta: np.ndarray) -> np.ndarray:
        """Compute the particles' coordinates before the first merge, (particles, dimensions)."""
        return self._points(self.spectrum(momenta))

    def merges(self, momenta: np.ndarray, n_jets: int | None = None) -> Merges:
        """Cluster one event.

        Args:
            momenta: Two or more particles, (particles, 4): px, py, pz and E in GeV.
            n_jets: If given, merge until this many jets remain, whatever the cut-off.

        Returns:
            The merges. A distance is the pair's angle in the embedding, in rad, times kT / (kT +
            `singular_kt`).
        """
        graph, ids = _Graph(momenta, self), np.arange(len(momenta))
        edges = _nearest_edges(graph.affinity, graph.size, self.neighbours)
        weights = edges.sum(axis=1)
        pairs: list[tuple[int, int]] = []
        distances = []
        while graph.size > (n_jets or 1):
            points = self._points(self._spectrum(edges, weights, at_least=1 if n_jets else 0))
            i, j, distance, spread = _closest_pair(points @ points.T, graph.singularity)
            if not n_jets and (points.size == 0 or spread >= self.cutoff):
                break
            carried, last = graph.singularity[i, j], graph.size - 1
            pairs.append((ids[i], ids[j]))
            distances.append(distance)
            ids[i], ids[j] = len(momenta) + len(pairs) - 1, ids[last]
            weights[i], weights[j] = weights[i] + weights[j], weights[last]
            graph.merge(i, j)

            # A soft or collinear merge resets the weights, and any other carries them over.
            uncut_degree = graph.affinity[:last, :last].sum(axis=1)
            weights = carried * weights[:last] + (1 - carried) * uncut_degree
            edges = _nearest_edges(graph.affinity, graph.size, self.neighbours)
        return Merges(np.array(pairs, np.int64).reshape(-1, 2), np.array(distances))

    def _spectrum(self, edges: np.ndarray, weights: np.ndarray, at_least: int) -> Spectrum:
        return Spectrum(
            *low_modes(_lifted_laplacian(edges, weights), self.max_eigenvalue, at_least)
        )

    def _points(self, spectrum: Spectrum) -> np.ndarray:
        lengths = np.maximum(spectrum.eigenvalues, self.min_eigenvalue) ** -self.stretch
        return spectrum.eigenvectors * lengths


class _Graph:
    """The objects still to be clustered, which fill the first `size` rows and columns.

    A pair's singularity factor is near 0 if it is soft or collinear, and otherwise near 1.
    """

    def __init__(self, momenta: np.ndarray, definition: PublishedDefinition) -> None:
        self.size = len(momenta)
        self.affinity, self.singularity = np.zeros((2, self.size, self.size))
        self._momenta, self._positions = momenta.copy(), np.empty((self.size, 3))
        self._definition = definition
        for i in range(self.size):
            self._connect(i, others=i, merged=False)

    def merge(self, i: int, j: int) -> None:
        """Put the sum of the objects i < j in row i, and the last object in row j."""
        self.size = last = self.size - 1
        self._momenta[i] += self._momenta[j]
        self._momenta[j], self._positions[j] = self._momenta[last], self._positions[last]
        for table in (self.affinity, self.singularity):
            table[j] = table[last]
            table[:, j] = table[:, last]
        self._connect(i, others=self.size, merged=True)

    def _connect(self, i: int, others: int, merged: bool) -> None:
        rule = self._definition
        self._positions[i] = position(self._momenta[i])
        settings = float(rule.distance_power), float(rule.affinity_scale), float(rule.singular_kt)
        _fill_row(self.affinity, self.singularity, self._positions, i, others, merged, *settings)


@cached_njit()
def _fill_row(
    affinity: np.ndarray,
    singularity: np.ndarray,
    positions: np.ndarray,
    i: int,
    others: int,
    merged: bool,
    power: float,
    scale: float,
    singular_kt: float,
) -> None:
    """Enter object i's affinities and singularity factors with the first `others` objects."""
    for j in range(others):
        gap = np.sqrt(squared_gap(positions, i, j))
        kt = min(positions[i, PT], positions[j, PT]) * gap
        factor = kt / (kt + singular_kt)
        singularity[i, j] = singularity[j, i] = factor
        # The authors' program leaves the factor out once either object has merged.
        affinity[i, j] = affinity[j, i] = np.exp(-(gap**power) / scale) * (1 if merged else factor)
    affinity[i, i] = 0


@cached_njit()
def _nearest_edges(affinity: np.ndarray, size: int, neighbours: int) -> np.ndarray:
    """`affinity` where either object is among the other's nearest, and 0 elsewhere."""
    edges = np.zeros((size, size))
    nearest, strengths = np.empty(neighbours, np.int64), np.empty(neighbours)
    for i in range(size):
        for place in range(neighbours):
            nearest[place], strengths[place] = i, 0.0
        for j in range(size):
            place = neighbours - 1
            if affinity[i, j] > strengths[place]:  # one step of an insertion sort
                while place and affinity[i, j] > strengths[place - 1]:
                    nearest[place], strengths[place] = nearest[place - 1], strengths[place - 1]
                    place -= 1
                nearest[place], strengths[place] = j, affinity[i, j]
        for near in nearest:
            edges[i, near] = edges[near, i] = affinity[i, near]
    return edges


@cached_njit()
def _lifted_laplacian(edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """W^-1/2 (degrees - edges) W^-1/2, with the eigenvalue of sqrt(weights) raised from 0 to 10.

    The paper drops the lowest mode, which is an arbitrary mixture when the graph falls into
    pieces. Lifting the one vector that is always null above all modes in use leaves no choice.
    """
    size = len(edges)
    roots, inverses, total = np.empty(size), np.empty(size), 0.0
    for i in range(size):
        roots[i] = np.sqrt(max(weights[i], LEAST_WEIGHT))
        inverses[i] = 1 / roots[i]
        total += roots[i] ** 2
    laplacian = np.empty((size, size))
    for i in range(size):
        lift, degree = 10 * roots[i] / total, 0.0
        for j in range(size):
            laplacian[i, j] = lift * roots[j] - edges[i, j] * inverses[i] * inverses[j]
            degree += edges[i, j]
        laplacian[i, i] += degree * inverses[i] ** 2
    return laplacian


@cached_njit()
def _closest_pair(products: np.ndarray, singularity: np.ndarray) -> tuple[int, int, float, float]:
    """The pair with the least singularity times angle, that product, and the mean root angle."""
    size = len(products)
    inverse_lengths = np.empty(size)
    for i in range(size):
        inverse_lengths[i] = 1 / max(np.sqrt(products[i, i]), LEAST_WEIGHT)
    first, second, least, total = 0, 1, np.inf, 0.0
    for i in range(size):
        for j in range(i + 1, size):
            cosine = products[i, j] * inverse_lengths[i] * inverse_lengths[j]
            angle = np.arccos(min(max(cosine, -1.0), 1.0))
            total += np.sqrt(angle)
            distance = singularity[i, j] * max(angle, LEAST_ANGLE)
            if distance < least:
                first, second, least = i, j, distance
    return first, second, least, total / (size * (size - 1) / 2)
