"""HepMC 2 and 3 text files, plain or compressed."""

import bz2
import gzip
import io
import itertools
import logging
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import joblib
import numpy as np
import pandas as pd
import pyhepmc
from backports import zstd

from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.data.record import NONE, Record
from recolab.jets.kinematics import COMPONENTS, mass
from recolab.sources.reading import ReadLog

log = logging.getLogger(__name__)

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
SUFFIXES = tuple(
    name + packing for name in (".hepmc", ".hepmc2", ".hepmc3") for packing in ("", *OPENERS)
)
FORMATS = {
    "HepMC::Asciiv3-START_EVENT_LISTING": "hepmc3",
    "HepMC::IO_GenEvent-START_EVENT_LISTING": "hepmc2",
}
# HepMC itself would read "1,5" as 1, and any word as 0.
BAD_PARTICLE_LINE = re.compile(r"\n(P [-+.0-9eE \t]*+[^\n]+)")
HEADER_LINES = 100  # searched for the line that starts the listing
BATCH = 100  # events whose full records a process holds at once
SERIAL_BATCHES = 2  # a file with no more than these is read before workers could start
NO_ENTRIES: dict[str, np.ndarray] = {
    **{name: np.empty(0) for name in COMPONENTS},
    **{name: np.empty(0, np.int32) for name in ("pdg_id", "status", "mother")},
}


class EventText(NamedTuple):
    format: str
    text: str
    fault: str = ""  # words that follow the event's name


class _Batch(NamedTuple):
    numbers: list[int]
    faults: list[str]
    particles: ak.Array
    partons: ak.Array


def read_hepmc(file: Path, max_events: int | None, read_log: ReadLog, workers: int) -> Events:
    """Parsing a full record takes longer than clustering it, so large files are shared out."""
    texts = itertools.islice(_event_texts(file), max_events)
    batches = iter(lambda: list(itertools.islice(texts, BATCH)), [])
    read = partial(_read_batch, file=file, skip=read_log.skip_bad_events)
    done = list(map(read, itertools.islice(batches, SERIAL_BATCHES)))
    if not done:
        raise InputError(f"{file} holds no events.")
    done += joblib.Parallel(workers)(map(joblib.delayed(read), batches))
    numbers, faults, particles, partons = zip(*done, strict=True)
    return Events.checked(
        pd.DataFrame({"file": str(file), "event": np.concatenate(numbers)}),
        ak.concatenate(particles),
        ak.concatenate(partons),
        read_log=read_log,
        faults={place: fault for place, fault in enumerate(itertools.chain(*faults)) if fault},
    )


def write_hepmc(records: Iterable[ak.Array], file: Path) -> None:
    """Each of `records` is one event, as `record.py` describes it."""
    with gzip.open(file, "wb", compresslevel=3) as stream, pyhepmc.open(stream, "w") as writer:
        for number, entries in enumerate(records):
            columns = {field: ak.to_numpy(entries[field]) for field in entries.fields}
            momenta = np.stack([columns[name] for name in COMPONENTS], axis=-1)
            event = pyhepmc.GenEvent()
            event.from_hepevt(
                number,
                *momenta.T.copy(),
                mass(momenta),
                columns["pdg_id"],
                columns["status"],
                parents=np.stack([columns["mother"]] * 2, axis=-1),
                fortran=False,
            )
            writer.write(event)


def _read_batch(batch: list[EventText], file: Path, skip: bool) -> _Batch:
    """A bad event comes back empty, with its fault: a worker cannot write to the caller's log."""
    numbers, faults, entries = [], [], []
    for source in batch:
        heading = re.match(r"E +(-?[0-9]+)(\s|$)", source.text)
        numbers.append(int(heading[1]) if heading else NONE)
        parsed = source.fault or (_parse(source) if heading else "has no number on its E line")
        faults.append(parsed if isinstance(parsed, str) else "")
        entries.append(NO_ENTRIES if isinstance(parsed, str) else parsed)
        if faults[-1] and not skip:  # at once, and not after the rest of a long file
            ReadLog().bad_event(file, numbers[-1], faults[-1])
    flat = {field: np.concatenate([each[field] for each in entries]) for field in NO_ENTRIES}
    record = Record(ak.unflatten(ak.zip(flat), [len(each["E"]) for each in entries]))
    return _Batch(numbers, faults, record.particles(), record.partons())


