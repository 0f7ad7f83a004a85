"""HepMC 2 and 3 text files, plain or compressed."""

import gzip
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import joblib
import numpy as np
import pandas as pd
import pyhepmc

from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.data.kinematics import COMPONENTS, mass
from recolab.jets.data.record import NONE, Record
from recolab.jets.readers.validation import AUTO, ReadContext
from recolab.sources.compression import UNREADABLE, open_compressed

log = logging.getLogger(__name__)

FORMATS = {
    "HepMC::Asciiv3-START_EVENT_LISTING": "hepmc3",
    "HepMC::IO_GenEvent-START_EVENT_LISTING": "hepmc2",
}
# HepMC itself would read "1,5" as 1, and any word as 0.
BAD_PARTICLE_LINE = re.compile(r"\n(P [-+.0-9eE \t]*+[^\n]+)")
PARTICLES_OF_VERTEX = re.compile(r"\nV(?:[ \t]++[^ \t\n]++){6}[ \t]++(\d++)[ \t]++(\d++)")
HEADER_LINES = 100  # searched for the line that starts the listing
BATCH = 8_000_000  # characters of text whose full records a process holds at once
SERIAL_BATCHES = 4  # a file with no more than these is read before workers could start
NOMINAL = ("", "0", "default", "nominal", "weight")  # names of the main weight, as in Rivet
SIGNAL = "signal_process_vertex"
NO_HISTORY = "has events whose vertices cannot be followed. They are kept, but may lack truth"
# The words of a P line, after the P, that hold its number, PDG id, px, py, pz, E and status.
NUMBER, PDG_ID, MOMENTUM, STATUS = 0, 1, slice(2, 6), 6  # their places in PARTICLE_WORDS
PARTICLE_WORDS = {"hepmc2": (0, 1, 2, 3, 4, 5, 7), "hepmc3": (0, 2, 3, 4, 5, 6, 8)}
V3_PARTICLE_COUNT, V2_VERTEX_COUNT, V2_RANDOM_STATES = 3, 8, 11  # words of the E line, from the E
NO_ENTRIES: dict[str, np.ndarray] = {
    **{name: np.empty(0) for name in COMPONENTS},
    **{name: np.empty(0, np.int32) for name in ("pdg_id", "status", "mother")},
    **{name: np.empty(0, bool) for name in ("joint", "signal")},
}


class Parsed(NamedTuple):
    """A batch of events as a worker returns it, with the faults for the caller to log.

    Attributes:
        particles: Each event's final state, invisible particles included.
        partons: Each event's hard partons, or None if the truth is not wanted.
        sizes: The number of entries in each event's record.
        faults: By position, the faults of the events that could not be parsed and are empty.
        lacks_history: Whether the vertices of some event could not be followed.
    """

    particles: ak.Array
    partons: ak.Array | None
    sizes: np.ndarray
    faults: dict[int, str]
    lacks_history: bool


class EventText(NamedTuple):
    """One event as it stands in the file.

    Attributes:
        format: "hepmc2" or "hepmc3".
        text: The event's lines, less the attributes that are not needed.
        weight_names: HepMC 3's line of the weights' names, which comes before the events.
        fault: If the event is truncated, a phrase such as "is cut off"; else "".
    """

    format: str
    text: str
    weight_names: str
    fault: str = ""


def read_hepmc(file: Path, context: ReadContext) -> Iterator[Events]:
    """Read a HepMC 2 or 3 text file, plain or compressed, and yield chunks of checked events.

    Parsing a full record takes longer than clustering it, so the context's workers share a large
    file.
    """
    texts = itertools.islice(_event_texts(file), context.events_left)
    batches = iter(lambda: _next_batch(texts), [])
    sizes = itertools.chain([1] * SERIAL_BATCHES, itertools.repeat(2 * context.workers))
    parse = partial(
        _parse_batch, keeps_units=context.settings.unit is not None, truth=context.truth
    )
    with joblib.Parallel(context.workers) as pool:
        while held := list(itertools.islice(batches, next(sizes))):
            shared = len(held) > 1 and context.workers > 1
            parsed = pool(map(joblib.delayed(parse), held)) if shared else map(parse, held)
            for batch, found in zip(held, parsed, strict=True):
                context.check_final_state(file, found.sizes, found.particles)
                if found.lacks_history and context.truth:
                    context.log.remark(file, NO_HISTORY)
                labels = pd.DataFrame({"file": str(file), "event": list(map(_number, batch))})
                weights = [_weight(source, file, context) for source in batch]
                if any(weight is not None for weight in weights):
                    bare = ["\nP " not in source.text for source in batch]  # these may state none
                    labels["weight"] = np.array(weights, float)
                    labels.loc[labels["weight"].isna() & np.array(bare), "weight"] = 1.0
                yield context.checked_events(
                    labels, found.particles, found.partons, faults=found.faults, unit="GeV"
                )


