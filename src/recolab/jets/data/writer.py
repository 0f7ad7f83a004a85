"""`recolab simulate`: the simulated processes as HepMC 3 files."""

import gzip
from collections.abc import Iterable
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyhepmc

from recolab.atomic import atomic_path
from recolab.errors import InputError
from recolab.jets.data.source import JetData
from recolab.jets.kinematics import COMPONENTS, mass
from recolab.progress import progress
from recolab.runs.results import Results, Table


def write_samples(data: JetData, folder: Path) -> Results:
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
        _write_hepmc(progress(events, process, count), file)
        rows.append({"process": process, "events": count, "file": file.name})
    caption = "Each event holds the beams, the hard process and the final state."
    table = Table("samples", caption, pd.DataFrame(rows), headline=True)
    return Results("Simulated events", data.origin, exhibits=[table])


def _write_hepmc(events: Iterable[ak.Array], file: Path) -> None:
    with (
        atomic_path(file) as draft,
        gzip.open(draft, "wb", compresslevel=3) as stream,
        pyhepmc.open(stream, "w") as writer,
    ):
        for number, entries in enumerate(events):
            columns = {field: ak.to_numpy(entries[field]) for field in entries.fields}
            momenta = np.stack([columns[name] for name in COMPONENTS], axis=-1)
            event = pyhepmc.GenEvent()
            event.from_hepevt(
                number,
                *momenta.T.copy(),
                mass(momenta),
                columns["pdg_id"],
                columns["status"],
                parents=np.stack([columns["mother"]] * 2, axis=-1),
                fortran=False,
            )
            writer.write(event)
