"""The trees of Delphes, and of CMS's NanoAOD with particle-flow candidates."""

import re
from collections.abc import Iterator, Mapping

import awkward as ak
import numpy as np

from recolab.errors import InputError
from recolab.jets.data.arrays import (
    column,
    event_of_each,
    flatten_momenta,
    plain_records,
    positions,
)
from recolab.jets.data.events import PARTIAL, Events
from recolab.jets.data.grid import grid_cells
from recolab.jets.data.record import NONE, Record
from recolab.jets.readers.columns import Batch, Columns
from recolab.jets.readers.naming import find_weight
from recolab.jets.readers.tables import labels_of, read_table
from recolab.jets.readers.validation import ReadContext
from recolab.sources.reading import SettingError

ENERGY_FLOW = ("EFlowTrack", "EFlowPhoton", "EFlowNeutralHadron")
GENERATED = {"px": "Px", "py": "Py", "pz": "Pz", "E": "E", "pdg_id": "PID", "status": "Status"}
GENERATED |= {"mother": "M1", "last_mother": "M2", "pileup": "IsPU"}
GENERATED |= {"daughter": "D1", "last_daughter": "D2"}
LINKS = ("mother", "last_mother", "daughter", "last_daughter")  # rows of the unfiltered record
FILTERED = (
    "has a Particle branch that was filtered, as by StatusPidFilter, so that it lacks particles "
    "and its mothers point to the wrong rows"
)
UNFILTERED = "`add Branch Delphes/allParticles Particle GenParticle`"
OBJECT = {"pt": "PT", "et": "ET", "eta": "Eta", "phi": "Phi", "mass": "Mass", "pdg_id": "PID"}
OBJECT |= {"charge": "Charge", "pileup": "IsRecoPU"}
ALREADY_SUBTRACTED = (
    "has pile-up but no track that is marked as such, so chs drops nothing. Charged pile-up may "
    "be removed already, as it is in the CMS card's EFlowMerger"
)

POLAR = {name: name for name in ("pt", "eta", "phi", "mass")} | {"pdg_id": "pdgId"}
CANDIDATE = POLAR | {"puppi_weight": "puppiWeight", "charge": "charge"}
CANDIDATE |= {"vertex": "fromPV", "quality": "pvAssocQuality"}
HISTORY = {"status": "status", "mother": "genPartIdxMother", "flags": "statusFlags"}
IS_HARD_PROCESS = 1 << 7  # among the statusFlags
USED_IN_FIT = 6  # CMS's least pvAssocQuality of a track that went into its vertex's fit
LINK = re.compile(r"(?i).*JetPFCands?_pfcands?idx")  # from a jet to its candidates


def read_tree(columns: Columns, context: ReadContext) -> Iterator[Events]:
    """Read a ROOT tree as Delphes, as NanoAOD or else as a flat ntuple, judging by its branches.

    Returns:
        An iterator over chunks of events that have passed `ReadContext.checked_events`.

    Raises:
        InputError: If the tree has no particles to cluster, or lacks the chosen `collection`.
    """
    names, chosen = columns.names, context.settings.collection
    if "Event.Number" in names:
        return _delphes(columns, context)
    for collection in [str(chosen).rstrip("_")] if chosen else ["PFCands", "PFCand"]:
        if collection.startswith("PFCand") and f"{collection}_pt" in names:
            return _nanoaod(columns, f"{collection}_", context)
    if chosen is None and {"luminosityBlock", "Jet_pt"} <= {*names}:
        raise InputError(
            f"{columns.source} has no PFCands branches. Jets need NanoAOD with particle-flow "
            "candidates."
        )
    return read_table(columns, context)


def _delphes(columns: Columns, context: ReadContext) -> Iterator[Events]:
    kinds = _delphes_collections(columns, context)
    objects = {kind: _present(columns, f"{kind}.", OBJECT) for kind in kinds if kind != "Particle"}
    traced = "Particle" in kinds or context.truth
    generated = _present(columns, "Particle.", GENERATED) if traced else {}
    weight = find_weight(columns, context, ["event.weight"])
    wanted = [name for fields in (*objects.values(), generated) for name in fields.values()]
    has_marks = any("pileup" in fields and "charge" in fields for fields in objects.values())
    vertices = ["Vertex.Z"] if has_marks and "Vertex.Z" in columns.names else []
    for batch in columns.batches(["Event.Number", *weight, *wanted, *vertices]):
        heading = {"event": "Event.Number"} | {name: name for name in weight}
        heads = {label: ak.firsts(batch[name]) for label, name in heading.items()}
        labels = labels_of(heads, columns.source, weight, context)
        true = partons = None
        if generated:
            entries = _zip(batch, generated)
            true, partons = _delphes_truth(entries, columns.source, not objects, context)
        if not objects:
            context.check_final_state(columns.source, ak.to_numpy(ak.num(entries)), true)
            yield context.checked_events(labels, true, partons, unit="GeV")
            continue
        parts = [_delphes_objects(kind, _zip(batch, fields)) for kind, fields in objects.items()]
        particles = ak.concatenate(parts, axis=1)
        has_pileup = any(ak.mean(ak.num(batch[name])) > 2 for name in vertices)
        if not has_marks:
            particles = ak.without_field(particles, "charged_pileup")
        elif has_pileup and not ak.any(particles.charged_pileup):
            context.log.remark(columns.source, ALREADY_SUBTRACTED)
        yield context.checked_events(labels, particles, partons, true, unit="GeV")


