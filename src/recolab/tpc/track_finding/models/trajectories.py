"""The fit of one track with its equation of motion, for one kind of particle.

The simulation's own `follow` moves the particle. Its start, its range, the straggling of that range
and the kinks of multiple scattering are fitted by Gauss-Newton steps. Lengths are in mm, and the
field is along z.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from recolab.compiling import compiled, inner
from recolab.tpc.simulation.gas import Stopping
from recolab.tpc.simulation.transport import Motion, follow

# The parameters: two shifts of the start (mm), two turns of its direction (radians), the logarithm
# of the range, and then standard normal numbers for the straggling and for each stretch's kinks.
SHIFTS, TURNS, LOG_RANGE, STRAGGLING, FIRST_KINK = slice(0, 2), slice(2, 4), 4, 5, 6
SEED_ERRORS = np.array([10.0, 10.0, 0.3, 0.3, 3.0])  # of the first five, which only steady the fit
STRETCH_ENDS = np.array([7, 16, 29, 47, 72, 106, 150, 1 << 30])  # steps; each has two kinks
STOPPING_ERROR = 0.02  # relative, of the stopping powers and of the gas's density
LOST = 12.0  # the most that one knot adds to the chi-square, however far it is from the path
END_ERROR = 3.0  # mm, of the last knot as the place where a particle stops
_NUDGE = 1e-5  # of a parameter, for the derivatives


class Seed(NamedTuple):
    """Where a fit starts from: a track's helix, followed back to the beam.

    Attributes:
        origin: (3,) the particle's start.
        direction: (3,) its unit direction there.
        turning: The angle in radians by which it turns in one mm there; positive is anticlockwise.
        unseen: The length of the path from the origin to the first hit.
        length: The length of the path from the first hit to the last.
    """

    origin: np.ndarray
    direction: np.ndarray
    turning: float
    unseen: float
    length: float


class Knots(NamedTuple):
    """A track's measured points, each the centre of charge of a short slice across the track.

    Attributes:
        places: (knots, 3).
        weights: (knots,) up to 1. A slice with little charge counts for less.
        way: (knots,) the length along the track, from what seemed its start.
    """

    places: np.ndarray
    weights: np.ndarray
    way: np.ndarray


class Trajectory:
    """One hypothesis for a track: a kind of particle that starts at one of its ends.

    Args:
        seed: The start of the fit.
        motion: The particle in its gas and fields. The sign of its bending is taken from the seed.
        stopping: The same particle's tables.
        step: The length of the steps in which its path is traced.

    Attributes:
        cost: The chi-square of the last `refine`, with that of the kinks and the straggling.
        misses: (knots, 2) each knot's distance from the path: across z, and at right angles to
            that and to the path. It is NaN for a knot beyond the fitted length.
        along: (knots,) the length of the path at each knot.
        trust: (knots,) each knot's weight in the fit, which is near 0 for one far from the path.
    """

    def __init__(self, seed: Seed, motion: Motion, stopping: Stopping, step: float) -> None:
        self.seed, self.stopping, self.step = seed, stopping, step
        self.motion = motion._replace(bending=math.copysign(motion.bending, -seed.turning))
        momentum = abs(motion.bending) / max(abs(seed.turning), 1e-5)
        from_curve = stopping.range(math.hypot(momentum, motion.mass) - motion.mass)
        mean_range = max(from_curve, 0.8 * (seed.unseen + seed.length), 2 * step)
        straggling = np.interp(mean_range, stopping.ranges, stopping.straggling) / mean_range
        self._straggling = math.hypot(straggling, STOPPING_ERROR)
        self._frame = np.array([seed.origin, seed.direction, *_normals(*seed.direction)])
        self._priors = np.zeros(FIRST_KINK + 2 * len(STRETCH_ENDS))
        self._priors[LOG_RANGE] = math.log(mean_range)
        self._stiffness = np.ones_like(self._priors)
        self._stiffness[:STRAGGLING] = SEED_ERRORS**-2
        self._parameters = self._priors.copy()
        self._stops = False
        self.cost = math.inf

    @property
    def mean_range(self) -> float:
        """The mean range in mm of the particle, with the energy that it has at the origin."""
        return math.exp(self._parameters[LOG_RANGE])

    @property
    def range_error(self) -> float:
        """The relative standard error of `mean_range`."""
        return math.sqrt(np.linalg.inv(self._curvature)[LOG_RANGE, LOG_RANGE])

    @property
    def origin(self) -> np.ndarray:
        """(3,) the fitted start."""
        return self._frame[0] + self._parameters[SHIFTS] @ self._frame[2:]

    @property
    def direction(self) -> np.ndarray:
        """(3,) the fitted unit direction at the origin."""
        heading = self._frame[1] + self._parameters[TURNS] @ self._frame[2:]
        return heading / np.linalg.norm(heading)

    @property
    def scattering_cost(self) -> float:
        """The part of `cost` that the straggling and the kinks make."""
        return float(self._parameters[STRAGGLING:] @ self._parameters[STRAGGLING:])

    def energy_after(self, length: float | np.ndarray) -> np.ndarray:
        """Return the kinetic energy in MeV at `length` mm after the origin, or before it."""
        return self.stopping.energy(self.mean_range - length)

    def refine(self, knots: Knots, length: float, errors: np.ndarray, most: int = 6) -> None:
        """Improve the fit to the knots beside the path's first `length` mm, until it settles.

        Args:
            knots: The whole track's.
            length: How much of the path is fitted, from the origin.
            errors: (2,) the standard errors of a knot's two `misses`.
            most: The most Gauss-Newton steps.
        """
        for _ in range(most):
            if self._improve(knots, length, errors) < 0.3:
                break

    def stopped(self, knots: Knots, length: float, errors: np.ndarray) -> "Trajectory | None":
        """Return a copy that is refined to stop at the last knot, or None if it cannot."""
        overshoot, slopes, error = self._overshoot(len(self._curvature))
        variance = error**2 + slopes @ np.linalg.solve(self._curvature, slopes)
        if overshoot**2 > 9 * variance:
            return None
        other = copy.copy(self)
        other._parameters, other._stops = self._parameters.copy(), True
        other._parameters[LOG_RANGE] += math.log(max(1 - overshoot / slopes[LOG_RANGE], 1e-6))
        other.refine(knots, length, errors)
        return other

    def _improve(self, knots: Knots, length: float, errors: np.ndarray) -> float:
        """Take one step, and return the fall of the chi-square that it promised."""
        steps = max(int(min(length, self._stretch * self.mean_range) / self.step), 2)
        count = FIRST_KINK + 2 * (int(STRETCH_ENDS.searchsorted(steps)) + 1)
        parameters, stiffness = self._parameters[:count], self._stiffness[:count]
        paths = _paths(parameters, self._frame, self.motion, self._straggling, self.step, steps)
        has_stopped = steps < int(length / self.step)
        beyond = 4 * self.step + 0.1 * steps * self.step if has_stopped else self.step
        self.misses, slopes, self.along = _misses(knots.places, paths, self.step, beyond)

        pulls = np.nan_to_num(self.misses / errors, nan=1e3)
        closeness = np.exp(-knots.weights * (pulls**2).sum(axis=1) / LOST)
        self.trust = knots.weights * closeness
        weighted = (slopes / errors[:, None] * np.sqrt(self.trust)[:, None, None]).reshape(
            -1, count
        )
        strain = parameters - self._priors[:count]
        self._curvature = weighted.T @ weighted + np.diag(stiffness)
        force = weighted.T @ (pulls * np.sqrt(self.trust)[:, None]).ravel() - stiffness * strain
        cost = LOST * (1 - closeness).sum() + self.scattering_cost

        overshoot, of_end, error = self._overshoot(count)
        if self._stops or overshoot < 0:  # no hit lies beyond the range
            self._curvature += np.outer(of_end, of_end) / error**2
            force -= of_end * overshoot / error**2
            cost += (overshoot / error) ** 2
        change = np.linalg.solve(self._curvature, force)
        caution = min(0.7 / (abs(change[LOG_RANGE]) + 1e-9), 1.0)
        parameters += caution * change
        parameters[LOG_RANGE] = min(parameters[LOG_RANGE], math.log(self.stopping.ranges[-1]))
        parameters[STRAGGLING] = min(max(parameters[STRAGGLING], -4.0), 4.0)
        gain = float(change @ force)
        self.cost = cost - min(gain, 1.0)
        return gain

    @property
    def _stretch(self) -> float:
        return math.exp(self._straggling * self._parameters[STRAGGLING])

    def _overshoot(self, count: int) -> tuple[float, np.ndarray, float]:
        """Return the range past the last knot, its slopes by the parameters, and its error."""
        true_range, last = self._stretch * self.mean_range, self.along[self.trust > 0.1]
        slopes = np.zeros(count)
        slopes[LOG_RANGE], slopes[STRAGGLING] = true_range, true_range * self._straggling
        return true_range - last.max(initial=0.0), slopes, END_ERROR


@compiled
def _paths(
    parameters: np.ndarray,
    frame: np.ndarray,
    motion: Motion,
    straggling: float,
    step: float,
    steps: int,
) -> np.ndarray:
    """Trace the path with each parameter nudged in turn, and last as it is: (paths, steps, 3)."""
    count = len(parameters)
    paths, deposits = np.empty((count + 1, steps, 3)), np.empty(steps)
    origin, heading, kicks = np.empty(3), np.empty(3), np.empty((steps, 3))
    for nudged in range(count + 1):
        own = parameters.copy()
        if nudged < count:
            own[nudged] += _NUDGE
        for axis in range(3):
            first, second = frame[2, axis], frame[3, axis]
            origin[axis] = frame[0, axis] + own[0] * first + own[1] * second
            heading[axis] = frame[1, axis] + own[2] * first + own[3] * second
            start = 0
            for stretch in range((count - FIRST_KINK) // 2):  # its kink is spread over its steps
                end, kink = STRETCH_ENDS[stretch], FIRST_KINK + 2 * stretch
                kick = (own[kink] * first + own[kink + 1] * second) / min(end - start, 60) ** 0.5
                for index in range(start, min(end, steps)):
                    kicks[index, axis] = kick
                start = end
        lengths = math.exp(own[LOG_RANGE]), step * math.exp(-straggling * own[STRAGGLING]), step
        anywhere = math.inf, -math.inf, math.inf
        follow(origin, heading, motion, lengths, anywhere, kicks, paths[nudged], deposits)
    return paths


@compiled
def _misses(
    places: np.ndarray, paths: np.ndarray, step: float, beyond: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Measure each knot against the nearest step of the path, or up to `beyond` mm past its end.

    Returns:
        `Trajectory.misses`; (knots, 2, parameters) how fast each parameter moves the path towards
        the knot; and `Trajectory.along`.
    """
    path, count = paths[-1], len(paths) - 1
    misses, along = np.empty((len(places), 2)), np.empty(len(places))
    slopes = np.empty((len(places), 2, count))
    for knot in range(len(places)):
        first = _nearest_step(path, places[knot])
        u, v, w = _difference(path[first + 1], path[first])
        x, y, z = _difference(places[knot], path[first])
        size = math.sqrt(u * u + v * v + w * w) + 1e-12
        share = (x * u + y * v + z * w) / size**2  # of the way from this step to the next
        along[knot] = (first + 0.5 + share) * step
        is_beside = -3 * step < along[knot] < len(path) * step + beyond
        for which, (a, b, c) in enumerate(_normals(u / size, v / size, w / size)):
            misses[knot, which] = a * x + b * y + c * z if is_beside else math.nan
            for parameter in range(count):
                moved = 0.0
                for index, part in ((first, 1 - share), (first + 1, share)):
                    dx, dy, dz = _difference(paths[parameter, index], path[index])
                    moved += part * (a * dx + b * dy + c * dz)
                slopes[knot, which, parameter] = moved / _NUDGE
    return misses, slopes, along


