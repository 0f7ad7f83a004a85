"""Where the events come from: ACTS's CSV files, which are the user's or are simulated."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd
from typing_extensions import override

from recolab.errors import InputError
from recolab.sources.cache import cached_folder
from recolab.sources.reading import ReadLog
from recolab.tracking.data.seeds import LabelledSeeds, Seeds
from recolab.tracking.data.tracks import LabelledTracks, Tracks
from recolab.tracking.readers import files
from recolab.tracking.readers.seeds import find_tracks, read_labelled_seeds, read_seed_rows
from recolab.tracking.readers.tracks import read_labelled_tracks, read_track_rows
from recolab.tracking.simulation.settings import Simulation

Event = TypeVar("Event")  # with its truth


class EventSource(ABC, Generic[Event]):
    """Finds and reads ACTS's CSV files, one event at a time. Nothing is read until it is asked for.

    An event's candidates are what a model selects from: its tracks, or its seeds.

    Args:
        path: A folder, a glob or one file. With None, ACTS simulates the events, which are cached.
        simulation: The arguments of `Simulation`, for a source without a `path`.
        track_stems: The stems that the CKF's track files may have, in `event…-<stem>.csv`.
        skip_bad_events: Whether to list unreadable files in `read_log` and go on, rather than stop.
        reader: The arguments of `ReadLog`, which the commands give as `data.reader`. A
            `skip_bad_events` in it overrides the one above.

    Attributes:
        read_log: The files that were skipped so far, and why.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        simulation: Mapping[str, Any] | None = None,
        track_stems: Sequence[str] = files.TRACK_STEMS,
        skip_bad_events: bool = False,
        reader: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = None if path is None else str(path)
        self.simulation = Simulation(**simulation or {})
        self.track_stems = [track_stems] if isinstance(track_stems, str) else list(track_stems)
        self.read_log = ReadLog(**{"skip_bad_events": skip_bad_events, **(reader or {})})

    @property
    @abstractmethod
    def stems(self) -> Sequence[str]:
        """The stems that the files of candidates may have, in `event…-<stem>.csv`."""

    @abstractmethod
    def read(self, file: Path) -> tuple[Any, pd.DataFrame]:
        """Read one event's `Tracks` or `Seeds`, and the file's rows in the same order.

        The file needs no truth columns.
        """

    @abstractmethod
    def read_labelled(self, file: Path) -> Event:
        """Read one event's candidates with their truth."""

    def locate(self) -> str | Path:
        """Return `path`, or else the cache folder of the simulated events.

        If the cache lacks these events, ACTS simulates them first.
        """
        if self.path is not None:
            return self.path
        recipe = {**self.simulation.recipe(), "recolab": version("recolab")}
        return cached_folder("acts", recipe, self.simulation.write)

    @cached_property
    def files(self) -> list[Path]:
        """Each event's file of candidates, in natural order: `event2` comes before `event10`.

        Without a `path`, the first use may simulate the events.
        """
        return files.find_events(self.locate(), self.stems)

    def labelled_files(self) -> list[Path]:
        """Return `files`, after checking that any further file that their labels need is there.

        A `SeedSource` needs a track file beside each seed file and, in a folder, the reverse too.
        With `skip_bad_events`, a file without its partner is noted in `read_log`, but is not taken
        off this list.

        Raises:
            InputError: If a partner file is missing, and bad events are not skipped.
        """
        return self.files

    @cached_property
    def fingerprints(self) -> dict[Path, str]:
        """A short hash of the first 64 KiB of each readable file of `labelled_files`.

        A model stores these hashes in `seen_events`, to recognise the events that it has seen.
        """
        found = {}
        for file in self.labelled_files():
            with self.read_log.bad_file(file):
                found[file] = files.fingerprint(file)
        return found

    def files_to_measure(self, trained_on: Collection[str]) -> list[Path]:
        """List the files to evaluate a model on, which are those that it was not trained on.

        Its validation events are included. If it was trained on every event, all are listed.

        Args:
            trained_on: The fingerprints of the model's training events.
        """
        known = set(trained_on)
        new = [file for file, mark in self.fingerprints.items() if mark not in known]
        return new or self.labelled_files()

    def labelled_events(self, event_files: Sequence[Path]) -> Iterator[tuple[Path, Event]]:
        """Read the files in order, and yield each with its labelled event.

        Raises:
            InputError: If a file is bad and `skip_bad_events` is not set, or if all files are bad.
        """
        return files.read_each(event_files, self.read_labelled, self.read_log)


class CkfTrackSource(EventSource[LabelledTracks]):
    """The track candidates of ACTS's track finder, the combinatorial Kalman filter (CKF).

    The arguments are those of `EventSource`.
    """

    @property
    @override
    def stems(self) -> Sequence[str]:
        return self.track_stems

    @override
    def read(self, file: Path) -> tuple[Tracks, pd.DataFrame]:
        return read_track_rows(file)

    @override
    def read_labelled(self, file: Path) -> LabelledTracks:
        return read_labelled_tracks(file)


class SeedSource(EventSource[LabelledSeeds]):
    """ACTS's seeds, which get their labels from the CKF's track file beside each seed file.

    The arguments are those of `EventSource`.
    """

    @property
    @override
    def stems(self) -> Sequence[str]:
        return files.SEED_STEMS

    @override
    def read(self, file: Path) -> tuple[Seeds, pd.DataFrame]:
        return read_seed_rows(file, self.track_stems)

    @override
    def read_labelled(self, file: Path) -> LabelledSeeds:
        return read_labelled_seeds(file, self.track_stems)

    @override
    def labelled_files(self) -> list[Path]:
        for file in self.files:
            with self.read_log.bad_file(file):
                find_tracks(file, self.track_stems)
        if self.path is not None and Path(self.path).expanduser().is_dir():
            for file in files.find_events(self.path, self.track_stems):
                with self.read_log.bad_file(file):
                    if files.partner(file, files.SEED_STEMS) is None:
                        raise InputError(
                            f"{file} has no {files.event_name(file)}-seed.csv beside it. Restore "
                            "that file, or choose the seed files with a glob."
                        )
        return self.files


class HasSource(Protocol):
    """A DataModule, as seen by code that does not import Lightning."""

    @property
    def source(self) -> EventSource[Any]:
        """The source of its events."""


def source_of(data: EventSource[Any] | HasSource) -> EventSource[Any]:
    """Return a source as it is, or the source of a DataModule such as `TrackData`."""
    return data if isinstance(data, EventSource) else data.source
