"""How nuclei slow down in a gas, from CATIMA's stopping powers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pycatima

ATOMIC_MASS = 931.494  # MeV


@dataclass(frozen=True)
class Nucleus:
    charge: int
    mass: float  # u


NUCLEI = {
    "proton": Nucleus(1, 1.00728),
    "alpha": Nucleus(2, 4.00151),
    "12C": Nucleus(6, 11.99671),
    "15N": Nucleus(7, 14.99627),
    "16O": Nucleus(8, 15.99053),
}


@dataclass(frozen=True, eq=False)
class Stopping:
    """Tables over kinetic energy, which ascends from zero."""

    energies: np.ndarray  # MeV
    ranges: np.ndarray  # mm
    straggling: np.ndarray  # standard deviation of the range, mm
    scattering: np.ndarray  # variance of the projected angle, rad² a mm

    def range(self, energy: float) -> float:
        return float(np.interp(energy, self.energies, self.ranges))

    def energy(self, residual_range: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(residual_range, self.ranges, self.energies))


@dataclass(frozen=True)
class Gas:
    atoms: Sequence[Sequence[int]]  # pairs of atomic number and relative count
    density: float  # mg/cm³

    def stopping(self, nucleus: Nucleus) -> Stopping:
        return _tabulate(tuple((z, count) for z, count in self.atoms), self.density, nucleus)


@cache
def _tabulate(atoms: tuple[tuple[int, int], ...], density: float, nucleus: Nucleus) -> Stopping:
    material = pycatima.Material([[0, z, count] for z, count in atoms], density=density / 1000)
    to_mm = 1e4 / density  # from g/cm²
    rows = []
    for energy in np.geomspace(0.005, 50, 200):  # MeV/u
        projectile = pycatima.Projectile(nucleus.mass, nucleus.charge, T=energy)
        reach = pycatima.range(projectile, material)
        material.thickness(0.1 * reach)
        crossing = pycatima.calculate(projectile, material)
        scattering = crossing.sigma_a**2 / (0.1 * reach * to_mm)
        rows.append((energy * nucleus.mass, reach * to_mm, crossing.sigma_r * to_mm, scattering))
    at_rest = (0, 0, 0, rows[0][3])
    return Stopping(*np.array([at_rest, *rows]).T.copy())
