"""`Events`, the container of TPC hits that readers and the simulator fill and all models take."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recolab.sources.reading import ReadLog, event_name
from recolab.tpc.data.calibration import AS_TRAINED, Stretch
from recolab.tpc.data.detector import Detector

TAGS = ("run", "lumi")  # with its file, these tell an event from others of the same number
UNKNOWN = "unknown"  # what a classifier says in place of a class
RunName = tuple[str, str]  # a file, and the run in it or ""


class Layout(NamedTuple):
    """Where one event's hits were in the input, so that results for hits can follow that order.

    Attributes:
        is_marker: For each hit of the input, whether it is the marker of an unmapped pad. Markers
            are not among `Events.points`.
        table: The name of the input table, if that interleaves the rows of different events;
            otherwise "".
        lines: The row of each of the event's hits in such a table; otherwise None.
    """

    is_marker: np.ndarray
    table: str = ""
    lines: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """The hits of many events, as `recolab.tpc.read` returns them.

    It is a sequence: `events[i]` and iteration give one event's (hits, 4) array. A slice, a mask or
    a list of rows gives `Events` again. Rows count from 0, and need not be the events' `numbers`.

    Attributes:
        points: (hits, 4) float32 x, y, z in mm and charge, event after event. No calibration is
            applied to them.
        lengths: (events,) int64, each event's number of hits, which may be 0.
        numbers: (events,) int64, each event's number in its file.
        files: (events,) the name of each event's file.
        tags: The events' `run` and `lumi`, each as (events,) strings, where the input has them.
        detector: The detector that the events are from, if it is known.
        read_log: The record of what their reading left out, if they were read.
        stretches: (events,) each event's `Stretch`: the part of its run, with one calibration, that
            it belongs to. With None, as for a simulation, a network assumes its default
            calibration.
        layouts: (events,) a `Layout` or None for each event. Only a reader's chunks have them.
        integrals: (hits,) float32, the integral of each hit's peak, where the input has it beside
            the amplitude, as Spyral's clouds do. It is NaN for a hit without one.
    """

    points: np.ndarray
    lengths: np.ndarray
    numbers: np.ndarray
    files: np.ndarray
    tags: Mapping[str, np.ndarray] = field(default_factory=dict)
    detector: Detector | None = None
    read_log: ReadLog | None = None
    stretches: np.ndarray | None = None
    layouts: np.ndarray | None = None
    integrals: np.ndarray | None = None

    @classmethod
    def from_clouds(
        cls, clouds: Sequence[np.ndarray], numbers: ArrayLike | None = None, file: str = ""
    ) -> Self:
        """Gather arrays of hits into `Events`, with none of the checks of `recolab.tpc.read`.

        Args:
            clouds: A (hits, 4) array of x, y, z and charge for each event.
            numbers: The events' numbers; with None, they count from 0.
            file: The name that all events get as their file.
        """
        return cls(
            np.concatenate([np.empty((0, 4)), *clouds], dtype=np.float32),
            np.array([len(cloud) for cloud in clouds], np.int64),
            np.arange(len(clouds)) if numbers is None else np.asarray(numbers, np.int64),
            np.array([file] * len(clouds), object),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more `Events`, in their order.

        The result has no `layouts`, and a `detector` or `read_log` only if all parts share it.
        """
        fields = [(part.points, part.lengths, part.numbers, part.files) for part in parts]
        points, lengths, numbers, files = map(np.concatenate, zip(*fields, strict=True))
        tags = {}
        for tag in TAGS:
            if any(tag in part.tags for part in parts):
                values = [part.tags.get(tag, np.full(len(part), "", object)) for part in parts]
                tags[tag] = np.concatenate(values)
        detector = parts[0].detector if len({part.detector for part in parts}) == 1 else None
        read_log = parts[0].read_log if len({id(part.read_log) for part in parts}) == 1 else None
        stretches = None
        if any(part.stretches is not None for part in parts):
            stretches = np.concatenate([part._stretches() for part in parts])
        integrals = joined_integrals([(part.points, part.integrals) for part in parts])
        about = tags, detector, read_log, stretches
        return cls(points, lengths, numbers, files, *about, integrals=integrals)

    @cached_property
    def starts(self) -> np.ndarray:
        """(events + 1,) row numbers: event i is `points[starts[i] : starts[i + 1]]`."""
        return np.concatenate([[0], self.lengths.cumsum()])

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.cloud(index) for index in range(len(self)))

    @overload
    def __getitem__(self, which: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, which: np.ndarray | slice | list[int]) -> Self: ...
    def __getitem__(self, which: int | np.ndarray | slice | list[int]) -> np.ndarray | Self:
        """Return the hits of the event in one row, or the `Events` in several rows."""
        if isinstance(which, int | np.integer):
            return self.cloud(range(len(self))[which])
        hits = self.hits_of(which)
        return replace(
            self,
            points=self.points.take(hits, axis=0),
            integrals=None if self.integrals is None else self.integrals[hits],
            lengths=self.lengths[which],
            numbers=self.numbers[which],
            files=self.files[which],
            stretches=None if self.stretches is None else self.stretches[which],
            layouts=None if self.layouts is None else self.layouts[which],
            tags={tag: values[which] for tag, values in self.tags.items()},
        )

    def __repr__(self) -> str:
        files = list(filter(None, dict.fromkeys(self.files)))
        origin = f"{len(files):,} files" if len(files) > 1 else "".join(files)
        skipped = len(self.read_log.skipped) if self.read_log else 0
        facts = [
            f"{len(self):,} events",
            f"{len(self.points):,} hits",
            self.detector.title if self.detector else "",
            f"from {origin}" if origin else "",
            f"{skipped:,} skipped (see .read_log.skipped_table())" if skipped else "",
        ]
        return f"<Events: {', '.join(filter(None, facts))}>"

    def with_hits(self, points: np.ndarray, lengths: np.ndarray) -> Self:
        """Return the same events with other `points` and `lengths`, and so without `integrals`."""
        return replace(self, points=points, lengths=lengths, integrals=None)

    def cloud(self, index: int) -> np.ndarray:
        """Return the (hits, 4) array of the event in row `index`, as a view of `points`."""
        return self.points[self.starts[index] : self.starts[index + 1]]

    def hits_of(self, which: np.ndarray | slice | list[int]) -> np.ndarray:
        """Return the indices into `points` of the selected events' hits, event after event.

        Args:
            which: A boolean mask, a slice or a list of the events' rows.
        """
        lengths = self.lengths[which]
        shifts = self.starts[:-1][which] - (lengths.cumsum() - lengths)
        return np.arange(lengths.sum()) + shifts.repeat(lengths)

    def identity(self) -> pd.DataFrame:
        """Return a row for each event: its `file`, any `run` and `lumi`, and `event` number."""
        return pd.DataFrame({"file": self.files, **self.tags, "event": self.numbers})

    def name(self, index: int) -> str:
        """Return the name of the event in row `index` for a message, such as "a.h5, event 7"."""
        tags = {tag: values[index] for tag, values in self.tags.items()}
        return event_name(self.files[index], self.numbers[index], **tags)

    def rows_by_run(self) -> dict[RunName, np.ndarray]:
        """Return the rows of each run's events, by (file, run). With no `run` tag, a run is ""."""
        if len(self) and "run" not in self.tags and (self.files == self.files[0]).all():
            return {(self.files[0], ""): np.arange(len(self))}  # as in most chunks of a long run
        names = pd.DataFrame({"file": self.files, "run": self.tags.get("run", "")}, dtype=object)
        return names.groupby(["file", "run"], sort=False).indices

    def by_stretch(self) -> list[tuple[np.ndarray, Stretch]]:
        """Return a (rows, `Stretch`) pair for each stretch, in order of first appearance.

        Events with no `stretches` form one group, whose stretch is `AS_TRAINED`.
        """
        codes, stretches = pd.factorize(self._stretches())
        rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        return list(zip(rows, stretches, strict=False))

    def _stretches(self) -> np.ndarray:
        return np.full(len(self), AS_TRAINED) if self.stretches is None else self.stretches

    def to_frame(self) -> pd.DataFrame:
        """Return a table with a row for each hit: its event's `identity`, `x`, `y`, `z` and `q`."""
        owners = self.identity().iloc[np.arange(len(self)).repeat(self.lengths)]
        return owners.reset_index(drop=True).join(pd.DataFrame(self.points, columns=[*"xyzq"]))

    def without(self, bad: np.ndarray, problem: str | Callable[[np.ndarray], str]) -> Self:
        """Return the events that are not `bad`, and record each bad one in `read_log`.

        Args:
            bad: (events,) True for each event that cannot be used.
            problem: The words that follow a bad event's name, such as "has no hits"; or a function
                that gives those words from the event's hits.

        Raises:
            InputError: If any event is bad, unless the events were read with `skip_bad_events`.
        """
        for row in np.flatnonzero(bad).tolist():
            words = problem if isinstance(problem, str) else problem(self.cloud(row))
            tags = {tag: values[row] for tag, values in self.tags.items()}
            log = self.read_log or ReadLog()
            log.bad_event(self.files[row], int(self.numbers[row]), words, **tags)
        return self[~bad] if bad.any() else self

    def batches(self, max_events: int, max_hits: int) -> Iterator[Self]:
        """Yield the events in their order, at most `max_events` and `max_hits` at a time.

        An event that alone has more than `max_hits` is a batch of its own.
        """
        first = 0
        while first < len(self):
            fitting = int(self.starts.searchsorted(self.starts[first] + max_hits, "right")) - 1
            last = min(max(fitting, first + 1), first + max_events)
            yield self[first:last]
            first = last

    def fingerprints(self) -> np.ndarray:
        """Compute an int64 hash of each event's hits, by which a model recognises training events.

        It depends neither on the event's file and number nor on the order of its hits.
        """
        ordered = (cloud[np.lexsort(cloud.T)].tobytes() for cloud in self)
        digests = [hashlib.blake2b(content, digest_size=8).digest() for content in ordered]
        return np.frombuffer(b"".join(digests), "<i8")


def joined_integrals(parts: Sequence[tuple[np.ndarray, np.ndarray | None]]) -> np.ndarray | None:
    """Join the integrals of (hits, integrals) pairs, with NaN for a part that has none.

    Returns:
        (hits,) float32, or None if no part has any.
    """
    if all(own is None for _, own in parts):
        return None
    filled = [np.full(len(hits), np.nan) if own is None else own for hits, own in parts]
    return np.concatenate(filled, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Labelled:
    """Events with a class for each. A slice or a mask gives `Labelled` again.

    Attributes:
        events: The events.
        labels: (events,) the name of each event's class.
    """

    events: Events
    labels: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Labelled"]) -> "Labelled":
        """Join one or more sets of labelled events, in their order."""
        labels = np.concatenate([part.labels for part in parts])
        return cls(Events.concatenate([part.events for part in parts]), labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: np.ndarray | slice) -> "Labelled":
        return Labelled(self.events[which], self.labels[which])

    @property
    def classes(self) -> list[str]:
        """The distinct labels, sorted."""
        return sorted(set(self.labels.tolist()))
