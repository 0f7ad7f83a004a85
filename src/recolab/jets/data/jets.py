"""The container for the jets of many events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recolab.jets.data.arrays import event_of_each, sum_by
from recolab.jets.data.kinematics import azimuth, rapidity, transverse_momentum


@dataclass(frozen=True)
class Jets:
    """The jets of many events, event by event and from the hardest down.

    Attributes:
        momenta: Each jet's px, py, pz and E, (jets, 4) in GeV.
        event: The position of each jet's event, (jets,).
        of_particle: For each particle of all events end to end, the row of its jet.
        areas: Each jet's four-vector area, (jets, 4), where that was measured.
    """

    momenta: np.ndarray
    event: np.ndarray
    of_particle: np.ndarray
    areas: np.ndarray | None = None

    @classmethod
    def from_labels(cls, momenta: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> "Jets":
        """Sum up the particles that share a label into jets.

        Args:
            momenta: The particles of several events end to end, (particles, 4) in GeV.
            counts: The number of particles in each event.
            labels: For each particle, the label of its jet. No label may occur in two events.
        """
        _, first, jet = np.unique(labels, return_index=True, return_inverse=True)
        return cls(sum_by(jet, momenta, len(first)), event_of_each(counts)[first], jet).ordered()

    @classmethod
    def concatenate(cls, parts: Sequence["Jets"]) -> "Jets":
        """Join the jets of successive batches of events.

        `of_particle` is renumbered, but `event` is not: it must already count across the batches.
        """
        starts = np.cumsum([0, *(len(part.event) for part in parts)])
        areas = [part.areas for part in parts if part.areas is not None]
        return cls(
            np.concatenate([part.momenta for part in parts]),
            np.concatenate([part.event for part in parts]),
            np.concatenate([part.of_particle + starts[k] for k, part in enumerate(parts)]),
            np.concatenate(areas) if areas else None,
        )

    def ordered(self) -> "Jets":
        """Return the same jets, sorted event by event and from the hardest down."""
        order = np.lexsort((azimuth(self.momenta), rapidity(self.momenta), -self.pt, self.event))
        return self._taken(order, np.argsort(order)[self.of_particle])

    @property
    def pt(self) -> np.ndarray:
        """Each jet's transverse momentum in GeV."""
        return transverse_momentum(self.momenta)

    @property
    def sizes(self) -> np.ndarray:
        """The number of particles in each jet."""
        return np.bincount(self.of_particle, minlength=len(self.momenta))

    def per_event(self, wanted: np.ndarray, events: int) -> np.ndarray:
        """Count the jets in the mask `wanted` per event. `events` is the number of events."""
        return np.bincount(self.event[wanted], minlength=events)

    def head(self, events: int) -> "Jets":
        """Return the jets of the events at the positions 0 to `events` - 1."""
        end = np.searchsorted(self.event, events)
        return self._taken(np.arange(end), self.of_particle[self.of_particle < end])

    def members(self, wanted: np.ndarray) -> np.ndarray:
        """Return the indices of the particles that belong to the jets in the mask `wanted`.

        The array is flat: jet after jet, and within a jet in the particles' original order.
        """
        order = np.argsort(self.of_particle, kind="stable")
        return order[wanted[self.of_particle[order]]]

    def _taken(self, rows: np.ndarray, of_particle: np.ndarray) -> "Jets":
        areas = None if self.areas is None else self.areas[rows]
        return Jets(self.momenta[rows], self.event[rows], of_particle, areas)
