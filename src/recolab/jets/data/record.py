"""From a generator's full record to visible particles and the partons that tag their jets.

A record is an awkward array of events by entries, with the fields `px`, `py`, `pz`, `E` (GeV),
`pdg_id`, `status` (HepMC's: 1 is final, 23 leaves the hard process) and `mother` (the index of the
first mother in the same event, or -1).
"""

import awkward as ak
import numpy as np

from recolab.jets.arrays import event_of_each
from recolab.jets.kinematics import COMPONENTS, mass

INVISIBLE = (12, 14, 16, 1000022, 1000039)  # neutrinos, the lightest neutralino, the gravitino
BOSONS = (23, 24, 25, 35, 36)
CASCADE_HEADS = (6, 35, 36)  # resonances that decay through a boson
NONE = -1


def split_record(record: ak.Array) -> tuple[ak.Array, ak.Array]:
    """The `particles` and `partons` of `Events`. Particles keep any further fields."""
    counts = ak.to_numpy(ak.num(record))
    flat = {field: ak.to_numpy(ak.flatten(record[field])) for field in record.fields}
    event = event_of_each(counts)
    start = (np.cumsum(counts) - counts)[event]
    mother = np.where(flat["mother"] < 0, NONE, flat["mother"] + start)
    species = np.abs(flat["pdg_id"])

    is_quark = (species >= 1) & (species <= 5)
    from_boson = is_quark & (mother != NONE) & np.isin(species[mother], BOSONS)
    is_parton = from_boson | ((flat["status"] == 23) & (is_quark | (species == 21)))
    is_visible = (flat["status"] == 1) & ~np.isin(species, INVISIBLE)

    is_hadronic_boson = np.isin(np.arange(len(mother)), mother[from_boson])
    boson = _nearest_ancestor(mother, is_hadronic_boson)
    cascade = _nearest_ancestor(mother, np.isin(species, CASCADE_HEADS))
    masses = mass(np.stack([flat[field] for field in COMPONENTS], axis=-1))

    def in_event(ancestor: np.ndarray) -> np.ndarray:
        return np.where(ancestor == NONE, NONE, ancestor - start).astype(np.int32)

    def select(kept: np.ndarray, **columns: np.ndarray) -> ak.Array:
        columns = {field: flat[field] for field in (*COMPONENTS, "pdg_id")} | columns
        rows = ak.zip({field: column[kept] for field, column in columns.items()})
        return ak.unflatten(rows, np.bincount(event[kept], minlength=len(counts)))

    partons = select(
        is_parton,
        boson=in_event(boson),
        boson_mass=np.where(boson == NONE, np.nan, masses[boson]),
        cascade=in_event(cascade),
        cascade_mass=np.where(cascade == NONE, np.nan, masses[cascade]),
    )
    extras = {field: flat[field] for field in flat if field not in ("status", "mother")}
    return select(is_visible, boson=in_event(boson), **extras), partons


def _nearest_ancestor(mother: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each entry, the closest `wanted` one up its line of first mothers, or `NONE`."""
    ancestor = mother.copy()
    # Each pass doubles the generations covered. A bound, since some records hold loops.
    for _ in range(len(mother).bit_length()):
        climbing = np.flatnonzero((ancestor != NONE) & ~wanted[ancestor])
        ancestor[climbing] = ancestor[ancestor[climbing]]
    return np.where(wanted[ancestor], ancestor, NONE)
