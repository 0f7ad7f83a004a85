"""The Python interface, shaped like that of scikit-hep's `fastjet`."""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.jets.arrays import (
    as_records,
    check_order,
    column,
    first_faults,
    flatten_momenta,
    momentum_faults,
    momentum_fields,
)
from recolab.jets.data.events import Events
from recolab.jets.data.reading import read
from recolab.jets.kinematics import COMPONENTS, along_beam
from recolab.jets.models.clustering import Jets, cluster_events, count_workers, size_faults
from recolab.jets.models.merging import Merges
from recolab.jets.models.spectral import Definition
from recolab.settings import check_count


class ClusterSequence:
    """The jets of one event, or of an array of events.

    `particles` are records of px, py, pz and E, or of pt, eta, phi and mass, in GeV; or what `read`
    gives; or a DataFrame with a row a particle and a column `event`. Every result lists jets from
    the hardest down. Large arrays are shared among `workers` processes; by default OMP_NUM_THREADS
    if that is set, else one a core.
    """

    def __init__(self, particles: Any, definition: Definition, workers: int | None = None) -> None:
        if not isinstance(definition, Definition):
            raise InputError(f"The definition must be a SpectralDefinition(), not {definition!r}.")
        if isinstance(particles, pd.DataFrame):
            particles = read(particles)
        name_event: Callable[[int], str] = "Event {}".format
        if isinstance(particles, Events):
            particles, name_event = particles.particles, particles.name_event
        self._particles, self._single_event = _as_events(ak.Array(particles))
        self._momenta, self._counts = flatten_momenta(self._particles)
        self._in_event = column(ak.local_index(self._particles, axis=1))
        check_order(self._momenta, self._counts, "these events")
        wrong = momentum_faults(self._momenta)
        faults = first_faults(wrong, self._counts, "particle", self._in_event)
        if faults := faults or size_faults(self._counts):
            raise InputError(f"{name_event(min(faults))} {faults[min(faults)]}.")
        self._definition = definition
        self._workers = count_workers(workers)
        self._histories: dict[int | None, list[Merges]] = {}

    def inclusive_jets(self, min_pt: float = 0.0) -> ak.Array:
        """Four-momenta, which also offer `.pt`, `.rapidity`, `.mass` and the like."""
        return self._shaped(self._four_momenta(*self._inclusive(min_pt)))

    def constituent_index(self, min_pt: float = 0.0) -> ak.Array:
        """For each jet, the positions of its particles in their event."""
        return self._shaped(self._indices(*self._inclusive(min_pt)))

    def constituents(self, min_pt: float = 0.0) -> ak.Array:
        """For each jet, its particles as they were given."""
        return self._shaped(self._members(*self._inclusive(min_pt)))

    def exclusive_jets(self, n_jets: int) -> ak.Array:
        """Merge with no cut-off until `n_jets` remain. An event with fewer particles keeps them."""
        return self._shaped(self._four_momenta(*self._exclusive(n_jets)))

    def exclusive_jets_constituent_index(self, njets: int) -> ak.Array:
        return self._shaped(self._indices(*self._exclusive(njets)))

    def exclusive_jets_constituents(self, njets: int) -> ak.Array:
        return self._shaped(self._members(*self._exclusive(njets)))

    def merge_history(self, n_jets: int | None = None) -> ak.Array:
        """The merges that make the inclusive jets, or `n_jets` exclusive ones.

        An event's N particles have the ids 0 to N - 1. Its merge t joins the ids `first` and
        `second`, which lay `distance` apart, and makes the id N + t.
        """
        histories = self._history(n_jets)
        pairs = np.concatenate([np.empty((0, 2), np.int64), *(each.pairs for each in histories)])
        distances = np.concatenate([[], *(each.distances for each in histories)])
        merges = ak.zip({"first": pairs[:, 0], "second": pairs[:, 1], "distance": distances})
        counts = np.array([len(each.pairs) for each in histories], np.int64)
        return self._shaped(ak.unflatten(merges, counts))

    def _history(self, n_jets: int | None) -> list[Merges]:
        if n_jets is not None:
            check_count("The number of jets", n_jets)
        if n_jets not in self._histories:
            self._histories[n_jets] = cluster_events(
                self._momenta, self._counts, self._definition, n_jets, self._workers
            )
        return self._histories[n_jets]

    def _inclusive(self, min_pt: float) -> tuple[Jets, np.ndarray]:
        """All jets, and which of them are wanted."""
        jets = Jets.from_merges(self._momenta, self._counts, self._history(None))
        return jets, jets.pt >= min_pt

    def _exclusive(self, n_jets: int) -> tuple[Jets, np.ndarray]:
        jets = Jets.from_merges(self._momenta, self._counts, self._history(n_jets))
        remnants = jets.of_particle[along_beam(self._momenta)]
        return jets, ~np.isin(np.arange(len(jets.event)), remnants)

    def _four_momenta(self, jets: Jets, wanted: np.ndarray) -> ak.Array:
        return as_records(jets.momenta[wanted], jets.per_event(wanted, len(self._counts)))

    def _indices(self, jets: Jets, wanted: np.ndarray) -> ak.Array:
        return self._by_jet(ak.Array(self._in_event), jets, wanted)

    def _members(self, jets: Jets, wanted: np.ndarray) -> ak.Array:
        return self._by_jet(ak.flatten(self._particles), jets, wanted)

    def _by_jet(self, values: ak.Array, jets: Jets, wanted: np.ndarray) -> ak.Array:
        """`values`, one a particle, nested by event and wanted jet."""
        members = ak.unflatten(values[jets.members(wanted)], jets.sizes[wanted])
        return ak.unflatten(members, jets.per_event(wanted, len(self._counts)))

    def _shaped(self, events: ak.Array) -> ak.Array:
        return events[0] if self._single_event else events


def _as_events(particles: ak.Array) -> tuple[ak.Array, bool]:
    """`particles` as events of records, and whether they were a single event."""
    if not particles.fields and not ak.count(particles):  # empty lists have no fields
        particles = ak.zip(dict.fromkeys(COMPONENTS, ak.values_astype(particles, float)))
    fields = momentum_fields(particles.fields)
    if fields and particles[fields.popitem()[1]].ndim > particles.ndim:  # records of lists
        particles = ak.zip({field: particles[field] for field in particles.fields}, depth_limit=2)
    if fields and particles.ndim > 2:
        raise InputError(f"Expected events of particles, but the type is {particles.type}.")
    single = particles.ndim == 1
    return ak.from_regular(particles[np.newaxis] if single else particles), single
