"""Events from columns, with one row an event or one row a particle."""

import itertools
from collections.abc import Iterator, Sequence

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa

from recolab.errors import InputError
from recolab.jets.data.arrays import RIGHT_ORDER, event_of_each, flatten_momenta, positions
from recolab.jets.data.events import Events
from recolab.jets.data.kinematics import COMPONENTS, ENERGY
from recolab.jets.data.masks import is_masked_out
from recolab.jets.readers.columns import Batch, Columns
from recolab.jets.readers.naming import (
    find_weight,
    particle_columns,
    remark_on_other_weights,
    with_plain_labels,
)
from recolab.jets.readers.validation import AUTO, ReadContext
from recolab.sources.identity import group_rows, identity_headings
from recolab.sources.reading import SettingError
from recolab.sources.text import MISSING


def read_table(columns: Columns, context: ReadContext) -> Iterator[Events]:
    """Read a table with a row for each event or for each particle, and yield checked events.

    Raises:
        InputError: If the table has no four-momenta, or has a row for each particle but no column
            `event`.
    """
    columns = with_plain_labels(columns)
    source, wanted = columns.source, particle_columns(columns, context)
    identity, weight = identity_headings(columns.names), find_weight(columns, context)
    if context.settings.weight == AUTO and not weight:
        remark_on_other_weights(columns, [*wanted.values()], context)
    done = 0
    batches = columns.batches(list({*wanted.values(), *identity.values(), *weight}))
    if (first := next(batches, None)) is None:
        return
    wanted = {field: name for field, name in wanted.items() if _is_meant(field, name, first[name])}
    by_particle = all(values.ndim == 1 for values in _fields(first, wanted, source).values())
    if by_particle and "event" not in identity:
        raise InputError(f"{source} has one row a particle, so it needs a column 'event'.")

    def unmasked(batch: Batch) -> Batch:
        """Drop the rows that are masked whole, which belong to no event."""
        if not (by_particle and columns.has_masks):
            return batch
        hidden = is_masked_out(ak.zip(_fields(batch, wanted, source)))
        kept = ~(hidden & ak.to_numpy(ak.is_none(batch[identity["event"]])))
        return batch if kept.all() else {k: v[kept] for k, v in batch.items()}

    if context.settings.weight == AUTO:
        head = unmasked(first)
        weight = [
            name for name in weight if _weighs_events(head, name, by_particle, source, context)
        ]
    batches = itertools.chain([first], batches)
    for batch in map(unmasked, _whole_events(columns, batches) if by_particle else batches):
        values, labels = _fields(batch, wanted, source), labels_of(batch, source, weight, context)
        if by_particle:
            labels, particles, faults = _group(labels, values, source, context)
        else:
            if "event" not in labels:
                labels["event"] = done + np.arange(len(labels))
            particles, faults = _zip_lists(values)
        if columns.has_masks or not by_particle:
            particles = _without_gaps(particles, only_padding=not columns.has_masks)
        if "p4" in wanted:
            _check_not_polar(particles, source)
        done += len(labels)
        yield context.checked_events(labels, particles, faults=faults)


def labels_of(
    batch: Batch, source: str, weight: Sequence[str], context: ReadContext
) -> pd.DataFrame:
    """Collect each row's `file`, and any `run`, `lumi`, `event` and `weight`, as a DataFrame.

    Args:
        batch: Some rows of a table.
        source: The table's name, which is the `file` unless a column gives that.
        weight: The columns that may hold the weights. The first is used, if there is any.
        context: Gets a remark if the weights are lists.
    """
    labels = _identities(batch, source)
    for name in weight[:1]:
        values = _numeric(batch[name], name, source)
        if values.ndim > 1:
            context.log.remark(source, f"has lists in {name}, whose first entries are the weights")
            values = ak.firsts(values)
        labels["weight"] = ak.to_numpy(ak.fill_none(values, np.nan)).astype(float)
    return labels


def _weighs_events(
    first: Batch, name: str, by_particle: bool, source: str, context: ReadContext
) -> bool:
    """Judge by a file's first rows whether a column weighs events, and not particles."""
    if first[name].ndim > 1:
        context.log.remark(source, f"has lists in {name}, which are not taken as event weights")
        return False
    if by_particle:
        labels = labels_of(first, source, [name], context)
        if _varies(labels.pop("weight"), group_rows(labels)[0]).any():
            context.log.remark(source, f"has weights in {name} that vary within events: not used")
            return False
    return True


