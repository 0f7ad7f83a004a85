"""What the `simulate` command writes: the simulated processes as HepMC 3 files."""

from pathlib import Path

import pandas as pd

from recolab.errors import InputError
from recolab.jets.readers.hepmc import write_hepmc
from recolab.jets.source import JetSource
from recolab.progress import progress
from recolab.runs.results import Results, Table


def write_samples(source: JetSource, folder: Path) -> Results:
    """Simulate each of the source's processes, and write it to `folder`/<process>.hepmc.gz.

    No cut is applied. Parton showers are pruned from the records, to keep the files small.

    Returns:
        A section of the report, with a table of the files.

    Raises:
        InputError: If the source asks for pile-up, which is not written.
    """
    if source.pileup:
        raise InputError("simulate writes events without pile-up. Set data.pileup=0.")
    rows = []
    for process in source.processes:
        blocks = source.blocks(process)
        count = sum(block.count for block in blocks)
        events = (
            event for block in blocks for record in block.records() for event in record.pruned()
        )
        file = folder / f"{process}.hepmc.gz"
        write_hepmc(progress(events, process, count), file)
        rows.append({"process": process, "events": count, "file": file.name})
    caption = "Each event holds the beams, the hard process and the final state."
    table = Table("samples", caption, pd.DataFrame(rows), headline=True)
    return Results("Simulated events", source.origin, exhibits=[table])
