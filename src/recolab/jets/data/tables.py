"""Parquet, JSON and tables in memory, with one row an event or one row a particle."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.errors import InputError
from recolab.jets.arrays import RIGHT_ORDER, flatten_momenta, momentum_fields
from recolab.jets.data.events import PILEUP_FIELDS, Events
from recolab.jets.kinematics import COMPONENTS
from recolab.sources.identity import group_rows, identity_headings
from recolab.sources.reading import ReadLog
from recolab.sources.text import MISSING, open_text


def read_parquet(file: Path, max_events: int | None, log: ReadLog) -> Events:
    try:
        with file.open("rb") as stream:  # awkward would take brackets in a name for a glob
            table = _from_arrow(pq.read_table(stream))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is cut off, or cannot be read as Parquet: {error}") from error
    return read_table(table, str(file), max_events, log)


def read_json(file: Path, max_events: int | None, log: ReadLog) -> Events:
    """A list of events, alone or under the key `events`."""
    with open_text(file) as stream:
        try:
            content = json.load(stream)
        except json.JSONDecodeError as error:
            raise InputError(f"{file} is cut off, or is not JSON: {error}.") from error
    rows = content.get("events") if isinstance(content, dict) else content
    if not isinstance(rows, list):
        raise InputError(f"{file} must hold a list of events, alone or under the key 'events'.")
    return read_table(ak.from_iter(rows), str(file), max_events, log)


def read_table(
    table: ak.Array | pd.DataFrame, name: str, max_events: int | None, log: ReadLog
) -> Events:
    if isinstance(table, pd.DataFrame):
        try:
            table = _from_arrow(pa.Table.from_pandas(table))  # a named index becomes columns
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"A column of {name} cannot be read: {error}") from error
    table = ak.Array(table)
    labels = labels_of(table, name)
    columns = _particle_columns(table, name)
    faults: dict[int, str] = {}
    if all(values.ndim == 1 for values in columns.values()):
        if "event" not in labels:
            raise InputError(f"{name} has one row a particle, so it needs a column 'event'.")
        event, labels = group_rows(labels)
        if (np.diff(event) < 0).any():
            log.remark(
                name,
                "has events whose rows are not together. Each was joined; if they are of "
                "different runs, add a column 'run'",
            )
        rows = ak.zip(columns)[np.argsort(event, kind="stable")]
        particles = ak.unflatten(rows, np.bincount(event))[:max_events]
    else:
        if "event" not in labels:
            labels["event"] = np.arange(len(labels))
        particles, faults = _zip_lists({k: v[:max_events] for k, v in columns.items()})
    if "p4" in table.fields:
        _check_not_polar(particles, name)
    return Events.checked(labels[:max_events], particles, read_log=log, faults=faults)


def labels_of(table: ak.Array, name: str) -> pd.DataFrame:
    """Each row's `file`, which is `name` unless it has its own, and any `run`, `lumi`, `event`."""
    labels = pd.DataFrame({"file": name}, index=range(len(table)))
    plain = [field for field in table.fields if table[field].ndim == 1 and not table[field].fields]
    for label, heading in identity_headings(plain).items():
        try:
            values = ak.to_arrow(table[heading], extensionarray=False).to_pandas()
        except pa.ArrowException as error:
            raise InputError(f"{name}: {heading} mixes numbers and text.") from error
        missing = values.isna()
        if not pd.api.types.is_numeric_dtype(values):
            values = values.astype(str)
            missing |= values.str.strip().str.fullmatch(MISSING)
        if missing.all() and label != "event":
            continue
        if missing.any():
            raise InputError(
                f"{name}: {heading} is missing in {missing.sum():,} of its rows, first in row "
                f"{missing.argmax()} (from 0), so their events cannot be told."
            )
        is_whole = values.dtype.kind == "f" and (values % 1 == 0).all()
        labels[label] = values.astype(np.int64) if is_whole else values
    return labels


def _from_arrow(table: pa.Table) -> ak.Array:
    """With categories spelt out, since awkward cannot index by pandas's 8-bit codes."""
    plain = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return ak.from_arrow(table.cast(pa.schema(plain, table.schema.metadata)))


def _particle_columns(table: ak.Array, name: str) -> dict[str, ak.Array]:
    """From columns of coordinates, one column of records, or a column `p4` of px, py, pz, E."""
    if "p4" in table.fields and _numeric(table, "p4", name).ndim == 3:
        rows = ak.pad_none(table["p4"], 4, axis=2)
        return {component: rows[:, :, k] for k, component in enumerate(COMPONENTS)}
    nested = [field for field in table.fields if momentum_fields(table[field].fields)]
    if "particles" in nested or len(nested) == 1:
        table = table["particles" if "particles" in nested else nested[0]]
    fields = momentum_fields(table.fields)
    if fields is None:
        raise InputError(
            f"{name} needs the columns px, py, pz and E, or pt, eta, phi and mass, or a column "
            f"'particles' of such records. It has: {', '.join(table.fields) or 'no named column'}."
        )
    wanted = [*fields.values(), *(field for field in PILEUP_FIELDS if field in table.fields)]
    return {field: _numeric(table, field, name) for field in wanted}


def _zip_lists(columns: dict[str, ak.Array]) -> tuple[ak.Array, dict[int, str]]:
    """Events of particle records, and the faults of those whose lists do not match."""
    lists = {
        k: ak.fill_none(values, [], axis=0) for k, values in columns.items() if values.ndim > 1
    }
    uneven = np.ptp([ak.to_numpy(ak.num(values)) for values in lists.values()], axis=0) > 0
    if uneven.any():
        lists = {k: ak.fill_none(ak.mask(v, ~uneven), [], axis=0) for k, v in lists.items()}
    faults = dict.fromkeys(np.flatnonzero(uneven).tolist(), "has lists that differ in length")
    return ak.zip(columns | lists), faults


def _check_not_polar(particles: ak.Array, name: str) -> None:
    """Rows of pt, eta, phi and E have energy enough, but fit E = pt cosh(eta) better than |p|."""
    momenta, _ = flatten_momenta(particles)
    momenta = momenta[np.isfinite(momenta).all(axis=1) & (momenta[:, 3] > 0)]
    first, second, third, energy = momenta.T
    if len(momenta) and (first > 0).all() and (np.abs([second, third]) < 20).all():
        polar, cartesian = (
            np.median(np.abs(momentum / energy - 1))
            for momentum in (first * np.cosh(second), np.linalg.norm(momenta[:, :3], axis=1))
        )
        if polar < 0.05 and polar + 0.01 < cartesian / 2:
            raise InputError(f"In {name}, p4 seems to hold pt, eta, phi and E. {RIGHT_ORDER}")


def _numeric(table: ak.Array, field: str, name: str) -> ak.Array:
    if "string" in str(table[field].type):
        raise InputError(f"{name}: {field} holds text, and must hold only numbers.")
    return table[field]
