"""What `predict` and `simulate` write."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa

from recolab.errors import InputError
from recolab.jets.data import kinematics
from recolab.jets.data.arrays import column, plain_records, sum_by
from recolab.jets.models.areas import median_densities
from recolab.jets.models.baselines.algorithms import Algorithm
from recolab.jets.models.spectral.default import SpectralDefinition
from recolab.jets.readers.hepmc import write_hepmc
from recolab.jets.readers.reading import Source
from recolab.jets.sample import Sample
from recolab.jets.source import FILES, JetData
from recolab.progress import progress
from recolab.runs.results import Results, Table
from recolab.runs.table_writer import joined_tables, writing_table

LABELS = ("file", "run", "lumi", "event", "weight", "rho")  # of an event, beside its jets
DEFAULTS = {"weight": 1.0}  # for the events of files that lack a column which others have


def predict(
    source: Source, definition: Algorithm | None = None, *, particles: bool = False, **settings: Any
) -> ak.Array:
    """What the command writes to jets.parquet: a row an event, with its labels and its `jets`.

    `source` is what `read` takes or gives. With `particles`, each jet also holds its constituents'
    momenta and PDG ids. `settings` are the command's under `data.` and `data.reader.`, such as
    `min_jet_pt` and `skip_bad_events`. The result's `attrs["skipped"]` lists what that leaves out.
    """
    data = JetData.of(source, "predict", settings)
    tables = list(_jet_tables(definition or SpectralDefinition(), data, particles))
    table = joined_tables(tables, DEFAULTS)
    return ak.from_arrow(table, attrs={"skipped": data.read_log.skipped_table()})


def write_jets(model: Algorithm, data: JetData, folder: Path, particles: bool = False) -> Results:
    counts = {"events": 0, "jets": 0}
    with writing_table(folder / "jets.parquet", DEFAULTS) as file:
        for table in _jet_tables(model, data, particles):
            file.append(table)
            counts["events"] += len(table)
            counts["jets"] += len(table["jets"].combine_chunks().flatten())
    frame = pd.DataFrame([counts | {"file": "jets.parquet"}])
    written = Table("written", "What was written.", frame, headline=True)
    metrics = {f"predict/{name}": float(count) for name, count in counts.items()}
    cuts = data.cuts(FILES)
    summary = f"{data.origin} {cuts.describe_particles()} "
    summary += f"Jets above {cuts.min_jet_pt:g} GeV are kept."
    return Results("Jets", summary, metrics, [written])


def write_samples(data: JetData, folder: Path) -> Results:
    """The simulated processes as HepMC 3 files."""
    if data.pileup:
        raise InputError("simulate writes events without pile-up. Set data.pileup=0.")
    rows = []
    for process in data.processes:
        blocks = data.blocks(process)
        count = sum(block.count for block in blocks)
        events = (
            event for block in blocks for record in block.records() for event in record.pruned()
        )
        file = folder / f"{process}.hepmc.gz"
        write_hepmc(progress(events, process, count), file)
        rows.append({"process": process, "events": count, "file": file.name})
    caption = "Each event holds the beams, the hard process and the final state."
    table = Table("samples", caption, pd.DataFrame(rows), headline=True)
    return Results("Simulated events", data.origin, exhibits=[table])


def _jet_tables(model: Algorithm, data: JetData, particles: bool) -> Iterator[pa.Table]:
    if particles not in (True, False):
        raise InputError(f"particles must be true or false, not {particles}.")
    for sample in progress(data.stream(model), "Finding jets"):
        yield _jet_table(model, sample, particles)


def _jet_table(model: Algorithm, sample: Sample, particles: bool) -> pa.Table:
    """A constituent is a particle's position in its event as it was read."""
    jets, given = sample.jets(model), sample.events.particles
    wanted = jets.pt > sample.cuts.min_jet_pt
    momenta = jets.momenta[wanted]
    rows, sizes = jets.members(wanted), jets.sizes[wanted]
    fields = dict(zip(kinematics.COMPONENTS, momenta.T.copy(), strict=True)) | {
        "pt": jets.pt[wanted],
        "rapidity": kinematics.rapidity(momenta),
        "phi": kinematics.azimuth(momenta),
        "mass": kinematics.mass(momenta),
        "constituents": ak.unflatten(column(given["index"])[rows].astype(np.int64), sizes),
    }
    if particles:
        codes = column(given["pdg_id"])[rows] if "pdg_id" in given.fields else np.zeros(len(rows))
        pdg_id = codes.astype(np.int32)
        fields["particles"] = plain_records(sample.momenta[rows], sizes, pdg_id=pdg_id)
    labels = sample.events.labels
    if jets.areas is not None:
        raw = sum_by(jets.of_particle, sample.momenta, len(wanted))
        fields["area"] = kinematics.transverse_momentum(jets.areas[wanted])
        fields["raw_pt"] = kinematics.transverse_momentum(raw[wanted])
        rho, _ = median_densities(sample.momenta, sample.counts, sample.cuts.max_eta)
        labels = labels.assign(rho=rho)
    nested = ak.unflatten(ak.zip(fields, depth_limit=1), jets.per_event(wanted, len(sample)))
    table = pa.Table.from_pandas(labels[[k for k in LABELS if k in labels]], preserve_index=False)
    table = table.replace_schema_metadata()  # else pandas would read the labels as nullable
    return table.append_column("jets", ak.to_arrow(nested, extensionarray=False))
