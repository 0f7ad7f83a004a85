"""How nuclei slow down in a gas, from CATIMA's stopping powers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pycatima

from recolab.errors import InputError
from recolab.settings import check_number
from recolab.tpc.simulation.nuclei import Nucleus

ROOM_TEMPERATURE = 293.15  # K
_MILLIMOLES = 1.603506e-2  # of an ideal gas in a cm³, for each Torr/K
_MIXTURES = {"P10": {"Ar": 90, "CH4": 10}}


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

    @staticmethod
    def of(
        molecules: str | Mapping[str, float], pressure: float, temperature: float = ROOM_TEMPERATURE
    ) -> "Gas":
        """Describe an ideal gas by its chemical formula.

        Isotopes of an element stop nuclei alike. So deuterium becomes hydrogen with as many atoms,
        and `density` is then not the gas's true one.

        Args:
            molecules: A formula, such as "D2", "He" or "C4H10"; "P10"; or a mixture, which maps
                formulas to their relative volumes, as in `{"He": 90, "CO2": 10}`.
            pressure: In Torr.
            temperature: In kelvin.

        Raises:
            InputError: If a formula cannot be read, or a share is not positive.
        """
        import periodictable
        import pyparsing

        if not isinstance(molecules, Mapping):
            molecules = _MIXTURES.get(str(molecules).upper(), {molecules: 1})
        atoms: Counter[int] = Counter()
        for formula, share in molecules.items():
            check_number(f"The share of {formula}", share, least=1e-9)
            try:
                parsed = periodictable.formula(str(formula).removeprefix("i").lstrip("-")).atoms
            except (ValueError, KeyError, pyparsing.ParseException):
                parsed = {}
            if not parsed:
                raise InputError(
                    f"{formula!r} is no gas. Write a formula, such as D2, He or C4H10, or a "
                    "mixture by volume, such as {He:90,CO2:10}."
                )
            for atom, count in parsed.items():
                atoms[atom.number] += count * share
        weight = sum(periodictable.elements[z].mass * count for z, count in atoms.items())
        density = weight / sum(molecules.values()) * _MILLIMOLES * pressure / temperature
        # CATIMA takes counts below 1 for shares of the weight.
        counts = [[z, round(1000 * count / min(atoms.values()))] for z, count in atoms.items()]
        return Gas(counts, density)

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
        [energies * nucleus.mass, ranges * to_mm, variances.clip(0) ** 0.5 * to_mm, powers / to_mm]
    )
    rows = rows[:, (energies > 0.005) & (energies < 100)]  # below, the scattering power diverges
    at_rest = [[0], [0], [0], [rows[3, 0]]]
    return Stopping(*np.hstack([at_rest, rows]))