@inner
def _nearest_step(path: np.ndarray, place: np.ndarray) -> int:
    """Return the first of the two successive steps whose middle is nearest to a place."""
    nearest, least = 0, math.inf
    for index in range(len(path) - 1):
        square = 0.0
        for axis in range(3):
            square += (path[index, axis] + path[index + 1, axis] - 2 * place[axis]) ** 2
        if square < least:
            nearest, least = index, square
    return nearest


@inner
def _difference(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def _normals(u: float, v: float, w: float) -> tuple[tuple[float, float, float], ...]:
    """Return two unit vectors at right angles to a unit direction, the first of them across z."""
    across = math.sqrt(u * u + v * v)
    cosine, sine = (u / across, v / across) if across > 1e-9 else (1.0, 0.0)
    return (-sine, cosine, 0.0), (-w * cosine, -w * sine, across)


@compiled
def knots_of(
    places: np.ndarray, centres: np.ndarray, charges: np.ndarray, way: np.ndarray, reach: float
) -> Knots:
    """Merge one track's hits into knots: those whose `centres` are within `reach` mm of a first.

    The other arguments are as in `TrackHits`, but in mm. A knot's weight is left as its charge.
    """
    sums, firsts, count = np.zeros((len(places), 5)), np.empty(len(places), np.int64), 0
    for hit in range(len(places)):
        own, least = count, reach**2
        for knot in range(count):
            x, y, z = _difference(centres[hit], centres[firsts[knot]])
            if x * x + y * y + z * z < least:
                own, least = knot, x * x + y * y + z * z
        if own == count:
            firsts[count], count = hit, count + 1
        for axis in range(3):
            sums[own, axis] += charges[hit] * places[hit, axis]
        sums[own, 3] += charges[hit] * way[hit]
        sums[own, 4] += charges[hit]
    merged = Knots(np.empty((count, 3)), np.empty(count), np.empty(count))
    for knot in range(count):
        total = merged.weights[knot] = sums[knot, 4]
        merged.way[knot] = sums[knot, 3] / total
        for axis in range(3):
            merged.places[knot, axis] = sums[knot, axis] / total
    return merged