def write_hepmc(records: Iterable[ak.Array], file: Path) -> None:
    """Write events as gzipped HepMC 3, numbered from 0.

    Args:
        records: For each event, its entries with the fields that `recolab.jets.data.record`
            describes.
        file: The file to write. An existing one is overwritten.
    """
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


def _next_batch(texts: Iterator[EventText]) -> list[EventText]:
    batch, size = [], 0
    while size < BATCH and (source := next(texts, None)):
        batch.append(source)
        size += len(source.text)
    return batch


def _parse_batch(batch: list[EventText], keeps_units: bool, truth: bool) -> Parsed:
    parsed = [source.fault or _parse(source, keeps_units) for source in batch]
    faults = {place: each for place, each in enumerate(parsed) if isinstance(each, str)}
    entries = [NO_ENTRIES if isinstance(each, str) else each for each in parsed]
    flat = {field: np.concatenate([each[field] for each in entries]) for field in NO_ENTRIES}
    sizes = np.array([len(each["E"]) for each in entries])
    lacks_history = any(len(each["E"]) and (each["mother"] == NONE).all() for each in entries)
    return Parsed(*Record(flat, sizes).particles_and_partons(truth), sizes, faults, lacks_history)


def _number(source: EventText) -> int:
    heading = re.match(r"E +(-?[0-9]+)(\s|$)", source.text)
    return int(heading[1]) if heading else NONE


def _weight(source: EventText, file: Path, context: ReadContext) -> float | None:
    """Return the chosen weight, else the nominal one, else the first; NaN if it is unreadable."""
    heading = source.text[: source.text.find("\nP ")] + "\n"
    if source.format == "hepmc3":
        words = heading.partition("\nW ")[2].partition("\n")[0].split()
        names = source.weight_names.split("\\|") if "\\|" in source.weight_names else None
        names = [name.strip() for name in names or source.weight_names.split()]
    else:  # the E line ends with the random states and the weights, each after their count
        words = heading.partition("\n")[0].split()[V2_RANDOM_STATES:]
        words = words[int(words[0]) + 2 :] if words and words[0].isdecimal() else []
        names = re.findall(r'"([^"]*)"', heading.partition("\nN ")[2].partition("\n")[0])
    if (chosen := context.settings.weight) in (AUTO, None):
        places = [place for place, name in enumerate(names) if name.lower() in NOMINAL]
        if chosen and len(names) > 1 and not places:
            context.log.remark(file, f"names no nominal weight, so its first is used: {names[0]}")
    else:
        places = [place for place, name in enumerate(names) if name == str(chosen)]
        if not places and not source.fault:
            raise context.no_such_weight(file, names)
    try:
        return float(words[places[0] if places else 0]) if words else None
    except (IndexError, ValueError):
        return np.nan


def _event_texts(file: Path) -> Iterator[EventText]:
    """Split a file into events, since pyhepmc stops silently at the first one that is damaged."""
    lines: list[str] = []
    names = ""
    try:
        with open_compressed(file) as stream:
            format = _find_format(stream, file)
            for line in stream:
                if lines and line[0] in "PV":
                    lines.append(line)
                    continue
                if lines and line.startswith(("E ", "HepMC::")):
                    yield EventText(format, "".join(lines), names)
                    lines = []
                if not lines and line.startswith("W "):
                    names = line[2:]
                elif line.startswith("A ") and SIGNAL not in line:
                    continue  # attributes are slow to parse, and none else is needed
                elif lines or line.startswith("E "):
                    lines.append(line)
    except UNREADABLE as error:
        if not lines:
            raise InputError(f"{file} cannot be read: {error}.") from error
        fault = f"is cut off, and nothing after it can be read: {error}"
        yield EventText(format, "".join(lines), names, fault)
        return
    if not lines:
        return
    last = EventText(format, "".join(lines), names)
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
        "formats are known by their endings: .lhe, .parquet, .json and .root."
    )


def _is_whole(source: EventText) -> bool:
    """Whether an event has all the particles and vertices that it announces."""
    header, particles = source.text.partition("\n")[0].split(), source.text.count("\nP ")
    try:
        if source.format == "hepmc3":
            counted = int(header[V3_PARTICLE_COUNT]) == particles
        else:
            vertices = PARTICLES_OF_VERTEX.findall(source.text)
            announced = sum(map(int, itertools.chain.from_iterable(vertices)))
            counted = (int(header[V2_VERTEX_COUNT]), announced) == (len(vertices), particles)
    except (IndexError, ValueError):
        return False
    return counted and source.text.endswith("\n")


