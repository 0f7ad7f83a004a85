"""Variable-R jets (arXiv:0903.0392), which the Python package of FastJet does not offer."""

from dataclasses import dataclass

import numpy as np

from recolab.compiling import cached_njit
from recolab.errors import InputError
from recolab.jets.data.kinematics import along_beam, position
from recolab.settings import check_number


@dataclass(frozen=True, kw_only=True)
class VariableR:
    """Anti-kT with the radius `rho` / pT (both in GeV), held from `min_radius` to `max_radius`.

    It makes the jets of fjcontrib's `VariableRPlugin` with `AKTLIKE`.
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
        """For each particle of events that lie end to end, the row of one in the same jet."""
        parent, usable = np.arange(len(momenta)), np.flatnonzero(~along_beam(momenta))
        sums = np.array(momenta, float, order="C")
        settings = float(self.rho), float(self.min_radius), float(self.max_radius)
        for rows in np.split(usable, np.searchsorted(usable, np.cumsum(counts)[:-1])):
            _cluster(sums, rows, parent, np.zeros((6, len(rows))), *settings)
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
    y, phi, rank, reach, bound, gaps = work[0], work[1], work[2], work[3], work[4], work[5]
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
        for k in range(5):
            work[k, j] = work[k, left]


@cached_njit(fastmath=True)
def _fill_gaps(gaps: np.ndarray, y: np.ndarray, phi: np.ndarray, count: int, i: int) -> None:
    """Squared, in rapidity and azimuth."""
    at_y, at_phi = y[i], phi[i]
    for k in range(count):
        across = np.pi - abs(np.pi - abs(phi[k] - at_phi))
        gaps[k] = (y[k] - at_y) * (y[k] - at_y) + across * across


@cached_njit()
def _least(values: np.ndarray, count: int) -> int:
    """Numbers that are not negative order as their bits do, and a minimum of those vectorises."""
    bits = values.view(np.int64)
    least = bits[0]
    for k in range(count):
        least = min(least, bits[k])
    first = count
    for k in range(count):
        first = min(first, k if bits[k] == least else count)
    return first
