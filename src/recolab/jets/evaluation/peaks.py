"""Resonances rebuilt from tagged jets: the score by which the algorithm is tuned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from matplotlib.figure import Figure

from recolab.jets.data.simulation import PROCESSES
from recolab.jets.data.source import FILES, JetData
from recolab.jets.evaluation.study import (
    Measure,
    Scoreboard,
    Section,
    Study,
    add_legend,
    histograms,
    panels,
)
from recolab.jets.evaluation.tags import WINDOW, Resonances, Tags
from recolab.jets.models.baselines import SPECTRAL, anti_kt
from recolab.runs.reporting.estimates import Estimate, median_and_width
from recolab.runs.results import Plot
from recolab.settings import check_choice

FOUND = Measure("found", "found [%]", 100)
IN_WINDOW = Measure("in_window", "in window [%]", 100)
LEAD = Measure("lead", "spectral's lead [points]", 100)
MEDIAN = Measure("median", "median [GeV]")
WIDTH = Measure("width", "IQR [GeV]")
LOSS = Measure("signal_loss", "signal loss [GeV]")
BACKGROUND = Measure("background", "background [GeV]")
SPECTRAL_SHARE = Measure("spectral", "spectral [%]", 100)
BEST_SHARE = Measure("anti-kT", "best anti-kT [%]", 100)
STEP = Measure("step", "change from the row above [points]", 100)

TagsByName = dict[str, Tags]


@dataclass(frozen=True, kw_only=True)
class Peaks(Study):
    """`peaks/objective` is the worst sample's lead over its best anti-kT radius, less its goal."""

    title, needs = "Mass peaks", "bosons"
    goals: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        for sample in self.goals:
            check_choice("A sample in evaluator.peaks.goals", sample, [*PROCESSES, FILES])

    def idle_settings(self, command: str, data: JetData) -> dict[str, str]:
        samples = data.processes if data.path is None else [FILES]
        idle = {
            f"goals.{name}": "without that sample" for name in self.goals if name not in samples
        }
        if not self.rivals.radii:
            idle["goals"] = "without rivals.radii"
        return idle | super().idle_settings(command, data)

    def fill(self, section: Section) -> str:
        tagged = {
            sample.name: {
                name: Tags(sample, sample.jets(each)) for name, each in section.algorithms.items()
            }
            for sample in section.samples
        }
        self._against_the_best(section, tagged)
        for kind, what in (
            ("bosons", "Bosons that decay to quarks"),
            ("cascades", "Their parents"),
        ):
            board, drawn = section.board(kind), {}
            for sample, tags in tagged.items():
                resonances = {name: getattr(each, kind) for name, each in tags.items()}
                if len(resonances[SPECTRAL].event):
                    _score(board, sample, resonances, len(tags[SPECTRAL].sample))
                    drawn[sample] = {name: resonances[name] for name in section.drawn}
            if drawn:
                caption = f"{what}. The lead's error is that of the difference on the same events."
                plot = Plot(kind, f"{what}, with the window shaded.", _mass_peaks(drawn))
                section.show(board.table(kind, caption), plot)
        _purity(section, tagged)
        return (
            "A resonance is found if each of its quarks tags a separate jet, and is in the window "
            f"if those jets' mass lies within {WINDOW:.0%} of its own. Shares are of all that were "
            "made."
        )

    def _against_the_best(self, section: Section, tagged: dict[str, TagsByName]) -> None:
        board, surpluses, winners = section.board("peaks", keys=("sample",)), [], []
        for sample, tags in tagged.items():
            shares = {name: window_share(t.bosons, len(t.sample)) for name, t in tags.items()}
            section.headline(f"Bosons in the mass window, {sample}", shares)
            if radii := anti_kt(self.rivals.radii):
                best = max(radii, key=lambda name: shares[name].value)
                ours, theirs = shares[SPECTRAL], shares[best]
                board.add(
                    (sample,), {SPECTRAL_SHARE: ours, BEST_SHARE: theirs, LEAD: ours - theirs}
                )
                surpluses.append(ours.value - theirs.value - self.goals.get(sample, 0.0))
                winners.append(best)
        if winners:
            table = board.table(
                "window", "Bosons in the mass window, beside the best radius.", True
            )
            table.frame["best radius"] = winners
            section.show(table)
            section.metrics["peaks/objective"] = min(surpluses)


@dataclass(frozen=True, kw_only=True)
class Scan(Study):
    """The model with its cut-off times each of `factors`."""

    title, needs = "Cut-off scan", "bosons"
    events: int | None = 500
    factors: Sequence[float] = (0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4)

    def fill(self, section: Section) -> str:
        model, samples = section.model, section.samples
        cutoffs = [model.cutoff * factor for factor in sorted(self.factors)]
        board = section.board("scan", keys=("sample", "cut-off"))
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
        section.show(
            Plot("scan", caption, figure), board.table("scan", "Bosons in the mass window.")
        )
        return f"On the first {len(samples[0]):,} events of each sample."


def window_share(resonances: Resonances, events: int) -> Estimate:
    return Estimate.mean(resonances.in_window, resonances.event, events)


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


def _purity(section: Section, tagged: dict[str, TagsByName]) -> None:
    """Signal loss against background, for samples whose particles have a known ancestry."""
    traced = {
        sample: tags
        for sample, tags in tagged.items()
        if "boson" in tags[SPECTRAL].sample.events.particles.fields
    }
    if not traced:
        return
    board = section.board("bosons")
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
    section.show(board.table("purity", caption), plot)
