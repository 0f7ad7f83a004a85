"""From a generator's full record to visible particles and the partons that tag their jets.

A record is an awkward array of events by entries, with the fields `px`, `py`, `pz`, `E` (GeV),
`pdg_id`, `status` (HepMC's: 1 is final, 4 a beam, 23 leaves the hard process) and `mother` (the
index of the first mother in the same event, or -1).
"""

import awkward as ak
import numpy as np

from recolab.jets.arrays import column, event_of_each
from recolab.jets.kinematics import COMPONENTS, mass

INVISIBLE = (12, 14, 16, 1000022, 1000039)  # neutrinos, the lightest neutralino, the gravitino
BOSONS = (23, 24, 25, 35, 36)
CASCADE_HEADS = (6, 35, 36)  # resonances that decay through a boson
NONE = -1


class Record:
    """The entries of all events end to end, so that `mother` points across the whole array."""

    def __init__(self, record: ak.Array) -> None:
        self.counts = ak.to_numpy(ak.num(record))
        self.columns = {field: column(record[field]) for field in record.fields}
        self.event = event_of_each(self.counts)
        self.start = (np.cumsum(self.counts) - self.counts)[self.event]
        self.status, mother = self.columns["status"], self.columns["mother"]
        in_event = (mother >= 0) & (mother < self.counts[self.event])
        self.mother = np.where(in_event, mother + self.start, NONE)

        self.species = np.abs(self.columns["pdg_id"])
        is_quark = (self.species >= 1) & (self.species <= 5)
        from_boson = is_quark & in_event & np.isin(self.species[self.mother], BOSONS)
        self.is_parton = from_boson | ((self.status == 23) & (is_quark | (self.species == 21)))
        self.is_hadronic_boson = np.isin(np.arange(len(mother)), self.mother[from_boson])

    def particles(self) -> ak.Array:
        """The visible final state, with any further fields of the record."""
        visible = (self.status == 1) & ~np.isin(self.species, INVISIBLE)
        return self._select(
            visible,
            [field for field in self.columns if field not in ("status", "mother")],
            index=self._in_event(np.arange(len(visible))),
            boson=self._in_event(self._nearest_ancestor(self.is_hadronic_boson)),
        )

    def partons(self) -> ak.Array:
        masses = mass(np.stack([self.columns[field] for field in COMPONENTS], axis=-1))
        resonances = {
            "boson": self.is_hadronic_boson,
            "cascade": np.isin(self.species, CASCADE_HEADS),
        }
        origins = {}
        for name, wanted in resonances.items():
            ancestor = self._nearest_ancestor(wanted)
            origins[name] = self._in_event(ancestor)
            origins[f"{name}_mass"] = np.where(ancestor == NONE, np.nan, masses[ancestor])
        return self._select(self.is_parton, [*COMPONENTS, "pdg_id"], **origins)

    def pruned(self) -> ak.Array:
        """The record without its showers: beams, hard process, decaying bosons and final state."""
        kept = np.isin(self.status, (1, 4, 21, 22, 23)) | self.is_hadronic_boson
        ancestor = self._nearest_ancestor(kept)
        before: np.ndarray = np.cumsum(kept) - kept
        mother = np.where(ancestor == NONE, NONE, before[ancestor] - before[self.start])
        return self._select(kept, [*COMPONENTS, "pdg_id", "status"], mother=mother)

    def _select(self, kept: np.ndarray, fields: list[str], **more: np.ndarray) -> ak.Array:
        columns = {field: self.columns[field] for field in fields} | more
        rows = ak.zip({field: values[kept] for field, values in columns.items()})
        return ak.unflatten(rows, np.bincount(self.event[kept], minlength=len(self.counts)))

    def _in_event(self, entry: np.ndarray) -> np.ndarray:
        return np.where(entry == NONE, NONE, entry - self.start).astype(np.int32)

    def _nearest_ancestor(self, wanted: np.ndarray) -> np.ndarray:
        """For each entry, the closest `wanted` one up its line of first mothers, or `NONE`."""
        ancestor = self.mother.copy()
        # Each pass doubles the generations covered. A bound, since some records hold loops.
        for _ in range(int(self.counts.max(initial=0)).bit_length()):
            climbing = np.flatnonzero((ancestor != NONE) & ~wanted[ancestor])
            ancestor[climbing] = ancestor[ancestor[climbing]]
        return np.where(wanted[ancestor], ancestor, NONE)