def _delphes_truth(
    entries: ak.Array, source: str, is_needed: bool, context: ReadContext
) -> tuple[ak.Array | None, ak.Array | None]:
    """Return the generator's final state and its partons, as far as the Particle branch has them.

    `is_needed` says that this final state is what the user wants to cluster.
    """
    columns = {field: column(entries[field]) for field in entries.fields}
    counts = ak.to_numpy(ak.num(entries))
    links = {name: columns.pop(name) for name in LINKS if name in columns}
    if (columns["status"] == 1).all():  # Delphes/stableParticles, which is whole but has no history
        links = {}
    elif _is_filtered(links, counts):
        if is_needed:
            raise SettingError(f"{source} {FILTERED}. To cluster it, write it with {UNFILTERED}.")
        context.log.remark(source, f"{FILTERED}. It gives no truth; {UNFILTERED} does")
        return None, None
    columns["mother"] = links.get("mother", np.full(counts.sum(), NONE))
    last = links.get("last_mother", columns["mother"])
    columns["joint"] = (last >= 0) & (last != columns["mother"])
    columns["status"] = columns["status"] * (columns.pop("pileup", 0) == 0)
    return Record(columns, counts).particles_and_partons(context.truth)


def _is_filtered(links: Mapping[str, np.ndarray], counts: np.ndarray) -> bool:
    """Whether, in most events, a link points past the last row or from an entry to itself."""
    event, row = event_of_each(counts), positions(counts)
    broken = np.zeros(len(event), bool)
    for link in links.values():
        broken |= (link >= counts[event]) | ((link == row) & (row > 0))  # 0 may stand for none
    return bool(2 * len(np.unique(event[broken])) > np.count_nonzero(counts))


def _delphes_collections(columns: Columns, context: ReadContext) -> list[str]:
    """Choose the collections to cluster: the user's, else the energy flow, else towers."""
    names = {*columns.names}
    held = [name.removesuffix(".Phi") for name in columns.names if name.endswith(".Phi")]
    held = [kind for kind in held if names & {f"{kind}.PT", f"{kind}.ET"}]
    if "Particle.Px" in names and "Particle" not in held:
        held.append("Particle")
    chosen = context.settings.collection
    if chosen is not None:
        kinds = str(chosen).split("+")
        if {*kinds} <= {*held} and (kinds == ["Particle"] or "Particle" not in kinds):
            return kinds
        raise SettingError(f"{columns.source} has {', '.join(held)}, and no collection {chosen}.")
    # A card may give the candidates any name. Only they have both a charge and calorimeter energy.
    flows = [kind for kind in held if {f"{kind}.Charge", f"{kind}.Eem"} <= names]
    for kinds in ([*ENERGY_FLOW], ["ParticleFlowCandidate"], flows[:1], ["Tower"]):
        if kinds and {*kinds} <= {*held}:
            if kinds != [*ENERGY_FLOW]:
                context.log.remark(columns.source, f"gives its particles as {kinds[0]}")
            return kinds
    raise InputError(
        f"{columns.source} has no energy-flow objects or towers. Delphes's CMS pile-up card writes "
        "none unless its TreeWriter has `add Branch EFlowMergerAllTracks/eflow "
        "ParticleFlowCandidate ParticleFlowCandidate`; EFlowMerger/eflow is the same less charged "
        f"pile-up. It has: {', '.join(held) or 'no collection'}. Name one, or "
        "several joined by +, as data.reader.collection; Particle is the generator's final state."
    )


