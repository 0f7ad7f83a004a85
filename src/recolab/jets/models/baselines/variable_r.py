"""Variable-R jets (arXiv:0903.0392), which the Python package of FastJet does not offer."""

from dataclasses import dataclass

import numpy as np

from recolab.compiling import cached_njit
from recolab.errors import InputError
from recolab.jets.data.kinematics import along_beam, position
from recolab.settings import check_number

# The rows of the scratch array, which has a column for each object that is still to be clustered.
# RANK is 1 / pT^2, REACH the squared radius, and GAPS the squared distances from one object.
Y, PHI, RANK, REACH, BOUND, GAPS = range(6)


@dataclass(frozen=True, kw_only=True)
class VariableR:
    """Anti-kT with a radius that shrinks as `rho` / pT.

    The jets are those of fjcontrib's `VariableRPlugin` with `AKTLIKE`.

    Attributes:
        rho: The radius times the pT, in GeV. It is unrelated to the pile-up density.
        min_radius: The radius of the hardest jets.
        max_radius: The radius of the softest jets.
    """

    rho: float = 25.0
    min_radius: float = 0.5
    max_radius: float = 0.9

    def __post_init__(self) -> None:
        check_number("rho", self.rho, 0)
        for name in ("min_radius", "max_radius"):
            check_number(name, getattr(self, name), 0.01, 3)
        if self.min_radius > self.max_radius:
            raise InputError(
                f"min_radius, {self.min_radius}, must not exceed max_radius, {self.max_radius}."
            )

    def labels(self, momenta: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Cluster events, and return a label for each particle that identifies its jet.

        The label is the index in `momenta` of one of the jet's particles.

        Args:
            momenta: The particles of several events end to end, (particles, 4) in GeV.
            counts: The number of particles in each event.
        """
        parent, usable = np.arange(len(momenta)), np.flatnonzero(~along_beam(momenta))
        sums = np.array(momenta, float, order="C")
        settings = float(self.rho), float(self.min_radius), float(self.max_radius)
        for rows in np.split(usable, np.searchsorted(usable, np.cumsum(counts)[:-1])):
            _cluster(sums, rows, parent, np.zeros((GAPS + 1, len(rows))), *settings)
        while not np.array_equal(grandparent := parent[parent], parent):
            parent = grandparent
        return parent


@cached_njit()
def _cluster(
    sums: np.ndarray,
    rows: np.ndarray,
    parent: np.ndarray,
    work: np.ndarray,
    rho: float,
    least: float,
    most: float,
) -> None:
    """Merge one event's `rows` of `sums` in place, and point each at its `parent`.

    A pair's distance is its squared gap over the harder pT squared, so the closest pair is some
    object and its nearest neighbour. `bound` never exceeds an object's distance to its neighbour or
    the beam, and is made exact only when it is the least.
    """
    y, phi, rank, reach = work[Y], work[PHI], work[RANK], work[REACH]
    bound, gaps = work[BOUND], work[GAPS]
    left = len(rows)
    for i in range(left):
        pt, y[i], phi[i] = position(sums[rows[i]])
        rank[i], reach[i] = 1 / (pt * pt), min(max(rho / pt, least), most) ** 2
    while left:
        i = _least(bound, left)
        _fill_gaps(gaps, y, phi, left, i)
        gaps[i] = reach[i]
        j = _least(gaps, left)
        if rank[i] * gaps[j] > bound[i]:
            bound[i] = rank[i] * gaps[j]
            if _least(bound, left) != i:
                continue
        if j != i:  # else i is a finished jet
            parent[rows[j]] = rows[i]
            for k in range(4):
                sums[rows[i], k] += sums[rows[j], k]
            pt, y[i], phi[i] = position(sums[rows[i]])
            rank[i], reach[i] = 1 / (pt * pt), min(max(rho / pt, least), most) ** 2
            _fill_gaps(gaps, y, phi, left, i)
            for k in range(left):
                bound[k] = min(bound[k], rank[k] * gaps[k])
        left -= 1
        rows[j] = rows[left]
        for k in range(GAPS):  # the last object takes the place of j
            work[k, j] = work[k, left]


@cached_njit(fastmath=True)
def _fill_gaps(gaps: np.ndarray, y: np.ndarray, phi: np.ndarray, count: int, i: int) -> None:
    """Fill `gaps` with the squared distances in rapidity and azimuth from object i."""
    at_y, at_phi = y[i], phi[i]
    for k in range(count):
        across = np.pi - abs(np.pi - abs(phi[k] - at_phi))
        gaps[k] = (y[k] - at_y) * (y[k] - at_y) + across * across


@cached_njit()
def _least(values: np.ndarray, count: int) -> int:
    """Return the position of the least of the first `count` values, none of which is negative."""
    bits = values.view(np.int64)  # these order as the values do, and their minimum vectorises
    least = bits[0]
    for k in range(count):
        least = min(least, bits[k])
    first = count
    for k in range(count):
        first = min(first, k if bits[k] == least else count)
    return first
