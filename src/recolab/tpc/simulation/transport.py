"""The path of a nucleus through the chamber, and the energy that it leaves on the way."""

import math
from dataclasses import dataclass

import numpy as np

from recolab.compiling import compiled, inner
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
        return float(self.momentum.dot(self.momentum)) / (2 * self.nucleus.mass * ATOMIC_MASS)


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
        energy = particle.energy
        mean_range = stopping.range(energy)
        straggling = np.interp(energy, stopping.energies, stopping.straggling)
        # Straggling makes this one path longer or shorter than the mean, in every step alike.
        stretch = max(1 + rng.standard_normal() * straggling / mean_range, 0.5)
        followed = min(mean_range, LONGEST_PATH)
        steps = int(followed / self.step) + 1
        step = stretch * followed / steps

        positions, deposits = np.empty((steps, 3)), np.empty(steps)
        end = _follow(
            particle.origin,
            particle.momentum,
            nucleus.mass * ATOMIC_MASS,
            BENDING * nucleus.charge * self.field,
            (stopping.ranges, stopping.energies, stopping.scattering),
            (mean_range, followed / steps, step),
            (float(self.radius), float(self.length)),
            rng.standard_normal((steps, 3)),
            positions,
            deposits,
        )
        return Track(positions[:end], deposits[:end], end == steps, nucleus, float(end * step))


@compiled
def _follow(
    origin: np.ndarray,
    momentum: np.ndarray,
    mass: float,
    bending: float,
    tables: tuple[np.ndarray, np.ndarray, np.ndarray],
    lengths: tuple[float, float, float],
    size: tuple[float, float],
    kicks: np.ndarray,
    positions: np.ndarray,
    deposits: np.ndarray,
) -> int:
    """Fill `positions` and `deposits` step by step, and return how many steps lie in the chamber.

    Args:
        origin: (3,) where the particle starts, in mm.
        momentum: (3,) its momentum in MeV/c.
        mass: Its mass in MeV/c².
        bending: The momentum in MeV/c at which it would turn by one radian in a mm.
        tables: The `ranges`, `energies` and `scattering` of its `Stopping`.
        lengths: Its mean range, the part of that range that a step uses up, and a step's length.
        size: The chamber's radius and length.
        kicks: (steps, 3) standard normal numbers, which scatter its direction.
        positions: (steps, 3) gets the middle of each step.
        deposits: (steps,) gets the energy that each step leaves, in MeV.
    """
    ranges, energies, scattering = tables
    mean_range, used_range, step = lengths
    radius, length = size
    x, y, z = origin[0], origin[1], origin[2]
    u, v, w = momentum[0], momentum[1], momentum[2]
    norm = math.sqrt(u * u + v * v + w * w)
    u, v, w, turn = u / norm, v / norm, w / norm, 0.0
    energy, range_row = _look_up(mean_range, ranges, energies, ranges.shape[0] - 2)
    energy_row = range_row
    for index in range(deposits.shape[0]):
        left, range_row = _look_up(
            mean_range - (index + 1) * used_range, ranges, energies, range_row
        )
        midway = (energy + left) / 2
        deposits[index], energy = energy - left, left

        # Scattering is a random walk of the direction (u, v, w) in the frame that the field turns.
        variance, energy_row = _look_up(midway, energies, scattering, energy_row)
        kick = math.sqrt(step * variance)
        u, v, w = u + kick * kicks[index, 0], v + kick * kicks[index, 1], w + kick * kicks[index, 2]
        turn += bending * step / math.sqrt(2 * mass * midway)
        scale = step / math.sqrt(u * u + v * v + w * w)
        cosine, sine = math.cos(turn), math.sin(turn)
        dx, dy, dz = scale * (u * cosine + v * sine), scale * (v * cosine - u * sine), scale * w

        middle_x, middle_y, middle_z = x + dx / 2, y + dy / 2, z + dz / 2
        across = middle_x * middle_x + middle_y * middle_y
        if across > radius * radius or middle_z < 0 or middle_z > length:
            return index
        positions[index, 0], positions[index, 1], positions[index, 2] = middle_x, middle_y, middle_z
        x, y, z = x + dx, y + dy, z + dz
    return deposits.shape[0]


@inner
def _look_up(key: float, keys: np.ndarray, values: np.ndarray, row: int) -> tuple[float, int]:
    """Interpolate in a table, searching down from `row`. Return the value and the row below it."""
    while row > 0 and keys[row] > key:
        row -= 1
    slope = (values[row + 1] - values[row]) / (keys[row + 1] - keys[row])
    return values[row] + slope * (key - keys[row]), row
