"""ROOT files: Delphes's output, and CMS NanoAOD with particle-flow candidates."""

import lzma
import zlib
from collections.abc import Callable
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from recolab.errors import InputError
from recolab.jets.arrays import as_records, flatten_momenta
from recolab.jets.data.events import Events, column
from recolab.jets.data.record import INVISIBLE, Record

# Reads branches into records: read("Particle.", px="Px") has the field px, from Particle.Px.
Read = Callable[..., ak.Array]
CARTESIAN = {"px": "Px", "py": "Py", "pz": "Pz", "E": "E"}
POLAR = {name: name for name in ("pt", "eta", "phi", "mass")}


def read_root(file: Path, max_events: int | None) -> Events:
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
            return reader(file, read, set(tree.keys(full_paths=False)))
    except InputError:
        raise
    except uproot.KeyInFileError as error:
        raise InputError(f"{file} lacks the branch {error.key}.") from error
    except (OSError, ValueError, uproot.DeserializationError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{file} is cut off, or is not a ROOT file.") from error


def _delphes(file: Path, read: Read, branches: set[str]) -> Events:
    """Energy-flow objects, taken as massless; without them, the calorimeter's towers."""
    kinds = {"EFlowTrack": "PT", "EFlowPhoton": "ET", "EFlowNeutralHadron": "ET"}
    if "EFlowTrack" not in branches and "Tower" in branches:
        kinds = {"Tower": "ET"}
    objects = [read(f"{kind}.", pt=pt, eta="Eta", phi="Phi") for kind, pt in kinds.items()]
    particles = ak.with_field(ak.concatenate(objects, axis=1), 0.0, "mass")
    numbers = column(read("Event.", number="Number").number)
    if "Particle" not in branches:
        return Events.checked(str(file), numbers, particles)
    entries = read(
        "Particle.", **CARTESIAN, pdg_id="PID", status="Status", mother="M1", pileup="IsPU"
    )
    record = Record(ak.with_field(entries, entries.status * (entries.pileup == 0), "status"))
    return Events.checked(str(file), numbers, particles, record.partons(), record.particles())


def _nanoaod(file: Path, read: Read, branches: set[str]) -> Events:
    prefix = next((name for name in ("PFCands_", "PFCand_") if f"{name}pt" in branches), None)
    if prefix is None:
        raise InputError(
            f"{file} has no PFCands branches. Jets need NanoAOD with particle-flow candidates."
        )
    particles = read(prefix, **POLAR)
    if f"{prefix}puppiWeight" in branches:
        marks = read(prefix, weight="puppiWeight", charge="charge")
        particles["puppi_weight"] = marks.weight
        # The file names no track's vertex, but PUPPI gives weight 0 to those of other vertices.
        particles["charged_pileup"] = (marks.charge != 0) & (marks.weight == 0)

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
    numbers = ak.to_numpy(read("", number="event").number).astype(np.int64)
    return Events.checked(str(file), numbers, particles, partons, truth)
