"""The data themselves: what was read, how it was labelled, and how it looks."""

import numpy as np

from recolab.runs.results import Plot, Results, Table
from recolab.tpc.data.module import TpcData
from recolab.tpc.evaluation import plots
from recolab.tpc.events import Labelled
from recolab.tpc.networks.base import EventNetwork

SHOWN_EVENTS = 6


def overview(network: EventNetwork, data: TpcData) -> Results:
    origin = "simulated" if data.is_simulated else f"from {data.path}"
    summary = f"{len(data.events):,} {data.detector.title} events, {origin}. "
    if not data.has_labels:
        shown = data.events[:SHOWN_EVENTS]
        figure = plots.event_displays(shown, [str(number) for number in shown.numbers])
        first = [Plot("events", "The first events.", figure)]
        counted = {"data/events": float(len(data.events))}
        return Results("Data", f"{summary}None is labelled.", counted, first)
    summary += f"{len(data.labelled):,} are labelled"
    metrics = {"data/events": len(data.events), "data/labelled": len(data.labelled)}
    exhibits: list[Table | Plot] = []
    if data.gates:
        summary += ", by gates in the range-energy plane"
        in_counts = not data.is_simulated and np.all(data.calibration.counts_per_mev == 1)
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
    return Results("Data", f"{summary}.", scores, exhibits)


def examples(labelled: Labelled) -> plots.Figure:
    each = max(SHOWN_EVENTS // len(labelled.classes), 1)
    firsts = [np.flatnonzero(labelled.labels == name)[:each] for name in labelled.classes]
    shown = labelled[np.concatenate(firsts)[: 2 * SHOWN_EVENTS]]
    titles = [f"{n}: {label}" for n, label in zip(shown.events.numbers, shown.labels, strict=True)]
    return plots.event_displays(shown.events, titles)
