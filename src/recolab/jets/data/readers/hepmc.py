"""HepMC 2 and 3 text files, plain or compressed."""

import bz2
import gzip
import io
import itertools
import logging
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import joblib
import numpy as np
import pyhepmc
from backports import zstd

from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.data.record import NONE, Record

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


class EventText(NamedTuple):
    number: str
    format: str
    text: str


def read_hepmc(file: Path, max_events: int | None, workers: int) -> Events:
    """Parsing a full record takes longer than clustering it, so large files are shared out."""
    texts = itertools.islice(_event_texts(file), max_events)
    batches = iter(lambda: list(itertools.islice(texts, BATCH)), [])
    first = [_read_batch(batch, file) for batch in itertools.islice(batches, SERIAL_BATCHES)]
    if not first:
        raise InputError(f"{file} holds no events.")
    rest = joblib.Parallel(workers)(joblib.delayed(_read_batch)(batch, file) for batch in batches)
    return Events.concatenate(first + rest)


def _read_batch(batch: list[EventText], file: Path) -> Events:
    numbers, entries = zip(*(_parse(text, file) for text in batch), strict=True)
    flat = {field: np.concatenate([each[field] for each in entries]) for field in entries[0]}
    record = Record(ak.unflatten(ak.zip(flat), [len(each["E"]) for each in entries]))
    return Events.checked(str(file), numbers, record.particles(), record.partons())


def _event_texts(file: Path) -> Iterator[EventText]:
    """Each whole event. pyhepmc alone stops silently where a file is cut off."""
    lines: list[str] = []
    whole = 0
    try:
        with OPENERS.get(file.suffix.lower(), open)(file, "rt", encoding="utf-8-sig") as stream:
            format = _find_format(stream, file)
            for line in stream:
                if lines and line.startswith(("E ", "HepMC::")):
                    yield EventText(_event_number(lines[0]), format, "".join(lines))
                    lines, whole = [], whole + 1
                if lines or line.startswith("E "):
                    lines.append(line)
        if not lines:
            return
        if _is_whole(lines, format):  # a generator that is stopped leaves the closing line out
            log.warning("%s has no closing line, so events may be missing from its end.", file)
            yield EventText(_event_number(lines[0]), format, "".join(lines))
            return
        cause = "the text stops before the event's last particle"
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not HepMC text in UTF-8.") from error
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        cause = str(error)
    if not lines and not whole:
        raise InputError(f"{file} cannot be read: {cause}.")
    where = f"in event {_event_number(lines[0])}" if lines else "after its last event"
    advice = f" data.max_events={whole} reads the events before it." if whole else ""
    raise InputError(f"{file} is cut off {where}: {cause}.{advice}")


def _find_format(lines: Iterator[str], file: Path) -> str:
    for line in itertools.islice(lines, HEADER_LINES):
        if line.strip() in FORMATS:
            return FORMATS[line.strip()]
    raise InputError(
        f"{file} is not HepMC 2 or 3 text: no line starts an event listing. The other formats are "
        "known by their endings: .parquet, .json and .root."
    )


def _is_whole(lines: list[str], format: str) -> bool:
    """Whether an event has all the particles and vertices that it announces."""
    header = lines[0].split()
    particles = [line.split() for line in lines if line.startswith("P ")]
    vertices = [line.split() for line in lines if line.startswith("V ")]
    try:
        if format == "hepmc3":
            counted = int(header[3]) == len(particles)
        else:
            announced = sum(int(vertex[7]) + int(vertex[8]) for vertex in vertices)
            counted = (int(header[8]), announced) == (len(vertices), len(particles))
    except (IndexError, ValueError):
        return False
    return counted and lines[-1].endswith("\n")


def _event_number(first_line: str) -> str:
    return "".join(first_line.split()[1:2])


def _parse(source: EventText, file: Path) -> tuple[int, dict[str, np.ndarray]]:
    """The event's number, and the columns of its record."""
    if bad := BAD_PARTICLE_LINE.search(source.text):
        raise InputError(
            f"{file}, event {source.number}: this line holds a NaN, or something else that is not "
            f"a number: {bad[1][:200]}"
        )
    with pyhepmc.open(io.BytesIO(source.text.encode()), format=source.format) as reader:
        event = reader.read()
    if event is None or len(event.particles) != source.text.count("\nP "):
        raise InputError(f"{file}, event {source.number} is damaged: HepMC cannot parse it.")
    event.set_units(pyhepmc.Units.GEV, pyhepmc.Units.MM)
    data = pyhepmc.GenEventData()
    event.write_data(data)
    particles = data.particles.copy()

    # Links run from a particle (1, 2, ...) into a vertex (-1, -2, ...), or out of one.
    tails, heads = np.asarray(data.links1), np.asarray(data.links2)
    entering = tails > 0
    vertices, first = np.unique(-heads[entering], return_index=True)
    first_to_enter = np.full(len(data.vertices) + 1, NONE)
    first_to_enter[vertices] = tails[entering][first] - 1
    mother = np.full(len(particles), NONE)
    mother[heads[~entering] - 1] = first_to_enter[-tails[~entering]]

    names = {"px": "px", "py": "py", "pz": "pz", "E": "e", "pdg_id": "pid", "status": "status"}
    columns = {ours: particles[theirs] for ours, theirs in names.items()}
    return event.event_number, columns | {"mother": mother}
