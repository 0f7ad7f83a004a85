"""Events after their cuts, with the jets that each algorithm finds in them."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import column, flatten_momenta
from recolab.jets.data.cuts import Cuts
from recolab.jets.data.events import Events
from recolab.jets.data.jets import Jets
from recolab.jets.data.record import is_coloured
from recolab.jets.models.areas import subtracted_jets
from recolab.jets.models.clustering import Algorithm, find_jets
from recolab.runs.reporting.estimates import Estimate


class Sample:
    """The events of one process or of the user's files, cut and ready for any jet algorithm.

    A sample keeps the jets that it has found, so evaluators that share it cluster only once.

    Args:
        name: The process, or "files".
        events: The events before the cuts.
        cuts: The cuts on particles, which are applied at once, and on the jets that are scored.
        workers: The number of processes that may share the clustering.
        by_area: Whether every jet has the pile-up in its area subtracted.

    Attributes:
        events: The events with only the particles that pass the cuts.
        momenta: Those particles end to end, (particles, 4) in GeV.
        counts: The number of those particles in each event.
        weights: Each event's weight.
    """

    def __init__(
        self, name: str, events: Events, cuts: Cuts, workers: int = 1, by_area: bool = False
    ) -> None:
        self.name = name
        self.events = events.with_particles(cuts.accepted(events.particles))
        self.cuts = cuts
        self.workers = workers
        self.by_area = by_area
        self.weights = events.weights
        self.momenta, self.counts = flatten_momenta(self.events.particles)
        self._jets: dict[Algorithm, Jets] = {}

    @classmethod
    def pooled(cls, samples: Sequence["Sample"]) -> "Sample":
        """Join the events of `samples`, under the first sample's name, cuts and subtraction."""
        first, events = samples[0], Events.concatenate([each.events for each in samples])
        return cls(first.name, events, first.cuts, first.workers, first.by_area)

    def __len__(self) -> int:
        return len(self.events)

    def head(self, count: int | None) -> "Sample":
        """Return a sample of the first `count` events, which keeps the jets found so far.

        If `count` is None or covers all events, the result is this sample itself.
        """
        if count is None or count >= len(self):
            return self
        head = Sample(self.name, self.events[:count], self.cuts, self.workers, self.by_area)
        head._jets = {algorithm: jets.head(count) for algorithm, jets in self._jets.items()}
        return head

    def with_jet_cuts(self, factor: float) -> "Sample":
        """Return the same events and jets, with both cuts on jet pT multiplied by `factor`."""
        other, cuts = copy.copy(self), self.cuts
        other.cuts = replace(
            cuts,
            min_jet_pt=factor * cuts.min_jet_pt,
            min_leading_jet_pt=factor * cuts.min_leading_jet_pt,
        )
        return other

    def jets(self, algorithm: Algorithm) -> Jets:
        """Return all of an algorithm's jets, with no cut but with any area subtraction.

        They are found at the first call, and cached.
        """
        if algorithm not in self._jets:
            self._jets[algorithm] = self.find_jets(self.momenta, self.counts, algorithm)
        return self._jets[algorithm]

    def find_jets(self, momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm) -> Jets:
        """Find the jets of other events, with area subtraction if this sample has `by_area`.

        `momenta`, (particles, 4) in GeV, and `counts` hold the events end to end. No cut is
        applied, and nothing is cached.
        """
        if self.by_area:
            return subtracted_jets(momenta, counts, algorithm, self.cuts.max_eta, self.workers)
        return find_jets(momenta, counts, algorithm, self.workers)

    def mean(self, values: np.ndarray, event: np.ndarray | None = None) -> Estimate:
        """Average `values` with the events' weights, leaving NaNs out.

        Args:
            values: By default, one for each event.
            event: The event of each value, if the values are of jets, partons or the like.
        """
        event = np.arange(len(self)) if event is None else event
        return Estimate.mean(values, event, len(self), self.weights)

    def constituent_counts(self, jets: Jets) -> np.ndarray:
        """Count each jet's constituents for the cut that asks for two or more.

        In parton-level events a quark or gluon counts as two, so that it can be a jet alone.
        """
        return jets.sizes + np.bincount(jets.of_particle[self._bare], minlength=len(jets.event))

    @cached_property
    def _bare(self) -> np.ndarray:
        """The rows of quarks and gluons. Beside hadrons, ids 1 and 2 are CMS's forward deposits."""
        particles = self.events.particles
        codes = column(particles["pdg_id"]) if "pdg_id" in particles.fields else np.empty(0)
        return np.flatnonzero(is_coloured(codes) & (np.abs(codes) != 211).all())

    def passing(self, jets: Jets) -> np.ndarray:
        """Return a mask of the jets that pass the pT cuts and have two or more constituents."""
        return self.cuts.passing(jets, self.constituent_counts(jets))

    def scored_jets(self, algorithm: Algorithm) -> tuple[Jets, np.ndarray, np.ndarray]:
        """Return all of an algorithm's jets, the `passing` mask, and how many pass per event."""
        jets = self.jets(algorithm)
        passing = self.passing(jets)
        return jets, passing, jets.per_event(passing, len(self))

    @cached_property
    def truth(self) -> set[str]:
        """The kinds of truth that any event holds: "partons", and "bosons" that decay to quarks."""
        partons = self.events.partons
        present = {"partons": ak.num(partons) > 0, "bosons": partons["boson"] >= 0}
        return {name for name, where in present.items() if ak.any(where)}
