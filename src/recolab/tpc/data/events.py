"""The one container that readers and the simulator fill, and all else consumes."""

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

TAGS = ("run", "lumi")  # what, besides its file, sets an event apart from others of its number
UNKNOWN = "unknown"  # what a classifier says in place of a class
RunName = tuple[str, str]  # a file, and the run in it or ""


class Layout(NamedTuple):
    """How an event's hits stood in the input, where reading has changed that."""

    is_marker: np.ndarray  # for each hit of the input; markers are not among the points
    table: str = ""  # in which events' rows are mixed
    lines: np.ndarray | None = None  # of the hits in that table


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """A sequence of (hits, 4) arrays. A slice, a mask or a list of rows gives `Events` again."""

    points: np.ndarray  # (hits, 4) float32: x, y, z in mm and charge, event after event
    lengths: np.ndarray  # (events,) int64; an event may be empty
    numbers: np.ndarray  # (events,) int64, as in the file
    files: np.ndarray  # (events,) of str
    tags: Mapping[str, np.ndarray] = field(default_factory=dict)  # those TAGS that the input has
    detector: Detector | None = None
    read_log: ReadLog | None = None  # what their reading left out
    stretches: np.ndarray | None = None  # (events,) of `Stretch`; None for a simulation
    layouts: np.ndarray | None = None  # in a reader's chunks: a `Layout` or None for each event

    @classmethod
    def from_clouds(
        cls, clouds: Sequence[np.ndarray], numbers: ArrayLike | None = None, file: str = ""
    ) -> Self:
        """With no checks; `recolab.tpc.read` has them."""
        return cls(
            np.concatenate([np.empty((0, 4)), *clouds], dtype=np.float32),
            np.array([len(cloud) for cloud in clouds], np.int64),
            np.arange(len(clouds)) if numbers is None else np.asarray(numbers, np.int64),
            np.array([file] * len(clouds), object),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        fields = [(part.points, part.lengths, part.numbers, part.files) for part in parts]
        points, lengths, numbers, files = map(np.concatenate, zip(*fields, strict=True))
        tags = {
            tag: np.concatenate([p.tags.get(tag, np.full(len(p), "", object)) for p in parts])
            for tag in TAGS
            if any(tag in part.tags for part in parts)
        }
        detector = parts[0].detector if len({part.detector for part in parts}) == 1 else None
        read_log = parts[0].read_log if len({id(part.read_log) for part in parts}) == 1 else None
        stretches = None
        if any(part.stretches is not None for part in parts):
            stretches = np.concatenate([part._stretches() for part in parts])
        return cls(points, lengths, numbers, files, tags, detector, read_log, stretches)

    @cached_property
    def starts(self) -> np.ndarray:
        """(events + 1,): event i is the rows `starts[i]` to `starts[i + 1]` of `points`."""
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
        """By row, which need not be the event's number."""
        if isinstance(which, int | np.integer):
            return self.cloud(range(len(self))[which])
        return replace(
            self,
            points=self.points[self.hits_of(which)],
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
            origin and f"from {origin}",
            f"{skipped:,} skipped (see .read_log.skipped_table())" if skipped else "",
        ]
        return f"<Events: {', '.join(filter(None, facts))}>"

    def cloud(self, index: int) -> np.ndarray:
        return self.points[self.starts[index] : self.starts[index + 1]]

    def hits_of(self, which: np.ndarray | slice | list[int]) -> np.ndarray:
        """The rows of `points` that belong to these events, event after event."""
        lengths = self.lengths[which]
        shifts = self.starts[:-1][which] - (lengths.cumsum() - lengths)
        return np.arange(lengths.sum()) + shifts.repeat(lengths)

    def identity(self) -> pd.DataFrame:
        """A row an event: `file`, then `run` and `lumi` if the input has them, and `event`."""
        return pd.DataFrame({"file": self.files, **self.tags, "event": self.numbers})

    def name(self, index: int) -> str:
        tags = {tag: values[index] for tag, values in self.tags.items()}
        return event_name(self.files[index], self.numbers[index], **tags)

    def rows_by_run(self) -> dict[RunName, np.ndarray]:
        names = pd.DataFrame({"file": self.files, "run": self.tags.get("run", "")}, dtype=object)
        return names.groupby(["file", "run"], sort=False).indices

    def by_stretch(self) -> list[tuple[np.ndarray, Stretch]]:
        """The rows of each stretch, and what is known of its calibration."""
        codes, stretches = pd.factorize(self._stretches())
        rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        return list(zip(rows, stretches, strict=False))

    def _stretches(self) -> np.ndarray:
        return np.full(len(self), AS_TRAINED) if self.stretches is None else self.stretches

    def to_frame(self) -> pd.DataFrame:
        """A row a hit: its event's identity, and `x`, `y`, `z` and `q`."""
        owners = self.identity().iloc[np.arange(len(self)).repeat(self.lengths)]
        return owners.reset_index(drop=True).join(pd.DataFrame(self.points, columns=[*"xyzq"]))

    def without(self, bad: np.ndarray, problem: str | Callable[[np.ndarray], str]) -> Self:
        """Less those of a mask, which their log lists or refuses. `problem` may need the hits."""
        for row in np.flatnonzero(bad).tolist():
            words = problem if isinstance(problem, str) else problem(self.cloud(row))
            tags = {tag: values[row] for tag, values in self.tags.items()}
            log = self.read_log or ReadLog()
            log.bad_event(self.files[row], int(self.numbers[row]), words, **tags)
        return self[~bad] if bad.any() else self

    def batches(self, max_events: int, max_hits: int) -> Iterator[Self]:
        """Consecutive events. One that alone has more than `max_hits` is its own batch."""
        first = 0
        while first < len(self):
            fitting = int(self.starts.searchsorted(self.starts[first] + max_hits, "right")) - 1
            last = min(max(fitting, first + 1), first + max_events)
            yield self[first:last]
            first = last

    def fingerprints(self) -> np.ndarray:
        """(events,) int64, equal for equal hits whatever their file, number and order."""
        ordered = (cloud[np.lexsort(cloud.T)].tobytes() for cloud in self)
        digests = [hashlib.blake2b(content, digest_size=8).digest() for content in ordered]
        return np.frombuffer(b"".join(digests), "<i8")


@dataclass(frozen=True, eq=False)
class Labelled:
    events: Events
    labels: np.ndarray  # (events,) class names

    @classmethod
    def concatenate(cls, parts: Sequence["Labelled"]) -> "Labelled":
        labels = np.concatenate([part.labels for part in parts])
        return cls(Events.concatenate([part.events for part in parts]), labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: np.ndarray | slice) -> "Labelled":
        return Labelled(self.events[which], self.labels[which])

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels.tolist()))
