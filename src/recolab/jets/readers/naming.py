"""Which columns of a table hold its particles, and which its events' numbers and weights."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import awkward as ak

from recolab.errors import InputError
from recolab.jets.data.arrays import momentum_fields
from recolab.jets.data.events import PILEUP_FIELDS
from recolab.jets.readers.columns import Batch, Columns
from recolab.jets.readers.validation import AUTO, LIKE_WEIGHT, ReadContext, listed
from recolab.sources.headings import plain_heading
from recolab.sources.identity import identity_headings
from recolab.sources.reading import SettingError

# As `plain_heading` spells them, the likeliest first.
WEIGHTS = ("weight", "eventweight", "evtweight", "genweight", "mcweight", "mceventweight")
EXTRAS = {"pdg_id": ("pdgid", "pid", "pdg"), "status": ("status", "generatorstatus")} | {
    field: (plain_heading(field),) for field in PILEUP_FIELDS
}
FIRST_COORDINATE = re.compile(r"(?i)(.*?)(px|pt|rho|(?<![a-z])x)")
# From EDM4hep's `momentum.x`, and from `fCoordinates.fPt` of ROOT's vectors, to px and pt.
RESPELT = {
    re.compile(r"(?i)(?<![a-z])(?:momentum|mom|p)[._]?([xyz])$"): r"p\1",
    re.compile(r"fCoordinates\.f(\w+)$"): r"\1",
}
LIKE_MOMENTUM = re.compile(r"(?i)(p[txyz]|eta|phi|mass|energy|momentum.*|[._][em])$")
LIKE_PARTICLES = re.compile(r"(?i)(part|particles?|pf|pfcands?|cands?|const|constituents?)[._]?")
FIRST_CHOICES = ("p4", "particles", "ReconstructedParticles", "PandoraPFOs")
# The prefix of an event's own columns, as ATLAS's `EventInfoAuxDyn.` and EDM4hep's `EventHeader.`
HEADER = re.compile(r"(?i)(?:(?:event|evt)_?(?:info|header)?(?:aux(?:dyn)?)?|header|info)[._]")


def particle_columns(columns: Columns, context: ReadContext) -> dict[str, str]:
    """Find the columns that hold a table's particles. They share a prefix, which may be "".

    Returns:
        From each field of a particle, such as "px" or "pdg_id", to its column.

    Raises:
        InputError: If no columns make four-momenta.
        SettingError: If the setting `collection` must choose among several, or names none.
    """
    collection = context.settings.collection
    found, partial = _collections(columns.names)
    if not found:
        raise InputError(
            f"{columns.source} needs the columns px, py, pz and E, or pt, eta, phi and mass, with "
            "one prefix or none, or a column 'particles' of such records. "
            f"It has: {listed(columns.names, LIKE_MOMENTUM) or 'no named column'}."
        )
    likely = [name for name in found if LIKE_PARTICLES.fullmatch(name)]
    if collection:
        chosen = [str(collection).rstrip("._")]
    elif len(found) == 1:
        chosen = [*found]
    else:
        chosen = [name for name in FIRST_CHOICES if name in found][:1] or likely or [""]
    if len(chosen) > 1 or chosen[0] not in found:
        raise SettingError(
            f"{columns.source} has the four-momenta {', '.join(sorted(filter(None, found)))}. "
            "Name the particles as data.reader.collection."
        )
    if not collection and chosen[0] not in ("", *FIRST_CHOICES, *likely):
        if partial:
            raise SettingError(
                f"In {columns.source}, the columns {', '.join(partial[:12])} make no four-momenta: "
                "those need px, py, pz and E, or pt, eta, phi and mass. To cluster the "
                f"collection {chosen[0]} instead, name it as data.reader.collection."
            )
        context.log.remark(columns.source, f"has only {chosen[0]} to take as its particles")
    return found[chosen[0]]


def find_weight(
    columns: Columns, context: ReadContext, usual: Sequence[str] = WEIGHTS
) -> list[str]:
    """List the columns that may hold the events' weights, the likeliest first.

    That is the column which the setting `weight` names, or with "auto" those that have one of the
    `usual` names, as `plain_heading` spells them. The list is empty if the setting is None.

    Raises:
        SettingError: If the table lacks the column that the setting names.
    """
    chosen = context.settings.weight
    if chosen == AUTO:
        spelt = {plain_heading(name): name for name in columns.names}
        return [spelt[name] for name in usual if name in spelt]
    if chosen is not None and chosen not in columns.names:
        raise context.no_such_weight(columns.source, columns.names)
    return [chosen] if chosen else []


def remark_on_other_weights(columns: Columns, taken: Sequence[str], context: ReadContext) -> None:
    """Log a remark if a table that is read without weights has columns that look like weights.

    `taken` are the particles' columns, which are not mentioned.
    """
    if others := [name for name in columns.names if LIKE_WEIGHT.search(name) and name not in taken]:
        context.log.remark(
            columns.source,
            f"is read without event weights. If they are in {listed(others, LIKE_WEIGHT)}, name "
            "that column as data.reader.weight",
        )


def with_plain_labels(columns: Columns) -> Columns:
    """Return the table with `run`, `lumi`, `event` and `weight` added as aliases where needed.

    The aliases are for header columns such as ATLAS's `EventInfoAuxDyn.eventNumber`, and for the
    `entry` index of uproot's DataFrames. The original columns stay.
    """
    bare = {name[match.end() :]: name for name in columns.names if (match := HEADER.match(name))}
    origins = {label: bare[name] for label, name in identity_headings(bare).items()}
    if {"entry", "subentry"} <= {*columns.names}:  # the index of awkward's and uproot's DataFrames
        origins.setdefault("event", "entry")
    origins = {k: v for k, v in origins.items() if k not in identity_headings(columns.names)}
    own = {plain_heading(name): name for name in columns.names}
    spelt = own | {plain_heading(name): whole for name, whole in bare.items()}
    weights = [spelt[name] for name in (*WEIGHTS, "mceventweights") if name in spelt]
    if weights and not own.keys() & WEIGHTS:
        origins["weight"] = weights[0]

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        for batch in columns.batches([origins.get(name, name) for name in names]):
            yield {k: _first(batch[origins[k]], k) if k in origins else batch[k] for k in names}

    return replace(columns, names=[*columns.names, *origins], batches=batches)


def _first(values: ak.Array, label: str) -> ak.Array:
    """Take each list's first entry: a header's only record, or ATLAS's nominal weight."""
    if values.ndim == 1:
        return values
    is_unweighted = label == "weight" and not ak.count(values)  # as recorded collisions are
    return ak.fill_none(ak.firsts(values), 1.0) if is_unweighted else ak.firsts(values)


def _collections(names: Sequence[str]) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Return the fields of each prefix that has four-momenta, and particles' incomplete columns."""
    spelt = {old.sub(new, name): name for old, new in RESPELT.items() for name in names}
    spelt |= {name: name for name in names}
    found, partial = {}, []
    for prefix in sorted({match[1] for k in spelt if (match := FIRST_COORDINATE.fullmatch(k))}):
        fields = {k.removeprefix(prefix): name for k, name in spelt.items() if k.startswith(prefix)}
        if coordinates := momentum_fields(list(fields)):
            named = {coordinate: fields[field] for coordinate, field in coordinates.items()}
            found[prefix.rstrip("._")] = named | _extras(fields)
        elif LIKE_PARTICLES.fullmatch(prefix):
            partial += [name for name in names if name.startswith(prefix)]
    if "p4" in names:
        found["p4"] = {"p4": "p4"} | _extras({name: name for name in names})
    return found, partial


def _extras(columns: dict[str, str]) -> dict[str, str]:
    spelt = {plain_heading(field): name for field, name in columns.items()}
    return {k: spelt[name] for k, names in EXTRAS.items() for name in names[::-1] if name in spelt}
