"""What starts an event: decays at rest in GADGET II, and beam reactions in the AT-TPC."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from recolab.tpc.simulation.draws import Span, draw
from recolab.tpc.simulation.nuclei import ATOMIC_MASS, NUCLEI, Nucleus, TwoBodyReaction
from recolab.tpc.simulation.transport import Chamber, Particle, Track


class Source(Protocol):
    """What starts each simulated event. A `Simulator` takes any object with this method."""

    def emit(self, chamber: Chamber, rng: np.random.Generator) -> tuple[list[Track], str]:
        """Return the tracks of one event in `chamber`, and the name of the process behind them."""


@dataclass(frozen=True)
class Decays:
    """Decays at rest: isotropic tracks from one point, all of which stop inside the chamber.

    A decay with a track that leaves the chamber is drawn again, as GADGET II's veto pads would
    reject it. The particles' directions are independent, so momentum is not conserved.

    Attributes:
        branches: The ways to decay. Each has a `label`, a relative `share`, and `particles`: pairs
            of a name in `NUCLEI` and an energy in MeV, which may be a `[low, high]` to draw from.
        beam_width: The standard deviation of a decay's x and y, in mm. Its z is uniform.
    """

    branches: Sequence[Mapping[str, Any]]
    beam_width: float

    def emit(self, chamber: Chamber, rng: np.random.Generator) -> tuple[list[Track], str]:
        """Draw a branch, and return the tracks of one such decay with the branch's label.

        Raises:
            ValueError: If in 1,000 tries the tracks never all stop inside the chamber.
        """
        branch = self.branches[_choose([branch["share"] for branch in self.branches], rng)]
        for _ in range(1000):
            x, y = rng.normal(0, self.beam_width), rng.normal(0, self.beam_width)
            origin = np.array([x, y, chamber.length * rng.random()])
            tracks = []
            for name, energy in branch["particles"]:
                momentum = math.sqrt(2 * NUCLEI[name].mass * ATOMIC_MASS * draw(energy, rng))
                particle = Particle(NUCLEI[name], origin, momentum * _direction(rng))
                tracks.append(chamber.trace(particle, rng))
            if all(track.contained for track in tracks):
                return tracks, branch["label"]
        raise ValueError(f"The tracks of {branch['label']} are too long for the chamber.")


# Two-body breakups: the light and the heavy daughter, and the energy that it takes in MeV.
BREAKUPS = {
    "16O*": (("alpha", "12C"), 7.162),
    "16O*p": (("proton", "15N"), 12.127),
    "16O**": (("alpha", "12C*"), 14.437),  # the energy for the whole chain, to four alphas
    "16O**p": (("alpha", "12C*p"), 23.119),  # likewise, to alpha + proton + ¹¹B
    "12C*p": (("proton", "11B"), 0.0),
    "12C*": (("alpha", "8Be"), 0.0),
    "8Be": (("alpha", "alpha"), 0.0),
}
# What the beam's ¹⁶O becomes in each channel.
CHANNELS = {
    "elastic": "16O",
    "alpha_carbon": "16O*",
    "proton": "16O*p",
    "four_alpha": "16O**",
    "alpha_proton": "16O**p",
}


class _Spectrum(NamedTuple):
    share: float
    energies: tuple[float, float]  # the lowest and the highest, MeV


# What the channel "any" draws from.
ANY_NUCLEI = {
    "proton": _Spectrum(0.35, (0.3, 12.0)),
    "alpha": _Spectrum(0.45, (1.0, 50.0)),
    "12C": _Spectrum(0.2, (8.0, 130.0)),
}


@dataclass(frozen=True)
class Reactions:
    """Reactions of a ¹⁶O beam with the helium of the gas, at a random depth in the chamber.

    Attributes:
        shares: The relative share of each channel. In `beam` nothing reacts and there is no track,
            and `elastic` is elastic scattering. In `alpha_carbon`, `proton`, `four_alpha` and
            `alpha_proton` the ¹⁶O is excited and breaks up, into alpha + ¹²C, proton + ¹⁵N, four
            alphas, or alpha + proton + ¹¹B. `any` stands for other experiments: one to five
            protons, alphas or ¹²C with independent random energies and directions.
        beam_energy: The beam nucleus's kinetic energy as it enters the chamber, in MeV.
        beam_width: The standard deviation of a vertex's x and y, in mm.
        angle: The polar angle of the scattered ¹⁶O in the centre-of-mass frame, in degrees.
    """

    shares: Mapping[str, float]
    beam_energy: Span
    beam_width: Span
    angle: Span

    def emit(self, chamber: Chamber, rng: np.random.Generator) -> tuple[list[Track], str]:
        """Draw a channel, and return the tracks of one such reaction with the channel's name.

        The beam itself is not among the tracks.

        Raises:
            ValueError: If the beam has too little energy for the channel.
        """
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
            full_range = stopping.range(draw(self.beam_energy, rng))
            energy = float(stopping.energy(full_range - depth))
            # What is left in the centre of mass, once the breakup is paid for.
            spare = energy * alpha.mass / (alpha.mass + oxygen.mass) - threshold
            if spare > 0.5:
                break
        else:
            raise ValueError(f"The beam is too slow for the channel {channel}.")
        release = 0.0 if channel == "elastic" else spare * rng.uniform(0.02, 0.9)

        beam_speed = np.sqrt(2 * energy / (oxygen.mass * ATOMIC_MASS))
        centre = np.array([0, 0, beam_speed * oxygen.mass / (oxygen.mass + alpha.mass)])
        axis = _direction(rng, np.cos(np.radians(draw(self.angle, rng))))
        bodies = _fly_apart(CHANNELS[channel], "alpha", centre, spare - release, axis)
        origin = np.append(rng.normal(0, draw(self.beam_width, rng), 2), depth)
        particles = []
        for body in bodies:
            for name, velocity in _break_up(*body, release, rng):
                particles.append(Particle(NUCLEI[name], origin, _mass(name) * velocity))
        return [chamber.trace(particle, rng) for particle in particles], channel

    def _any(self, chamber: Chamber, rng: np.random.Generator) -> list[Track]:
        across = rng.normal(0, draw(self.beam_width, rng), 2)
        origin, tracks = np.append(across, rng.uniform(0, chamber.length)), []
        for _ in range(rng.integers(1, 6)):
            name = list(ANY_NUCLEI)[_choose([kind.share for kind in ANY_NUCLEI.values()], rng)]
            energy = np.exp(rng.uniform(*np.log(ANY_NUCLEI[name].energies)))
            widest = 25 if name == "12C" else rng.choice([40, 90, 170])
            heading = _direction(rng, np.cos(np.radians(rng.uniform(3, widest))))
            momentum = np.sqrt(2 * _mass(name) * energy) * heading
            tracks.append(chamber.trace(Particle(NUCLEI[name], origin, momentum), rng))
        return tracks


@dataclass(frozen=True)
class Transfers:
    """Two-body reactions of any beam with the gas, to given states of the residual nucleus.

    The angle in the centre of mass is uniform. An event's process is its ejectile and excitation,
    as in "p 2.763", and its first track is the ejectile's.

    Attributes:
        beam: The name of the beam's nucleus, such as "16C".
        beam_energy: Its kinetic energy as it enters the chamber, in MeV.
        target: The name of the nucleus that it hits.
        states: By the name of each ejectile, the residual's excitation energies in MeV. All the
            states are equally likely.
        energies: The least and the most energy of an ejectile, in MeV. Others are drawn again.
        beam_width: The standard deviation of a vertex's x and y, in mm.
    """

    beam: str
    beam_energy: float
    target: str
    states: Mapping[str, Sequence[float]]
    energies: Sequence[float]
    beam_width: Span

    def emit(self, chamber: Chamber, rng: np.random.Generator) -> tuple[list[Track], str]:
        """Draw a state, and return the tracks of the ejectile and the residual, with its name.

        Raises:
            ValueError: If the state gives no ejectile within `energies`.
        """
        states = [(name, state) for name, states in self.states.items() for state in states]
        name, excitation = states[rng.integers(len(states))]
        reaction = TwoBodyReaction(*map(Nucleus.named, (self.beam, self.target, name)))
        depths = rng.uniform(0.1, 0.9, 200) * chamber.length
        stopping = chamber.gas.stopping(reaction.beam)
        entering = stopping.energy(stopping.range(self.beam_energy) - depths)
        energies, polars = reaction.ejected(entering, excitation, rng.uniform(0, np.pi, 200))
        is_wanted = (energies >= self.energies[0]) & (energies <= self.energies[1])
        if not is_wanted.any():
            raise ValueError(f"No {name} has {self.energies} MeV, at {excitation} MeV.")
        depth, beam_energy, energy, polar = (
            values[is_wanted.argmax()] for values in (depths, entering, energies, polars)
        )
        origin = np.append(rng.normal(0, draw(self.beam_width, rng), 2), depth)
        light = reaction.ejectile.momentum(energy) * _direction(rng, np.cos(polar))
        heavy = np.array([0, 0, reaction.beam.momentum(beam_energy)]) - light
        light *= np.sqrt(2 * reaction.ejectile.rest_energy * energy) / np.linalg.norm(light)
        pairs = (reaction.ejectile, light), (reaction.residual, heavy)
        tracks = [chamber.trace(Particle(kind, origin, going), rng) for kind, going in pairs]
        return tracks, f"{name} {excitation:g}"


def _break_up(
    name: str, velocity: np.ndarray, release: float, rng: np.random.Generator
) -> list[tuple[str, np.ndarray]]:
    """Return the stable nuclei that `name` ends as, with velocities that share `release` MeV."""
    if name in NUCLEI:
        return [(name, velocity)]
    (light, heavy), _ = BREAKUPS[name]
    kept = 0.0 if heavy in NUCLEI else release * rng.uniform(0.05, 0.8)
    first, second = _fly_apart(light, heavy, velocity, release - kept, _direction(rng))
    return _break_up(*first, kept, rng) + _break_up(*second, kept, rng)


def _fly_apart(
    first: str, second: str, centre: np.ndarray, energy: float, axis: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    """Return the names and velocities (in c) of two bodies that part, the first along `axis`."""
    first_mass, second_mass = _mass(first), _mass(second)
    momentum = axis * np.sqrt(2 * energy * first_mass * second_mass / (first_mass + second_mass))
    return [(first, centre + momentum / first_mass), (second, centre - momentum / second_mass)]


def _mass(name: str) -> float:
    """Return a nucleus's mass in MeV/c², which for an unstable one is that of its daughters."""
    if name in NUCLEI:
        return NUCLEI[name].mass * ATOMIC_MASS
    return sum(_mass(daughter) for daughter in BREAKUPS[name][0])


def _direction(rng: np.random.Generator, cosine: float | None = None) -> np.ndarray:
    """Draw a unit vector: isotropic, or with this `cosine` of its angle to z."""
    cosine = 2 * rng.random() - 1 if cosine is None else cosine
    sine, azimuth = math.sqrt(1 - cosine**2), math.tau * rng.random()
    return np.array([sine * math.cos(azimuth), sine * math.sin(azimuth), cosine])


def _choose(shares: Sequence[float], rng: np.random.Generator) -> int:
    """Draw an index, with chances in proportion to `shares`."""
    return bisect_right(list(accumulate(shares)), sum(shares) * rng.random())
