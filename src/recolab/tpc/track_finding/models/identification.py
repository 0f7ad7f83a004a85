"""Each track's particle and energy: every candidate is fitted from both ends, and one is chosen.

The shape of a track often tells the particle by itself, through how fast its curve tightens. Such
tracks give the run's gain, with which the charge along the other tracks then decides. Lengths are
in mm, in the beam's frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recolab.tpc.simulation.transport import Motion
from recolab.tpc.track_finding.data.setup import Setup
from recolab.tpc.track_finding.models.trajectories import LOST, Knots, Seed, Trajectory

STEP_TURN, STEPS = 0.1, (2.0, 12.0)  # radians in a step of the path, and its least and most mm
FIRST_TURN, LAST_TURN, LONGEST = 1.8, 11.0, 1200.0  # radians, radians and mm that are fitted
KNOT_ERRORS = (0.5, 1.5, 4.0)  # mm: the least, the usual and the most
HOPELESS = 40.0  # a chi-square this far above the best one's ends a hypothesis
STOPPING_BONUS = 6.0  # off the chi-square of a particle whose range ends at the last hit
BEAM_BONUS, TURNING_COST = 10.0, 2.0  # for starting on the beam; for overruling the network
CLEAR, SURE = 2.0, 12.0  # leads in chi-square: that names a particle; that lets it set the gain
WORST_QUALITY = 3.0  # chi-square for each degree of freedom
WORST_RANGE_ERROR = 0.5  # relative; the energy is then good to about 30%
CURVED = 0.1  # the same error without a stop, below which a track may set the gain
FEWEST_SURE, LEAST_SPREAD = 5, 0.12  # tracks that give a gain; the least spread of its logarithm
WORST_CHARGE = 5.0  # standard deviations between a track's charge and its particle's


class Hypothesis(NamedTuple):
    """One fitted candidate for a track.

    Attributes:
        particle: The candidate's name.
        is_turned: Whether it starts at what seemed the track's end.
        path: Its fit.
        cost: Its chi-square, which compares with those of the same track's other hypotheses.
        quality: Its chi-square for each degree of freedom.
        dedx: The measured charge for each mm of the first arc.
        stopping_power: The MeV that the particle leaves in each mm of that arc.
        is_curved: Whether its curve alone gives its energy well.
    """

    particle: str
    is_turned: bool
    path: Trajectory
    cost: float
    quality: float
    dedx: float
    stopping_power: float
    is_curved: bool


class Start(NamedTuple):
    """One end of a track, taken as its start.

    Attributes:
        seed: The helix there.
        arc: The length of the first arc, from the first hit on.
        dedx: The charge for each mm of that arc.
        may_stop: Whether the other end is well inside the pads, so that it may be a stop.
        is_on_beam: Whether the helix comes from the beam, shortly before its first hit.
    """

    seed: Seed
    arc: float
    dedx: float
    may_stop: bool
    is_on_beam: bool


@dataclass(frozen=True)
class Gain:
    """How a run's charge follows the energy that tracks leave. By default it is unknown.

    Attributes:
        mean: The mean logarithm of the charge for each MeV, with `loss` added back.
        spread: Its standard deviation from track to track.
        loss: The charge in each mm that stays below the pads' threshold.
    """

    mean: float = 0.0
    spread: float = math.inf
    loss: float = 0.0

    @classmethod
    def estimate(cls, tracks: Sequence[Sequence[Hypothesis]]) -> "Gain":
        """Find it from the tracks whose shape tells their particle; too few leave it unknown."""
        chosen = (choose(hypotheses, cls(), lead=SURE) for hypotheses in tracks)
        sure = [(c.dedx, c.stopping_power) for c in chosen if c and c.is_curved and c.dedx > 0]
        if len(sure) < FEWEST_SURE:
            return cls()
        dedx, powers = np.transpose(sure)
        shares = np.linspace(0, 0.6, 25)  # of the usual charge, that are tried as the loss
        logs = np.log((dedx + np.median(dedx) * shares[:, None]) / powers)
        means = np.median(logs, axis=1)
        spreads = np.abs(logs - means[:, None]).clip(max=0.5).mean(axis=1) * (np.pi / 2) ** 0.5
        best = np.argmin(len(sure) * np.log(spreads + 0.01) + 5 * shares)  # few tracks prefer none
        spread = max(spreads[best], LEAST_SPREAD) * (1 + 2 / len(sure))
        return cls(means[best], spread, np.median(dedx) * shares[best])

    def pull(self, hypothesis: Hypothesis) -> float:
        """Return the standard deviations by which a hypothesis's charge is off, or 0 if unknown."""
        if not hypothesis.dedx > 0:
            return 0.0
        gain = (hypothesis.dedx + self.loss) / hypothesis.stopping_power
        return abs(math.log(gain) - self.mean) / self.spread


