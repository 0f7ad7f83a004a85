"""From a generator's full record to visible particles and the partons that tag their jets.

A record has the fields `px`, `py`, `pz`, `E` (GeV), `pdg_id`, `status` (HepMC's: 1 is final, 4 a
beam) and `mother` (the index of the first mother in the same event, or -1). Where the format
allows, `joint` marks entries with several mothers, and `signal` those that leave the hard process.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import column, event_of_each, momentum_faults
from recolab.jets.data.kinematics import COMPONENTS, along_beam, mass

# Neutrinos; gravitons; dark matter; sneutrinos, the lightest neutralino and the gravitino; and the
# stable states of Pythia's hidden valley.
INVISIBLE = (
    *(12, 14, 16, 18, 39, 51, 52, 53, 1000012, 1000014, 1000016, 1000022, 1000039),
    *(4900022, 4900101, 4900111, 4900113, 4900211, 4900213, 5000039),
)
BOSONS = (23, 24, 25, 35, 36)
CASCADE_HEADS = (6, 35, 36)  # resonances that decay through a boson
HISTORY = ("status", "mother", "joint", "signal")
NONE = -1  # in place of a row, where there is none


class Record:
    """The generator's records of several events, with their entries end to end.

    Args:
        columns: For each field of a record, the values of all entries.
        counts: The number of entries in each event.

    Attributes:
        event: Each entry's event.
        start: The row of the first entry of each entry's event.
        status: Each entry's status.
        mother: The row of each entry's first mother among all events' entries, or `NONE`.
        species: The absolute value of each entry's PDG id.
    """

    def __init__(self, columns: Mapping[str, np.ndarray], counts: np.ndarray) -> None:
        self.columns, self.counts = dict(columns), counts
        self.event = event_of_each(counts)
        self.start = (np.cumsum(counts) - counts)[self.event]
        self.status, mother = columns["status"], columns["mother"]
        in_event = (mother >= 0) & (mother < counts[self.event])
        self.mother = np.where(in_event, mother + self.start, NONE)
        self.species = np.abs(columns["pdg_id"])

    @classmethod
    def from_awkward(cls, entries: ak.Array) -> "Record":
        """Make a record from an awkward array with a list of entries for each event."""
        columns = {field: column(entries[field]) for field in entries.fields}
        return cls(columns, ak.to_numpy(ak.num(entries)))

    def particles_and_partons(self, truth: bool) -> tuple[ak.Array, ak.Array | None]:
        """Return the whole final state, invisible particles included, and the partons.

        Without `truth`, the particles are not traced to their bosons, and the partons are None.
        """
        return self.particles((), truth), self.partons() if truth else None

    def particles(self, invisible: Sequence[int] = INVISIBLE, traced: bool = True) -> ak.Array:
        """Return each event's visible final state (status 1), with `index` in the full record.

        The particles keep all of the record's fields but those of `HISTORY`.

        Args:
            invisible: The PDG ids to leave out, of either sign.
            traced: Whether to add `boson`: the index of the boson that each particle descends from,
                if that decays to quarks, and else -1.
        """
        visible = (self.status == 1) & ~np.isin(self.species, invisible)
        more = {"index": self._in_event(np.arange(len(visible)))}
        if traced:
            more["boson"] = self._in_event(self._boson)
        return self._select(visible, [name for name in self.columns if name not in HISTORY], **more)

    def partons(self) -> ak.Array:
        """Return each event's quarks and gluons from the hard process, as `Events` holds them."""
        masses = mass(self._momenta)
        cascade = self._nearest_ancestor(np.isin(self.species, CASCADE_HEADS))
        origins = {}
        for name, ancestor in (("boson", self._boson), ("cascade", cascade)):
            origins[name] = self._in_event(ancestor)
            origins[f"{name}_mass"] = np.where(ancestor == NONE, np.nan, masses[ancestor])
        return self._select(self._is_parton(), [*COMPONENTS, "pdg_id"], **origins)

    def pruned(self) -> ak.Array:
        """Return each event's beams, hard process, bosons that decay to quarks, and final state.

        An entry's `mother` becomes its nearest ancestor among those that are kept.
        """
        kept = np.isin(self.status, (1, 4, 21, 22, 23)) | self._is_hadronic_boson
        ancestor = self._nearest_ancestor(kept)
        before: np.ndarray = np.cumsum(kept) - kept
        mother = np.where(ancestor == NONE, NONE, before[ancestor] - before[self.start])
        return self._select(kept, [*COMPONENTS, "pdg_id", "status"], mother=mother)

    def _is_parton(self) -> np.ndarray:
        """Mark the hard partons: by status 23 in Pythia 8, and else from the record's shape."""
        coloured = is_coloured(self.species)
        hard = self.status == 23
        by_pythia = self._in_any((self.status > 20) & (self.status < 100))
        if not by_pythia.all():
            from_top = self._decays_of((6,)) & (self.species != 21)
            others = self._hard_process() | from_top | self._decays_of(BOSONS)
            hard = np.where(by_pythia, hard, others & ~along_beam(self._momenta))
        return self._from_boson | (hard & coloured)

    def _hard_process(self) -> np.ndarray:
        """Mark the `signal` entries, or else the products of the hardest elementary collision.

        Sherpa and Pythia 6 give those products status 3, and Herwig gives them no mark.
        """
        signal, joint = self._marked("signal"), self._marked("joint") & (self.mother != NONE)
        elementary = (self.species < 80) | (self.species // 1_000_000 % 1000 > 0)
        made = joint & (self.species[self.mother] <= 22)
        scale = np.sqrt(np.abs(self.columns["E"] ** 2 - self.columns["pz"] ** 2))  # transverse mass
        # Herwig's record also holds the spacelike partons of its initial-state showers.
        physical = ~np.any([*momentum_faults(self._momenta).values()], axis=0)
        scale = np.where(
            elementary & physical, np.nan_to_num(scale) + 1e9 * (self.status == 3), -np.inf
        )
        hardness = np.bincount(self.mother[made], scale[made], len(scale))
        hardest = np.zeros(len(self.counts))
        np.maximum.at(hardest, self.event, hardness)
        found = made & (hardness[self.mother] == hardest[self.event])
        return np.where(self._in_any(signal), signal, found)

    @cached_property
    def _momenta(self) -> np.ndarray:
        return np.stack([self.columns[field] for field in COMPONENTS], axis=-1)

    @cached_property
    def _from_boson(self) -> np.ndarray:
        return self._decays_of(BOSONS) & (self.species >= 1) & (self.species <= 5)

    @cached_property
    def _is_hadronic_boson(self) -> np.ndarray:
        return np.bincount(self.mother[self._from_boson], minlength=len(self.mother)) > 0

    @cached_property
    def _boson(self) -> np.ndarray:
        return self._nearest_ancestor(self._is_hadronic_boson)

    def _decays_of(self, species: Sequence[int]) -> np.ndarray:
        alone = (self.mother != NONE) & ~self._marked("joint")
        return alone & np.isin(self.species[self.mother], species)

    def _marked(self, field: str) -> np.ndarray:
        return self.columns.get(field, np.zeros(len(self.event), bool))

    def _in_any(self, marked: np.ndarray) -> np.ndarray:
        """For each entry, whether one of its event is `marked`."""
        return np.bincount(self.event[marked], minlength=len(self.counts))[self.event] > 0

    def _select(self, kept: np.ndarray, fields: list[str], **more: np.ndarray) -> ak.Array:
        columns = {field: self.columns[field] for field in fields} | more
        rows = np.flatnonzero(kept)
        entries = ak.zip({field: values[rows] for field, values in columns.items()})
        return ak.unflatten(entries, np.bincount(self.event[rows], minlength=len(self.counts)))

    def _in_event(self, entry: np.ndarray) -> np.ndarray:
        return np.where(entry == NONE, NONE, entry - self.start).astype(np.int32)

    def _nearest_ancestor(self, wanted: np.ndarray) -> np.ndarray:
        """For each entry, the closest `wanted` one up its line of first mothers, or `NONE`."""
        ancestor = self.mother.copy()
        climbing = np.arange(len(ancestor))
        # Each pass doubles the generations covered. A bound, since some records hold loops.
        for _ in range(int(self.counts.max(initial=0)).bit_length()):
            climbing = climbing[(ancestor[climbing] != NONE) & ~wanted[ancestor[climbing]]]
            ancestor[climbing] = ancestor[ancestor[climbing]]
        return np.where(wanted[ancestor], ancestor, NONE)


def is_coloured(pdg_id: np.ndarray) -> np.ndarray:
    """Return a mask of the PDG ids that are a gluon's, or a quark's from d to b of either sign."""
    return ((np.abs(pdg_id) >= 1) & (np.abs(pdg_id) <= 5)) | (pdg_id == 21)