def _varies(weights: pd.Series, event: np.ndarray) -> np.ndarray:
    """Tell for each event whether its rows' weights differ by more than float32's rounding."""
    low, high = weights.groupby(event).agg(["min", "max"]).to_numpy().T
    return high - low > 1e-6 * abs(high)


def _identities(batch: Batch, source: str) -> pd.DataFrame:
    labels = pd.DataFrame({"file": source}, index=range(len(next(iter(batch.values())))))
    for label, heading in identity_headings([k for k in batch if batch[k].ndim == 1]).items():
        try:
            values = ak.to_arrow(batch[heading], extensionarray=False).to_pandas()
        except pa.ArrowException as error:
            raise InputError(f"{source}: {heading} mixes numbers and text.") from error
        missing = values.isna()
        if not pd.api.types.is_numeric_dtype(values):
            values = values.astype(str)
            missing |= values.str.strip().str.fullmatch(MISSING)
        if missing.all() and label != "event":
            continue
        if missing.any():
            raise InputError(
                f"{source}: {heading} is missing in {missing.sum():,} of its rows or more, so "
                "their events cannot be told."
            )
        kind = values.dtype.kind
        is_whole = kind in "iu" or (kind == "f" and (values % 1 == 0).all())
        labels[label] = values.astype(np.int64) if is_whole and values.max() < 2**63 else values
    return labels


def _fields(batch: Batch, wanted: dict[str, str], source: str) -> Batch:
    """The particles' fields, with any rows of `p4` split into their four components."""
    fields = {field: _numeric(batch[name], name, source) for field, name in wanted.items()}
    if (rows := fields.pop("p4", None)) is None:
        return fields
    if rows.ndim == 2 and not ak.count(rows):  # only empty events, whose lists show no depth
        return fields | dict.fromkeys(COMPONENTS, rows)
    if rows.ndim == 2 and ak.all(ak.num(rows) == 4):  # a row of the table is a particle
        return fields | _components(rows)
    if rows.ndim != 3:
        raise InputError(
            f"In {source}, the column p4 must hold, for each event, rows of px, py, pz and E."
        )
    flat, counts = _flat(rows)
    return fields | {k: ak.unflatten(values, counts) for k, values in _components(flat).items()}


def _components(rows: ak.Array) -> Batch:
    padded = ak.pad_none(rows, 4, axis=1)
    return {component: padded[:, k] for k, component in enumerate(COMPONENTS)}


def _flat(lists: ak.Array) -> tuple[ak.Array, np.ndarray]:
    """The entries end to end, and each list's length. A missing list is an empty one."""
    return ak.flatten(lists), ak.to_numpy(ak.fill_none(ak.num(lists), 0))


def _is_meant(field: str, name: str, values: ak.Array) -> bool:
    """Tell whether a column holds what its name suggests; `pid` may just count the particles."""
    if field not in ("pdg_id", "status"):
        return True
    if "string" in str(values.type):
        return False
    return not (name.lower().endswith("pid") and ak.any((values >= 7) & (values <= 10)))


