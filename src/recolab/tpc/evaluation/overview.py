"""The data themselves: what was read, how it was labelled, and how it looks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recolab.runs.results import Headline, Plot, Results, Table
from recolab.tpc.calibration import RunCalibration
from recolab.tpc.data.module import TpcData
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.displays import SHOWN_EXAMPLES, examples, show
from recolab.tpc.events import RunName
from recolab.tpc.networks.base import EventNetwork


def overview(network: EventNetwork, data: TpcData) -> Results:
    origin = "simulated" if data.is_simulated else f"from {data.path}"
    summary = f"{len(data.events):,} {data.detector.title} events, {origin}. "
    runs = calibration_results(data.events.calibrations)
    if not data.has_labels:
        first = Plot("events", "The first events.", show(data.events[:SHOWN_EXAMPLES]))
        counted = {"data/events": len(data.events), **runs.metrics}
        return Results(
            "Data", f"{summary}None is labelled. {runs.summary}", counted, [first, *runs.exhibits]
        )
    summary += f"{len(data.labelled):,} are labelled"
    metrics = {"data/events": len(data.events), "data/labelled": len(data.labelled)}
    exhibits: list[Table | Plot] = []
    if data.gates:
        summary += ", by gates in the range-energy plane"
        in_counts = not data.is_simulated and not data.calibration.in_mev
        figure = plots.range_energy(
            data.plane, data.labels, data.gates, "ADC counts" if in_counts else "MeV"
        )
        caption = "The gates. Events outside them, or inside two, are left out."
        exhibits.append(Plot("range_energy", caption, figure))
    scores: dict[str, float] = dict(metrics)
    if data.gates and data.is_simulated:
        truth = data.sample.truth["process"].to_numpy(object)[data.labels != ""]
        scores["data/gate_purity"] = np.mean(truth == data.labelled.labels)
        summary += f"; {scores['data/gate_purity']:.2%} of these labels are the true particle"
    exhibits.append(Plot("events", "The first events of each class.", examples(data.labelled)))
    return Results(
        "Data", f"{summary}. {runs.summary}", scores | runs.metrics, [*exhibits, *runs.exhibits]
    )


def calibration_results(runs: Mapping[RunName, RunCalibration]) -> Results:
    """Where each run's calibration comes from."""
    rows = []
    for (file, run), found in runs.items():
        best, origin = found.best, "given"
        if len(found.readings) == 1:
            origin = f"estimated from {found.tracks:,} tracks: {' and '.join(found.bands)}"
        elif found.given.counts_per_mev is None:
            gains = " or ".join(f"{reading.counts_per_mev:,}" for reading in found.readings)
            origin = f"none: {found.remark}" + f" ({gains} counts a MeV)" * bool(gains)
        numbers = vars(best) if best.in_mev else dict.fromkeys(vars(best), np.nan)
        rows.append({"file": file, "run": run, **numbers, "origin": origin})
    if not rows:
        return Results("Calibration")
    table = pd.DataFrame(rows)
    table = table if table["run"].any() else table.drop(columns="run")
    estimated = table[table["origin"].str.startswith("estimated")]
    exhibits = [
        Table("calibration", "Each run's calibration. With none, energy is in ADC counts.", table)
    ]
    if estimated.empty:
        return Results("Calibration", exhibits=exhibits)
    gain, pedestal = estimated[["counts_per_mev", "pedestal"]].median()
    which = (
        "" if len(table) == 1 else f", the median of {len(estimated):,} of the {len(table):,} runs"
    )
    return Results(
        "Calibration",
        f"The calibration is estimated from the bands{which}. To hold it at these values, add "
        f"data.calibration.counts_per_mev={gain:.0f} data.calibration.pedestal={pedestal:.0f}.",
        {"calibration/counts_per_mev": gain, "calibration/pedestal": pedestal},
        exhibits,
        [Headline("Estimated gain and pedestal", f"{gain:,.0f} counts a MeV, and {pedestal:,.0f}")],
    )
