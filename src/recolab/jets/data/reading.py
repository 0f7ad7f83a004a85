"""Reading events from the files and tables that physicists hold."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import awkward as ak
import pandas as pd

from recolab.errors import InputError
from recolab.jets.data import hepmc, tables
from recolab.jets.data.events import Events
from recolab.jets.data.root import read_root
from recolab.jets.models.clustering import count_workers
from recolab.settings import check_count
from recolab.sources.paths import find_files
from recolab.sources.reading import ReadLog

Source: TypeAlias = str | Path | pd.DataFrame | ak.Array | Events

READERS = {".parquet": tables.read_parquet, ".json": tables.read_json, ".root": read_root}
# JSON is read only when it is named, since folders of events often hold other JSON files.
SEARCHED_SUFFIXES = (".parquet", ".root", *hepmc.SUFFIXES)


def read(
    source: Source,
    *,
    max_events: int | None = None,
    skip_bad_events: bool = False,
    workers: int | None = None,
) -> Events:
    """The events of a file, a folder, a glob, or a table laid out as a Parquet file is.

    No cut is applied. With `skip_bad_events`, the result's `read_log` lists what is left out.
    """
    return Reader(skip_bad_events).read(source, max_events, workers)


@dataclass(frozen=True)
class Reader:
    """The settings under `data.reader`."""

    skip_bad_events: bool = False

    def __post_init__(self) -> None:
        if self.skip_bad_events not in (True, False):
            raise InputError(f"skip_bad_events must be true or false, not {self.skip_bad_events}.")

    def read(self, source: Source, max_events: int | None, workers: int | None) -> Events:
        """Events that are skipped count towards `max_events`."""
        if max_events is not None:
            check_count("max_events", max_events)
        log, workers = ReadLog(self.skip_bad_events), count_workers(workers)
        if isinstance(source, Events):
            log.skipped |= source.read_log.skipped
            log.remarks |= source.read_log.remarks
            parts = [replace(source[:max_events], read_log=log)]
        elif isinstance(source, str | Path):
            parts = _read_files(source, max_events, log, workers)
        else:
            parts = [tables.read_table(source, name_of(source), max_events, log)]
        if not any(map(len, parts)):
            raise log.nothing_usable(name_of(source))
        return Events.concatenate([part for part in parts if len(part)])


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, str | Path) else "the given data"


def _read_files(path: str | Path, wanted: int | None, log: ReadLog, workers: int) -> list[Events]:
    parts = []
    for file in find_files(path, SEARCHED_SUFFIXES, log):
        skipped = len(log.skipped)
        with log.bad_file(file):
            if reader := READERS.get(file.suffix.lower()):
                parts.append(reader(file, wanted, log))
            else:
                parts.append(hepmc.read_hepmc(file, wanted, log, workers))
            seen = len(parts[-1]) + len(log.skipped) - skipped
            if not seen:
                log.remark(file, "holds no events")
            if wanted is not None and not (wanted := wanted - seen):
                break
    return parts
