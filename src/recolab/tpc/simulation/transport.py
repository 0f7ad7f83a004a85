"""The path of a nucleus through the chamber, and the energy that it leaves on the way."""

from dataclasses import dataclass

import numpy as np

from recolab.tpc.simulation.gas import ATOMIC_MASS, Gas, Nucleus

BENDING = 0.299792458  # MeV/c of momentum for each T mm of rigidity and unit of charge
LONGEST_PATH = 4000.0  # mm; few spirals stay inside for longer


@dataclass(frozen=True, eq=False)
class Particle:
    nucleus: Nucleus
    origin: np.ndarray  # mm
    momentum: np.ndarray  # MeV/c; every nucleus here is slow enough for Newton

    @property
    def energy(self) -> float:
        return float(self.momentum @ self.momentum) / (2 * self.nucleus.mass * ATOMIC_MASS)


@dataclass(frozen=True, eq=False)
class Track:
    positions: np.ndarray  # (steps, 3), mm
    deposits: np.ndarray  # (steps,), MeV
    contained: bool
    nucleus: Nucleus
    length: float  # inside the chamber, mm


@dataclass(frozen=True)
class Chamber:
    """A cylinder about the z axis, with the pad plane at z = `length`."""

    gas: Gas
    radius: float  # mm
    length: float  # mm
    field: float  # T, along z
    step: float  # mm

    def trace(self, particle: Particle, rng: np.random.Generator) -> Track:
        nucleus, stopping = particle.nucleus, self.gas.stopping(particle.nucleus)
        mean_range = stopping.range(particle.energy)
        straggling = np.interp(particle.energy, stopping.energies, stopping.straggling)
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
        return Track(positions[:end], deposits, bool(end == steps), nucleus, float(end * step))
