"""ROOT files: Delphes's output, and CMS NanoAOD with particle-flow candidates."""

import lzma
import zlib
from collections.abc import Callable
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from recolab.errors import InputError
from recolab.jets.arrays import as_records, column, flatten_momenta
from recolab.jets.data.events import Events
from recolab.jets.data.record import INVISIBLE, Record
from recolab.jets.data.tables import labels_of
from recolab.sources.reading import ReadLog

# Reads branches into records: read("Particle.", px="Px") has the field px, from Particle.Px.
Read = Callable[..., ak.Array]
CARTESIAN = {"px": "Px", "py": "Py", "pz": "Pz", "E": "E"}
POLAR = {name: name for name in ("pt", "eta", "phi", "mass")}
USED_IN_FIT = 6  # CMS's least pvAssocQuality of a track that went into its vertex's fit


def read_root(file: Path, max_events: int | None, log: ReadLog) -> Events:
    try:
        with file.open("rb") as stream, uproot.open(stream) as content:
            name = next((name for name in ("Delphes", "Events") if name in content), None)
            if name is None:
                raise InputError(f"{file} has no tree called Delphes or Events (NanoAOD).")
            tree = content[name]

            def read(prefix: str, **branches: str) -> ak.Array:
                arrays = {
                    field: tree[prefix + branch].array(entry_stop=max_events)
                    for field, branch in branches.items()
                }
                return ak.zip(arrays)

            reader = _delphes if name == "Delphes" else _nanoaod
            return reader(file, read, set(tree.keys(full_paths=False)), log)
    except InputError:
        raise
    except uproot.KeyInFileError as error:
        raise InputError(f"{file} lacks the branch {error.key}.") from error
    except PermissionError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error
    except (OSError, ValueError, uproot.DeserializationError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{file} is cut off or damaged, or is not a ROOT file.") from error


def _delphes(file: Path, read: Read, branches: set[str], log: ReadLog) -> Events:
    """Energy-flow objects, taken as massless; without them, the calorimeter's towers."""
    kinds = {"EFlowTrack": "PT", "EFlowPhoton": "ET", "EFlowNeutralHadron": "ET"}
    if "EFlowTrack" not in branches and "Tower" in branches:
        kinds = {"Tower": "ET"}
    objects = [read(f"{kind}.", pt=pt, eta="Eta", phi="Phi") for kind, pt in kinds.items()]
    particles = ak.with_field(ak.concatenate(objects, axis=1), 0.0, "mass")
    labels = labels_of(ak.zip({"event": ak.firsts(read("Event.", n="Number").n)}), str(file))
    if "Particle" not in branches:
        return Events.checked(labels, particles, read_log=log)
    entries = read(
        "Particle.", **CARTESIAN, pdg_id="PID", status="Status", mother="M1", pileup="IsPU"
    )
    record = Record(ak.with_field(entries, entries.status * (entries.pileup == 0), "status"))
    return Events.checked(labels, particles, record.partons(), record.particles(), read_log=log)


def _nanoaod(file: Path, read: Read, branches: set[str], log: ReadLog) -> Events:
    prefix = next((name for name in ("PFCands_", "PFCand_") if f"{name}pt" in branches), None)
    if prefix is None:
        raise InputError(
            f"{file} has no PFCands branches. Jets need NanoAOD with particle-flow candidates."
        )
    particles = read(prefix, **POLAR)
    if f"{prefix}puppiWeight" in branches:
        particles["puppi_weight"] = read(prefix, weight="puppiWeight").weight
    if (marked := _charged_pileup(read, prefix, branches)) is not None:
        particles["charged_pileup"] = marked

    partons = truth = None
    if "GenPart_pt" in branches:
        entries = read(
            "GenPart_", **POLAR, pdg_id="pdgId", status="status", mother="genPartIdxMother"
        )
        history = {field: column(entries[field]) for field in ("pdg_id", "status", "mother")}
        partons = Record(as_records(*flatten_momenta(entries), **history)).partons()
    if "GenCands_pt" in branches:
        truth = read("GenCands_", **POLAR, pdg_id="pdgId")
        invisible = np.isin(np.abs(column(truth.pdg_id)), INVISIBLE)
        truth = truth[ak.unflatten(~invisible, ak.num(truth))]
    identity = {name: name for name in ("run", "luminosityBlock") if name in branches}
    labels = labels_of(read("", event="event", **identity), str(file))
    return Events.checked(labels, particles, partons, truth, read_log=log)


def _charged_pileup(read: Read, prefix: str, branches: set[str]) -> ak.Array | None:
    """What CMS's charged-hadron subtraction drops: fromPV is 0 (`pat::PackedCandidate`).

    That marks a hadron's track in the fit of another vertex. PUPPI gives weight 0 to those, but
    also to the many tracks of no vertex, which the subtraction keeps.
    """
    if f"{prefix}fromPV" in branches:
        marked = read(prefix, vertex="fromPV").vertex == 0
    elif f"{prefix}puppiWeight" in branches:
        marked = read(prefix, weight="puppiWeight").weight == 0
        if f"{prefix}pvAssocQuality" in branches:
            marked = marked & (read(prefix, quality="pvAssocQuality").quality >= USED_IN_FIT)
        if f"{prefix}pdgId" in branches:
            species = abs(read(prefix, code="pdgId").code)
            marked = marked & (species != 11) & (species != 13)
    else:
        return None
    if f"{prefix}charge" in branches or f"{prefix}fromPV" not in branches:
        marked = marked & (read(prefix, charge="charge").charge != 0)
    return marked
