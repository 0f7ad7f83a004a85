"""From files in any format to checked chunks of events."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from recolab.errors import InputError
from recolab.sources.paths import find_files
from recolab.sources.tables import MissingColumnError, other_headings
from recolab.tpc.detector import Detector
from recolab.tpc.events import Events
from recolab.tpc.readers.arrays import Arrays, is_event_file
from recolab.tpc.readers.cloud import MAX_HITS, BadEvent, Cloud
from recolab.tpc.readers.gadget_runs import GadgetRuns
from recolab.tpc.readers.hdf5 import read_hdf5
from recolab.tpc.readers.hit_table import EVENT, read_hit_table
from recolab.tpc.readers.text_dump import is_text_dump, read_text_dump

log = logging.getLogger(__name__)

HDF5 = (".h5", ".hdf5", ".hdf")
TABLES = (".csv", ".tsv", ".parquet")
TEXT = (".dat", ".txt")
MARKER = -9999  # ATTPCROOT's x and y for a pad that is not in its map
CHUNK_EVENTS = 4096
CHUNK_HITS = 500_000


@dataclass
class ReadLog:
    """What reading left out."""

    marker_hits: int = 0
    bad_events: list[tuple[str, int, str]] = field(default_factory=list)  # file, event, problem
    vetoed_events: list[tuple[str, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Reader:
    """An event that cannot be used stops the reading, unless `skip_bad_events` lists it instead."""

    skip_bad_events: bool = False
    drop_vetoed: bool = False
    gadget: GadgetRuns = field(default_factory=GadgetRuns)
    arrays: Arrays = field(default_factory=Arrays)

    def files(self, path: str, besides: Sequence[Path] = ()) -> list[Path]:
        """The event files at `path`. Label and gate files often lie among them."""
        files = find_files(path, (*HDF5, *TABLES, *TEXT, ".npy"))
        if len(files) == 1:
            return files
        tables = [Path(name) for name in (self.gadget.channel_table, self.gadget.pad_map) if name]
        others = {file.expanduser().resolve() for file in (*besides, *tables)}
        kept = [
            file
            for file in files
            if file.resolve() not in others
            and not (_is_label_file(file) or self.arrays.is_lengths_file(file))
        ]
        if not kept:
            raise InputError(f"{path} has no file of hits.")
        return kept

    def clouds(self, file: Path) -> Iterator[Cloud | BadEvent]:
        if file.suffix.lower() in HDF5:
            return read_hdf5(file, self.gadget)
        if file.suffix.lower() == ".npy":
            return self.arrays.read(file)
        if file.suffix.lower() != ".parquet" and is_text_dump(file):
            return read_text_dump(file)
        return read_hit_table(file)

    def chunks(
        self, files: Sequence[Path], detector: Detector, record: ReadLog
    ) -> Iterator[Events]:
        # A folder with a file for each event is one run.
        for file, parts in itertools.groupby(files, lambda f: f.parent if is_event_file(f) else f):
            stream = itertools.chain.from_iterable(map(self.clouds, parts))
            index = -1
            for index, clouds in enumerate(_bunches(self._checked(stream, file, record))):
                numbers, hits, _ = zip(*clouds, strict=True)
                events = Events.from_clouds(hits, numbers, str(file))
                _check_detector(events, detector, is_first=index == 0)
                yield events
            if index < 0:
                log.warning("%s has no usable event.", file)

    def _checked(
        self, stream: Iterable[Cloud | BadEvent], file: Path, record: ReadLog
    ) -> Iterator[Cloud]:
        for event in stream:
            if isinstance(event, Cloud) and len(event.hits) > MAX_HITS:
                event = BadEvent(event.number, f"has more than the limit of {MAX_HITS} hits")
            if isinstance(event, Cloud) and not np.abs(event.hits).max(initial=0) < 1e30:
                event = BadEvent(event.number, "has a value that is missing or not finite")
            if isinstance(event, Cloud):
                real = event.hits[:, 0] != MARKER
                record.marker_hits += len(real) - int(np.count_nonzero(real))
                if event.vetoed:
                    record.vetoed_events.append((str(file), event.number))
                if not (event.vetoed and self.drop_vetoed):
                    yield Cloud(event.number, event.hits[real])
            elif self.skip_bad_events:
                log.warning("Skipped %s, event %d, which %s.", file, *event)
                record.bad_events.append((str(file), *event))
            else:
                raise InputError(
                    f"{file}, event {event.number} {event.problem}. To list such events and go "
                    "on without them, add data.reader.skip_bad_events=true."
                )


def _is_label_file(file: Path) -> bool:
    """A table of event numbers that has no coordinate at all."""
    if file.suffix.lower() not in TABLES:
        return False
    try:
        headings = other_headings(file, [EVENT])
    except MissingColumnError:
        return False
    if any(heading.lower().split()[0].split("_")[0] in ("x", "y", "z") for heading in headings):
        return False
    log.info("%s holds no hits, and is not read as events.", file)
    return True


def _bunches(clouds: Iterable[Cloud]) -> Iterator[list[Cloud]]:
    bunch, hits = [], 0
    for cloud in clouds:
        bunch.append(cloud)
        hits += len(cloud.hits)
        if len(bunch) == CHUNK_EVENTS or hits >= CHUNK_HITS:
            yield bunch
            bunch, hits = [], 0
    if bunch:
        yield bunch


def _check_detector(events: Events, detector: Detector, is_first: bool) -> None:
    """Refuse a file that plainly comes from another detector, or is not in mm."""
    radii = np.hypot(events.points[:, 0], events.points[:, 1])
    if np.count_nonzero(radii > 1.5 * detector.radius) > 0.05 * len(radii):
        finding = f"reach {radii.max():.0f} mm from the axis"
    elif is_first and len(events) >= 20 and len(radii) and radii.max() < 0.16 * detector.radius:
        finding = f"stay within {radii.max():.3g} mm of the axis"
    else:
        return
    raise InputError(
        f"The hits of {events.files[0]} {finding}, and the pad plane of {detector.title} has a "
        f"radius of {detector.radius:.0f} mm. Choose the detector with data=gadget2 or data=attpc, "
        "and give lengths in mm."
    )
