"""From files in any format, or from memory, to checked chunks of events."""

import copy
import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.paths import find_files
from recolab.sources.reading import SettingError
from recolab.sources.tables import table_name
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events
from recolab.tpc.readers.arrays import IN_MEMORY, Arrays, is_event_file
from recolab.tpc.readers.checks import HitLog, checked
from recolab.tpc.readers.cloud import BadEvent, Cloud, Found, one_by_one
from recolab.tpc.readers.gadget import GadgetRuns
from recolab.tpc.readers.hdf5 import open_hdf5, padded_dataset, read_datasets, read_rows
from recolab.tpc.readers.hit_table import read_hit_table
from recolab.tpc.readers.side_files import why_no_hits
from recolab.tpc.readers.text_dump import is_text_dump, read_text_dump

HDF5 = (".h5", ".hdf5", ".hdf")
TEXT = (".csv", ".tsv", ".dat", ".txt")
NO_DATA = (".md", ".log", ".py", ".pyc", ".ipynb", ".sh", ".yaml", ".yml", ".html", ".pdf", ".png")

EventSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray | Events | Sequence[Any]


@dataclass(frozen=True)
class Reader:
    """Reads TPC events from files in any known format or from memory, and checks them.

    For a format of your own, subclass it and define `clouds`. It is called for each file of a
    folder or glob, except for tables of labels, gates, scripts and notes, and its events go through
    the usual checks.

    Attributes:
        suffixes: A class attribute. If a subclass names any, such as `(".evt",)`, it is given only
            the files of a folder or glob that end in one.
        skip_bad_events: If true, bad events and files are left out and listed in the log. Otherwise
            they raise an `InputError`.
        drop_vetoed: Whether events that fired a veto pad are left out. They are listed either way.
        gadget: The settings for GADGET II's merged runs.
        arrays: The settings for NumPy files and padded arrays.
    """

    suffixes: ClassVar[Sequence[str]] = ()

    skip_bad_events: bool = False
    drop_vetoed: bool = False
    gadget: GadgetRuns = field(default_factory=GadgetRuns)
    arrays: Arrays = field(default_factory=Arrays)

    def clouds(self, file: Path) -> Iterator[Cloud | BadEvent]:
        """Read one file, in the format that its suffix and content show.

        The events are not yet checked; `stream` does that.

        Returns:
            An iterator with a `Cloud` for each event, or a `BadEvent` for one that cannot be
            read.

        Raises:
            InputError: If the file, or the rest of it, cannot be read.
        """
        return one_by_one(self._by_format(file))

    def new_log(self, source: EventSource | None = None) -> HitLog:
        """Make a log with this reader's settings, for `stream` to fill.

        If `source` is an `Events`, the log starts as a copy of their `read_log`.
        """
        earlier = source.read_log if isinstance(source, Events) else None
        log = copy.deepcopy(earlier) if isinstance(earlier, HitLog) else HitLog()
        log.skip_bad_events = self.skip_bad_events
        log.drop_vetoed |= self.drop_vetoed
        return log

    def stream(
        self, source: EventSource, detector: Detector, log: HitLog, besides: Sequence[Path] = ()
    ) -> Iterator[Events]:
        """Read and check the events of `source`, a chunk at a time. No calibration is estimated.

        Args:
            source: Any source that `recolab.tpc.read` takes.
            detector: The detector, whose size bounds the hits.
            log: From `new_log`. It gets what is left out, and becomes the events' `read_log`.
            besides: Files among those of `source` that hold no events, such as labels.

        Yields:
            At least one chunk, and no empty one.

        Raises:
            InputError: If no event is usable, or any input is bad and the log does not skip it.
        """
        if paths := paths_in(source):
            chunks = self._chunks(self.files(paths, log, besides), detector, log)
        else:
            chunks = checked(self._in_memory(source), source_name(source), detector, log)
        is_empty = True
        for chunk in chunks:
            is_empty = False
            yield chunk
        if is_empty:
            raise log.nothing_usable(source_name(source))

    def files(self, paths: Sequence[str], log: HitLog, besides: Sequence[Path] = ()) -> list[Path]:
        """List the files of events at `paths`, without the labels, gates and notes among them.

        Args:
            paths: Files, folders or globs. If they match just one file, that file is always
                returned.
            log: Gets a remark on each file that is passed over.
            besides: Files that are known to hold no events, and are left out with no remark.

        Returns:
            The files in the order of `paths`, each once.

        Raises:
            InputError: If no file is left.
        """
        known = (*HDF5, *TEXT, ".parquet", ".npy") if self._is_stock else ("",)
        suffixes = [suffix.lower() for suffix in self.suffixes] or known
        found = [file for path in paths for file in find_files(path, suffixes, log)]
        files = list(dict.fromkeys(found))
        if len(files) == 1:
            return files
        tables = self.gadget.channel_table, self.gadget.pad_map, self.arrays.lengths
        named = [*besides, *(Path(name) for name in tables if isinstance(name, str | Path))]
        used = {file.expanduser().resolve() for file in named}
        kept, runs = [], {file.stem for file in files if file.suffix.lower() in HDF5}
        for file in files:
            if file.resolve() in used:
                continue
            if reason := self._why_no_events(file, runs):
                log.remark(file, f"is passed over: {reason}")
            else:
                kept.append(file)
        if not kept:
            raise InputError(f"{', '.join(paths)} has no file of hits.")
        return kept

    def idle_settings(self, source: EventSource, besides: Sequence[Path] = ()) -> dict[str, str]:
        """Name the settings that were changed from their defaults, but cannot act on `source`.

        They cannot if they are for a format that `source` does not have. The files are opened only
        if such a setting was changed. `besides` is as for `files`.

        Returns:
            A dict from `gadget`, `drop_vetoed` or `arrays` to the reason, in words that complete
            "... has no effect". It is empty for a subclass that defines `clouds`.
        """
        for_gadget = self.drop_vetoed or self.gadget != GadgetRuns()
        for_arrays = any(value is not None for value in vars(self.arrays).values())
        if not (self._is_stock and (for_gadget or for_arrays)):
            return {}
        if paths := paths_in(source):
            kinds = set(map(_kind, self.files(paths, self.new_log(), besides)))
        else:
            kinds = {"other" if isinstance(source, pd.DataFrame | Events) else "arrays"}
        idle: dict[str, str] = {}
        if for_gadget and not kinds & {"merged", "unreadable"}:
            why = "here: it is for GADGET II's merged runs, and the input has none"
            idle |= {"gadget": why, "drop_vetoed": why}
        if for_arrays and not kinds & {"arrays", "unreadable"}:
            idle["arrays"] = "here: it is for NumPy and padded arrays, and the input has none"
        return idle

    @property
    def _is_stock(self) -> bool:
        """Whether `clouds` is recolab's own, and not that of a user's subclass."""
        return type(self).clouds is Reader.clouds

    def _by_format(self, file: Path) -> Iterator[Found]:
        """Read a file as `clouds` does, but in blocks of events where the format allows."""
        suffix = file.suffix.lower()
        if suffix in HDF5:
            with open_hdf5(file) as opened:
                if GadgetRuns.wrote(opened):
                    yield from self.gadget.read(opened, file)
                elif events := read_datasets(opened):
                    yield from events
                else:
                    array = padded_dataset(opened, file)
                    yield from self.arrays.padded(array.shape, partial(read_rows, array), file)
        elif suffix == ".npy":
            yield from self.arrays.read(file)
        elif suffix == ".root":
            raise InputError(f"{file} is a ROOT file. Write its hits as HDF5, CSV or Parquet.")
        elif suffix != ".parquet" and is_text_dump(file):
            yield from read_text_dump(file)
        else:
            yield from read_hit_table(file)

    def _why_no_events(self, file: Path, runs: set[str]) -> str:
        if file.name.endswith("_lens.npy"):
            return "it holds the lengths of a padded array"
        if file.suffix.lower() in NO_DATA and not self.suffixes:
            return "it is no data file"
        if file.suffix.lower() in (*TEXT, ".parquet"):
            with suppress(InputError):  # then reading it says what is wrong
                return why_no_hits(file, runs, labels_only=not self._is_stock)
        return ""

    def _chunks(self, files: Sequence[Path], detector: Detector, log: HitLog) -> Iterator[Events]:
        # A folder with a file for each event is one run.
        for name, parts in itertools.groupby(files, lambda f: f.parent if is_event_file(f) else f):
            found = (self._clouds_of(part, log, part != name) for part in parts)
            yield from checked(itertools.chain.from_iterable(found), str(name), detector, log)

    def _clouds_of(self, file: Path, log: HitLog, is_one: bool) -> Iterator[Found]:
        """Yield a file's events; if the file `is_one` event of a run, its fault is a bad event."""
        try:
            if self._is_stock and file.suffix.lower() not in (*HDF5, ".parquet", ".npy", ".root"):
                log.check_line_end(file)
            yield from self._by_format(file) if self._is_stock else self.clouds(file)
        except InputError as error:
            if isinstance(error, SettingError) or not is_one:
                raise
            yield BadEvent(int(file.stem), f"cannot be read: {str(error).rstrip('.')}")

    def _in_memory(self, source: Any) -> Iterator[Found]:
        if isinstance(source, pd.DataFrame):
            yield from read_hit_table(source)
        elif isinstance(source, Events):
            identity = source.identity().rename(columns={"event": "number"})
            names = identity.assign(stretch=source.stretches).to_dict("records")
            for (first, end), of in zip(itertools.pairwise(source.starts), names, strict=True):
                integrals = None if source.integrals is None else source.integrals[first:end]
                yield Cloud(hits=source.points[first:end], integrals=integrals, **of)
        else:
            yield from self.arrays.in_memory(source)


def paths_in(source: EventSource) -> list[str]:
    """Return the paths that `source` consists of, or an empty list if it is events in memory."""
    items = source if isinstance(source, list | tuple) else [source]
    paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
    return paths if len(paths) == len(items) else []


def source_name(source: EventSource) -> str:
    """Name `source` for a message: by its first three paths, or by its kind, as "<DataFrame>"."""
    if paths := paths_in(source):
        return ", ".join([*paths[:3], "..."] if len(paths) > 3 else paths)
    if isinstance(source, pd.DataFrame):
        return table_name(source)
    return "<Events>" if isinstance(source, Events) else IN_MEMORY


def _kind(file: Path) -> str:
    """Tell whether a file is a "merged" run, "arrays", some "other" format, or "unreadable"."""
    if file.suffix.lower() not in HDF5:
        return "arrays" if file.suffix.lower() == ".npy" else "other"
    with suppress(InputError), open_hdf5(file) as opened:
        if GadgetRuns.wrote(opened):
            return "merged"
        return "other" if read_datasets(opened) else "arrays"
    return "unreadable"
