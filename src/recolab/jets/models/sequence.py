"""The Python interface, shaped like that of scikit-hep's `fastjet`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.jets.data.arrays import (
    as_records,
    check_order,
    check_unit,
    first_faults,
    flatten_momenta,
    momentum_faults,
)
from recolab.jets.data.events import Events
from recolab.jets.data.jets import Jets
from recolab.jets.data.kinematics import along_beam
from recolab.jets.data.masks import as_awkward
from recolab.jets.data.nesting import Nesting, with_gaps
from recolab.jets.models.clustering import (
    Algorithm,
    Standard,
    cluster_events,
    count_workers,
    find_jets,
    size_faults,
)
from recolab.jets.models.ghosts import NO_JET, cluster_with_ghosts
from recolab.jets.models.history import Merges, final_ids
from recolab.jets.readers.reading import read
from recolab.settings import check_count


class ClusterSequence:
    """Finds the jets of one event, or of an array of events, as FastJet's class of this name does.

    Each innermost list of particles is clustered, with no cut, and a missing list gives None. A jet
    is the sum of its particles. Every result is nested as the input is, and lists jets from the
    hardest down. `min_pt` is always in GeV.

    Args:
        particles: Records of px, py, pz and E, or of pt, eta or rapidity, phi and mass, in GeV,
            which may be nested or masked; or what `read` gives; or a DataFrame with a row for each
            particle and a column `event`.
        definition: The jet algorithm, such as `SpectralDefinition()`.
        workers: The number of processes that share a large array; by default OMP_NUM_THREADS if
            that is set, else one per core.

    Raises:
        InputError: If a particle is unphysical, or an event is too large for the algorithm.
    """

    def __init__(self, particles: Any, definition: Algorithm, workers: int | None = None) -> None:
        if not isinstance(definition, Algorithm):
            raise InputError(
                f"The definition must be a SpectralDefinition() or VariableR(), not {definition!r}."
            )
        self._nesting, events = _nested(particles)
        self._particles, self._in_event = self._nesting.particles, self._nesting.positions
        self._momenta, self._counts = flatten_momenta(self._particles)
        wrong = momentum_faults(self._momenta)
        if events is None:
            check_order(wrong, self._counts, "these events")
            check_unit(self._momenta, self._counts, "these events")
        faults = first_faults(wrong, self._counts, "particle", self._in_event)
        faults = faults or size_faults(self._counts, definition)
        if faults:
            name = self._nesting.name if events is None else events.name_event
            raise InputError(f"{name(min(faults))} {faults[min(faults)]}.")
        self._definition = definition
        self._workers = count_workers(workers)
        self._histories: dict[int | None, list[Merges]] = {}

    def inclusive_jets(self, min_pt: float = 0.0) -> ak.Array:
        """Return the jets of `min_pt` or more, as four-momenta with `.pt`, `.mass` and the like."""
        return self._four_momenta(*self._inclusive(min_pt))

    def constituent_index(self, min_pt: float = 0.0) -> ak.Array:
        """Return, for each inclusive jet, the positions of its particles in their event.

        Masked particles keep their places. For `Events`, these are positions in `particles`, and
        not the field `index`.
        """
        return self._by_particle(self._in_event, *self._inclusive(min_pt))

    def constituents(self, min_pt: float = 0.0) -> ak.Array:
        """Return, for each inclusive jet, its particles as they were given."""
        return self._by_particle(ak.flatten(self._particles), *self._inclusive(min_pt))

    def ghost_index(self, ghosts: Any, min_pt: float = 0.0) -> ak.Array:
        """Return, for each inclusive jet, the positions of the `ghosts` that fall in it.

        This is ghost association. Each ghost is clustered with its event as a particle of vanishing
        momentum, so no jet changes. With `TalkDefinition` and `PublishedDefinition` a ghost
        follows the nearest particle instead.

        Args:
            ghosts: Four-momenta such as tracks or b hadrons, with a list for each list of
                particles. Only their rapidity and azimuth count.
            min_pt: The cut on the jets.
        """
        nesting, _ = _nested(ghosts)
        return self._by_ghost(nesting.positions, nesting, min_pt)

    def ghost_constituents(self, ghosts: Any, min_pt: float = 0.0) -> ak.Array:
        """Return, for each jet, the `ghosts` that `ghost_index` finds in it, as they were given."""
        nesting, _ = _nested(ghosts)
        return self._by_ghost(ak.flatten(nesting.particles), nesting, min_pt)

    def exclusive_jets(self, n_jets: int) -> ak.Array:
        """Merge with no cut-off until `n_jets` remain, and return those jets' four-momenta.

        With `SpectralDefinition` and `LearntDefinition` this is the plain kT algorithm, whatever
        their settings. An event with fewer particles has a jet for each. Particles along the beam
        are left out.

        Raises:
            InputError: If the definition is `Baseline` or `VariableR`.
        """
        return self._four_momenta(*self._exclusive(n_jets))

    def exclusive_jets_constituent_index(self, njets: int) -> ak.Array:
        """Return, for each of `njets` exclusive jets, its particles' positions in their event."""
        return self._by_particle(self._in_event, *self._exclusive(njets))

    def exclusive_jets_constituents(self, njets: int) -> ak.Array:
        """Return, for each of `njets` exclusive jets, its particles as they were given."""
        return self._by_particle(ak.flatten(self._particles), *self._exclusive(njets))

    def merge_history(self, n_jets: int | None = None) -> ak.Array:
        """Return the merges that make each event's inclusive jets, or `n_jets` exclusive ones.

        An event's N particles, not counting masked ones, have the ids 0 to N - 1. Its merge t joins
        the ids `first` and `second`, which lay `distance` apart, and makes the id N + t. The
        definition's `merges` says what `distance` measures.

        Raises:
            InputError: If the definition is `Baseline` or `VariableR`.
        """
        histories = self._history(n_jets)
        pairs = np.concatenate([np.empty((0, 2), np.int64), *(each.pairs for each in histories)])
        distances = np.concatenate([[], *(each.distances for each in histories)])
        merges = ak.zip({"first": pairs[:, 0], "second": pairs[:, 1], "distance": distances})
        counts = np.array([len(each.pairs) for each in histories], np.int64)
        return self._nesting.restore(ak.unflatten(merges, counts))

    def substructure(self, measure: Callable[[Any], ak.Array], min_pt: float = 0.0) -> ak.Array:
        """Compute a substructure observable of each inclusive jet with FastJet.

        Args:
            measure: Gets a `fastjet.ClusterSequence` with one "event" for each jet, whose
                constituents Cambridge/Aachen has reclustered into a single jet. It must return one
                value for each of those events.
            min_pt: The cut on the jets.

        Returns:
            The values, nested as `inclusive_jets` is. A jet along the beam gets None.
        """
        import fastjet

        jets, wanted = self._inclusive(min_pt)
        rows = jets.members(wanted)
        rows = rows[~along_beam(self._momenta[rows])]
        sizes = np.bincount(jets.of_particle[rows], minlength=len(wanted))[wanted]
        momenta, counts = self._momenta[rows], sizes[sizes > 0]
        if not len(rows):  # a stand-in jet, so that the empty result has the usual fields
            momenta, counts = np.array([[1.0, 0, 0, 1], [0, 1, 0, 1]]), np.array([2])
        whole = fastjet.JetDefinition(fastjet.cambridge_algorithm, 1000.0)  # its largest radius
        values = measure(fastjet.ClusterSequence(as_records(momenta, counts), whole))
        values = values[: np.count_nonzero(sizes)]
        return self._by_jet(with_gaps(values, sizes > 0), jets, wanted)

    def soft_drop(self, min_pt: float = 0.0, **settings: Any) -> ak.Array:
        """Groom each inclusive jet by soft drop, and return `msoftdrop`, `ptsoftdrop` and so on.

        `settings` are those of FastJet's `exclusive_jets_softdrop_grooming`, such as `beta`,
        `symmetry_cut` and `R0`.
        """
        return self.substructure(
            lambda each: each.exclusive_jets_softdrop_grooming(1, **settings), min_pt
        )

    def lund_declusterings(self, min_pt: float = 0.0) -> ak.Array:
        """Return, for each inclusive jet, its primary Lund declusterings: `Delta` and `kt`."""
        return self.substructure(
            lambda each: each.exclusive_jets_lund_declusterings(1)[:, 0], min_pt
        )

    def _history(self, n_jets: int | None) -> list[Merges]:
        if isinstance(self._definition, Standard):
            raise InputError(
                "Only spectral and learnt definitions have exclusive jets and a history here."
            )
        if n_jets is not None:
            check_count("The number of jets", n_jets)
        if n_jets not in self._histories:
            self._histories[n_jets] = cluster_events(
                self._momenta, self._counts, self._definition, n_jets, self._workers
            )
        return self._histories[n_jets]

    @cached_property
    def _jets(self) -> Jets:
        return find_jets(self._momenta, self._counts, self._definition, self._workers)

    def _inclusive(self, min_pt: float) -> tuple[Jets, np.ndarray]:
        """Return all jets, and a mask of those that are wanted."""
        return self._jets, self._jets.pt >= min_pt

    def _exclusive(self, n_jets: int) -> tuple[Jets, np.ndarray]:
        labels = final_ids(self._counts, self._history(n_jets))
        jets = Jets.from_labels(self._momenta, self._counts, labels)
        remnants = jets.of_particle[along_beam(self._momenta)]
        return jets, ~np.isin(np.arange(len(jets.event)), remnants)

    def _four_momenta(self, jets: Jets, wanted: np.ndarray) -> ak.Array:
        counts = jets.per_event(wanted, len(self._counts))
        return self._nesting.restore(as_records(jets.momenta[wanted], counts))

    def _by_particle(self, values: Any, jets: Jets, wanted: np.ndarray) -> ak.Array:
        """Nest `values`, one for each particle, by event and by wanted jet."""
        members = ak.unflatten(values[jets.members(wanted)], jets.sizes[wanted])
        return self._by_jet(members, jets, wanted)

    def _by_ghost(self, values: Any, ghosts: "Nesting", min_pt: float) -> ak.Array:
        """Nest `values`, one for each ghost, by event and by the jet that catches the ghost."""
        if not ghosts.is_shaped_like(self._nesting):
            raise InputError(
                "The ghosts need one list for each list of particles, and None where that is None."
            )
        momenta, counts = flatten_momenta(ghosts.particles, "Ghosts")
        if faults := first_faults(momentum_faults(momenta), counts, "ghost", ghosts.positions):
            raise InputError(f"{ghosts.name(min(faults))} {faults[min(faults)]}.")
        jets, of_ghost = cluster_with_ghosts(
            self._momenta, self._counts, momenta, counts, self._definition, self._workers
        )
        wanted = jets.pt >= min_pt
        caught = np.flatnonzero((of_ghost != NO_JET) & np.append(wanted, False)[of_ghost])
        caught = caught[np.argsort(of_ghost[caught], kind="stable")]
        sizes = np.bincount(of_ghost[caught], minlength=len(wanted))[wanted]
        return self._by_jet(ak.unflatten(values[caught], sizes), jets, wanted)

    def _by_jet(self, values: ak.Array, jets: Jets, wanted: np.ndarray) -> ak.Array:
        counts = jets.per_event(wanted, len(self._counts))
        return self._nesting.restore(ak.unflatten(values, counts))


def _nested(particles: Any) -> tuple[Nesting, Events | None]:
    """Return the lists of whatever a user gives as particles, and the `Events` if there are any."""
    if isinstance(particles, pd.DataFrame):
        particles = read(particles)
    events = particles if isinstance(particles, Events) else None
    return Nesting(as_awkward(particles if events is None else events.particles)), events
