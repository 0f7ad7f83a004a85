"""The data themselves: what was read, how it was labelled, and how it looks."""

import numpy as np

from recolab.runs.results import Plot, Results, Table
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.calibrations import calibration_results, stretch_table
from recolab.tpc.evaluation.displays import SHOWN_EXAMPLES, examples, show
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.source import TpcSource


def overview(network: EventNetwork, data: TpcSource) -> Results:
    origin = "simulated" if data.is_simulated else f"from {data.path}"
    summary = f"{len(data.events):,} {data.detector.title} events, {origin}. "
    runs = calibration_results(stretch_table(data.events))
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
