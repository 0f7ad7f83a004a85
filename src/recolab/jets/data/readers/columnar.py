"""Parquet and JSON, with one row an event or one row a particle."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.errors import InputError
from recolab.jets.arrays import momentum_fields
from recolab.jets.data.events import Events
from recolab.jets.kinematics import COMPONENTS
from recolab.sources.text import open_text


def read_parquet(file: Path, max_events: int | None) -> Events:
    try:
        with file.open("rb") as stream:  # awkward would take brackets in a name for a glob
            table = ak.from_arrow(pq.read_table(stream))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is cut off, or is not Parquet: {error}") from error
    return _as_events(table, file, max_events)


def read_json(file: Path, max_events: int | None) -> Events:
    """A list of events, alone or under the key `events`."""
    with open_text(file) as stream:
        try:
            content = json.load(stream)
        except json.JSONDecodeError as error:
            raise InputError(f"{file} is cut off, or is not JSON: {error}.") from error
    rows = content.get("events") if isinstance(content, dict) else content
    if not isinstance(rows, list):
        raise InputError(f"{file} must hold a list of events, alone or under the key 'events'.")
    return _as_events(ak.from_iter(rows), file, max_events)


def _as_events(table: ak.Array, file: Path, max_events: int | None) -> Events:
    particles = _particles(table, file)
    has_numbers = "event" in table.fields and table["event"].ndim == 1
    numbers = np.asarray(table["event"].tolist()) if has_numbers else np.arange(len(table))
    if particles.ndim == 1:
        if not has_numbers:
            raise InputError(f"{file} has one row a particle, so it needs a column 'event'.")
        event, numbers = pd.factorize(numbers, use_na_sentinel=False)
        particles = ak.unflatten(particles[np.argsort(event, kind="stable")], np.bincount(event))
    return Events.checked(str(file), numbers[:max_events], particles[:max_events])


def _particles(table: ak.Array, file: Path) -> ak.Array:
    """From columns of coordinates, one column of records, or a column `p4` of px, py, pz, E."""
    if "p4" in table.fields and _numeric(table, "p4", file).ndim == 3:
        rows = ak.pad_none(table["p4"], 4, axis=2)
        return ak.zip({name: rows[:, :, k] for k, name in enumerate(COMPONENTS)})
    nested = [field for field in table.fields if momentum_fields(table[field].fields)]
    if "particles" in nested or len(nested) == 1:
        table = table["particles" if "particles" in nested else nested[0]]
    fields = momentum_fields(table.fields)
    if fields is None:
        raise InputError(
            f"{file} needs the columns px, py, pz and E, or pt, eta, phi and mass, or a column "
            f"'particles' of such records. It has: {', '.join(table.fields) or 'no named column'}."
        )
    pileup_fields = [field for field in ("charged_pileup", "puppi_weight") if field in table.fields]
    columns = {field: _numeric(table, field, file) for field in (*fields.values(), *pileup_fields)}
    try:
        return ak.zip(
            {
                field: ak.fill_none(values, [], axis=0) if values.ndim > 1 else values
                for field, values in columns.items()
            }
        )
    except ValueError as error:
        raise InputError(f"{file}: the lists of one event differ in length.") from error


def _numeric(table: ak.Array, field: str, file: Path) -> ak.Array:
    if "string" in str(table[field].type):
        raise InputError(f"{file}: {field} holds text, and must hold only numbers.")
    return table[field]