def _delphes_objects(kind: str, objects: ak.Array) -> ak.Array:
    """Make particles of one collection. The three of the energy flow are taken as massless."""
    has = objects.fields
    pt = objects["pt" if "pt" in has else "et"]
    fields = {"pt": pt, "eta": objects.eta, "phi": objects.phi}
    fields["mass"] = objects.mass if "mass" in has and kind not in ENERGY_FLOW else 0.0
    usual_id = 22 if kind == "EFlowPhoton" else 0
    fields["pdg_id"] = objects.pdg_id if "pdg_id" in has else usual_id
    marked = "pileup" in has and "charge" in has
    fields["charged_pileup"] = (objects.pileup != 0) & (objects.charge != 0) if marked else False
    return ak.zip(fields)


def _nanoaod(columns: Columns, prefix: str, context: ReadContext) -> Iterator[Events]:
    fields = _present(columns, prefix, CANDIDATE)
    generated = _present(columns, "GenPart_", POLAR | HISTORY) if context.truth else {}
    true = _present(columns, "GenCands_", POLAR) if context.truth else {}
    identity = [name for name in ("run", "luminosityBlock") if name in columns.names]
    weight = find_weight(columns, context, ["genweight"])
    links = [name for name in columns.names if LINK.match(name)]
    wanted = [*fields.values(), *generated.values(), *true.values(), *links]
    whole, is_weighted = context.settings.whole, prefix == "PFCand_"
    if is_weighted:
        context.log.remark(columns.source, "holds PFCand, whose momenta are PUPPI-weighted already")
    for batch in columns.batches(["event", *identity, *weight, *wanted]):
        candidates = _zip(batch, fields)
        if (marked := _charged_pileup(candidates)) is not None:
            candidates["charged_pileup"] = marked
        if is_weighted and "puppi_weight" in fields:  # so that no weight is applied twice
            candidates = ak.without_field(candidates, "puppi_weight")
        if whole is None:
            whole = prefix == "PFCands_" and _fills_events(candidates, [batch[k] for k in links])
            if not whole:
                context.log.remark(columns.source, f"is not taken as whole: {PARTIAL}")
        yield context.checked_events(
            labels_of(batch, columns.source, weight, context),
            candidates,
            _nanoaod_partons(_zip(batch, generated)) if generated else None,
            _zip(batch, true) if true else None,
            unit="GeV",
            whole=whole,
        )


def _nanoaod_partons(entries: ak.Array) -> ak.Array:
    history = {field: column(entries[field]) for field in ("pdg_id", "status", "mother")}
    if "flags" in entries.fields:
        history["signal"] = column(entries.flags) & IS_HARD_PROCESS > 0
    return Record.from_awkward(plain_records(*flatten_momenta(entries), **history)).partons()


def _fills_events(candidates: ak.Array, links: list[ak.Array]) -> bool:
    """Whether these are all candidates (PFNano's `allPF`), which the file does not record.

    If they are, most belong to no jet, and few cells of a coarse grid are empty.
    """
    momenta, counts = flatten_momenta(candidates)
    linked = np.zeros(len(momenta), bool)
    for link in links:
        place, event = column(link).astype(np.int64), event_of_each(ak.to_numpy(ak.num(link)))
        rows = place + (np.cumsum(counts) - counts)[event]
        linked[rows[(place >= 0) & (place < counts[event])]] = True
    cell, cells = grid_cells(np.nan_to_num(momenta), reach=2.5, size=1.0)
    filled = len(np.unique((event_of_each(counts) * cells + cell)[cell < cells]))
    return bool(linked.sum() < 0.8 * len(linked) and filled > 2 / 3 * cells * len(counts))


def _charged_pileup(candidates: ak.Array) -> ak.Array | None:
    """Mark what CMS's charged-hadron subtraction drops, or return None if the file cannot tell.

    That is a candidate whose fromPV is 0 (`pat::PackedCandidate`): a hadron's track in the fit of
    another vertex. PUPPI gives weight 0 to those, but also to the many tracks of no vertex, which
    the subtraction keeps.
    """
    has = candidates.fields
    if "vertex" in has:
        marked = candidates.vertex == 0
    elif "puppi_weight" in has and "charge" in has:
        marked = candidates.puppi_weight == 0
        if "quality" in has:
            marked = marked & (candidates.quality >= USED_IN_FIT)
        if "pdg_id" in has:
            marked = marked & (abs(candidates.pdg_id) != 11) & (abs(candidates.pdg_id) != 13)
    else:
        return None
    return marked & (candidates.charge != 0) if "charge" in has else marked


def _present(columns: Columns, prefix: str, branches: Mapping[str, str]) -> dict[str, str]:
    """From a field to its column, for those of `branches` that the tree has."""
    return {k: prefix + name for k, name in branches.items() if prefix + name in columns.names}


def _zip(batch: Batch, fields: Mapping[str, str]) -> ak.Array:
    return ak.zip({field: batch[name] for field, name in fields.items()})
