"""Events after their cuts, with the jets that each algorithm finds in them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import column, flatten_momenta
from recolab.jets.data.events import Events
from recolab.jets.data.record import is_coloured
from recolab.jets.models.areas import subtracted_jets
from recolab.jets.models.baselines.algorithms import Algorithm, find_jets
from recolab.jets.models.clustering import Jets
from recolab.runs.reporting.estimates import Estimate
from recolab.settings import check_number

LEAST_CONSTITUENTS = 2  # of a jet that is scored, so that a lone lepton or photon is not one


@dataclass(frozen=True)
class Cuts:
    """Momenta in GeV."""

    min_particle_pt: float
    max_eta: float
    min_jet_pt: float
    min_leading_jet_pt: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value, 0)

    def describe_particles(self) -> str:
        return f"Particles need pT > {self.min_particle_pt:g} GeV and |η| < {self.max_eta:g}."

    def accepted(self, particles: ak.Array) -> ak.Array:
        momenta, counts = flatten_momenta(particles)
        pt = np.sqrt(momenta[:, 0] ** 2 + momenta[:, 1] ** 2)
        central = np.abs(momenta[:, 2]) < pt * np.sinh(min(self.max_eta, 300))
        return particles[ak.unflatten((pt > self.min_particle_pt) & central, counts)]

    def passing(self, jets: Jets, sizes: np.ndarray | None = None) -> np.ndarray:
        """Which jets count in the scores."""
        leading_pt = jets.pt[np.searchsorted(jets.event, jets.event)]
        return (
            (jets.pt > self.min_jet_pt)
            & (leading_pt > self.min_leading_jet_pt)
            & ((jets.sizes if sizes is None else sizes) >= LEAST_CONSTITUENTS)
        )


class Sample:
    """One process, or the user's files. Evaluators share it, so each clustering is done once.

    With `by_area`, every jet has the diffuse flow in its area subtracted.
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
        """The events of all `samples`, with the first one's name, cuts and subtraction."""
        first, events = samples[0], Events.concatenate([each.events for each in samples])
        return cls(first.name, events, first.cuts, first.workers, first.by_area)

    def __len__(self) -> int:
        return len(self.events)

    def head(self, count: int | None) -> "Sample":
        if count is None or count >= len(self):
            return self
        head = Sample(self.name, self.events[:count], self.cuts, self.workers, self.by_area)
        head._jets = {algorithm: jets.head(count) for algorithm, jets in self._jets.items()}
        return head

    def with_jet_cuts(self, factor: float) -> "Sample":
        """The same events and jets, with both cuts on jet pT times `factor`."""
        other, cuts = copy.copy(self), self.cuts
        other.cuts = replace(
            cuts,
            min_jet_pt=factor * cuts.min_jet_pt,
            min_leading_jet_pt=factor * cuts.min_leading_jet_pt,
        )
        return other

    def jets(self, algorithm: Algorithm) -> Jets:
        if algorithm not in self._jets:
            self._jets[algorithm] = self.find_jets(self.momenta, self.counts, algorithm)
        return self._jets[algorithm]

    def find_jets(self, momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm) -> Jets:
        """Of other particles, in the way that this sample's are found."""
        if self.by_area:
            return subtracted_jets(momenta, counts, algorithm, self.cuts.max_eta, self.workers)
        return find_jets(momenta, counts, algorithm, self.workers)

    def mean(self, values: np.ndarray, event: np.ndarray | None = None) -> Estimate:
        """With the events' weights, and without NaNs. By default there is a value an event."""
        event = np.arange(len(self)) if event is None else event
        return Estimate.mean(values, event, len(self), self.weights)

    def sizes(self, jets: Jets) -> np.ndarray:
        """For `LEAST_CONSTITUENTS`. In events of bare partons, each stands for several hadrons."""
        return jets.sizes + np.bincount(jets.of_particle[self._bare], minlength=len(jets.event))

    @cached_property
    def _bare(self) -> np.ndarray:
        """The rows of quarks and gluons. Beside hadrons, ids 1 and 2 are CMS's forward deposits."""
        particles = self.events.particles
        codes = column(particles["pdg_id"]) if "pdg_id" in particles.fields else np.empty(0)
        return np.flatnonzero(is_coloured(codes) & (np.abs(codes) != 211).all())

    def passing(self, jets: Jets) -> np.ndarray:
        return self.cuts.passing(jets, self.sizes(jets))

    def scored_jets(self, algorithm: Algorithm) -> tuple[Jets, np.ndarray, np.ndarray]:
        """The jets, which of them count in the scores, and how many of those each event has."""
        jets = self.jets(algorithm)
        passing = self.passing(jets)
        return jets, passing, jets.per_event(passing, len(self))

    @cached_property
    def truth(self) -> set[str]:
        """Which of `partons` and `bosons` (that decay to quarks) any event holds."""
        partons = self.events.partons
        present = {"partons": ak.num(partons) > 0, "bosons": partons["boson"] >= 0}
        return {name for name, where in present.items() if ak.any(where)}