def choose(hypotheses: Sequence[Hypothesis], gain: Gain, lead: float = CLEAR) -> Hypothesis | None:
    """Return a track's best hypothesis, or None unless it is good and ahead by `lead`."""
    # Student's t, since noise on a track or a dead patch can change its charge by much.
    costs = [each.cost + 8 * math.log1p(gain.pull(each) ** 2 / 7) for each in hypotheses]
    if not costs:
        return None
    best = hypotheses[int(np.argmin(costs))]
    rivals = (
        c for c, each in zip(costs, hypotheses, strict=True) if each.particle != best.particle
    )
    if min(rivals, default=math.inf) < min(costs) + lead:
        return None
    is_good = best.quality < WORST_QUALITY and best.path.range_error < WORST_RANGE_ERROR
    return best if is_good and gain.pull(best) < WORST_CHARGE else None


def fit_candidates(knots: Knots, starts: Sequence[Start], setup: Setup) -> list[Hypothesis]:
    """Fit each of the set-up's particles to a track, from each of its ends.

    The fit begins with the first arc, and grows to about two turns, beyond which scattering hides
    the start. Hypotheses that fall far behind are dropped on the way.

    Args:
        knots: The track's knots.
        starts: The end that seems its start, and the other end.
        setup: The candidates, gas and fields.

    Returns:
        The hypotheses that lasted.
    """
    seed = starts[0].seed
    radian = 1 / max(min(abs(start.seed.turning) for start in starts), 1e-5)  # in mm of path
    step = min(max(STEP_TURN * radian, STEPS[0]), STEPS[1], seed.length / 8 + STEPS[0])
    whole = min(1.2 * seed.length + 4 * step, LAST_TURN * radian, LONGEST)
    length = min(max(FIRST_TURN * radian, 10 * step), whole)
    # A longer spiral has shown its start by tightening, and its later turns would distract the fit.
    is_long = whole < 1.1 * seed.length

    def within(length: float) -> Knots:
        return Knots(*(each[knots.way < length] for each in knots)) if is_long else knots

    paths, gas, own = {}, setup.medium, within(length)
    for name, nucleus in setup.candidates.items():
        motion = Motion.of(nucleus, gas, setup.field, setup.electric_field)
        for is_turned, start in enumerate(starts[:1] if is_long else starts):
            path = Trajectory(start.seed, motion, gas.stopping(nucleus), step)
            for error in (KNOT_ERRORS[2], KNOT_ERRORS[1]):
                path.refine(own, start.seed.unseen + length, np.full(2, error), most=2)
            paths[name, bool(is_turned)] = path
    errors = _knot_errors(min(paths.values(), key=lambda path: path.cost))

    while True:
        length = min(2.5 * length, whole)
        own = within(0.9 * length)
        for path in paths.values():
            path.refine(own, path.seed.unseen + length, 2 * errors, most=1)
            path.refine(own, path.seed.unseen + length, errors)
        least = min(path.cost for path in paths.values())
        paths = {key: path for key, path in paths.items() if path.cost < least + HOPELESS}
        if length == whole:
            break
    return [
        _finished(name, is_turned, path, own, starts[is_turned], whole, errors)
        for (name, is_turned), path in paths.items()
    ]


def _knot_errors(path: Trajectory) -> np.ndarray:
    """Estimate a track's two errors from a fit of its first arc, with the usual as a prior."""
    least, usual, most = KNOT_ERRORS
    squares = path.trust @ np.nan_to_num(path.misses) ** 2
    # The fit has taken up about three knots' worth, and `trust` hides the tails.
    variances = (1.4 * squares + 4 * usual**2) / (max(path.trust.sum() - 3, 0) + 4)
    return np.sqrt(variances).clip(least, most)


def _finished(
    name: str,
    is_turned: bool,
    path: Trajectory,
    knots: Knots,
    start: Start,
    whole: float,
    errors: np.ndarray,
) -> Hypothesis:
    """Let the particle stop at the last hit if its range allows, and rate the fit."""
    seed, cost, is_curved = start.seed, path.cost, path.range_error < CURVED
    if start.may_stop and seed.length < whole:
        stopped = path.stopped(knots, seed.unseen + whole, errors)
        if stopped and stopped.cost - STOPPING_BONUS < cost:
            path, cost = stopped, stopped.cost - STOPPING_BONUS
    cost += is_turned * TURNING_COST - start.is_on_beam * BEAM_BONUS

    # Of a track that goes on beyond the fit, only the first arc surely lies beside the path.
    is_expected = (seed.length < whole) | (knots.way < start.arc) | (path.trust > 0.1)
    chi_square = LOST * (1 - path.trust / knots.weights)[is_expected].sum() + path.scattering_cost
    quality = chi_square / max(2 * is_expected.sum() - 5, 0.5)
    first, last = path.energy_after(seed.unseen + np.array([0, start.arc]))
    stopping_power = max(first - last, 1e-9) / max(start.arc, 1e-9)
    return Hypothesis(name, is_turned, path, cost, quality, start.dedx, stopping_power, is_curved)
