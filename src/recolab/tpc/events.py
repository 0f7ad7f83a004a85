"""The one container that readers and the simulator fill, and all else consumes."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Events:
    points: np.ndarray  # (hits, 4) float32: x, y, z in mm and charge, event after event
    lengths: np.ndarray  # (events,) int64; an event may be empty
    numbers: np.ndarray  # (events,) int64, as in the file
    files: np.ndarray  # (events,) of str

    @classmethod
    def from_clouds(
        cls, clouds: Sequence[np.ndarray], numbers: ArrayLike | None = None, file: str = ""
    ) -> Self:
        return cls(
            np.concatenate([np.empty((0, 4)), *clouds], dtype=np.float32),
            np.array([len(cloud) for cloud in clouds], np.int64),
            np.arange(len(clouds)) if numbers is None else np.asarray(numbers, np.int64),
            np.array([file] * len(clouds), object),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        fields = [(part.points, part.lengths, part.numbers, part.files) for part in parts]
        return cls(*(np.concatenate(arrays) for arrays in zip(*fields, strict=True)))

    @cached_property
    def starts(self) -> np.ndarray:
        """(events + 1,): event i is the rows `starts[i]` to `starts[i + 1]` of `points`."""
        return np.concatenate([[0], self.lengths.cumsum()])

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.cloud(index) for index in range(len(self)))

    def __getitem__(self, which: np.ndarray | slice) -> Self:
        """The events that an index array, a mask or a slice picks."""
        lengths = self.lengths[which]
        shifts = self.starts[:-1][which] - (lengths.cumsum() - lengths)
        rows = np.arange(lengths.sum()) + shifts.repeat(lengths)
        return type(self)(self.points[rows], lengths, self.numbers[which], self.files[which])

    def cloud(self, index: int) -> np.ndarray:
        return self.points[self.starts[index] : self.starts[index + 1]]

    def name(self, index: int) -> str:
        return f"{self.files[index]}, event {self.numbers[index]}"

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

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: np.ndarray | slice) -> "Labelled":
        return Labelled(self.events[which], self.labels[which])

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels.tolist()))
