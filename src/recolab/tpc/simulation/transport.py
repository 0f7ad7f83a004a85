"""The path of a nucleus through the chamber, and the energy that it leaves on the way."""

from dataclasses import dataclass

import numpy as np

from recolab.tpc.simulation.gas import ATOMIC_MASS, Gas, Nucleus

BENDING = 0.299792458  # MeV/c of momentum for each T mm of rigidity and unit of charge
LONGEST_PATH = 4000.0  # mm; few spirals stay inside for longer


@dataclass(frozen=True, eq=False)
class Particle:
    """A nucleus at the start of its path. Its kinematics are non-relativistic.

    Attributes:
        nucleus: Its kind.
        origin: (3,) where it starts, in mm.
        momentum: (3,) its momentum in MeV/c.
    """

    nucleus: Nucleus
    origin: np.ndarray
    momentum: np.ndarray

    @property
    def energy(self) -> float:
        """The kinetic energy in MeV."""
        return float(self.momentum @ self.momentum) / (2 * self.nucleus.mass * ATOMIC_MASS)


@dataclass(frozen=True, eq=False)
class Track:
    """The path of one nucleus through the gas, until it stops or first leaves the chamber.

    Attributes:
        positions: (steps, 3) the middle of each step, in mm.
        deposits: (steps,) the energy left in each step, in MeV.
        contained: Whether the path stays inside the chamber.
        nucleus: The kind of nucleus.
        length: The path's length inside the chamber, in mm.
    """

    positions: np.ndarray
    deposits: np.ndarray
    contained: bool
    nucleus: Nucleus
    length: float


@dataclass(frozen=True)
class Chamber:
    """A cylinder of gas about the z axis, from z = 0 to the pad plane at z = `length`.

    Attributes:
        gas: The gas that fills it.
        radius: Its radius in mm.
        length: Its length in mm.
        field: The magnetic field along z, in T.
        step: The approximate length of the steps in which a path is traced, in mm.
    """

    gas: Gas
    radius: float
    length: float
    field: float
    step: float

    def trace(self, particle: Particle, rng: np.random.Generator) -> Track:
        """Follow a particle as it slows, scatters and curves, until it stops or leaves the chamber.

        A path is followed for about 4 m at most.
        """
        nucleus, stopping = particle.nucleus, self.gas.stopping(particle.nucleus)
        mean_range = stopping.range(particle.energy)
        straggling = np.interp(particle.energy, stopping.energies, stopping.straggling)
        # Straggling makes this one path longer or shorter than the mean, in every step alike.
        stretch = max(1 + rng.normal() * straggling / mean_range, 0.5)
        followed = min(mean_range, LONGEST_PATH)
        steps = int(followed / self.step) + 1
        step = stretch * followed / steps
        energies = stopping.energy(mean_range - np.linspace(0, followed, steps + 1))
        midway = (energies[:-1] + energies[1:]) / 2

        # Scattering is a random walk of the direction in the frame that the field turns.
        kicks = np.sqrt(step * np.interp(midway, stopping.energies, stopping.scattering))
        heading = particle.momentum / np.linalg.norm(particle.momentum)
        headings = heading + (kicks[:, None] * rng.normal(size=(steps, 3))).cumsum(axis=0)
        headings /= np.linalg.norm(headings, axis=1, keepdims=True)
        momenta = np.sqrt(2 * nucleus.mass * ATOMIC_MASS * midway)
        turns = (BENDING * nucleus.charge * self.field * step / momenta).cumsum()
        across = (headings[:, 0] + 1j * headings[:, 1]) * np.exp(-1j * turns)
        moves = step * np.column_stack([across.real, across.imag, headings[:, 2]])
        positions = particle.origin + moves.cumsum(axis=0) - moves / 2

        x, y, z = positions.T
        outside = (np.hypot(x, y) > self.radius) | (z < 0) | (z > self.length)
        end = outside.argmax() if outside.any() else steps
        deposits = -np.diff(energies)[:end]
        contained = bool(end == steps)
        return Track(positions[:end], deposits, contained, nucleus, float(end * step))
