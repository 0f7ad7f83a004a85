"""`recolab simulate` for whole events, in the layouts of the detectors' own software."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from recolab.progress import progress
from recolab.runs.results import Plot, Results
from recolab.tpc.data.events import Events
from recolab.tpc.evaluation.displays import show_classes
from recolab.tpc.source import TpcSource

ATTPCROOT_HIT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "t", "A")])


def write_sample(source: TpcSource, folder: Path) -> Results:
    """Write a simulation into `folder`: `events.h5`, and `labels.csv` with labels and truth.

    The source must have no `path`. Its `sample_format` chooses the layout of the HDF5 file.

    Returns:
        The report's section, with a picture of the first events of each class.
    """
    with h5py.File(folder / "events.h5", "w", locking=False) as file:
        WRITERS[source.sample_format](source.events, file)
    table = pd.DataFrame({"event": source.events.numbers, "label": source.labels})
    table.join(source.sample.truth.add_prefix("true_")).to_csv(folder / "labels.csv", index=False)
    return Results(
        "Simulation",
        f"{len(source.events):,} simulated {source.detector.title} events are in events.h5, and "
        "their labels and truth in labels.csv.",
        {"data/events": len(source.events), "data/labelled": len(source.labelled)},
        [Plot("events", "The first events of each class.", show_classes(source.labelled))],
    )


def _write_attpcroot(events: Events, file: h5py.File) -> None:
    for number, cloud in zip(events.numbers, progress(events, "Writing"), strict=True):
        hits = np.zeros(len(cloud), ATTPCROOT_HIT)  # time buckets are not simulated
        hits["x"], hits["y"], hits["z"], hits["A"] = cloud.T
        file[f"Event_[{number}]"] = hits


def _write_spyral(events: Events, file: h5py.File) -> None:
    group = file.create_group("cloud")
    group.attrs.update(min_event=events.numbers.min(), max_event=events.numbers.max())
    for number, cloud in zip(events.numbers, progress(events, "Writing"), strict=True):
        by_z = cloud[cloud[:, 2].argsort()].astype(float)
        # Integral, pad, time bucket and pad size are not simulated.
        group[f"cloud_{number}"] = np.pad(by_z, [(0, 0), (0, 4)], constant_values=-1)


WRITERS = {"attpcroot": _write_attpcroot, "spyral": _write_spyral}