def _parse(source: EventText, keeps_units: bool) -> dict[str, np.ndarray] | str:
    """Return the columns of the event's record, or the event's fault."""
    if not re.match(r"E +-?[0-9]+\s", source.text):
        return "has no number on its E line"
    if bad := BAD_PARTICLE_LINE.search(source.text):
        return f"has a NaN, or something else that is not a number, in the line {bad[1][:200]}"
    if not _is_whole(source):
        return "is damaged: it does not have the particles and vertices that it announces"
    count = source.text.count("\nP ")
    if not count:
        return NO_ENTRIES  # HepMC writes such events, and cannot read them
    linked = _linked_entries(source, keeps_units)
    if linked is not None and len(linked["E"]) == count:
        return linked
    # HepMC leaves out what hangs on no incoming particle, and refuses some flaws of the history.
    # Jets need only the final state, which the P lines hold.
    try:
        loose = _loose_entries(source, keeps_units)
    except ValueError:
        return "is damaged: a particle's line is incomplete or repeated"
    if linked is not None and np.sum(linked["status"] == 1) == np.sum(loose["status"] == 1):
        return linked
    return loose


def _loose_entries(source: EventText, keeps_units: bool) -> dict[str, np.ndarray]:
    """The particles in the order of their lines, with no history; or else a `ValueError`."""
    rows = [line.split()[1:] for line in source.text.split("\n") if line.startswith("P ")]
    is_v3 = source.format == "hepmc3"  # version 2 ends a line with any number of colours
    if any(len(words) != 9 if is_v3 else len(words) < 12 for words in rows):
        raise ValueError
    table = np.array([[words[k] for k in PARTICLE_WORDS[source.format]] for words in rows], float)
    if len(np.unique(table[:, NUMBER])) < len(table):
        raise ValueError
    in_mev = not keeps_units and re.search(r"\nU +MEV", source.text)
    momenta = table[:, MOMENTUM].T * (1e-3 if in_mev else 1.0)
    return dict(zip(COMPONENTS, momenta, strict=True)) | {
        "pdg_id": table[:, PDG_ID].astype(np.int32),
        "status": table[:, STATUS].astype(np.int32),
        "mother": np.full(len(table), NONE),
        **{mark: np.zeros(len(table), bool) for mark in ("joint", "signal")},
    }


def _linked_entries(source: EventText, keeps_units: bool) -> dict[str, np.ndarray] | None:
    """The particles that HepMC finds, with their history; or None if it cannot follow that."""
    with pyhepmc.open(io.BytesIO(source.text.encode()), format=source.format) as reader:
        event = reader.read()
    if event is None:
        return None
    if not keeps_units:
        event.set_units(pyhepmc.Units.GEV, pyhepmc.Units.MM)
    data = pyhepmc.GenEventData()
    event.write_data(data)
    particles = data.particles.copy()

    # Links run from a particle (1, 2, ...) into a vertex (-1, -2, ...), or out of one.
    tails, heads = np.asarray(data.links1), np.asarray(data.links2)
    if -np.minimum(tails, heads).min(initial=0) > len(data.vertices):
        return None  # a particle belongs to a vertex that is not there
    entering = tails > 0
    vertices, first = np.unique(-heads[entering], return_index=True)
    first_to_enter = np.full(len(data.vertices) + 1, NONE)
    first_to_enter[vertices] = tails[entering][first] - 1
    origin = np.zeros(len(particles), np.int64)  # each particle's vertex, or 0
    origin[heads[~entering] - 1] = -tails[~entering]
    incoming = np.bincount(-heads[entering], minlength=len(first_to_enter))
    signal = re.search(rf"\nA (?:0 {SIGNAL} (-[0-9]+)|(-[0-9]+) {SIGNAL})", source.text)
    vertex = int(signal[1] or signal[2]) if signal else 0
    if source.format == "hepmc2" and SIGNAL in event.attributes:
        vertex = event.attributes[SIGNAL]  # HepMC has renumbered it

    names = {"px": "px", "py": "py", "pz": "pz", "E": "e", "pdg_id": "pid", "status": "status"}
    return {ours: particles[theirs] for ours, theirs in names.items()} | {
        "mother": first_to_enter[origin],
        "joint": incoming[origin] > 1,
        "signal": (origin == -vertex) & (origin > 0),
    }
