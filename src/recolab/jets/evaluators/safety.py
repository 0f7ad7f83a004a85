"""The test of infrared and collinear safety, from vanishing changes to finite ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from recolab.jets.baselines import Rivals, find_jets
from recolab.jets.data.source import JetData
from recolab.jets.evaluators.panels import add_legend, panels
from recolab.jets.evaluators.scoreboard import Measure, Scoreboard, slug
from recolab.jets.scoring.safety import (
    Change,
    ChangedEvents,
    collinear_splits,
    rotate,
    shuffle,
    soft_emissions,
)
from recolab.jets.spectral import Definition
from recolab.runs.reporting.estimates import Estimate
from recolab.runs.results import Plot, Results
from recolab.settings import check_count, check_number

HARD_PT = 15.0  # GeV
VANISHING = 1e-10
SOFT_AXIS = "pT of ten added particles [GeV]"
SPLIT_AXIS = "angle of five splits [rad]"


class Trial(NamedTuple):
    change: Change
    axis: str | None = None  # of the figure on which it is a point
    size: float = 0.0


def safety(
    model: Definition,
    data: JetData,
    rivals: Rivals,
    events: int,
    soft_pts: Sequence[float],
    angles: Sequence[float],
    seed: int,
) -> Results:
    """On the first `events` of the first sample. Changes are made after the particle cuts."""
    check_count("evaluator.safety.events", events)
    sample = data.samples[0].head(events)
    algorithms = rivals.with_model(model)
    board = Scoreboard("safety", keys=("change",))
    curves: dict[str, dict[str, list[tuple[float, ...]]]] = {}
    for label, trial in _trials(soft_pts, angles, sample.cuts.max_eta).items():
        rng = np.random.default_rng(seed)  # so that the trials of one kind differ only in size
        changed = ChangedEvents.make(sample.momenta, sample.counts, trial.change, rng)
        for name in rivals.drawn():
            after = find_jets(changed.momenta, changed.counts, algorithms[name], sample.workers)
            differ = changed.differ(sample.jets(algorithms[name]), after, HARD_PT)
            share = Estimate.over_events(differ)
            board.add((label,), {Measure(slug(name), f"{name} [%]", 100): share})
            if trial.axis:
                point = (trial.size, 100 * share.value, 100 * share.error)
                curves.setdefault(trial.axis, {}).setdefault(name, []).append(point)

    summary = (
        f"The share of {len(sample):,} {sample.name} events in which a jet above {HARD_PT:g} GeV "
        "gains or loses one of the original particles."
    )
    table = board.table("safety", "Splits are of the hardest particles.", headline=True)
    plots = (
        [Plot("safety", "A safe algorithm's curves fall to zero.", _draw(curves))] if curves else []
    )
    return Results("Infrared and collinear safety", summary, board.metrics, [table, *plots])


def _trials(soft_pts: Sequence[float], angles: Sequence[float], max_eta: float) -> dict[str, Trial]:
    for size in (*soft_pts, *angles):
        check_number("Each of evaluator.safety's sizes", size, 1e-100)
    trials = {
        "shuffled": Trial(shuffle),
        "rotated": Trial(rotate),
        f"1 particle of {VANISHING:g} GeV": Trial(soft_emissions(1, VANISHING, max_eta)),
        f"1 split of {VANISHING:g} rad": Trial(collinear_splits(1, VANISHING)),
    }
    for pt in sorted(soft_pts):
        trials[f"10 particles of {pt:g} GeV"] = Trial(
            soft_emissions(10, pt, max_eta), SOFT_AXIS, pt
        )
    for angle in sorted(angles):
        trials[f"5 splits of {angle:g} rad"] = Trial(collinear_splits(5, angle), SPLIT_AXIS, angle)
    return trials


def _draw(curves: dict[str, dict[str, list[tuple[float, ...]]]]) -> Figure:
    figure, all_axes = panels(len(curves))
    for axes, (axis, by_algorithm) in zip(all_axes, curves.items(), strict=True):
        for name, points in by_algorithm.items():
            axes.errorbar(*np.transpose(points), marker="o", markersize=4, label=name)
        axes.set(xscale="log", xlabel=axis, ylabel="events changed [%]")
    return add_legend(figure)
