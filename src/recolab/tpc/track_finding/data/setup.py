"""`Setup`: the fields, gas and beam of an experiment, with which tracks give energies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from recolab.errors import InputError
from recolab.settings import check_choice, check_number
from recolab.tpc.simulation.gas import ROOM_TEMPERATURE, Gas
from recolab.tpc.simulation.nuclei import Nucleus, TwoBodyReaction

_OF_TRACKS = ("field", "gas", "pressure", "particles")
_OF_BEAM = ("beam", "beam_energy", "target")
MOST_ENERGY = 95.0  # MeV for each nucleon; the stopping powers are tabulated to there


@dataclass(frozen=True)
class Setup:
    """What the fit of a track's energy and particle must know of the experiment.

    Attributes:
        field: The magnetic field along the beam, in T. Its sign does not matter, since each track
            shows which way it curls.
        gas: A formula, such as "D2" or "He"; "P10"; or a mixture by volume, such as
            `{"He": 90, "CO2": 10}`.
        pressure: The gas's pressure in Torr.
        particles: The candidates for each track, such as `["p", "d"]`. A nucleus is written as
            "p", "d", "t", "alpha", "3He" or "16C".
        electric_field: The drift field in V/m, which pushes nuclei against the beam's direction.
        temperature: The gas's temperature in kelvin.
        beam: The beam's nucleus, or None if no excitation energy is wanted.
        beam_energy: The beam's kinetic energy in MeV where it enters, which is at z = 0 unless
            the detector has a `beam_line`.
        target: The nucleus that the beam hits.

    Raises:
        InputError: If a value is out of range or names no gas or nucleus, or only some of `beam`,
            `beam_energy` and `target` are given.
    """

    field: float
    gas: str | Mapping[str, float]
    pressure: float
    particles: Sequence[str]
    electric_field: float = 0.0
    temperature: float = ROOM_TEMPERATURE
    beam: str | None = None
    beam_energy: float | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        check_number("data.setup.field, in T,", self.field, -20, 20)
        if abs(self.field) < 0.01:
            raise InputError("data.setup needs a field, since a track's curve gives its momentum.")
        check_number("data.setup.pressure, in Torr,", self.pressure, 1, 20_000)
        check_number("data.setup.electric_field, in V/m,", self.electric_field, -1e6, 1e6)
        check_number("data.setup.temperature, in kelvin,", self.temperature, 70, 500)
        named = [self.particles] if isinstance(self.particles, str) else self.particles
        object.__setattr__(self, "particles", tuple(map(str, named)))
        if not self.particles or len({*self.candidates.values()}) < len(self.particles):
            raise InputError(f"data.setup.particles must name each candidate once, not {named}.")
        _ = self.medium
        missing = [name for name in _OF_BEAM if getattr(self, name) is None]
        if 0 < len(missing) < len(_OF_BEAM):
            raise InputError(f"An excitation energy also needs {_settings(missing)}.")
        if self.beam is not None:
            most = MOST_ENERGY * Nucleus.named(self.beam).nucleons
            check_number("data.setup.beam_energy, in MeV,", self.beam_energy, 1e-3, most)
            _ = [reaction.residual for reaction in self.reactions.values()]

    @staticmethod
    def of(given: "SetupLike") -> "Setup | None":
        """Return a `Setup` unchanged, or build one from a dict. With no value given, return None.

        Raises:
            InputError: If a name is unknown, or a value that every set-up needs is missing.
        """
        if given is None or isinstance(given, Setup):
            return given
        for name in given:
            check_choice("A setting of data.setup", name, [each.name for each in fields(Setup)])
        values = {name: value for name, value in given.items() if value is not None}
        if values and (missing := [name for name in _OF_TRACKS if name not in values]):
            raise InputError(f"The set-up also needs {_settings(missing)}.")
        return Setup(**values) if values else None

    @cached_property
    def medium(self) -> Gas:
        """The gas at its pressure and temperature."""
        return Gas.of(self.gas, self.pressure, self.temperature)

    @cached_property
    def candidates(self) -> dict[str, Nucleus]:
        """The nucleus of each of `particles`."""
        return {name: Nucleus.named(name) for name in self.particles}

    @cached_property
    def reactions(self) -> dict[str, TwoBodyReaction]:
        """For each of `particles`, the reaction that ejects it. It is empty with no beam."""
        if self.beam is None or self.target is None:
            return {}
        entering = Nucleus.named(self.beam), Nucleus.named(self.target)
        return {name: TwoBodyReaction(*entering, kind) for name, kind in self.candidates.items()}

    def beam_energy_at(self, depth: Any) -> np.ndarray:
        """Return the beam's kinetic energy in MeV after `depth` mm of gas, a number or an array."""
        assert self.beam is not None and self.beam_energy is not None
        stopping = self.medium.stopping(Nucleus.named(self.beam))
        return stopping.energy(stopping.range(self.beam_energy) - depth)


SetupLike = Setup | Mapping[str, Any] | None


def _settings(names: Sequence[str]) -> str:
    return " and ".join(f"data.setup.{name}" for name in names)
