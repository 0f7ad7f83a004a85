"""The container for the jets of many events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recolab.jets.data.arrays import event_of_each, sum_by
from recolab.jets.data.kinematics import azimuth, rapidity, transverse_momentum


@dataclass(frozen=True)
class Jets:
    """The jets of many events, event by event and from the hardest down."""

    momenta: np.ndarray  # (jets, 4)
    event: np.ndarray  # (jets,)
    of_particle: np.ndarray  # (particles,): the row of each particle's jet
    areas: np.ndarray | None = None  # (jets, 4): four-vector areas, where they were measured

    @classmethod
    def from_labels(cls, momenta: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> "Jets":
        """`labels` are equal for the particles of a jet, and unique to it among all events."""
        _, first, jet = np.unique(labels, return_index=True, return_inverse=True)
        return cls(sum_by(jet, momenta, len(first)), event_of_each(counts)[first], jet).ordered()

    @classmethod
    def concatenate(cls, parts: Sequence["Jets"]) -> "Jets":
        """Join the jets of successive batches, whose events are numbered through all of them."""
        starts = np.cumsum([0, *(len(part.event) for part in parts)])
        areas = [part.areas for part in parts if part.areas is not None]
        return cls(
            np.concatenate([part.momenta for part in parts]),
            np.concatenate([part.event for part in parts]),
            np.concatenate([part.of_particle + starts[k] for k, part in enumerate(parts)]),
            np.concatenate(areas) if areas else None,
        )

    def ordered(self) -> "Jets":
        """The same jets, event by event and from the hardest down."""
        order = np.lexsort((azimuth(self.momenta), rapidity(self.momenta), -self.pt, self.event))
        return self._taken(order, np.argsort(order)[self.of_particle])

    @property
    def pt(self) -> np.ndarray:
        return transverse_momentum(self.momenta)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.of_particle, minlength=len(self.momenta))

    def per_event(self, wanted: np.ndarray, events: int) -> np.ndarray:
        """How many of the `wanted` jets each event has."""
        return np.bincount(self.event[wanted], minlength=events)

    def head(self, events: int) -> "Jets":
        end = np.searchsorted(self.event, events)
        return self._taken(np.arange(end), self.of_particle[self.of_particle < end])

    def members(self, wanted: np.ndarray) -> np.ndarray:
        """The rows of the `wanted` jets' particles, jet by jet."""
        order = np.argsort(self.of_particle, kind="stable")
        return order[wanted[self.of_particle[order]]]

    def _taken(self, rows: np.ndarray, of_particle: np.ndarray) -> "Jets":
        areas = None if self.areas is None else self.areas[rows]
        return Jets(self.momenta[rows], self.event[rows], of_particle, areas)
