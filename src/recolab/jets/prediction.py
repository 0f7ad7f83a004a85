"""What the `predict` command writes, and `predict`, which gives the same in Python.

The other fields call this module `predict`. Here a module of that name would hide the function.
"""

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
from recolab.jets.data.grid import median_densities
from recolab.jets.models.clustering import Algorithm
from recolab.jets.models.sample import Sample
from recolab.jets.models.spectral.default import SpectralDefinition
from recolab.jets.readers.reading import EventInput
from recolab.jets.source import FILES, JetSource
from recolab.progress import progress
from recolab.runs.results import Headline, Results, Table
from recolab.runs.table_writer import joined_tables, writing_table

LABELS = ("file", "run", "lumi", "event", "weight", "rho")  # of an event, beside its jets
DEFAULTS = {"weight": 1.0}  # for the events of files that lack a column which others have


def predict(
    source: EventInput,
    definition: Algorithm | None = None,
    *,
    particles: bool = False,
    **settings: Any,
) -> ak.Array:
    """Find the jets of events, with the cuts and the pile-up mitigation of the `predict` command.

    Args:
        source: Anything that `read` takes or gives.
        definition: The jet algorithm; by default `SpectralDefinition()`.
        particles: Whether each jet also holds its constituents' four-momenta and PDG ids.
        **settings: The command's settings under `data.` and `data.reader.`, such as `min_jet_pt`,
            `mitigation` and `skip_bad_events`.

    Returns:
        What the command writes to jets.parquet: a record for each event, with its `file`, `event`
        and any `run`, `lumi` and `weight`, and its `jets` above `min_jet_pt` by falling pT. A jet
        has px, py, pz, E, `pt` and `mass` in GeV, `rapidity`, `phi`, and `constituents`: its
        particles' positions in the event as it was read. Area subtraction adds each jet's `area`
        and `raw_pt`, and each event's `rho`. `attrs["skipped"]` is a DataFrame of the events and
        files that `skip_bad_events` left out.

    Raises:
        InputError: If the input is bad, or a setting is unknown or would have no effect.
    """
    jet_source = JetSource.from_settings(source, "predict", settings)
    tables = list(_jet_tables(definition or SpectralDefinition(), jet_source, particles))
    table = joined_tables(tables, DEFAULTS)
    return ak.from_arrow(table, attrs={"skipped": jet_source.read_log.skipped_table()})


def write_jets(
    model: Algorithm, source: JetSource, folder: Path, particles: bool = False
) -> Results:
    """Find the jets of the source's files a chunk at a time, and write `folder`/jets.parquet.

    The file holds the records that `predict` returns, and `particles` has the same meaning as
    there.

    Returns:
        A section of the report, with the numbers of events and jets that were written.
    """
    counts = {"events": 0, "jets": 0}
    with writing_table(folder / "jets.parquet", DEFAULTS) as file:
        for table in _jet_tables(model, source, particles):
            file.append(table)
            counts["events"] += len(table)
            counts["jets"] += len(table["jets"].combine_chunks().flatten())
    frame = pd.DataFrame([counts | {"file": "jets.parquet"}])
    written = Table("written", "What was written.", frame)
    metrics = {f"predict/{name}": float(count) for name, count in counts.items()}
    cuts = source.cuts(FILES)
    summary = f"{source.origin} {cuts.describe_particles()} "
    summary += f"Jets above {cuts.min_jet_pt:g} GeV are kept."
    found = Headline("Jets in jets.parquet", f"{counts['jets']:,} in {counts['events']:,} events")
    return Results("Jets", summary, metrics, [written], [found])


def _jet_tables(model: Algorithm, source: JetSource, particles: bool) -> Iterator[pa.Table]:
    if particles not in (True, False):
        raise InputError(f"particles must be true or false, not {particles}.")
    for sample in progress(source.stream(model), "Finding jets"):
        yield _jet_table(model, sample, particles)


def _jet_table(model: Algorithm, sample: Sample, particles: bool) -> pa.Table:
    """Make the rows of jets.parquet for one chunk of events."""
    jets, given = sample.jets(model), sample.events.particles
    wanted = jets.pt > sample.cuts.min_jet_pt
    momenta = jets.momenta[wanted]
    rows, sizes = jets.members(wanted), jets.sizes[wanted]
    positions_as_read = column(given["index"])[rows].astype(np.int64)
    fields = dict(zip(kinematics.COMPONENTS, momenta.T.copy(), strict=True)) | {
        "pt": jets.pt[wanted],
        "rapidity": kinematics.rapidity(momenta),
        "phi": kinematics.azimuth(momenta),
        "mass": kinematics.mass(momenta),
        "constituents": ak.unflatten(positions_as_read, sizes),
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
