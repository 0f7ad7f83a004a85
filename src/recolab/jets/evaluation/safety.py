"""Infrared and collinear safety: small changes to events, and whether the hard jets notice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from typing_extensions import override

from recolab.jets.data.arrays import event_of_each, split_events
from recolab.jets.data.jets import Jets
from recolab.jets.data.kinematics import (
    massless,
    rotated,
    transverse_momentum,
)
from recolab.jets.evaluation.figures import add_legend, panels
from recolab.jets.evaluation.study import Section, Study
from recolab.runs.reporting.scoreboard import Measure, slug
from recolab.runs.results import Plot
from recolab.settings import check_number

HARD_PT = 15.0  # GeV
VANISHING = 1e-10
SOFT_AXIS = "pT of ten added particles [GeV]"
SPLIT_AXIS = "angle of five splits [rad]"

# From one event's momenta to the changed event's, and the new row of each original particle.
Change = Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]


class Trial(NamedTuple):
    """One change that `Safety` tries.

    Attributes:
        change: A function from one event's momenta and a random generator to the changed momenta,
            and the new row of each original particle.
        axis: The x label of the figure on which the result is a point. None for a vanishing change,
            which no safe algorithm notices.
        size: The point's place on that axis.
    """

    change: Change
    axis: str | None = None
    size: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Safety(Study):
    """Measures how often shuffles, rotations, soft emissions and splits change the hard jets.

    An event counts as changed if a jet above `HARD_PT` gains or loses an original particle. Only
    the first sample is used. The changes are made after the cuts on particles.

    Attributes:
        soft_pts: One trial for each value, which adds ten particles of that pT in GeV.
        angles: One trial for each value, which splits the five hardest particles by that angle in
            rad.
        seed: The seed of the changes.
    """

    title = "Infrared and collinear safety"
    events: int | None = 300
    soft_pts: Sequence[float] = (1e-6, 1e-3, 0.01, 0.1, 0.3)
    angles: Sequence[float] = (1e-6, 1e-3, 0.01, 0.03, 0.1)
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for size in (*self.soft_pts, *self.angles):
            check_number("Each of evaluator.safety's sizes", size, 1e-100)

    @override
    def fill(self, section: Section) -> str:
        sample, board = section.samples[0], section.board("safety", keys=("change",))
        curves: dict[str, dict[str, list[tuple[float, ...]]]] = {}
        unsafe = {name: np.zeros(len(sample), bool) for name in section.drawn}
        for label, trial in _trials(self.soft_pts, self.angles, sample.cuts.max_eta).items():
            rng = np.random.default_rng(self.seed)  # the trials of one kind differ only in size
            changed = ChangedEvents.make(sample.momenta, sample.counts, trial.change, rng)
            for name, algorithm in section.drawn.items():
                after = sample.find_jets(changed.momenta, changed.counts, algorithm)
                differ = changed.differ(sample.jets(algorithm), after, HARD_PT)
                share = sample.mean(differ)
                board.add((label,), {Measure(slug(name), f"{name} [%]", 100): share})
                if trial.axis:
                    point = (trial.size, 100 * share.value, 100 * share.error)
                    curves.setdefault(trial.axis, {}).setdefault(name, []).append(point)
                else:
                    unsafe[name] |= differ

        shares = {name: sample.mean(differ) for name, differ in unsafe.items()}
        section.headline("Events whose jets notice a vanishing change", shares, lower_wins=True)
        section.show(board.table("safety", "Splits are of the hardest particles."))
        if curves:
            section.show(Plot("safety", "A safe algorithm's curves fall to zero.", _draw(curves)))
        return (
            f"The share of {len(sample):,} {sample.name} events in which a jet above {HARD_PT:g} "
            "GeV gains or loses one of the original particles."
        )


def soft_emissions(count: int, pt: float, max_rapidity: float = 2.5) -> Change:
    """Make a `Change` that adds `count` massless particles of `pt` GeV, in random directions."""

    def change(momenta: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        y, phi = rng.uniform(-1, 1, (2, count)) * [[max_rapidity], [np.pi]]
        added = massless(np.full(count, pt), y, phi)
        return np.concatenate([momenta, added]), np.arange(len(momenta))

    return change


def collinear_splits(count: int, angle: float) -> Change:
    """Make a `Change` that splits each of the `count` hardest particles in two.

    One part is turned about the beam by `angle`, in rad. The other part does not recoil, which
    makes the test harsher than a real branching.
    """

    def change(momenta: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        hardest = np.argsort(-transverse_momentum(momenta))[:count]
        parts = momenta[hardest] * rng.uniform(0.2, 0.8, (len(hardest), 1))
        rest = momenta.copy()
        rest[hardest] -= parts
        turned = rotated(parts, angle * rng.choice([-1, 1], len(parts)))
        return np.concatenate([rest, turned]), np.arange(len(momenta))

    return change


def shuffle(momenta: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return an event's particles in a random order, and the new row of each: a `Change`."""
    order = rng.permutation(len(momenta))
    return momenta[order], np.argsort(order)


