"""What starts an event: decays at rest in GADGET II, and beam reactions in the AT-TPC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from recolab.tpc.simulation.gas import ATOMIC_MASS, NUCLEI
from recolab.tpc.simulation.readout import Span, draw
from recolab.tpc.simulation.transport import Chamber, Particle, Track


class Source(Protocol):
    def emit(self, chamber: Chamber, rng: np.random.Generator) -> tuple[list[Track], str]:
        """The tracks of one event, and the name of the process that made them."""


@dataclass(frozen=True)
class Decays:
    """Isotropic tracks from one point, all stopping in the chamber, as the veto pads demand.

    A branch has a `share`, a `label` and `particles`: pairs of a name and its energy in MeV.
    """

    branches: Sequence[Mapping[str, Any]]
    beam_width: float  # mm

    def emit(self, chamber: Chamber, rng: np.random.Generator) -> tuple[list[Track], str]:
        branch = self.branches[_choose([branch["share"] for branch in self.branches], rng)]
        for _ in range(1000):
            origin = np.append(rng.normal(0, self.beam_width, 2), rng.uniform(0, chamber.length))
            tracks = []
            for name, energy in branch["particles"]:
                momentum = np.sqrt(2 * NUCLEI[name].mass * ATOMIC_MASS * draw(energy, rng))
                particle = Particle(NUCLEI[name], origin, momentum * _direction(rng))
                tracks.append(chamber.trace(particle, rng))
            if all(track.contained for track in tracks):
                return tracks, branch["label"]
        raise ValueError(f"The tracks of {branch['label']} are too long for the chamber.")


# Two-body breakups: the daughters, and the energy that parts them in MeV.
BREAKUPS = {
    "16O*": (("alpha", "12C"), 7.162),
    "16O*p": (("proton", "15N"), 12.127),
    "16O**": (("alpha", "12C*"), 14.437),  # of all four alphas
    "12C*": (("alpha", "8Be"), 0.0),
    "8Be": (("alpha", "alpha"), 0.0),
}
CHANNELS = {"elastic": "16O", "alpha_carbon": "16O*", "proton": "16O*p", "four_alpha": "16O**"}

# What the channel "any" draws from: each nucleus's share, and the ends of its energies in MeV.
ANY_NUCLEI = {"proton": (0.35, 0.3, 12.0), "alpha": (0.45, 1.0, 50.0), "12C": (0.2, 8.0, 130.0)}


@dataclass(frozen=True)
class Reactions:
    """¹⁶O on the gas's helium: no reaction, elastic scattering, or excitation and breakup.

    The channel "any" stands for other experiments: one to five nuclei with no kinematics to obey.
    Its slow ones spiral.
    """

    shares: Mapping[str, float]  # of "beam" and "any", and of the keys of CHANNELS
    beam_energy: Span  # MeV
    beam_width: Span  # mm
    angle: Span  # of scattering in the centre of mass, degrees

    def emit(self, chamber: Chamber, rng: np.random.Generator) -> tuple[list[Track], str]:
        channel = list(self.shares)[_choose(list(self.shares.values()), rng)]
        if channel == "beam":
            return [], channel  # the beam itself stays over pads that are not read
        if channel == "any":
            return self._any(chamber, rng), channel
        threshold = BREAKUPS[CHANNELS[channel]][1] if channel != "elastic" else 0.0
        oxygen, alpha = NUCLEI["16O"], NUCLEI["alpha"]
        stopping = chamber.gas.stopping(oxygen)
        for _ in range(1000):
            depth = rng.uniform(0, chamber.length)
            energy = float(stopping.energy(stopping.range(draw(self.beam_energy, rng)) - depth))
            spare = energy * alpha.mass / (alpha.mass + oxygen.mass) - threshold
            if spare > 0.5:
                break
        else:
            raise ValueError(f"The beam is too slow for the channel {channel}.")
        release = 0.0 if channel == "elastic" else spare * rng.uniform(0.02, 0.9)

        beam_speed = np.sqrt(2 * energy / (oxygen.mass * ATOMIC_MASS))
        centre = np.array([0, 0, beam_speed * oxygen.mass / (oxygen.mass + alpha.mass)])
        axis = _direction(rng, np.cos(np.radians(draw(self.angle, rng))))
        parts = _part(CHANNELS[channel], "alpha", centre, spare - release, axis)
        origin = np.append(rng.normal(0, draw(self.beam_width, rng), 2), depth)
        particles = [
            Particle(NUCLEI[name], origin, NUCLEI[name].mass * ATOMIC_MASS * velocity)
            for part in parts
            for name, velocity in _break_up(*part, release, rng)
        ]
        return [chamber.trace(particle, rng) for particle in particles], channel

    def _any(self, chamber: Chamber, rng: np.random.Generator) -> list[Track]:
        across = rng.normal(0, draw(self.beam_width, rng), 2)
        origin, tracks = np.append(across, rng.uniform(0, chamber.length)), []
        for _ in range(rng.integers(1, 6)):
            name = list(ANY_NUCLEI)[_choose([row[0] for row in ANY_NUCLEI.values()], rng)]
            energy = np.exp(rng.uniform(*np.log(ANY_NUCLEI[name][1:])))
            widest = 25 if name == "12C" else rng.choice([40, 90, 170])
            heading = _direction(rng, np.cos(np.radians(rng.uniform(3, widest))))
            momentum = np.sqrt(2 * _mass(name) * energy) * heading
            tracks.append(chamber.trace(Particle(NUCLEI[name], origin, momentum), rng))
        return tracks


def _break_up(
    name: str, velocity: np.ndarray, release: float, rng: np.random.Generator
) -> list[tuple[str, np.ndarray]]:
    """The stable nuclei that `name` ends as, sharing `release` MeV down the chain."""
    if name in NUCLEI:
        return [(name, velocity)]
    (light, heavy), _ = BREAKUPS[name]
    kept = 0.0 if heavy in NUCLEI else release * rng.uniform(0.05, 0.8)
    parts = _part(light, heavy, velocity, release - kept, _direction(rng))
    return [stable for part in parts for stable in _break_up(*part, kept, rng)]


def _part(
    first: str, second: str, centre: np.ndarray, energy: float, axis: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    """Velocities (in c) of two bodies that fly apart with `energy`, the first along `axis`."""
    first_mass, second_mass = _mass(first), _mass(second)
    momentum = axis * np.sqrt(2 * energy * first_mass * second_mass / (first_mass + second_mass))
    return [(first, centre + momentum / first_mass), (second, centre - momentum / second_mass)]


def _mass(name: str) -> float:
    if name in NUCLEI:
        return NUCLEI[name].mass * ATOMIC_MASS
    return sum(_mass(daughter) for daughter in BREAKUPS[name][0])


def _direction(rng: np.random.Generator, cosine: float | None = None) -> np.ndarray:
    cosine = rng.uniform(-1, 1) if cosine is None else cosine
    sine, azimuth = np.sqrt(1 - cosine**2), rng.uniform(0, 2 * np.pi)
    return np.array([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])


def _choose(shares: Sequence[float], rng: np.random.Generator) -> int:
    return int(np.cumsum(shares).searchsorted(rng.uniform(0, sum(shares)), "right"))
