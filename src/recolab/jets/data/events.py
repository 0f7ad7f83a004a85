"""The container that every reader and the simulation fill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.jets.data.arrays import with_vectors
from recolab.sources.reading import ReadLog, Skipped, event_name

PARTIAL = "these events hold only their jets' constituents"  # for messages, where not `whole`
PILEUP_FIELDS = ("charged_pileup", "puppi_weight")
PARTON_FIELDS = {
    **dict.fromkeys(("px", "py", "pz", "E", "boson_mass", "cascade_mass"), np.float64),
    **dict.fromkeys(("pdg_id", "boson", "cascade"), np.int32),
}


@dataclass(frozen=True, repr=False, eq=False)
class Events:
    """The particles, truth and labels of events that were read or simulated.

    The awkward arrays have one list for each event, of records with px, py, pz and E in GeV. A
    slice, a mask or an array of positions chooses events, as in `events[:100]`.

    Attributes:
        labels: A row for each event, with its `file` and its `event` number; and its `run`, `lumi`
            and `weight` where known.
        particles: The visible particles, each with its `index` in the event as it was read. Where
            the input provides them, they also have `pdg_id`, the `boson` that they descend from,
            `charged_pileup` and `puppi_weight`.
        partons: The quarks and gluons that leave the hard process, with their `pdg_id`. `boson` and
            `cascade` (a top or a heavy Higgs) are ids within the event of the resonances that made
            them, or -1; `boson_mass` and `cascade_mass` are those resonances' masses.
        without_pileup: The true particles of the hard collision alone, where known.
        read_log: The events and files that reading skipped. Slices share this log.
        whole: True for complete events, and False if only the constituents of jets were stored.
    """

    labels: pd.DataFrame
    particles: ak.Array
    partons: ak.Array
    without_pileup: ak.Array | None = None
    read_log: ReadLog = field(default_factory=ReadLog)
    whole: bool = True

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> "Events":
        """Join events in order. The particles keep only the fields that all parts have.

        `without_pileup` is kept only if all parts have it, and the `read_log` is the first part's.
        """
        if len(parts) == 1:
            return parts[0]
        fields = [
            name
            for name in parts[0].particles.fields
            if all(name in part.particles.fields for part in parts)
        ]
        particles = ak.concatenate([part.particles[fields] for part in parts])
        truths = [part.without_pileup for part in parts if part.without_pileup is not None]
        return cls(
            _joined([part.labels for part in parts]),
            ak.with_name(particles, "Momentum4D"),
            ak.concatenate([part.partons for part in parts]),
            ak.concatenate(truths) if len(truths) == len(parts) else None,
            parts[0].read_log,
            all(part.whole for part in parts),
        )

    @property
    def weights(self) -> np.ndarray:
        """Each event's weight, which is 1 if the events have none."""
        return self.labels["weight"].to_numpy() if "weight" in self.labels else np.ones(len(self))

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        skipped = len(self.read_log.skipped)
        note = f"; {skipped:,} skipped (see .read_log.skipped_table())" if skipped else ""
        return f"<{len(self):,} events of {ak.sum(ak.num(self.particles)):,} particles{note}>"

    def __getitem__(self, rows: slice | np.ndarray) -> "Events":
        if not isinstance(rows, slice) and np.ndim(rows) != 1:
            raise InputError("Choose events by a slice or an array. One event is .particles[n].")
        if isinstance(rows, np.ma.MaskedArray):  # a masked entry chooses no event
            rows = rows.filled(False) if rows.dtype == bool else rows.compressed()
        truth = None if self.without_pileup is None else self.without_pileup[rows]
        labels = self.labels.iloc[rows].reset_index(drop=True)
        particles, partons = self.particles[rows], self.partons[rows]
        return Events(labels, particles, partons, truth, self.read_log, self.whole)

    def with_vectors(self) -> "Events":
        """Return a copy whose four-momenta have the `vector` package's `.pt`, `.mass` and so on."""
        truth = None if self.without_pileup is None else with_vectors(self.without_pileup)
        particles, partons = with_vectors(self.particles), with_vectors(self.partons)
        return replace(self, particles=particles, partons=partons, without_pileup=truth)

    def with_particles(self, particles: ak.Array) -> "Events":
        """Return the same events with other `particles`, which need a list for each event."""
        return replace(self, particles=particles)

    def skip_faulty(self, faults: Mapping[int, str]) -> "Events":
        """Return the events without the faulty ones, which are added to the shared `read_log`.

        Args:
            faults: From an event's position to its fault, in words that follow the event's name.

        Raises:
            InputError: If there is a fault, and the log does not skip bad events.
        """
        if not faults:
            return self
        for position in sorted(faults):
            file, number, run, lumi = self._identity(position)
            if Skipped(str(file), run, lumi, number) in self.read_log.skipped:
                number = f"{number} (again, as skip {len(self.read_log.skipped) + 1})"
            self.read_log.bad_event(file, number, faults[position], run, lumi)
        return self[np.setdiff1d(np.arange(len(self)), list(faults))]

    def name_event(self, position: int) -> str:
        """Return what messages call the event at `position`, such as "a.root, run 3, event 7"."""
        return event_name(*self._identity(position))

    def _identity(self, position: int) -> tuple[str, Any, str, str]:
        label = self.labels.iloc[[position]].astype(object).iloc[0].dropna()
        return label["file"], label["event"], str(label.get("run", "")), str(label.get("lumi", ""))


def _joined(labels: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join the labels of files, which may name a run by a number, by a word or not at all."""
    joined = pd.concat([part.astype(object) for part in labels], ignore_index=True)
    weights = {"weight": joined["weight"].astype(float).fillna(1.0)} if "weight" in joined else {}
    joined = joined[[name for name in ("file", "run", "lumi", "event") if name in joined]]
    joined = joined.convert_dtypes()
    mixed = [name for name in joined if joined[name].dtype == object]
    return joined.astype(dict.fromkeys(mixed, "string")).assign(**weights)
