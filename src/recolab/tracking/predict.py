"""Applying a solver or filter to files: the kept rows, unchanged."""

import os
from pathlib import Path

import pandas as pd

from recolab.progress import progress
from recolab.runs.results import Results, Table
from recolab.tracking import files
from recolab.tracking.data import EventData
from recolab.tracking.model import Selector


def write_kept_rows(model: Selector, data: EventData, folder: Path) -> Results:
    """Events from several folders keep those apart, since ACTS numbers each run from 0."""
    sources = [Path(os.path.abspath(file)) for file in data.files]  # noqa: PTH100 (keeps links)
    root = os.path.commonpath([file.parent for file in sources])
    counts = []
    for file in progress(sources, "Selecting"):
        candidates, lines = data.read(file)
        kept = model.select(candidates)
        name = file.parent.relative_to(root) / f"{files.event_name(file)}-{data.output_stem}.csv"
        files.copy_rows(file, lines, kept, folder / name)
        counts.append({"file": str(name), "candidates": len(lines), "kept": len(kept)})
    table = pd.DataFrame(counts)
    totals = {"events": len(table), **table[["candidates", "kept"]].sum().to_dict()}
    return Results(
        "Selection",
        f"The kept rows of each event are in event…-{data.output_stem}.csv.",
        {f"predict/{name}": count for name, count in totals.items()},
        [
            Table("totals", "All events.", pd.DataFrame([totals]), headline=True),
            Table("events", "Each event.", table),
        ],
    )
