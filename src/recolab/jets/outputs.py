"""What `predict` and `simulate` write."""

from pathlib import Path
from typing import Any

import awkward as ak
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.errors import InputError
from recolab.jets import kinematics
from recolab.jets.arrays import column
from recolab.jets.data.hepmc import write_hepmc
from recolab.jets.data.reading import Source
from recolab.jets.data.source import JetData
from recolab.jets.models.baselines import Algorithm
from recolab.jets.models.spectral import SpectralDefinition
from recolab.progress import progress
from recolab.runs.results import Results, Table


def predict(source: Source, definition: Algorithm | None = None, **settings: Any) -> ak.Array:
    """What the command writes to jets.parquet: a row an event, with its labels and its `jets`.

    `source` is what `read` takes or gives. `settings` are the command's under `data.`, such as
    `min_jet_pt` and `mitigation`, and `skip_bad_events`. The result's `attrs["skipped"]` lists what
    that leaves out.
    """
    data = JetData.of(source, "predict", settings)
    table = _jet_table(definition or SpectralDefinition(), data)
    return ak.from_arrow(table, attrs={"skipped": data.read_log.skipped_table()})


def write_jets(model: Algorithm, data: JetData, folder: Path) -> Results:
    table = _jet_table(model, data)
    pq.write_table(table, folder / "jets.parquet")
    counts = {"events": len(table), "jets": len(table["jets"].combine_chunks().flatten())}
    frame = pd.DataFrame([counts | {"file": "jets.parquet"}])
    written = Table("written", "What was written.", frame, headline=True)
    metrics = {f"predict/{name}": float(count) for name, count in counts.items()}
    cuts = data.samples[0].cuts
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


def _jet_table(model: Algorithm, data: JetData) -> pa.Table:
    """A constituent is a particle's position in its event as it was read."""
    (sample,) = data.samples
    jets = sample.jets(model)
    wanted = jets.pt > sample.cuts.min_jet_pt
    momenta = jets.momenta[wanted]
    index = column(sample.events.particles["index"])
    fields = dict(zip(kinematics.COMPONENTS, momenta.T.copy(), strict=True)) | {
        "pt": jets.pt[wanted],
        "rapidity": kinematics.rapidity(momenta),
        "phi": kinematics.azimuth(momenta),
        "mass": kinematics.mass(momenta),
        "constituents": ak.unflatten(index[jets.members(wanted)], jets.sizes[wanted]),
    }
    nested = ak.unflatten(ak.zip(fields, depth_limit=1), jets.per_event(wanted, len(sample)))
    table = pa.Table.from_pandas(sample.events.labels, preserve_index=False)
    table = table.replace_schema_metadata()  # else pandas would read the labels as nullable
    return table.append_column("jets", ak.to_arrow(nested, extensionarray=False))
