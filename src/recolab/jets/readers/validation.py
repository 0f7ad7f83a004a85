"""The settings of reading, and the checks that every format's events pass through."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.jets.data.arrays import (
    check_order,
    check_unit,
    column,
    event_of_each,
    first_faults,
    flatten_momenta,
    momentum_faults,
    plain_records,
    positions,
)
from recolab.jets.data.events import PARTON_FIELDS, PILEUP_FIELDS, Events
from recolab.jets.data.kinematics import COMPONENTS
from recolab.jets.data.record import INVISIBLE
from recolab.settings import check_choice
from recolab.sources.reading import ReadLog, SettingError

CHUNK = 200_000  # particles that a reader hands on at a time, roughly
IN_GEV = {"gev": 1.0, "mev": 1e-3}
AUTO = "auto"
LIKE_WEIGHT = re.compile(r"(?i)weight|wgt")
MOST_LISTED = 40  # names in a message


def listed(names: Sequence[str], likely: re.Pattern[str]) -> str:
    """Join up to `MOST_LISTED` names for a message, preferring those that match `likely`."""
    if len(names) <= MOST_LISTED:
        return ", ".join(names)
    shown = sorted(names, key=lambda name: not likely.search(name))[:MOST_LISTED]
    return f"{', '.join(shown)} and {len(names) - MOST_LISTED:,} more"


@dataclass(frozen=True)
class ReaderSettings:
    """The settings under `data.reader`.

    Attributes:
        skip_bad_events: Whether to list bad events and unreadable files, and go on without them.
        unit: The unit of the input, "GeV" or "MeV", which overrules what a file states. None means
            the file's own unit, or GeV if it states none. The events are always converted to GeV.
        weight: The name of the events' weight. "auto" is the nominal one, and None ignores weights.
        invisible: The PDG ids to drop, of either sign.
        tree: The tree of a ROOT file. None is `Delphes`, `Events` or the only one.
        collection: The prefix of the particles' columns, or Delphes collections joined by "+". None
            finds the particles by their names.
        whole: False if the events hold only jets' constituents. None judges NanoAOD by its content,
            and takes all other events as whole.
    """

    skip_bad_events: bool = False
    unit: str | None = None
    weight: str | None = AUTO
    invisible: Sequence[int] = INVISIBLE
    tree: str | None = None
    collection: str | None = None
    whole: bool | None = None

    def __post_init__(self) -> None:
        for name, value in (("skip_bad_events", self.skip_bad_events), ("whole", self.whole or 0)):
            if value not in (True, False):
                raise InputError(f"{name} must be true or false, not {value}.")
        if self.unit is not None and str(self.unit).lower() not in IN_GEV:
            check_choice("unit", self.unit, ("GeV", "MeV"))
        codes = self.invisible
        if not isinstance(codes, Sequence) or not all(isinstance(c, Integral) for c in codes):
            raise InputError(f"invisible must be a list of PDG ids such as [12,14], not {codes!r}.")
        object.__setattr__(self, "invisible", tuple(sorted({abs(code) for code in codes})))


@dataclass
class ReadContext:
    """The state of one pass over the input, which the readers of all formats share.

    A reader hands each chunk of what it has parsed to `checked_events`.

    Attributes:
        settings: The user's settings.
        log: Collects bad events and remarks, or stops the reading at the first bad event.
        events_left: How many more events may be read, bad ones included; None for no limit.
        workers: The number of processes that may parse.
        truth: Whether the partons and the true particles are wanted.
        seen: How many events have been read, bad ones included.
    """

    settings: ReaderSettings = field(default_factory=ReaderSettings)
    log: ReadLog = field(default_factory=ReadLog)
    events_left: int | None = None
    workers: int = 1
    truth: bool = True
    seen: int = 0
    _with_final_state: set[str | Path] = field(default_factory=set)  # files

    def refuse_setting(self, source: object, name: str) -> None:
        """Raise a `SettingError` if the user set `name`, which means nothing to this `source`."""
        if getattr(self.settings, name) is not None:
            raise SettingError(f"data.reader.{name} has no effect on {source}. Leave it out.")

    def no_such_weight(self, source: object, names: Sequence[str]) -> SettingError:
        """Make the error for a `source` that has the weights `names`, but not the chosen one."""
        shown = listed(names, LIKE_WEIGHT) or "no name"
        return SettingError(
            f"{source} has no weight called {self.settings.weight!r}. It has: {shown}."
        )

    def check_final_state(self, source: str | Path, sizes: np.ndarray, final: ak.Array) -> None:
        """Raise an `InputError` if a generator's file has records but so far no final state.

        Once any event of the file has had a particle of status 1, events with none only get a
        remark in the log.

        Args:
            source: The file.
            sizes: The number of entries in each event's record.
            final: Each event's entries of status 1.
        """
        has_final = ak.to_numpy(ak.num(final)) > 0
        if has_final.any():
            self._with_final_state.add(source)
        lacking = np.count_nonzero((sizes > 0) & ~has_final)
        if not lacking:
            return
        if source not in self._with_final_state:
            raise InputError(
                f"In {source}, no event has a final state: of the {lacking:,} that were read, none "
                "has a particle of status 1. Have the generator write its stable particles."
            )
        self.log.remark(source, "has events with no particle of status 1, which get no jets")

    def checked_events(
        self,
        labels: pd.DataFrame,
        particles: ak.Array,
        partons: ak.Array | None = None,
        without_pileup: ak.Array | None = None,
        *,
        faults: Mapping[int, str] | None = None,
        unit: str | None = None,
        whole: bool = True,
    ) -> Events:
        """Turn a chunk of parsed events into `Events`, in GeV and with only visible particles.

        Faulty events are logged and left out, and events beyond `events_left` are dropped. This
        updates `seen` and `events_left`.

        Args:
            labels: A row for each event, as in `Events`.
            particles: A list of records for each event, in any coordinates.
            partons: The hard partons in the same form, if known.
            without_pileup: The true particles of the hard collisions in the same form, if known.
            faults: By an event's position, a fault that the reader has found.
            unit: The unit that the format states, if any. The user's setting overrules it.
            whole: Whether the format holds whole events. The user's setting overrules it.

        Raises:
            InputError: If an event is faulty and the log does not skip bad events, or if the
                momenta seem to be in the wrong order or unit.
        """
        settings, labels = self.settings, labels.iloc[: self.events_left].reset_index(drop=True)
        found = {place: fault for place, fault in (faults or {}).items() if place < len(labels)}
        source = labels["file"].iloc[0] if len(labels) else ""
        self.seen += len(labels)
        if self.events_left is not None:
            self.events_left -= len(labels)
        if len(labels) and settings.invisible != INVISIBLE and "pdg_id" not in particles.fields:
            raise SettingError(f"data.reader.invisible has no effect: {source} has no PDG ids.")
        scale = IN_GEV[(settings.unit or unit or "GeV").lower()]

        def tidy(records: ak.Array, kind: str, fields: Sequence[str]) -> ak.Array:
            momenta, counts, more = self._visible(records[: len(labels)], fields)
            if scale != 1:
                momenta *= scale
                more |= {name: scale * more[name] for name in more if name.endswith("_mass")}
            wrong = momentum_faults(momenta)
            if kind == "particle":
                check_order(wrong, counts, source)
                if not (settings.unit or unit):
                    check_unit(momenta, counts, source, SettingError)
            for name in more.keys() & PILEUP_FIELDS:
                unsound = ~np.isfinite(more[name]) | (more[name] < 0)
                wrong[f"a {name} that is missing, NaN or negative"] = unsound
            problems = first_faults(wrong, counts, kind, more["index"])
            tidied = plain_records(momenta, counts, **more)
            if kind == "parton":
                return self._without_partons(tidied, [*problems.keys() - found.keys()], source)
            for position, problem in problems.items():
                found.setdefault(position, problem)
            return tidied

        if partons is None:
            none = ak.zip({name: np.empty(0, kind) for name, kind in PARTON_FIELDS.items()})
            partons = ak.unflatten(none, np.zeros(len(labels), np.int64))
        if settings.weight is None:
            labels = labels.drop(columns="weight", errors="ignore")
        elif "weight" in labels:
            for position in np.flatnonzero(~np.isfinite(labels["weight"])).tolist():
                found.setdefault(position, "has a weight that is missing, NaN or infinite")
        particles = tidy(particles, "particle", ("index", "pdg_id", "boson", *PILEUP_FIELDS))
        partons = tidy(partons, "parton", [k for k in PARTON_FIELDS if k not in COMPONENTS])
        if without_pileup is not None:
            without_pileup = tidy(without_pileup, "true particle", ("index", "pdg_id"))
        if settings.whole is not None:
            whole = settings.whole
        events = Events(labels, particles, partons, without_pileup, self.log, whole)
        return events.skip_faulty(found)

    def _without_partons(self, partons: ak.Array, events: list[int], source: str) -> ak.Array:
        """Empty the partons of `events`: an unphysical parton spoils only its event's truth."""
        if not events:
            return partons
        self.log.remark(
            source,
            "has hard partons that are spacelike, of negative energy or NaN. Their events are "
            "kept without partons",
        )
        counts = ak.to_numpy(ak.num(partons))
        return partons[ak.unflatten(~np.isin(event_of_each(counts), events), counts)]

    def _visible(
        self, records: ak.Array, fields: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Return the visible particles' momenta, each event's count, and `index` and `fields`."""
        momenta, counts = flatten_momenta(records)
        more = {"index": positions(counts)}
        more |= {name: column(records[name]) for name in fields if name in records.fields}
        if "pdg_id" not in more:
            return momenta, counts, more
        more["pdg_id"] = np.nan_to_num(more["pdg_id"]).astype(np.int32)  # 0 means unknown
        seen = ~np.isin(np.abs(more["pdg_id"]), self.settings.invisible)
        if "status" in records.fields and (final := column(records["status"]) == 1).any():
            seen &= final  # of a table that holds a whole record
        if seen.all():
            return momenta, counts, more
        counts = np.bincount(event_of_each(counts)[seen], minlength=len(counts))
        return momenta[seen], counts, {name: values[seen] for name, values in more.items()}
