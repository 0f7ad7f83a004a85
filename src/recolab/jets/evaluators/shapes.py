"""Event shapes of partons, particles and jets."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recolab.jets.arrays import flatten_momenta, split_events
from recolab.jets.baselines import Rivals
from recolab.jets.data.sample import Sample
from recolab.jets.data.source import JetData
from recolab.jets.evaluators.panels import add_legend, histograms, panels
from recolab.jets.evaluators.scoreboard import Measure, Scoreboard
from recolab.jets.scoring.shapes import SHAPES, event_shapes
from recolab.jets.spectral import Definition
from recolab.runs.reporting.estimates import Estimate
from recolab.runs.results import Plot, Results, Table
from recolab.settings import check_count

MEASURES = [Measure(name, name.replace("_", " ")) for name in SHAPES]
RANGES = {"thrust": (0.5, 1), "transverse_thrust": (2 / np.pi, 1), "aplanarity": (0, 0.25)}


def shapes(model: Definition, data: JetData, rivals: Rivals, events: int) -> Results:
    check_count("evaluator.shapes.events", events)
    keys = ("sample", "made of")
    means, gaps = Scoreboard("shapes", keys), Scoreboard("shape_gaps", keys)
    algorithms, plots = rivals.with_model(model), []
    for sample in (each.head(events) for each in data.samples):
        values = {}
        for name in rivals.drawn():
            jets = sample.jets(algorithms[name])
            passing = sample.cuts.passing(jets)
            counts = np.bincount(jets.event[passing], minlength=len(sample))
            values[f"{name} jets"] = _shapes(jets.momenta[passing], counts)
        values |= _before_clustering(sample)
        reference = "partons" if sample.has_partons else "particles"
        for name, frame in values.items():
            means.add((sample.name, name), _means(frame))
            if name != reference:
                gaps.add((sample.name, name), _means((frame - values[reference]).abs()))
        plots.append(Plot(f"shapes_{sample.name}", f"Event shapes: {sample.name}.", _draw(values)))

    caption = "The mean distance from the same event's partons, or without partons its particles."
    exhibits: list[Table | Plot] = [
        means.table("shapes", "Mean values."),
        gaps.table("shape_gaps", caption),
        *plots,
    ]
    summary = (
        f"In the laboratory frame, on up to {events:,} events of each sample. Partons pass the "
        "particles' cuts. An event counts if it has two objects or more."
    )
    return Results("Event shapes", summary, means.metrics | gaps.metrics, exhibits)


def _before_clustering(sample: Sample) -> dict[str, pd.DataFrame]:
    values = {"particles": _shapes(sample.momenta, sample.counts)}
    if sample.has_partons:
        values["partons"] = _shapes(*flatten_momenta(sample.cuts.accepted(sample.events.partons)))
    return values


def _shapes(momenta: np.ndarray, counts: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame([event_shapes(event) for event in split_events(momenta, counts)])


def _means(frame: pd.DataFrame) -> dict[Measure, Estimate]:
    return {measure: Estimate.over_events(frame[measure.name].to_numpy()) for measure in MEASURES}


def _draw(values: dict[str, pd.DataFrame]) -> Figure:
    figure, all_axes = panels(len(MEASURES), columns=4)
    for axes, measure in zip(all_axes, MEASURES, strict=True):
        least, most = RANGES.get(measure.name, (0, 1))
        series = {
            name: frame[measure.name].to_numpy().clip(least, most) for name, frame in values.items()
        }
        histograms(axes, series, np.linspace(least, most, 16))
        axes.set(xlabel=measure.heading, ylabel="events")
    return add_legend(figure)
