"""Reading events from the files that physicists hold."""

from functools import partial
from pathlib import Path

from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.data.readers import hepmc
from recolab.jets.data.readers.columnar import read_json, read_parquet
from recolab.jets.data.readers.root import read_root
from recolab.sources.paths import find_files

READERS = {".parquet": read_parquet, ".json": read_json, ".root": read_root}
# JSON is read only when it is named, since folders of events often hold other JSON files.
SEARCHED_SUFFIXES = (".parquet", ".root", *hepmc.SUFFIXES)


def read_events(path: str | Path, max_events: int | None = None, workers: int = 1) -> Events:
    """The first `max_events` events of a file, a folder or a glob."""
    parts: list[Events] = []
    read_hepmc = partial(hepmc.read_hepmc, workers=workers)
    for file in find_files(path, SEARCHED_SUFFIXES):
        wanted = None if max_events is None else max_events - sum(map(len, parts))
        if wanted != 0:
            parts.append(READERS.get(file.suffix.lower(), read_hepmc)(file, wanted))
    if not any(map(len, parts)):
        raise InputError(f"{path} holds no events.")
    return Events.concatenate(parts)
