"""The evaluator that describes the data: what was read, how it was labelled, and how it looks."""

from dataclasses import dataclass

import numpy as np

from recolab.runs.colours import class_colours
from recolab.runs.results import Plot, Results, Table, percent
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.calibrations import calibration_results, stretch_table
from recolab.tpc.evaluation.displays import SHOWN_EXAMPLES, show, show_classes
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.source import TpcSource


@dataclass(frozen=True)
class Overview:
    """Counts the events and labels, and shows a few events, any gates and the calibration."""

    def __call__(self, network: EventNetwork, source: TpcSource) -> Results:
        """Return the report's section "Data", with the metrics `data/*`. The network is unused."""
        origin = "simulated" if source.is_simulated else f"from {source.path}"
        summary = f"{len(source.events):,} {source.detector.title} events, {origin}. "
        metrics: dict[str, float] = {"data/events": len(source.events)}
        exhibits: list[Table | Plot] = []
        if source.has_labels:
            summary += f"{len(source.labelled):,} are labelled"
            metrics["data/labelled"] = len(source.labelled)
            if source.gates:
                summary += ", by gates in the range-energy plane"
                exhibits.append(_gates_plot(source))
            if source.gates and source.is_simulated:
                truth = source.sample.truth["process"].to_numpy(object)[source.labels != ""]
                purity = metrics["data/gate_purity"] = np.mean(truth == source.labelled.labels)
                summary += f"; {percent(purity)} of these labels are the true particle"
            figure = show_classes(source.labelled)
            exhibits.append(Plot("events", "The first events of each class.", figure))
        else:
            summary += "None is labelled"
            figure = show(source.events[:SHOWN_EXAMPLES])
            exhibits.append(Plot("events", "The first events.", figure))
        calibration = calibration_results(stretch_table(source.events))
        return Results(
            "Data",
            f"{summary}. {calibration.summary}",
            {**metrics, **calibration.metrics},
            [*exhibits, *calibration.exhibits],
        )


def _gates_plot(source: TpcSource) -> Plot:
    unit = "MeV" if source.is_simulated or source.calibration.in_mev else "ADC counts"
    colours = class_colours(source.labelled.classes, source.gates)
    figure = plots.range_energy(source.plane, source.labels, colours, source.gates, unit)
    caption = "The gates. Events outside them, or inside two, are left out."
    return Plot("range_energy", caption, figure)
