"""Applying a solver or filter to files: the kept rows, unchanged."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.runs.results import Headline, Results, Table
from recolab.tracking.models.selector import Selector
from recolab.tracking.readers import files
from recolab.tracking.source import EventData


def write_kept_rows(model: Selector, data: EventData, folder: Path) -> Results:
    """Events from several folders keep those apart, since ACTS numbers each run from 0."""
    sources = [Path(os.path.abspath(file)) for file in data.files]  # noqa: PTH100 (keeps links)
    root = os.path.commonpath([file.parent for file in sources])
    counts = []
    for file, _, rows, verdict in model.judge_files(sources, data.read_log, data.track_stems):
        name = file.parent.relative_to(root) / f"{files.event_name(file)}-{model.OUTPUT_STEM}.csv"
        with data.read_log.bad_file(file):
            text = files.without_lines(file, np.delete(rows.index.to_numpy(), verdict.kept))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text)
            counts.append((str(name), len(rows), len(verdict.kept), verdict.unjudged_count))
    if not counts:
        raise data.read_log.nothing_usable(data.path)
    table = pd.DataFrame(counts, columns=["file", "candidates", "kept", "unjudged"])
    totals = {"events": len(table), **table.drop(columns="file").sum().to_dict()}
    caption = "All events. 'unjudged' were unlike the training, and kept without a network's word."
    return Results(
        "Selection",
        f"The kept rows of each event are in event…-{model.OUTPUT_STEM}.csv.",
        {f"predict/{name}": count for name, count in totals.items()},
        [
            Table("totals", caption, pd.DataFrame([totals]), headline=True),
            Table("events", "Each event.", table),
        ],
        [Headline("Candidates kept", f"{totals['kept']:,} of {totals['candidates']:,}")],
    )
