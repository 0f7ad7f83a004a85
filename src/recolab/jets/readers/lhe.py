"""Les Houches event files (hep-ph/0609017), plain or compressed. They hold partons, not hadrons."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.jets.data.arrays import event_of_each
from recolab.jets.data.events import Events
from recolab.jets.data.kinematics import COMPONENTS
from recolab.jets.data.record import Record
from recolab.jets.readers.lhe_markup import EventElement, event_elements
from recolab.jets.readers.validation import AUTO, ReadContext

BATCH = 10_000  # events
WORDS = 13  # of a particle: id, status, 2 mothers, 2 colours, px, py, pz, E, mass, lifetime, spin
CODES, MOMENTUM = slice(0, 4), slice(6, 10)  # of those words: the id to the mothers, and px to E
COUNT, WEIGHT = 0, 2  # the words of an event's first line that hold its particle count and weight
# A generator may add lines of its own below the particles, but none that starts as theirs do.
LIKE_PARTICLE = re.compile(r"([-+]?[0-9]+ ){6}([-+.0-9e]+ ){4}")


def read_lhe(file: Path, context: ReadContext) -> Iterator[Events]:
    """Read a Les Houches file, and yield chunks of checked events, numbered from 0 in the file."""
    chosen = None if context.settings.weight in (AUTO, None) else str(context.settings.weight)
    elements, done = event_elements(file, context.log, named_weights=chosen is not None), 0
    while True:
        rows: list[np.ndarray] = []
        weights, faults = [], {}
        for element in itertools.islice(elements, min(BATCH, context.events_left or BATCH)):
            if chosen is not None and chosen not in element.weights and not element.fault:
                raise context.no_such_weight(file, list(element.weights))
            try:
                weight, entries = _parse(element, chosen)
            except _DamagedError as error:
                faults[len(rows)], weight, entries = str(error), 1.0, np.empty((0, WORDS))
            weights.append(weight)
            rows.append(entries)
        if not rows:
            return
        record, more_faults = _record(rows)
        numbers = done + np.arange(len(rows))
        labels = pd.DataFrame({"file": str(file), "event": numbers, "weight": weights})
        done += len(rows)
        particles, partons = record.particles_and_partons(context.truth)
        context.check_final_state(file, record.counts, particles)
        yield context.checked_events(
            labels, particles, partons, faults=faults | more_faults, unit="GeV"
        )


class _DamagedError(Exception):
    """An event cannot be parsed. The message is words that follow the event's name."""


def _parse(element: EventElement, weight_id: str | None) -> tuple[float, np.ndarray]:
    """The event's weight, and a row for each particle."""
    if element.fault:
        raise _DamagedError(element.fault)
    lines = _plain(element.text).splitlines()
    rows = [words for line in lines if (words := line.partition("#")[0].split())]
    try:
        heading = rows[0]
        count = int(heading[COUNT])
        weight = float(heading[WEIGHT] if weight_id is None else _plain(element.weights[weight_id]))
        entries = np.array(rows[1 : count + 1], float).reshape(abs(count), WORDS)
    except (IndexError, ValueError) as error:
        raise _DamagedError(
            f"is damaged: it does not have the particles that it announces, of {WORDS} numbers each"
        ) from error
    if len(heading) == WORDS:
        raise _DamagedError("is damaged: it starts with a particle, and not with their number")
    if any(LIKE_PARTICLE.match(" ".join([*words, ""])) for words in rows[count + 1 :]):
        raise _DamagedError(f"is damaged: it has more particles than the {count} that it announces")
    return weight, entries


def _record(rows: list[np.ndarray]) -> tuple[Record, dict[int, str]]:
    """The record of events that each have a table of particles, and the faults of some."""
    table, counts = np.concatenate(rows), np.array([len(entries) for entries in rows])
    codes = table[:, CODES]
    whole = (np.abs(codes) < 2**31) & (codes == np.round(codes))
    code, status, first, last = np.where(whole, codes, 0).astype(np.int32).T
    columns = dict(zip(COMPONENTS, table[:, MOMENTUM].T, strict=True)) | {
        "pdg_id": code,
        "status": status,
        "mother": first - 1,
        "joint": last > first,
        "signal": status == 1,
    }
    damaged = event_of_each(counts)[~whole.all(axis=1)].tolist()
    fault = "has an id, a status or a mother that is no whole number"
    return Record(columns, counts), dict.fromkeys(damaged, fault)


def _plain(pieces: list[str]) -> str:
    return "".join(pieces).lower().replace("d", "e")  # Fortran writes 1.0D+02
