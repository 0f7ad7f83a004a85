"""Events from columns, with one row an event or one row a particle."""

import itertools
import re
from collections.abc import Iterator, Sequence

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa

from recolab.errors import InputError
from recolab.jets.data.arrays import RIGHT_ORDER, flatten_momenta, momentum_fields
from recolab.jets.data.events import PILEUP_FIELDS, Events
from recolab.jets.data.kinematics import COMPONENTS
from recolab.jets.readers.columns import Batch, Columns
from recolab.jets.readers.validation import AUTO, Intake
from recolab.sources.headings import plain_heading
from recolab.sources.identity import group_rows, identity_headings
from recolab.sources.reading import SettingError
from recolab.sources.text import MISSING

# As `plain_heading` spells them, the likeliest first.
WEIGHTS = ("weight", "eventweight", "evtweight", "genweight", "mcweight", "mceventweight")
EXTRAS = {"pdg_id": ("pdgid", "pid", "pdg"), "status": ("status",)} | {
    field: (plain_heading(field),) for field in PILEUP_FIELDS
}
FIRST_COORDINATE = re.compile(r"(?i)(.*?)(px|pt|rho|(?<![a-z])x)")
LIKE_PARTICLES = re.compile(r"(?i)(part|particles?|pf|pfcands?|cands?|const|constituents?)[._]?")


def read_table(columns: Columns, intake: Intake) -> Iterator[Events]:
    source, wanted = columns.source, _particle_columns(columns, intake)
    identity, weight = identity_headings(columns.names), find_weight(columns, intake)
    done = 0
    batches = columns.batches(list({*wanted.values(), *identity.values(), *weight}))
    if (first := next(batches, None)) is None:
        return
    wanted = {field: name for field, name in wanted.items() if _is_meant(field, name, first[name])}
    by_particle = all(first[name].ndim == 1 for name in wanted.values())
    if by_particle and "event" not in identity:
        raise InputError(f"{source} has one row a particle, so it needs a column 'event'.")
    if intake.settings.weight == AUTO:
        weight = [
            name for name in weight if _weighs_events(first, name, by_particle, source, intake)
        ]
    batches = itertools.chain([first], batches)
    for batch in _whole_events(columns, batches) if by_particle else batches:
        values = {field: _numeric(batch[name], name, source) for field, name in wanted.items()}
        labels = labels_of(batch, source, weight, intake)
        if by_particle:
            labels, particles, faults = _group(labels, values, source, intake)
        else:
            if "event" not in labels:
                labels["event"] = done + np.arange(len(labels))
            particles, faults = _zip_lists(values)
        if "p4" in wanted:
            _check_not_polar(particles, source)
        done += len(labels)
        yield intake.events(labels, particles, faults=faults)


def find_weight(columns: Columns, intake: Intake, usual: Sequence[str] = WEIGHTS) -> list[str]:
    """The columns that may hold the events' weights, the likeliest first."""
    chosen = intake.settings.weight
    if chosen == AUTO:
        spelt = {plain_heading(name): name for name in columns.names}
        return [spelt[name] for name in usual if name in spelt]
    if chosen is not None and chosen not in columns.names:
        raise intake.no_such_weight(columns.source, columns.names)
    return [chosen] if chosen else []


def labels_of(batch: Batch, source: str, weight: Sequence[str], intake: Intake) -> pd.DataFrame:
    """Each row's `file`, by default `source`, and any `run`, `lumi`, `event` and `weight`."""
    labels = _identities(batch, source)
    for name in weight[:1]:
        values = _numeric(batch[name], name, source)
        if values.ndim > 1:
            intake.log.remark(source, f"has lists in {name}, whose first entries are the weights")
            values = ak.firsts(values)
        labels["weight"] = ak.to_numpy(ak.fill_none(values, np.nan)).astype(float)
    return labels


def _weighs_events(first: Batch, name: str, by_particle: bool, source: str, intake: Intake) -> bool:
    """Judged once for a file, by its first rows: some columns of these names weigh particles."""
    if first[name].ndim > 1:
        intake.log.remark(source, f"has lists in {name}, which are not taken as event weights")
        return False
    if by_particle:
        labels = labels_of(first, source, [name], intake)
        if _varies(labels.pop("weight"), group_rows(labels)[0]).any():
            intake.log.remark(source, f"has weights in {name} that vary within events: not used")
            return False
    return True


def _varies(weights: pd.Series, event: np.ndarray) -> np.ndarray:
    """For each event, by more than float32's rounding."""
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


