"""Infrared and collinear safety: small changes to events, and whether the hard jets notice."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recolab.jets.arrays import event_of_each, split_events
from recolab.jets.clustering import Jets
from recolab.jets.kinematics import massless, rotated, transverse_momentum

# From one event's momenta to the changed event's, and the new row of each original particle.
Change = Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]


def soft_emissions(count: int, pt: float, max_rapidity: float = 2.5) -> Change:
    """Add `count` massless particles, evenly in rapidity and azimuth."""

    def change(momenta: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        y, phi = rng.uniform(-1, 1, (2, count)) * [[max_rapidity], [np.pi]]
        added = massless(np.full(count, pt), y, phi)
        return np.concatenate([momenta, added]), np.arange(len(momenta))

    return change


def collinear_splits(count: int, angle: float) -> Change:
    """Split the `count` hardest particles, and turn one part about the beam by `angle`.

    The other part does not recoil, which makes the test harsher than a real branching.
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
    order = rng.permutation(len(momenta))
    return momenta[order], np.argsort(order)


def rotate(momenta: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return rotated(momenta, rng.uniform(0, 2 * np.pi)), np.arange(len(momenta))


@dataclass(frozen=True)
class ChangedEvents:
    momenta: np.ndarray
    counts: np.ndarray
    originals: np.ndarray  # the row of each particle of the unchanged events

    @classmethod
    def make(
        cls, momenta: np.ndarray, counts: np.ndarray, change: Change, rng: np.random.Generator
    ) -> "ChangedEvents":
        events, rows = zip(
            *(change(each, rng) for each in split_events(momenta, counts)), strict=True
        )
        sizes = np.array([len(each) for each in events])
        starts = np.cumsum(sizes) - sizes
        return cls(np.concatenate(events), sizes, np.concatenate(rows) + np.repeat(starts, counts))

    def differ(self, before: Jets, after: Jets, min_pt: float) -> np.ndarray:
        """For each event, whether the jets above `min_pt` group the original particles anew."""
        old = _hard_groups(before.of_particle, before.pt > min_pt)
        new = _hard_groups(after.of_particle[self.originals], after.pt > min_pt)
        event = event_of_each(self.counts)[self.originals]
        return np.bincount(event[old != new], minlength=len(self.counts)) > 0


def _hard_groups(jet: np.ndarray, hard: np.ndarray) -> np.ndarray:
    """For each particle, the first particle of its jet, or -1 if that jet is soft."""
    _, first, group = np.unique(jet, return_index=True, return_inverse=True)
    return np.where(hard[jet], first[group], -1)