def _whole_events(columns: Columns, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Recut batches of particles between events, or join them all if an event's rows lie apart."""
    opening = list(itertools.islice(batches, 2))
    if len(opening) == 1:
        yield from opening
        return
    headings, heads, done = list(identity_headings(columns.names).values()), [], 0
    for batch in columns.batches(headings):
        labels = _identities(batch, columns.source)
        heads.append(labels.set_axis(labels.index + done)[_starts(labels)])
        done += len(labels)
    events = pd.concat(heads)
    events = events[_starts(events)]
    cuts = np.array([0, done] if events.duplicated().any() else [*events.index, done])
    held, start, end = [], 0, 0
    for batch in itertools.chain(opening, batches):
        held.append(batch)
        end += len(batch[headings[0]])
        count = cuts[np.searchsorted(cuts, end, "right") - 1] - start  # rows of whole events
        if count:
            joined = {name: ak.concatenate([part[name] for part in held]) for name in batch}
            yield {name: values[:count] for name, values in joined.items()}
            held, start = [{name: v[count:] for name, v in joined.items()}], start + count


def _starts(labels: pd.DataFrame) -> np.ndarray:
    """The rows that differ from the one before."""
    starts = np.arange(len(labels)) == 0
    for _, values in labels.items():
        starts[1:] |= np.asarray(values.array[1:] != values.array[:-1], bool)
    return starts


def _group(
    labels: pd.DataFrame, values: Batch, source: str, context: ReadContext
) -> tuple[pd.DataFrame, ak.Array, dict[int, str]]:
    """Group rows of particles into events, and return their labels, particles and faults."""
    keys = labels.drop(columns="weight", errors="ignore")
    starts = np.flatnonzero(_starts(keys))
    of_stretch, events = group_rows(keys.iloc[starts])
    event = np.repeat(of_stretch, np.diff(starts, append=len(keys)))
    rows = ak.zip(values)
    if len(events) < len(starts):
        context.log.remark(
            source,
            "has events whose rows are not together. Each was joined; if they are of different "
            "runs, add a column 'run'",
        )
        rows = rows[np.argsort(event, kind="stable")]
    faults: dict[int, str] = {}
    if "weight" in labels:
        events["weight"] = labels["weight"].groupby(event).max().to_numpy()
        uneven = np.flatnonzero(_varies(labels["weight"], event)).tolist()
        if uneven and context.settings.weight != AUTO:
            raise SettingError(f"In {source}, {context.settings.weight} varies within events.")
        faults = dict.fromkeys(uneven, "has rows that differ in weight, unlike the first events")
    return events, ak.unflatten(rows, np.bincount(event)), faults


def _zip_lists(columns: Batch) -> tuple[ak.Array, dict[int, str]]:
    """Events of particle records, and the faults of those whose lists do not match."""
    if any(values.ndim > 2 for values in columns.values()):
        raise InputError(
            "The particles are nested more deeply than a list for each event. ClusterSequence "
            "takes such arrays."
        )
    flat = {name: _flat(values) for name, values in columns.items() if values.ndim > 1}
    uneven = np.ptp([counts for _, counts in flat.values()], axis=0) > 0
    lists = {
        name: ak.unflatten(
            values[~np.repeat(uneven, counts)] if uneven.any() else values, counts * ~uneven
        )
        for name, (values, counts) in flat.items()
    }
    faults = dict.fromkeys(np.flatnonzero(uneven).tolist(), "has lists that differ in length")
    # One id or status for a whole event is not that of its particles.
    scalars = {k: v for k, v in columns.items() if k not in ("pdg_id", "status")}
    return ak.zip(scalars | lists), faults


def _without_gaps(particles: ak.Array, only_padding: bool) -> ak.Array:
    """Drop the entries that have no coordinate, or only those at each event's end.

    The others keep their positions, as the field `index`.
    """
    flat, counts = _flat(particles)
    if (kept := ~is_masked_out(flat)).all():
        return particles
    event, index = event_of_each(counts), positions(counts)
    if only_padding:
        last = np.full(len(counts), -1)
        np.maximum.at(last, event[kept], index[kept])
        kept = index <= last[event]
    flat = ak.with_field(flat, index, "index")
    return ak.unflatten(flat[kept], np.bincount(event[kept], minlength=len(counts)))


def _check_not_polar(particles: ak.Array, name: str) -> None:
    """Refuse rows of pt, eta, phi and E, which fit E = pt cosh(eta) better than E = |p|."""
    momenta, _ = flatten_momenta(particles)
    momenta = momenta[np.isfinite(momenta).all(axis=1) & (momenta[:, ENERGY] > 0)]
    first, second, third, energy = momenta.T
    if len(momenta) and (first > 0).all() and (np.abs([second, third]) < 20).all():
        polar, cartesian = (
            np.median(np.abs(momentum / energy - 1))
            for momentum in (first * np.cosh(second), np.linalg.norm(momenta[:, :3], axis=1))
        )
        if polar < 0.05 and polar + 0.01 < cartesian / 2:
            raise InputError(f"In {name}, p4 seems to hold pt, eta, phi and E. {RIGHT_ORDER}")


def _numeric(values: ak.Array, name: str, source: str) -> ak.Array:
    if "string" in str(values.type):
        raise InputError(f"{source}: {name} holds text, and must hold only numbers.")
    return values
