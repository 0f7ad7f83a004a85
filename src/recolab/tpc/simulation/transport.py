"""The path of a nucleus through the chamber, and the energy that it leaves on the way."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from recolab.compiling import compiled, inner
from recolab.tpc.simulation.gas import Gas
from recolab.tpc.simulation.nuclei import ATOMIC_MASS, Nucleus

BENDING = 0.299792458  # MeV/c of momentum for each T mm of rigidity and unit of charge
LONGEST_PATH = 10_000.0  # mm; few spirals stay inside for longer
_AT_REST = 1e-6  # MeV


@dataclass(frozen=True, eq=False)
class Particle:
    """A nucleus at the start of its path.

    Attributes:
        nucleus: Its kind.
        origin: (3,) where it starts, in mm.
        momentum: (3,) its non-relativistic momentum in MeV/c, as the sources reckon it.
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


class Motion(NamedTuple):
    """What `follow` needs to know of one nucleus in one gas and its fields.

    Attributes:
        mass: In MeV/c².
        bending: The momentum in MeV/c at which it would turn by one radian in a mm. If this is
            positive, it turns clockwise in x and y.
        push: The energy in MeV that the electric field gives it for each mm along +z.
        ranges: As in its `Stopping`.
        energies: Likewise.
        scattering: Likewise.
    """

    mass: float
    bending: float
    push: float
    ranges: np.ndarray
    energies: np.ndarray
    scattering: np.ndarray

    @classmethod
    def of(cls, nucleus: Nucleus, gas: Gas, field: float, electric_field: float) -> "Motion":
        """Gather these for a `field` in T along +z, and an `electric_field` in V/m along -z."""
        stopping, charge = gas.stopping(nucleus), nucleus.charge
        forces = BENDING * charge * field, -1e-9 * charge * electric_field
        tables = stopping.ranges, stopping.energies, stopping.scattering
        return cls(nucleus.rest_energy, *forces, *tables)


@dataclass(frozen=True)
class Chamber:
    """A cylinder of gas about the z axis, from z = 0 to the pad plane at z = `length`.

    Attributes:
        gas: The gas that fills it.
        radius: Its radius in mm.
        length: Its length in mm.
        field: The magnetic field along z, in T.
        step: The approximate length of the steps in which a path is traced, in mm.
        electric_field: The drift field in V/m. It pushes nuclei away from the pad plane.
    """

    gas: Gas
    radius: float
    length: float
    field: float
    step: float
    electric_field: float = 0.0

    def trace(self, particle: Particle, rng: np.random.Generator) -> Track:
        """Follow a particle as it slows, scatters and curves, until it stops or leaves the chamber.

        A path is followed for about 10 m at most.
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
        end = follow(
            particle.origin,
            particle.momentum,
            Motion.of(nucleus, self.gas, self.field, self.electric_field),
            (mean_range, followed / steps, step),
            (float(self.radius), 0.0, float(self.length)),
            rng.standard_normal((steps, 3)),
            positions,
            deposits,
        )
        return Track(positions[:end], deposits[:end], end == steps, nucleus, float(end * step))

    def tilted(self, track: Track, degrees: float) -> Track:
        """Turn a track about the y axis, and drop the steps that go beyond the chamber's ends."""
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        positions = track.positions @ np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]])
        is_inside = (positions[:, 2] >= 0) & (positions[:, 2] <= self.length)
        return replace(track, positions=positions[is_inside], deposits=track.deposits[is_inside])


@compiled
def follow(
    origin: np.ndarray,
    heading: np.ndarray,
    motion: Motion,
    lengths: tuple[float, float, float],
    bounds: tuple[float, float, float],
    kicks: np.ndarray,
    positions: np.ndarray,
    deposits: np.ndarray,
) -> int:
    """Fill `positions` and `deposits` step by step, and return how many steps lie within bounds.

    The simulation and the fit of a track both move a nucleus with this function.

    Args:
        origin: (3,) where the particle starts, in mm.
        heading: (3,) its direction there, of any length.
        motion: The particle's kind, gas and fields.
        lengths: Its mean range, the part of that range that a step uses up, and a step's length.
        bounds: The largest radius, and the least and the largest z, in mm.
        kicks: (steps, 3) standard normal numbers, which scatter its direction.
        positions: (steps, 3) gets the middle of each step.
        deposits: (steps,) gets the energy that each step leaves, in MeV.
    """
    mass, bending, push, ranges, energies, scattering = motion
    mean_range, used_range, step = lengths
    radius, least_z, most_z = bounds
    x, y, z = origin[0], origin[1], origin[2]
    u, v, w = heading[0], heading[1], heading[2]
    norm = math.sqrt(u * u + v * v + w * w)
    u, v, w, turn = u / norm, v / norm, w / norm, 0.0
    energy, range_row = _look_up(mean_range, ranges, energies, ranges.shape[0] - 2)
    energy_row = range_row
    for index in range(deposits.shape[0]):
        left, range_row = _look_up(
            mean_range - (index + 1) * used_range, ranges, energies, range_row
        )
        midway = max((energy + left) / 2, _AT_REST)
        deposits[index], energy = energy - left, left

        # Scattering is a random walk of the direction (u, v, w) in the frame that the field turns.
        variance, energy_row = _look_up(midway, energies, scattering, energy_row)
        kick = math.sqrt(step * variance)
        u, v, w = u + kick * kicks[index, 0], v + kick * kicks[index, 1], w + kick * kicks[index, 2]
        momentum = math.sqrt(midway * (midway + 2 * mass))
        half_turn = bending * step / momentum / 2
        norm = math.sqrt(u * u + v * v + w * w)
        if push:  # which tilts the path, and adds to the range
            w += norm * push * step * (midway + mass) / max(momentum * momentum, 0.1 * mass)
            norm = math.sqrt(u * u + v * v + w * w)
            row = range_row
            slope = (ranges[row + 1] - ranges[row]) / (energies[row + 1] - energies[row])
            mean_range += push * step * w / norm * slope
        scale = step / norm
        cosine, sine = math.cos(turn + half_turn), math.sin(turn + half_turn)
        turn += 2 * half_turn
        dx, dy, dz = scale * (u * cosine + v * sine), scale * (v * cosine - u * sine), scale * w

        middle_x, middle_y, middle_z = x + dx / 2, y + dy / 2, z + dz / 2
        across = middle_x * middle_x + middle_y * middle_y
        if across > radius * radius or middle_z < least_z or middle_z > most_z:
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
