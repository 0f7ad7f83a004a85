"""Reading events from the files and tables that physicists hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeAlias

import awkward as ak
import numpy as np
import pandas as pd

from recolab.cores import usable_cores
from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.readers import columns
from recolab.jets.readers.detectors import read_tree
from recolab.jets.readers.hepmc import read_hepmc
from recolab.jets.readers.lhe import read_lhe
from recolab.jets.readers.tables import read_table
from recolab.jets.readers.validation import ReadContext, ReaderSettings
from recolab.settings import check_choice, check_count
from recolab.sources.compression import with_compressed
from recolab.sources.paths import find_files
from recolab.sources.reading import ReadLog, SettingError

EventInput: TypeAlias = (
    str | Path | Sequence[str | Path] | pd.DataFrame | ak.Array | np.ndarray | Events
)

TABLES = {".parquet": columns.parquet_file, ".json": columns.json_file}
LHE = with_compressed(".lhe", ".lhef")
# JSON is read only when it is named, since folders of events often hold other JSON files.
SEARCHED_SUFFIXES = (".parquet", ".root", *with_compressed(".hepmc", ".hepmc2", ".hepmc3"), *LHE)
READER_SETTINGS = [each.name for each in fields(ReaderSettings)]


def read(
    source: EventInput,
    *,
    max_events: int | None = None,
    workers: int | None = None,
    **settings: Any,
) -> Events:
    """Read the events of files, or of a table in memory.

    No kinematic cut is applied. Particles whose PDG id is in the setting `invisible`, such as
    neutrinos, are dropped.

    Args:
        source: A file, a folder or a glob, or a list of these; they are read in that order, and
            each file once. Files are HepMC, LHE, ROOT, Parquet or JSON, but a folder or a glob
            passes over JSON files. Or a DataFrame, an awkward array or a NumPy array of records,
            with a row for each event, or with a row for each particle and a column `event`. Masked
            particles are left out, and the others keep their `index`, which is their position in
            the event as it was given.
        max_events: How many events to read from the start, skipped ones included; by default all.
        workers: The number of processes that parse large HepMC files; by default one per usable
            core.
        **settings: The attributes of `ReaderSettings`, such as `unit="MeV"`. With
            `skip_bad_events=True`, the result's `read_log` lists what is left out.

    Returns:
        The events, with momenta in GeV.

    Raises:
        InputError: If an event or a file is bad and is not skipped, or a setting does not suit it.
    """
    for name in settings:
        check_choice("A setting", name, READER_SETTINGS)
    reader = Reader(**settings)
    return reader.read(source, ReadLog(reader.skip_bad_events), max_events, workers)


@dataclass(frozen=True)
class Reader(ReaderSettings):
    """Reads events of any format, with the settings that `ReaderSettings` describes."""

    def read(
        self, source: EventInput, log: ReadLog, max_events: int | None, workers: int | None
    ) -> Events:
        """Read all events at once, as `stream` does with `truth=True`, and join the chunks.

        The four-momenta of the result have the `vector` package's `.pt`, `.mass` and so on.
        """
        parts = list(self.stream(source, log, max_events, workers, truth=True))
        return Events.concatenate(parts).with_vectors()

    def stream(
        self,
        source: EventInput,
        log: ReadLog,
        max_events: int | None,
        workers: int | None,
        truth: bool,
    ) -> Iterator[Events]:
        """Read the events in chunks, so that memory does not grow with the input.

        Args:
            source: Anything that `read` takes.
            log: Collects bad events and remarks, or stops the reading at the first bad event.
            max_events: How many events to read from the start, skipped ones included; None for all.
            workers: The processes that parse large HepMC files; None for one per usable core.
            truth: Whether to find the partons and to trace particles to their bosons, which takes
                time.

        Yields:
            Chunks of events, none of them empty.

        Raises:
            InputError: If an event or a file is bad and is not skipped, or no event can be used.
        """
        if max_events is not None:
            check_count("max_events", max_events)
        if workers is not None:
            check_count("workers", workers)
        context = ReadContext(self, log, max_events, usable_cores(workers), truth)
        has_weights = set()  # one entry for the chunks with weights, and one for those without
        for part in filter(len, self._parts(source, context)):
            has_weights.add("weight" in part.labels)
            yield part
        if not has_weights:
            raise log.nothing_usable(name_of(source))
        if len(has_weights) > 1:
            log.remark(name_of(source), "has files with weights and without. The latter's are 1")

    def _parts(self, source: EventInput, context: ReadContext) -> Iterator[Events]:
        if isinstance(source, Events):
            if self != Reader(self.skip_bad_events):
                raise SettingError("These events are read already. Give such settings to `read`.")
            context.log.skipped |= source.read_log.skipped
            context.log.remarks |= source.read_log.remarks
            yield replace(source[: context.events_left], read_log=context.log)
        elif (paths := _paths_of(source)) is not None:
            for file in _files(paths, context.log):
                before = context.seen
                with context.log.bad_file(file):
                    for part in _read_file(file, context):
                        yield part
                        if context.events_left == 0:
                            return
                    if context.seen == before:
                        context.log.remark(file, "holds no events")
        else:
            context.refuse_setting(name_of(source), "tree")
            yield from read_table(columns.in_memory(source, name_of(source)), context)


def name_of(source: EventInput) -> str:
    """Return what messages call the input: its first paths, or "the given data"."""
    paths = _paths_of(source)
    if not paths:
        return "the given data"
    shown = ", ".join(map(str, paths[:3]))
    return f"{shown} and {len(paths) - 3:,} more" if len(paths) > 3 else shown


def _paths_of(source: EventInput) -> list[str | Path] | None:
    """Return the input as a list of paths, or None if it is a table in memory."""
    if isinstance(source, str | Path):
        return [source]
    if isinstance(source, list | tuple) and all(isinstance(each, str | Path) for each in source):
        return [*source]
    return None


def _files(paths: Sequence[str | Path], log: ReadLog) -> list[Path]:
    """List the files that the paths lead to, each once, so that no event counts twice."""
    if not paths:
        raise InputError("The list of paths is empty.")
    files: dict[Path, Path] = {}
    for path in paths:
        for file in find_files(path, SEARCHED_SUFFIXES, log):
            if file.resolve() in files:
                log.remark(file, "is given more than once, and is read once")
            files.setdefault(file.resolve(), file)
    return [*files.values()]


def _read_file(file: Path, context: ReadContext) -> Iterator[Events]:
    suffix = file.suffix.lower()
    if suffix == ".root":
        with columns.root_file(file, context.settings.tree) as tree:
            yield from read_tree(tree, context)
        return
    context.refuse_setting(file, "tree")
    if suffix in TABLES:
        with TABLES[suffix](file) as table:
            yield from read_table(table, context)
    else:
        context.refuse_setting(file, "collection")
        read_text = read_lhe if file.name.lower().endswith(LHE) else read_hepmc
        yield from read_text(file, context)
