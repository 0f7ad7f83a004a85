"""Resonances rebuilt from tagged jets: the score by which the algorithm is tuned."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from recolab.jets.baselines import SPECTRAL, Rivals, anti_kt
from recolab.jets.data.source import JetData
from recolab.jets.evaluators.panels import add_legend, histograms, panels
from recolab.jets.evaluators.scoreboard import Measure, Scoreboard
from recolab.jets.scoring.tagging import WINDOW, Resonances, Tags
from recolab.jets.spectral import Definition
from recolab.runs.reporting.estimates import Estimate, median_and_width
from recolab.runs.results import Plot, Results, Table

FOUND = Measure("found", "found [%]", 100)
IN_WINDOW = Measure("in_window", "in window [%]", 100)
LEAD = Measure("lead", "spectral's lead [points]", 100)
MEDIAN = Measure("median", "median [GeV]")
WIDTH = Measure("width", "IQR [GeV]")
LOSS = Measure("signal_loss", "signal loss [GeV]")
BACKGROUND = Measure("background", "background [GeV]")
SPECTRAL_SHARE = Measure("spectral", "spectral [%]", 100)
BEST_SHARE = Measure("anti-kT", "best anti-kT [%]", 100)

TagsByName = dict[str, Tags]


def peaks(
    model: Definition, data: JetData, rivals: Rivals, goals: Mapping[str, float] | None = None
) -> Results | None:
    """`peaks/objective` is the worst sample's lead over its best anti-kT radius, less its goal."""
    algorithms = rivals.with_model(model)
    tagged = {
        sample.name: {name: Tags(sample, sample.jets(each)) for name, each in algorithms.items()}
        for sample in data.samples
        if sample.has_bosons
    }
    if not tagged:
        return None
    metrics: dict[str, float] = {}
    exhibits: list[Table | Plot] = []
    if rivals.radii:
        metrics, table = _against_best_radius(tagged, list(anti_kt(rivals.radii)), goals or {})
        exhibits.append(table)

    for kind, what in (("bosons", "Bosons that decay to quarks"), ("cascades", "Their parents")):
        board, drawn = Scoreboard(kind), {}
        for sample, tags in tagged.items():
            resonances = {name: getattr(each, kind) for name, each in tags.items()}
            if len(resonances[SPECTRAL].event):
                _score(board, sample, resonances, len(tags[SPECTRAL].sample))
                drawn[sample] = {name: resonances[name] for name in rivals.drawn()}
        if drawn:
            caption = f"{what}. The lead's error is that of the difference on the same events."
            exhibits.append(board.table(kind, caption))
            exhibits.append(Plot(kind, f"{what}, with the window shaded.", _mass_peaks(drawn)))
        metrics |= board.metrics

    purity_metrics, purity_exhibits = _purity(tagged)
    summary = (
        "A resonance is found if each of its quarks tags a separate jet, and is in the window if "
        f"those jets' mass lies within {WINDOW:.0%} of its own. Shares are of all that were made."
    )
    return Results("Mass peaks", summary, metrics | purity_metrics, exhibits + purity_exhibits)


def window_share(resonances: Resonances, events: int) -> Estimate:
    return Estimate.mean(resonances.in_window, resonances.event, events)


def _against_best_radius(
    tagged: dict[str, TagsByName], radii: list[str], goals: Mapping[str, float]
) -> tuple[dict[str, float], Table]:
    board, surpluses, winners = Scoreboard("peaks", keys=("sample",)), [], []
    for sample, tags in tagged.items():
        shares = {name: window_share(each.bosons, len(each.sample)) for name, each in tags.items()}
        best = max(radii, key=lambda name: shares[name].value)
        lead = shares[SPECTRAL] - shares[best]
        board.add(
            (sample,), {SPECTRAL_SHARE: shares[SPECTRAL], BEST_SHARE: shares[best], LEAD: lead}
        )
        surpluses.append(lead.value - goals.get(sample, 0.0))
        winners.append(best)
    table = board.table("window", "Bosons in the mass window, beside the best radius.", True)
    table.frame["best radius"] = winners
    return board.metrics | {"peaks/objective": min(surpluses)}, table


def _score(board: Scoreboard, sample: str, resonances: dict[str, Resonances], events: int) -> None:
    spectral = window_share(resonances[SPECTRAL], events)
    for name, each in resonances.items():
        share, (median, width) = window_share(each, events), median_and_width(each.mass)
        found = Estimate.mean(each.found, each.event, events)
        board.add((sample, name), {FOUND: found, MEDIAN: median, WIDTH: width, IN_WINDOW: share})
        if name != SPECTRAL:
            board.add((sample, name), {LEAD: spectral - share})


def _mass_peaks(drawn: dict[str, dict[str, Resonances]]) -> Figure:
    figure, all_axes = panels(len(drawn))
    for axes, (sample, resonances) in zip(all_axes, drawn.items(), strict=True):
        true_mass = float(np.median(resonances[SPECTRAL].true_mass))
        masses = {name: each.mass for name, each in resonances.items()}
        histograms(axes, masses, np.linspace(0.25, 2, 36) * true_mass)
        axes.axvspan(true_mass * (1 - WINDOW), true_mass * (1 + WINDOW), color="0.92", zorder=0)
        axes.set(title=sample, xlabel="mass of the jets [GeV]", ylabel="resonances")
    return add_legend(figure)


def _purity(tagged: dict[str, TagsByName]) -> tuple[dict[str, float], list[Table | Plot]]:
    """Signal loss against background, for samples whose particles have a known ancestry."""
    traced = {
        sample: tags
        for sample, tags in tagged.items()
        if "boson" in tags[SPECTRAL].sample.events.particles.fields
    }
    if not traced:
        return {}, []
    board = Scoreboard("bosons")
    figure, all_axes = panels(len(traced))
    for axes, (sample, tags) in zip(all_axes, traced.items(), strict=True):
        families: dict[str, list[tuple[float, ...]]] = {}
        for name, each in tags.items():
            loss, background = (
                Estimate.mean(values, each.bosons.event, len(each.sample))
                for values in each.loss_and_background()
            )
            board.add((sample, name), {LOSS: loss, BACKGROUND: background})
            point = (background.value, loss.value, loss.error, background.error)
            families.setdefault(name.split()[0], []).append(point)
        for family, points in families.items():
            axes.errorbar(*np.transpose(points), marker="o", markersize=4, label=family)
        axes.set(title=sample, xlabel=BACKGROUND.heading, ylabel=LOSS.heading)
    caption = (
        "Means over found bosons. Signal loss is the mass of a boson's accepted descendants less "
        "that of those in its jets; background is the mass of the jets' other constituents."
    )
    plot = Plot("purity", "Lower left is better. Lines join radii.", add_legend(figure))
    return board.metrics, [board.table("purity", caption), plot]
