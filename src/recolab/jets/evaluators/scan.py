"""How the score changes with the cut-off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recolab.jets.data.source import JetData
from recolab.jets.evaluators.panels import panels
from recolab.jets.evaluators.peaks import IN_WINDOW, window_share
from recolab.jets.evaluators.scoreboard import Measure, Scoreboard
from recolab.jets.scoring.tagging import Tags
from recolab.jets.spectral import Definition
from recolab.runs.results import Plot, Results, Table
from recolab.settings import check_count

STEP = Measure("step", "change from the row above [points]", 100)


def scan(model: Definition, data: JetData, factors: Sequence[float], events: int) -> Results | None:
    """The model with its cut-off times each of `factors`, on the first `events` of each sample."""
    check_count("evaluator.scan.events", events)
    samples = [sample.head(events) for sample in data.samples if sample.has_bosons]
    if not samples:
        return None
    cutoffs = [model.cutoff * factor for factor in sorted(factors)]
    board = Scoreboard("scan", keys=("sample", "cut-off"))
    figure, all_axes = panels(len(samples))
    for axes, sample in zip(all_axes, samples, strict=True):
        shares = []
        for cutoff in cutoffs:
            tags = Tags(sample, sample.jets(replace(model, cutoff=cutoff)))
            shares.append(window_share(tags.bosons, len(sample)))
            step = {STEP: shares[-1] - shares[-2]} if len(shares) > 1 else {}
            board.add((sample.name, f"{cutoff:.4g}"), {IN_WINDOW: shares[-1], **step})
        values, errors = 100 * np.transpose([(share.value, share.error) for share in shares])
        axes.errorbar(cutoffs, values, errors, marker="o")
        axes.axvline(model.cutoff, color="0.6", linestyle=":")
        axes.set(title=sample.name, xlabel="cut-off", ylabel=IN_WINDOW.heading, ylim=(0, None))
    caption = "The dotted line is the model's cut-off. All points share their events."
    exhibits: list[Table | Plot] = [
        Plot("scan", caption, figure),
        board.table("scan", "Bosons in the mass window."),
    ]
    summary = f"On the first {len(samples[0]):,} events of each sample."
    return Results("Cut-off scan", summary, board.metrics, exhibits)
