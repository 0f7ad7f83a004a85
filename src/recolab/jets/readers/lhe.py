"""Les Houches event files (hep-ph/0609017), plain or compressed. They hold partons, not hadrons."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.data.kinematics import COMPONENTS
from recolab.jets.data.record import Record
from recolab.jets.readers.packing import UNREADABLE, open_packed
from recolab.jets.readers.validation import AUTO, Intake

BATCH = 10_000  # events
WORDS = 13  # of a particle: id, status, 2 mothers, 2 colours, px, py, pz, E, mass, lifetime, spin
START = re.compile(r"\s*<event(\s[^>]*)?>")
NAMED_WEIGHT = re.compile(r"""<wgt\s+id\s*=\s*['"]([^'"]*)['"][^>]*>([^<]*)""")


def read_lhe(file: Path, intake: Intake) -> Iterator[Events]:
    """Events are numbered by their place in the file."""
    texts, done = _event_texts(file, intake), 0
    while batch := list(itertools.islice(texts, min(BATCH, intake.room or BATCH))):
        weights, rows, faults = np.ones(len(batch)), [], {}
        for position, text in enumerate(batch):
            try:
                weights[position], entries = _parse(text, file, intake)
            except _DamagedError as error:
                faults[position], entries = str(error), np.empty((0, WORDS))
            rows.append(entries)
        code, status, first, last, _, _, *momenta = np.concatenate(rows).T
        columns = dict(zip(COMPONENTS, momenta, strict=False)) | {
            "pdg_id": code.astype(np.int32),
            "status": status.astype(np.int32),
            "mother": first.astype(np.int64) - 1,
            "joint": last > first,
            "signal": status == 1,
        }
        record = Record(columns, np.array([len(entries) for entries in rows]))
        numbers = done + np.arange(len(batch))
        labels = pd.DataFrame({"file": str(file), "event": numbers, "weight": weights})
        done += len(batch)
        yield intake.events(labels, *record.split(intake.truth), faults=faults, unit="GeV")


class _DamagedError(Exception):
    """With words that follow the event's name."""


def _event_texts(file: Path, intake: Intake) -> Iterator[str]:
    """What follows each `<event>`, with its closing tag if it has one."""
    lines: list[str] | None = None
    opened = closed = False
    try:
        with open_packed(file) as stream:
            for line in stream:
                if "<" in line:
                    opened |= "<LesHouchesEvents" in line
                    closed = "</LesHouchesEvents" in line or (closed and "<event" not in line)
                    if start := START.match(line):
                        yield from ["".join(lines)] if lines is not None else []
                        lines, line = [], line[start.end() :]
                if lines is not None:
                    lines.append(line)
                    if "</event>" in line:
                        yield "".join(lines)
                        lines = None
    except UNREADABLE as error:
        if not opened:
            raise InputError(f"{file} cannot be read: {error}.") from error
        lines = lines or []  # so that the loss is reported as an event that is cut off
    if not opened:
        raise InputError(f"{file} is not Les Houches text in UTF-8: it has no <LesHouchesEvents>.")
    if lines is not None:
        yield "".join(lines)
    elif not closed:
        intake.log.remark(file, "has no closing tag, so events may be missing from its end")


def _parse(text: str, file: Path, intake: Intake) -> tuple[float, np.ndarray]:
    """The event's weight, and a row for each particle."""
    if "</event>" not in text:
        raise _DamagedError("is cut off before its closing tag")
    numbers = _plain(text.partition("<")[0])
    rows = [words for line in numbers.splitlines() if (words := line.partition("#")[0].split())]
    named = dict(NAMED_WEIGHT.findall(text)) if intake.settings.weight not in (AUTO, None) else None
    if named is not None and str(intake.settings.weight) not in named:
        raise intake.no_such_weight(file, list(named))
    try:
        count = int(rows[0][0])
        weight = float(rows[0][2] if named is None else _plain(named[str(intake.settings.weight)]))
        entries = np.array(rows[1 : count + 1], float).reshape(count, WORDS)
    except (IndexError, ValueError) as error:
        raise _DamagedError(
            f"is damaged: it does not have the particles that it announces, of {WORDS} numbers each"
        ) from error
    if not (np.abs(entries[:, :4]) < 2**31).all():
        raise _DamagedError("has an id, a status or a mother that is no whole number")
    return weight, entries


def _plain(numbers: str) -> str:
    return numbers.lower().replace("d", "e")  # Fortran writes 1.0D+02
