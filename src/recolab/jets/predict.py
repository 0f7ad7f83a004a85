"""`recolab predict`: the jets of the user's events, as jets.parquet."""

from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recolab.atomic import atomic_path
from recolab.jets import kinematics
from recolab.jets.data.events import column
from recolab.jets.data.source import JetData
from recolab.jets.spectral import Definition
from recolab.runs.results import Results, Table


def predict(model: Definition, data: JetData, folder: Path) -> Results:
    """One row an event. A constituent is a particle's position in its event as it was read."""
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
    per_event = np.bincount(jets.event[wanted], minlength=len(sample))
    nested = ak.unflatten(ak.zip(fields, depth_limit=1), per_event)
    table = pa.Table.from_pandas(sample.events.labels, preserve_index=False)
    table = table.append_column("jets", ak.to_arrow(nested, extensionarray=False))
    with atomic_path(folder / "jets.parquet") as draft:
        pq.write_table(table, draft)

    counts = {"events": len(sample), "jets": len(momenta)}
    frame = pd.DataFrame([counts | {"file": "jets.parquet"}])
    written = Table("written", "What was written.", frame, headline=True)
    metrics = {f"predict/{name}": float(count) for name, count in counts.items()}
    summary = f"{data.origin} {sample.cuts.describe_particles()} "
    summary += f"Jets above {sample.cuts.min_jet_pt:g} GeV are kept."
    return Results("Jets", summary, metrics, [written])
