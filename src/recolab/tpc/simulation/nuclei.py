"""Nuclei by their names, and the kinematics of a beam's two-body reactions."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from recolab.errors import InputError

ATOMIC_MASS = 931.494  # MeV/c² in one u
ELECTRON_MASS = 5.485799e-4  # u
_SHORT_NAMES = {"p": "1H", "d": "2H", "t": "3H", "a": "4He"}
_SHORT_NAMES |= {"proton": "1H", "deuteron": "2H", "triton": "3H", "alpha": "4He"}


@dataclass(frozen=True)
class Nucleus:
    """A kind of nucleus.

    Attributes:
        charge: Its atomic number.
        mass: Its mass in u.
    """

    charge: int
    mass: float

    @staticmethod
    def named(name: str) -> "Nucleus":
        """Look a nucleus up by a name such as "16C", "C16", "p", "d", "t" or "alpha".

        Raises:
            InputError: If the name is none of these kinds, or the nucleus has no known mass.
        """
        import periodictable

        text = str(name).strip()
        parts = re.fullmatch(r"(\d*)-?([A-Za-z]+)-?(\d*)", _SHORT_NAMES.get(text.lower(), text))
        symbols = {element.symbol: element.number for element in periodictable.elements}
        if not parts or bool(parts[1]) == bool(parts[3]) or parts[2].title() not in symbols:
            raise InputError(f"{name!r} is no nucleus. Write it as 16C, 3He, p, d, t or alpha.")
        return Nucleus.of(symbols[parts[2].title()], int(parts[1] or parts[3]))

    @staticmethod
    def of(charge: int, nucleons: int) -> "Nucleus":
        """Look a nucleus up in the 2020 Atomic Mass Evaluation.

        Raises:
            InputError: If it has no known mass.
        """
        import periodictable

        try:
            atom = periodictable.elements[charge][nucleons]
        except KeyError:
            raise InputError(f"No nucleus has Z = {charge} and A = {nucleons}.") from None
        return Nucleus(charge, atom.mass - charge * ELECTRON_MASS)

    @property
    def nucleons(self) -> int:
        """Its mass number."""
        return round(self.mass)

    @property
    def rest_energy(self) -> float:
        """Its mass in MeV/c²."""
        return self.mass * ATOMIC_MASS

    def momentum(self, energy: Any) -> Any:
        """Return the momentum in MeV/c at this kinetic `energy` in MeV, a number or an array."""
        return np.sqrt(energy * (energy + 2 * self.rest_energy))


# Those of the usual simulations, which therefore need not load the table of all masses.
NUCLEI = {
    "proton": Nucleus(1, 1.00728),
    "alpha": Nucleus(2, 4.00151),
    "11B": Nucleus(5, 11.00656),
    "12C": Nucleus(6, 11.99671),
    "15N": Nucleus(7, 14.99627),
    "16O": Nucleus(8, 15.99053),
}


@dataclass(frozen=True)
class TwoBodyReaction:
    """A beam nucleus that hits a target at rest, and leaves as an ejectile and a residual nucleus.

    The kinematics are relativistic. Energies are kinetic and in MeV, and angles are in radians from
    the beam's direction. Each may be a number or an array.

    Attributes:
        beam: The beam's nucleus.
        target: The nucleus at rest.
        ejectile: The nucleus whose track is measured.
    """

    beam: Nucleus
    target: Nucleus
    ejectile: Nucleus

    @property
    def residual(self) -> Nucleus:
        """The nucleus that is left; an `InputError` if there is none."""
        charge = self.beam.charge + self.target.charge - self.ejectile.charge
        nucleons = self.beam.nucleons + self.target.nucleons - self.ejectile.nucleons
        return Nucleus.of(charge, nucleons)

    def excitation(self, beam_energy: Any, energy: Any, polar: Any) -> Any:
        """Return the residual's excitation energy in MeV, from the ejectile's energy and angle."""
        left = self._total(beam_energy) - energy - self.ejectile.rest_energy
        entering, leaving = self.beam.momentum(beam_energy), self.ejectile.momentum(energy)
        recoil = entering**2 + leaving**2 - 2 * entering * leaving * np.cos(polar)
        return np.sqrt(left**2 - recoil) - self.residual.rest_energy

    def ejected(self, beam_energy: Any, excitation: Any, angle: Any) -> tuple[Any, Any]:
        """Return the ejectile's energy and polar angle, for its `angle` in the centre of mass.

        Both are NaN if the beam has too little energy for this `excitation`.
        """
        total, entering = self._total(beam_energy), self.beam.momentum(beam_energy)
        invariant = np.sqrt(total**2 - entering**2)
        light, heavy = self.ejectile.rest_energy, self.residual.rest_energy + excitation
        own = (invariant**2 + light**2 - heavy**2) / (2 * invariant)  # in the centre of mass
        momentum = np.sqrt(np.where(own > light, own**2 - light**2, np.nan))
        along, across = momentum * np.cos(angle), momentum * np.sin(angle)
        energy = (total * own + entering * along) / invariant - light
        return energy, np.arctan2(across, (total * along + entering * own) / invariant)

    def _total(self, beam_energy: Any) -> Any:
        return beam_energy + self.beam.rest_energy + self.target.rest_energy