def _event_texts(file: Path) -> Iterator[EventText]:
    """pyhepmc alone stops silently where a file is cut off, and at the first damaged event."""
    lines: list[str] = []
    opener = OPENERS.get(file.suffix.lower(), open)
    try:
        # A byte that is no text spoils only its own event.
        with opener(file, "rt", encoding="utf-8-sig", errors="replace") as stream:
            format = _find_format(stream, file)
            for line in stream:
                if lines and line.startswith(("E ", "HepMC::")):
                    yield EventText(format, "".join(lines))
                    lines = []
                if lines or line.startswith("E "):
                    lines.append(line)
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        if not lines:
            raise InputError(f"{file} cannot be read: {error}.") from error
        fault = f"is cut off, and nothing after it can be read: {error}"
        yield EventText(format, "".join(lines), fault)
        return
    if not lines:
        return
    last = EventText(format, "".join(lines))
    if _is_whole(last):  # a generator that is stopped leaves the closing line out
        log.warning("%s has no closing line, so events may be missing from its end.", file)
        yield last
    else:
        yield last._replace(fault="is cut off: the file ends before its last particle")


def _find_format(lines: Iterator[str], file: Path) -> str:
    line = ""
    for line in itertools.islice(lines, HEADER_LINES):
        if line.strip() in FORMATS:
            return FORMATS[line.strip()]
    if not line:
        raise InputError(f"{file} is empty.")
    raise InputError(
        f"{file} is not HepMC 2 or 3 text in UTF-8: no line starts an event listing. The other "
        "formats are known by their endings: .parquet, .json and .root."
    )


def _is_whole(source: EventText) -> bool:
    """Whether an event has all the particles and vertices that it announces."""
    header, particles = source.text.partition("\n")[0].split(), source.text.count("\nP ")
    try:
        if source.format == "hepmc3":
            counted = int(header[3]) == particles
        else:
            vertices = [line.split() for line in re.findall(r"\n(V .*)", source.text)]
            announced = sum(int(vertex[7]) + int(vertex[8]) for vertex in vertices)
            counted = (int(header[8]), announced) == (len(vertices), particles)
    except (IndexError, ValueError):
        return False
    return counted and source.text.endswith("\n")


def _parse(source: EventText) -> dict[str, np.ndarray] | str:
    """The columns of the event's record, or its fault."""
    if bad := BAD_PARTICLE_LINE.search(source.text):
        return f"has a NaN, or something else that is not a number, in the line {bad[1][:200]}"
    if not _is_whole(source):
        return "is damaged: it does not have the particles and vertices that it announces"
    if not (count := source.text.count("\nP ")):
        return NO_ENTRIES  # HepMC writes such events, and cannot read them
    with pyhepmc.open(io.BytesIO(source.text.encode()), format=source.format) as reader:
        event = reader.read()
    if event is None or len(event.particles) != count:
        return "is damaged: HepMC cannot parse it"
    event.set_units(pyhepmc.Units.GEV, pyhepmc.Units.MM)
    data = pyhepmc.GenEventData()
    event.write_data(data)
    particles = data.particles.copy()

    # Links run from a particle (1, 2, ...) into a vertex (-1, -2, ...), or out of one.
    tails, heads = np.asarray(data.links1), np.asarray(data.links2)
    if -np.minimum(tails, heads).min(initial=0) > len(data.vertices):
        return "is damaged: a particle belongs to a vertex that is not there"
    entering = tails > 0
    vertices, first = np.unique(-heads[entering], return_index=True)
    first_to_enter = np.full(len(data.vertices) + 1, NONE)
    first_to_enter[vertices] = tails[entering][first] - 1
    mother = np.full(len(particles), NONE)
    mother[heads[~entering] - 1] = first_to_enter[-tails[~entering]]

    names = {"px": "px", "py": "py", "pz": "pz", "E": "e", "pdg_id": "pid", "status": "status"}
    columns = {ours: particles[theirs] for ours, theirs in names.items()}
    return columns | {"mother": mother}
