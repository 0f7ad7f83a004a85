"""How nuclei slow down in a gas, from CATIMA's stopping powers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pycatima

ATOMIC_MASS = 931.494  # MeV/c² in one u


@dataclass(frozen=True)
class Nucleus:
    """A kind of nucleus.

    Attributes:
        charge: Its atomic number.
        mass: Its mass in u.
    """

    charge: int
    mass: float


NUCLEI = {
    "proton": Nucleus(1, 1.00728),
    "alpha": Nucleus(2, 4.00151),
    "11B": Nucleus(5, 11.00656),
    "12C": Nucleus(6, 11.99671),
    "15N": Nucleus(7, 14.99627),
    "16O": Nucleus(8, 15.99053),
}


@dataclass(frozen=True, eq=False)
class Stopping:
    """How one nucleus slows down in one gas, as tables over its kinetic energy.

    Attributes:
        energies: The kinetic energies in MeV, ascending from zero.
        ranges: The mean range at each, in mm.
        straggling: The standard deviation of that range, in mm.
        scattering: The variance of the projected angle that multiple scattering adds, in rad² per
            mm of path.
    """

    energies: np.ndarray
    ranges: np.ndarray
    straggling: np.ndarray
    scattering: np.ndarray

    def range(self, energy: float) -> float:
        """Return the mean range in mm of the nucleus with this kinetic `energy` in MeV.

        An energy beyond the table, which ends near 100 MeV/u, gets the table's last range.
        """
        return float(np.interp(energy, self.energies, self.ranges))

    def energy(self, residual_range: np.ndarray | float) -> np.ndarray:
        """Return the kinetic energy in MeV at which the mean range is `residual_range` mm."""
        return np.asarray(np.interp(residual_range, self.ranges, self.energies))


@dataclass(frozen=True)
class Gas:
    """The gas that fills a chamber.

    Attributes:
        atoms: A pair for each element: its atomic number and its relative count of atoms, such as
            `[[6, 1], [1, 4]]` for methane.
        density: The density in mg/cm³.
    """

    atoms: Sequence[Sequence[int]]
    density: float

    def stopping(self, nucleus: Nucleus) -> Stopping:
        """Return the tables of how `nucleus` slows down in this gas, which are computed once."""
        return _tabulate(self._composition, self.density, nucleus)

    @cached_property
    def _composition(self) -> tuple[tuple[int, int], ...]:
        return tuple((z, count) for z, count in self.atoms)


@cache
def _tabulate(atoms: tuple[tuple[int, int], ...], density: float, nucleus: Nucleus) -> Stopping:
    material = pycatima.Material([[0, z, count] for z, count in atoms], density=density / 1000)
    to_mm = 1e4 / density  # from g/cm²

    def projectile(energy: float) -> pycatima.Projectile:
        return pycatima.Projectile(nucleus.mass, nucleus.charge, T=energy)

    # Only CATIMA's raw tables: its splines, behind `range` and `calculate`, now and then turn to
    # NaN, depending on what the process ran before, and then crash it.
    energies = np.array(pycatima.get_energy_table())  # MeV/u
    ranges, variances, _ = np.array(pycatima.get_data(projectile(1), material))
    powers = np.array(
        [pycatima.angular_scattering_power(projectile(e), material) for e in energies]
    )
    rows = np.array(
        [energies * nucleus.mass, ranges * to_mm, variances**0.5 * to_mm, powers / to_mm]
    )
    rows = rows[:, (energies > 0.005) & (energies < 100)]  # below, the scattering power diverges
    at_rest = [[0], [0], [0], [rows[3, 0]]]
    return Stopping(*np.hstack([at_rest, rows]))
