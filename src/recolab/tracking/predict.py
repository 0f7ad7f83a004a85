"""What `recolab predict` does for seeds and tracks: it writes the kept rows, unchanged."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recolab.runs.results import Headline, Results, Table
from recolab.tracking.models.selector import Selector
from recolab.tracking.readers import files
from recolab.tracking.source import EventSource


def write_kept_rows(model: Selector, source: EventSource[Any], folder: Path) -> Results:
    """Copy each event's CSV file into `folder`, without the rows that the model drops.

    A copy is named `event…-tracks_ambiML.csv` or `event…-seed_filtered.csv`. Events from several
    folders keep their paths below the folder that those have in common, since ACTS numbers each
    run's events from 0.

    Returns:
        A section of the report, with the numbers of candidates that were read, that were kept, and
        that were kept because they are unlike the training data ("unjudged").

    Raises:
        InputError: If a file cannot be used and the source does not skip bad events, or none can.
    """
    inputs = [Path(os.path.abspath(file)) for file in source.files]  # noqa: PTH100 (keeps links)
    root = os.path.commonpath([file.parent for file in inputs])
    counts = []
    for file, _, rows, verdict in model.judge_files(inputs, source.read_log, source.track_stems):
        name = file.parent.relative_to(root) / f"{files.event_name(file)}-{model.OUTPUT_STEM}.csv"
        with source.read_log.bad_file(file):
            dropped_lines = np.delete(rows.index.to_numpy(), verdict.kept)
            text = files.without_lines(file, dropped_lines)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text)
            counts.append((str(name), len(rows), len(verdict.kept), verdict.unjudged_count))
    if not counts:
        raise source.read_log.nothing_usable(source.path)
    table = pd.DataFrame(counts, columns=["file", "candidates", "kept", "unjudged"])
    totals = {"events": len(table), **table.drop(columns="file").sum().to_dict()}
    caption = "All events. 'unjudged' were unlike the training, and kept without a network's word."
    return Results(
        "Selection",
        f"The kept rows of each event are in event…-{model.OUTPUT_STEM}.csv.",
        {f"predict/{name}": count for name, count in totals.items()},
        [
            Table("totals", caption, pd.DataFrame([totals])),
            Table("events", "Each event.", table),
        ],
        [
            Headline("Candidates kept", f"{totals['kept']:,} of {totals['candidates']:,}"),
            Headline("Kept unjudged, as unlike the training", f"{totals['unjudged']:,}"),
        ],
    )
