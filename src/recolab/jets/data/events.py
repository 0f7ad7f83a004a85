"""The container that every reader and the simulation fill."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import awkward as ak
import numpy as np
import pandas as pd

from recolab.jets.arrays import as_records, flatten_momenta

PARTICLE_EXTRAS = ("index", "boson", "charged_pileup", "puppi_weight")
PARTON_FIELDS = {
    **dict.fromkeys(("px", "py", "pz", "E", "boson_mass", "cascade_mass"), np.float64),
    **dict.fromkeys(("pdg_id", "boson", "cascade"), np.int32),
}


@dataclass(frozen=True)
class Events:
    """Awkward arrays with one list an event. Momenta are px, py, pz and E, in GeV.

    Attributes:
        labels: The `file` and the `event` number, for messages and output.
        particles: With their `index` in the event as it was read and, where the source knows them,
            the `boson` that they descend from, `charged_pileup` and `puppi_weight`.
        partons: The quarks and gluons that leave the hard process, with their `pdg_id`. `boson`
            and `cascade` (a top or a heavy Higgs) are ids within the event of the resonances that
            made them, or -1; `boson_mass` and `cascade_mass` are those resonances' masses.
        without_pileup: The true particles of the hard collision alone, where known.
    """

    labels: pd.DataFrame
    particles: ak.Array
    partons: ak.Array
    without_pileup: ak.Array | None = None

    @classmethod
    def checked(
        cls,
        file: str,
        numbers: Sequence[int] | np.ndarray,
        particles: ak.Array,
        partons: ak.Array | None = None,
        without_pileup: ak.Array | None = None,
    ) -> "Events":
        """From records in any coordinates. A bad momentum is an error that names its event."""

        def tidy(records: ak.Array) -> ak.Array:
            momenta, counts = flatten_momenta(records, lambda at: f"{file}, event {numbers[at]}")
            extras = {"index": ak.local_index(records)} | {
                field: records[field] for field in PARTICLE_EXTRAS if field in records.fields
            }
            return as_records(momenta, counts, **{k: column(v) for k, v in extras.items()})

        if partons is None:
            none = ak.zip({field: np.empty(0, kind) for field, kind in PARTON_FIELDS.items()})
            partons = ak.unflatten(none, np.zeros(len(numbers), np.int64))
        return cls(
            pd.DataFrame({"file": file, "event": numbers}),
            tidy(particles),
            partons,
            None if without_pileup is None else tidy(without_pileup),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> "Events":
        """Keeps only what all the parts know."""
        fields = [
            field
            for field in parts[0].particles.fields
            if all(field in part.particles.fields for part in parts)
        ]
        truths = [part.without_pileup for part in parts if part.without_pileup is not None]
        return cls(
            pd.concat([part.labels for part in parts], ignore_index=True),
            ak.concatenate([part.particles[fields] for part in parts]),
            ak.concatenate([part.partons[list(PARTON_FIELDS)] for part in parts]),
            ak.concatenate([truth[["px", "py", "pz", "E", "index"]] for truth in truths])
            if len(truths) == len(parts)
            else None,
        )

    def __len__(self) -> int:
        return len(self.labels)

    def head(self, count: int | None) -> "Events":
        truth = None if self.without_pileup is None else self.without_pileup[:count]
        return Events(self.labels[:count], self.particles[:count], self.partons[:count], truth)

    def with_particles(self, particles: ak.Array) -> "Events":
        return replace(self, particles=particles)

    def name_event(self, position: int) -> str:
        return "{}, event {}".format(*self.labels.iloc[position])


def column(values: ak.Array) -> np.ndarray:
    """One field of all events' entries, end to end."""
    return ak.to_numpy(ak.flatten(values), allow_missing=False)