def _particle_columns(columns: Columns, intake: Intake) -> dict[str, str]:
    """From each field of a particle to its column. The columns share a prefix, which may be ""."""
    names, collection, found = columns.names, intake.settings.collection, {}
    partial: list[str] = []
    for prefix in {match[1] for name in names if (match := FIRST_COORDINATE.fullmatch(name))}:
        fields = {name.removeprefix(prefix): name for name in names if name.startswith(prefix)}
        if coordinates := momentum_fields(list(fields)):
            named = {coordinate: fields[field] for coordinate, field in coordinates.items()}
            found[prefix.rstrip("._")] = named | _extras(fields)
        elif LIKE_PARTICLES.fullmatch(prefix):
            partial += fields.values()
    if "p4" in names:
        found["p4"] = {"p4": "p4"} | _extras({name: name for name in names})
    if not found:
        raise InputError(
            f"{columns.source} needs the columns px, py, pz and E, or pt, eta, phi and mass, with "
            "one prefix or none, or a column 'particles' of such records. "
            f"It has: {', '.join(names[:40]) or 'no named column'}."
        )
    likely = [name for name in found if LIKE_PARTICLES.fullmatch(name)]
    usual = [name for name in ("p4", "particles") if name in found] or likely or [""]
    chosen = [str(collection).rstrip("._")] if collection else usual if len(found) > 1 else [*found]
    if (len(chosen) > 1 and chosen == likely) or chosen[0] not in found:
        raise SettingError(
            f"{columns.source} has the four-momenta {', '.join(sorted(filter(None, found)))}. "
            "Name the particles as data.reader.collection."
        )
    if not collection and chosen[0] not in ("", "p4", *likely):
        if partial:
            raise SettingError(
                f"In {columns.source}, the columns {', '.join(partial[:12])} make no four-momenta: "
                "those need px, py, pz and E, or pt, eta, phi and mass. To cluster the "
                f"collection {chosen[0]} instead, name it as data.reader.collection."
            )
        intake.log.remark(columns.source, f"has only {chosen[0]} to take as its particles")
    return found[chosen[0]]


def _extras(columns: dict[str, str]) -> dict[str, str]:
    spelt = {plain_heading(field): name for field, name in columns.items()}
    return {k: spelt[name] for k, names in EXTRAS.items() for name in names[::-1] if name in spelt}


def _is_meant(field: str, name: str, values: ak.Array) -> bool:
    """A status or an id may be a word, and `pid` may just count the particles."""
    if field not in ("pdg_id", "status"):
        return True
    if "string" in str(values.type):
        return False
    return not (name.lower().endswith("pid") and ak.any((values >= 7) & (values <= 10)))


def _whole_events(columns: Columns, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Rows of particles, cut between events. If some event's rows lie apart, all rows at once."""
    if len(opening := list(itertools.islice(batches, 2))) == 1:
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
        if count := cuts[np.searchsorted(cuts, end, "right") - 1] - start:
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
    labels: pd.DataFrame, values: Batch, source: str, intake: Intake
) -> tuple[pd.DataFrame, ak.Array, dict[int, str]]:
    """From a row a particle to a row an event."""
    keys = labels.drop(columns="weight", errors="ignore")
    starts = np.flatnonzero(_starts(keys))
    of_stretch, events = group_rows(keys.iloc[starts])
    event = np.repeat(of_stretch, np.diff(starts, append=len(keys)))
    rows = ak.zip(values)
    if len(events) < len(starts):
        intake.log.remark(
            source,
            "has events whose rows are not together. Each was joined; if they are of different "
            "runs, add a column 'run'",
        )
        rows = rows[np.argsort(event, kind="stable")]
    faults: dict[int, str] = {}
    if "weight" in labels:
        events["weight"] = labels["weight"].groupby(event).max().to_numpy()
        uneven = np.flatnonzero(_varies(labels["weight"], event)).tolist()
        if uneven and intake.settings.weight != AUTO:
            raise SettingError(f"In {source}, {intake.settings.weight} varies within events.")
        faults = dict.fromkeys(uneven, "has rows that differ in weight, unlike the first events")
    return events, ak.unflatten(rows, np.bincount(event)), faults


def _zip_lists(columns: Batch) -> tuple[ak.Array, dict[int, str]]:
    """Events of particle records, and the faults of those whose lists do not match."""
    if "p4" in columns:
        if columns["p4"].ndim != 3:
            raise InputError("The column p4 must hold, for each event, rows of px, py, pz and E.")
        rows = ak.pad_none(columns.pop("p4"), 4, axis=2)
        columns |= {component: rows[:, :, k] for k, component in enumerate(COMPONENTS)}
    if any(values.ndim > 2 for values in columns.values()):
        raise InputError(
            "The particles are nested more deeply than a list for each event. ClusterSequence "
            "takes such arrays."
        )
    lists = {k: ak.fill_none(v, [], axis=0) for k, v in columns.items() if v.ndim > 1}
    uneven = np.ptp([ak.to_numpy(ak.num(values)) for values in lists.values()], axis=0) > 0
    if uneven.any():
        lists = {k: ak.fill_none(ak.mask(v, ~uneven), [], axis=0) for k, v in lists.items()}
    faults = dict.fromkeys(np.flatnonzero(uneven).tolist(), "has lists that differ in length")
    if all(ak.any(ak.is_none(values, axis=1)) for values in lists.values()):
        lists = _without_padding(lists)
    # One id or status for a whole event is not that of its particles.
    scalars = {k: v for k, v in columns.items() if k not in ("pdg_id", "status")}
    return ak.zip(scalars | lists), faults


def _without_padding(lists: Batch) -> Batch:
    """Less the entries at each event's end that are missing in every list."""
    is_there = sum(~ak.is_none(values, axis=1) for values in lists.values()) > 0
    places = ak.local_index(is_there)
    kept = places <= ak.fill_none(ak.max(places[is_there], axis=1), -1)
    return {name: values[kept] for name, values in lists.items()}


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


def _numeric(values: ak.Array, name: str, source: str) -> ak.Array:
    if "string" in str(values.type):
        raise InputError(f"{source}: {name} holds text, and must hold only numbers.")
    return values