def rotate(momenta: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return an event rotated randomly about the beam, and its unchanged rows: a `Change`."""
    return rotated(momenta, rng.uniform(0, 2 * np.pi)), np.arange(len(momenta))


@dataclass(frozen=True)
class ChangedEvents:
    """Events after a `Change`, with the way back to their original particles.

    Attributes:
        momenta: The particles of all events end to end, (particles, 4) in GeV.
        counts: The number of particles in each event.
        originals: For each particle of the unchanged events, its row in `momenta`.
    """

    momenta: np.ndarray
    counts: np.ndarray
    originals: np.ndarray

    @classmethod
    def make(
        cls, momenta: np.ndarray, counts: np.ndarray, change: Change, rng: np.random.Generator
    ) -> "ChangedEvents":
        """Apply `change` to each of the events that `momenta` and `counts` hold end to end."""
        changed = [change(event, rng) for event in split_events(momenta, counts)]
        events, rows = zip(*changed, strict=True)
        sizes = np.array([len(each) for each in events])
        starts = np.cumsum(sizes) - sizes
        return cls(np.concatenate(events), sizes, np.concatenate(rows) + np.repeat(starts, counts))

    def differ(self, before: Jets, after: Jets, min_pt: float) -> np.ndarray:
        """Return a mask of the events in which a hard jet has gained or lost an original particle.

        Args:
            before: The jets of the unchanged events.
            after: The jets of these events.
            min_pt: The pT, in GeV, above which a jet is hard. A jet that crosses it counts as
                changed.
        """
        old = _hard_groups(before.of_particle, before.pt > min_pt)
        new = _hard_groups(after.of_particle[self.originals], after.pt > min_pt)
        event = event_of_each(self.counts)[self.originals]
        return np.bincount(event[old != new], minlength=len(self.counts)) > 0


def _hard_groups(jet: np.ndarray, hard: np.ndarray) -> np.ndarray:
    """For each particle, the first particle of its jet, or -1 if that jet is soft."""
    _, first, group = np.unique(jet, return_index=True, return_inverse=True)
    return np.where(hard[jet], first[group], -1)


def _trials(soft_pts: Sequence[float], angles: Sequence[float], max_eta: float) -> dict[str, Trial]:
    trials = {
        "shuffled": Trial(shuffle),
        "rotated": Trial(rotate),
        f"1 particle of {VANISHING:g} GeV": Trial(soft_emissions(1, VANISHING, max_eta)),
        f"1 split of {VANISHING:g} rad": Trial(collinear_splits(1, VANISHING)),
    }
    for pt in sorted(soft_pts):
        trials[f"10 particles of {pt:g} GeV"] = Trial(
            soft_emissions(10, pt, max_eta), SOFT_AXIS, pt
        )
    for angle in sorted(angles):
        trials[f"5 splits of {angle:g} rad"] = Trial(collinear_splits(5, angle), SPLIT_AXIS, angle)
    return trials


def _draw(curves: dict[str, dict[str, list[tuple[float, ...]]]]) -> Figure:
    figure, all_axes = panels(len(curves))
    for axes, (axis, by_algorithm) in zip(all_axes, curves.items(), strict=True):
        for name, points in by_algorithm.items():
            axes.errorbar(*np.transpose(points), marker="o", markersize=4, label=name)
        axes.set(xscale="log", xlabel=axis, ylabel="events changed [%]")
    return add_legend(figure)
